// SPDX-License-Identifier: Apache-2.0
// std::vector for the library's own lists of items that own memory, and so cannot be in a Vector.
// Each std::vector takes several times as long to compile, even in a file that never uses it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "shardmath/detail/base/arithmetic.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Moving a T must not throw.
template <class T>
class ObjectVector {
 public:
  ObjectVector() = default;
  explicit ObjectVector(std::size_t count) : ObjectVector() {
    reserve(count);
    while (size_ < count) emplace_back();
  }
  ObjectVector(const ObjectVector& other) : ObjectVector() {
    reserve(other.size_);
    for (const T& item : other) emplace_back(item);
  }
  ObjectVector(ObjectVector&& other) noexcept { swap(other); }
  ObjectVector& operator=(ObjectVector other) noexcept {
    swap(other);
    return *this;
  }
  SHARDMATH_DETAIL_NOINLINE ~ObjectVector() {
    clear();
    ::operator delete(items_);
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  const T* begin() const { return items_; }
  T* end() { return items_ + size_; }
  const T* end() const { return items_ + size_; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  // At least doubles the capacity. A size that overflows fails as any other that is too large.
  void reserve(std::size_t count) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    if (count <= capacity_) return;
    ObjectVector moved;
    moved.capacity_ = larger(count, 2 * capacity_);
    moved.items_ = static_cast<T*>(
        ::operator new(smaller(moved.capacity_, PTRDIFF_MAX / sizeof(T)) * sizeof(T)));
    for (; moved.size_ < size_; ++moved.size_) {
      ::new (moved.items_ + moved.size_) T(std::move(items_[moved.size_]));
    }
    swap(moved);
  }
  // The arguments must lie elsewhere.
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    reserve(size_ + 1);
    ::new (items_ + size_) T(std::forward<Arguments>(arguments)...);
    return items_[size_++];
  }
  void pop_back() { items_[--size_].~T(); }
  void clear() {
    while (size_ > 0) items_[--size_].~T();
  }

 private:
  void swap(ObjectVector& other) noexcept {
    T* const items = items_;  // std::swap checks a dozen traits for each type
    items_ = other.items_;
    other.items_ = items;
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
