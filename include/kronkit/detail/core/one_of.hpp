#pragma once

#include <kronkit/detail/core/integer.hpp>

#include <cstddef>
#include <new>
#include <type_traits>

namespace kronkit::detail {

/// A std::variant of trivially copyable types. That one would add 2% to the time that a call takes to compile.
template <class... Types>
class one_of {
  static_assert((std::is_trivially_copyable_v<Types> && ...));

 public:
  template <class Type>
  void hold(const Type& value) {
    new (storage_) Type(value);
    index_ = index_of<Type>();
  }

  template <class Type>
  [[nodiscard]] const Type* get_if() const {
    return index_ == index_of<Type>() ? std::launder(reinterpret_cast<const Type*>(storage_)) : nullptr;
  }

  template <class Use>
  void visit(Use use) const {
    ((index_ == index_of<Types>() ? use(*get_if<Types>()) : void()), ...);
  }

 private:
  template <class Type>
  static constexpr int index_of() {
    int before = 0;
    static_cast<void>(((std::is_same_v<Type, Types> || (++before, false)) || ...));
    return before;
  }

  static constexpr std::size_t most_bytes() {
    std::size_t most = 0;
    ((most = larger(most, sizeof(Types))), ...);
    return most;
  }

  alignas(std::max_align_t) std::byte storage_[most_bytes()];
  int index_ = -1;
};

}  // namespace kronkit::detail
