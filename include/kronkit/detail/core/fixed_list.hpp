#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cassert>

namespace kronkit::detail {

/// A vector that lives on the stack, or among a kernel's parameters. Planning a small call has no time for the heap.
template <class T, int Capacity>
struct fixed_list {
  int size = 0;
  T items[Capacity];

  T& push_back(const T& item) {
    assert(size < Capacity);
    return items[size++] = item;
  }

  /// Inserts after every item that `item` does not precede.
  template <class Precedes>
  void insert_sorted(const T& item, Precedes precedes) {
    int at = size;
    for (push_back(item); at > 0 && precedes(item, items[at - 1]); --at) {
      items[at] = items[at - 1];
    }
    items[at] = item;
  }

  KRONKIT_HOST_DEVICE T& operator[](int i) { return items[i]; }
  KRONKIT_HOST_DEVICE const T& operator[](int i) const { return items[i]; }
  T& back() { return items[size - 1]; }
  T* begin() { return items; }
  T* end() { return items + size; }
  [[nodiscard]] const T* begin() const { return items; }
  [[nodiscard]] const T* end() const { return items + size; }
};

}  // namespace kronkit::detail
