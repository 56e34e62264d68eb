// Views are plain cuda::std::mdspan over device memory. These helpers make the common ones from a raw pointer or a
// thrust::device_ptr and sizes of any integer type. A batch index comes first.
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/error.hpp>

#include <cuda/std/array>
#include <cuda/std/mdspan>

#include <cstddef>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// A leading dimension: the distance between the rows of a row-major matrix, or the columns of a column-major one.
struct ld {
  index_t value;

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr explicit ld(Integer value) : value(static_cast<index_t>(value)) {}
};

/// Reads the complex conjugate of what is stored, in any spelling of a complex number.
template <class U>
struct conjugating_accessor {
  using offset_policy = conjugating_accessor;
  using element_type = const U;
  using reference = U;
  using data_handle_type = const U*;

  KRONKIT_HOST_DEVICE reference access(data_handle_type data, std::size_t i) const {
    U value = data[i];
    auto& imaginary = reinterpret_cast<detail::real_t<detail::canonical_t<U>>*>(&value)[1];
    imaginary = -imaginary;
    return value;
  }
  KRONKIT_HOST_DEVICE constexpr data_handle_type offset(data_handle_type data, std::size_t i) const { return data + i; }
};

namespace detail {

template <class V>
inline constexpr bool is_view_v = false;
template <class U, class Extents, class Layout, class Accessor>
inline constexpr bool is_view_v<cuda::std::mdspan<U, Extents, Layout, Accessor>> = true;

template <class V>
inline constexpr bool is_conjugated_v =
    std::is_same_v<typename V::accessor_type, conjugating_accessor<typename V::value_type>>;

/// Any other accessor could change values or addresses behind the kernels' back.
template <class V>
inline constexpr bool has_plain_accessor_v =
    std::is_same_v<typename V::reference, typename V::element_type&> &&
    std::is_convertible_v<typename V::accessor_type, cuda::std::default_accessor<typename V::element_type>>;

template <class V>
KRONKIT_HOST_DEVICE constexpr void require_readable_view() {
  static_assert(is_view_v<V>, "kronkit: an operand must be a cuda::std::mdspan, such as kronkit::row_major returns.");
  static_assert(V::is_always_strided(), "kronkit: a view must have a strided layout.");
  static_assert(has_plain_accessor_v<V> || is_conjugated_v<V>,
                "kronkit: a view must have a plain accessor; conjugate with kronkit::conjugated and scale with alpha.");
}

template <class View>
KRONKIT_HOST_DEVICE constexpr void require_writable_view() {
  static_assert(!std::is_const_v<typename View::element_type>,
                "kronkit: an output must be writable, so neither const nor conjugated.");
}

template <class U>
U* raw_pointer(U* pointer) {
  return pointer;
}
template <class Pointer>
auto raw_pointer(const Pointer& pointer) -> decltype(pointer.get()) {
  return pointer.get();
}

template <std::size_t Rank>
using sizes = cuda::std::array<index_t, Rank>;
template <std::size_t Rank>
using dynamic_extents = cuda::std::dextents<index_t, Rank>;

/// Lets one braced list mix integer types.
struct any_integer {
  index_t value;

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr any_integer(Integer value) : value(static_cast<index_t>(value)) {}
};

template <std::size_t Rank>
void check_extents(const char* helper, const sizes<Rank>& extents) {
  index_t count = 1;
  for (const index_t extent : extents) {
    if (extent < 0) {
      refuse(helper, "the size " + std::to_string(extent) + " is negative, or overflows 63 bits");
    }
    count = saturating_product(count, larger<index_t>(extent, 1));
    if (count == INT64_MAX) {
      refuse(helper, "the product of the sizes overflows 63 bits at the size " + std::to_string(extent));
    }
  }
}

template <class Extents, class Pointer>
auto packed_view(const char* helper, Pointer pointer, const sizes<Extents::rank()>& extents) {
  check_extents(helper, extents);
  auto* data = raw_pointer(pointer);
  return cuda::std::mdspan<std::remove_pointer_t<decltype(data)>, Extents>(data, extents);
}

/// The standard mapping, also where a stride is 0. Its constructor asserts against those in CCCL's debug builds, though
/// nothing else in it minds, so they go straight to where it keeps them: at its end, after the extents.
template <class Extents, class Strides>
KRONKIT_HOST_DEVICE auto strided_mapping(const Extents& extents, const Strides& strides) {
  using mapping = cuda::std::layout_stride::mapping<Extents>;
  static_assert(std::is_trivially_copyable_v<mapping> && sizeof(mapping) >= sizeof(Strides));
  for (const auto stride : strides) {
    if (stride == 0) {
      mapping repeating;
      const_cast<Extents&>(repeating.extents()) = extents;
      std::memcpy(reinterpret_cast<char*>(&repeating + 1) - sizeof(Strides), &strides, sizeof(Strides));
      return repeating;
    }
  }
  return mapping(extents, strides);
}

template <class Extents, class Pointer>
auto strided_view(Pointer pointer, const sizes<Extents::rank()>& extents, const sizes<Extents::rank()>& strides) {
  auto* data = raw_pointer(pointer);
  return cuda::std::mdspan<std::remove_pointer_t<decltype(data)>, Extents, cuda::std::layout_stride>(
      data, strided_mapping(Extents(extents), strides));
}

/// A batch of matrices, one after another, whose index `fast` is contiguous and whose lines are `pitch` apart.
template <std::size_t Rank, class Pointer>
auto pitched_view(const char* helper, Pointer pointer, const sizes<Rank>& extents, std::size_t fast, index_t pitch) {
  static_assert(Rank >= 2, "kronkit: only a matrix has a leading dimension.");
  if (pitch < extents[fast]) {
    refuse(helper, "the leading dimension " + std::to_string(pitch) + " is less than the " +
                       std::to_string(extents[fast]) + " elements that it spans");
  }
  check_extents(helper, extents);
  sizes<Rank> padded = extents;
  padded[fast] = pitch;
  check_extents(helper, padded);

  sizes<Rank> strides{};
  index_t stride = 1;
  const auto lay_out = [&](std::size_t i) {
    strides[i] = stride;
    stride *= larger<index_t>(padded[i], 1);  // layout_stride forbids the stride 0 of an empty view.
  };
  lay_out(fast);
  for (std::size_t i = Rank; i-- > 0;) {
    if (i != fast) {
      lay_out(i);
    }
  }
  return strided_view<dynamic_extents<Rank>>(pointer, extents, strides);
}

template <class Integer>
constexpr index_t size_argument(Integer size) {
  static_assert(std::is_integral_v<Integer>, "kronkit: sizes must be integers.");
  return static_cast<index_t>(size);
}
constexpr index_t size_argument(ld pitch) { return pitch.value; }

template <class... Args>
inline constexpr bool has_pitch_v = (std::is_same_v<Args, ld> || ...);

/// The sizes of a call that may end in a leading dimension, which is left out.
template <class... Args>
auto extents_of(Args... args) {
  sizes<sizeof...(Args) - (has_pitch_v<Args...> ? 1 : 0)> extents{};
  const index_t values[] = {size_argument(args)...};
  for (std::size_t i = 0; i < extents.size(); ++i) {
    extents[i] = values[i];
  }
  return extents;
}

template <class... Args>
index_t pitch_of(Args... args) {
  static_assert(std::is_same_v<decltype((static_cast<void>(0), ..., Args(args))), ld>,
                "kronkit: the leading dimension comes after the sizes.");
  return sizes<sizeof...(Args)>{size_argument(args)...}.back();
}

template <class Extents, std::size_t... Leading>
auto swap_last_extents(std::index_sequence<Leading...>)
    -> cuda::std::extents<typename Extents::index_type, Extents::static_extent(Leading)...,
                          Extents::static_extent(Extents::rank() - 1), Extents::static_extent(Extents::rank() - 2)>;

template <std::size_t N, class... Counts>
using chain_extents = cuda::std::extents<index_t, (sizeof(Counts) * 0 + cuda::std::dynamic_extent)..., N, N>;

}  // namespace detail

/// row_major(p, n), row_major(p, rows, cols), row_major(p, batch, rows, cols), and so on; `ld{n}` may follow.
template <class Pointer, class... Args>
auto row_major(Pointer pointer, Args... args) {
  const auto extents = detail::extents_of(args...);
  if constexpr (detail::has_pitch_v<Args...>) {
    return detail::pitched_view("row_major", pointer, extents, extents.size() - 1, detail::pitch_of(args...));
  } else {
    return detail::packed_view<detail::dynamic_extents<sizeof...(Args)>>("row_major", pointer, extents);
  }
}

/// col_major(p, rows, cols), or a batch of column-major matrices, col_major(p, batch, rows, cols); `ld{n}` may follow.
template <class Pointer, class... Args>
auto col_major(Pointer pointer, Args... args) {
  const auto extents = detail::extents_of(args...);
  const std::size_t rows = extents.size() - 2;
  if constexpr (detail::has_pitch_v<Args...>) {
    return detail::pitched_view("col_major", pointer, extents, rows, detail::pitch_of(args...));
  } else if constexpr (sizeof...(Args) == 1) {
    return detail::packed_view<detail::dynamic_extents<1>>("col_major", pointer, extents);
  } else {
    return detail::pitched_view("col_major", pointer, extents, rows, extents[rows]);
  }
}

/// strided(p, {e0, e1, e2}, {s0, s1, s2}): any rank, with strides counted in elements. A stride of 0 repeats an input.
template <class Pointer, std::size_t Rank>
auto strided(Pointer pointer, const detail::any_integer (&extents)[Rank], const detail::any_integer (&strides)[Rank]) {
  detail::sizes<Rank> e{};
  detail::sizes<Rank> s{};
  bool empty = false;
  for (std::size_t i = 0; i < Rank; ++i) {
    e[i] = extents[i].value;
    empty = empty || e[i] == 0;
  }
  detail::check_extents("strided", e);
  for (std::size_t i = 0; i < Rank; ++i) {
    const bool is_used = e[i] > 1 && !empty;
    if (strides[i].value < 0 && is_used) {
      detail::refuse("strided", "the stride " + std::to_string(strides[i].value) + " is negative");
    }
    s[i] = is_used ? strides[i].value : detail::larger<index_t>(strides[i].value, 1);
  }
  return detail::strided_view<detail::dynamic_extents<Rank>>(pointer, e, s);
}

/// matrices<N>(p, count) or matrices<N>(p, batch, count): row-major N x N matrices, one after another.
template <std::size_t N, class Pointer, class... Counts>
auto matrices(Pointer pointer, Counts... counts) {
  return detail::packed_view<detail::chain_extents<N, Counts...>>("matrices", pointer,
                                                                  detail::extents_of(counts..., N, N));
}

/// Like matrices<N>, but the chain index has stride 1, so that threads which hold a matrix each write it coalesced.
template <std::size_t N, class Pointer, class... Counts>
auto interleaved(Pointer pointer, Counts... counts) {
  static_assert(sizeof...(Counts) == 1 || sizeof...(Counts) == 2,
                "kronkit: interleaved takes a count, or a batch size and a count.");
  using extents_type = detail::chain_extents<N, Counts...>;
  const auto extents = detail::extents_of(counts..., N, N);
  detail::check_extents("interleaved", extents);
  constexpr auto n = detail::larger<index_t>(N, 1);
  const auto count = detail::larger<index_t>(extents[sizeof...(Counts) - 1], 1);
  if constexpr (sizeof...(Counts) == 1) {
    return detail::strided_view<extents_type>(pointer, extents, {1, n * count, count});
  } else {
    return detail::strided_view<extents_type>(pointer, extents, {n * n * count, 1, n * count, count});
  }
}

/// Swaps the last two indices, without a copy. A vector stays as it is.
template <class U, class Extents, class Layout, class Accessor>
KRONKIT_HOST_DEVICE auto transposed(const cuda::std::mdspan<U, Extents, Layout, Accessor>& view) {
  constexpr std::size_t rank = Extents::rank();
  if constexpr (rank < 2) {
    return view;
  } else {
    using index = typename Extents::index_type;
    using swapped = decltype(detail::swap_last_extents<Extents>(std::make_index_sequence<rank - 2>{}));
    cuda::std::array<index, rank> extents{};
    cuda::std::array<index, rank> strides{};
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t from = i + 2 < rank ? i : 2 * rank - 3 - i;
      extents[i] = view.extent(from);
      strides[i] = view.stride(from) == 0 && view.empty() ? index{1} : view.stride(from);
    }
    return cuda::std::mdspan<U, swapped, cuda::std::layout_stride, Accessor>(
        view.data_handle(), detail::strided_mapping(swapped(extents), strides), view.accessor());
  }
}

/// A read-only view of the complex conjugates, without a copy. A real view stays as it is.
template <class U, class Extents, class Layout, class Accessor>
KRONKIT_HOST_DEVICE auto conjugated(const cuda::std::mdspan<U, Extents, Layout, Accessor>& view) {
  using view_type = cuda::std::mdspan<U, Extents, Layout, Accessor>;
  using value = std::remove_cv_t<U>;
  detail::require_readable_view<view_type>();
  if constexpr (!detail::is_complex_v<detail::canonical_t<U>>) {
    return view;
  } else {
    using accessor = std::conditional_t<detail::is_conjugated_v<view_type>, cuda::std::default_accessor<const value>,
                                        conjugating_accessor<value>>;
    return cuda::std::mdspan<const value, Extents, Layout, accessor>(view.data_handle(), view.mapping(), accessor{});
  }
}

/// The conjugate transpose, without a copy.
template <class U, class Extents, class Layout, class Accessor>
KRONKIT_HOST_DEVICE auto adjoint(const cuda::std::mdspan<U, Extents, Layout, Accessor>& view) {
  return kronkit::conjugated(kronkit::transposed(view));
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
