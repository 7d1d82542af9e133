// SPDX-License-Identifier: Apache-2.0
// std::vector for the library's own lists of plain data.
//
// All item types share one copy of the code that allocates, where std::vector compiles its own for
// each. And that code is in our namespace, so a unit with other -m flags cannot supply it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>

#include "shardmath/detail/base/arithmetic.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// All that does not depend on the type. It is told the items' size by each call that needs it.
class VectorStorage {
 public:
  VectorStorage() = default;
  VectorStorage(VectorStorage&& other) noexcept
      : items_(other.items_), size_(other.size_), capacity_(other.capacity_) {
    other.items_ = nullptr;
    other.size_ = other.capacity_ = 0;
  }
  SHARDMATH_DETAIL_NOINLINE VectorStorage& operator=(VectorStorage&& other) noexcept {
    if (this != &other) {
      this->~VectorStorage();
      ::new (this) VectorStorage(static_cast<VectorStorage&&>(other));
    }
    return *this;
  }
  ~VectorStorage() { release(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

 private:
  template <class>
  friend class Vector;

  // For small items, which often come one by one.
  static constexpr std::size_t kLeastCapacity = 8;

  // Most lists stay empty, and then need no call to the allocator.
  SHARDMATH_DETAIL_NOINLINE void release() noexcept {
    if (items_ != nullptr) ::operator delete(items_);
  }

  // At least doubles the capacity. A size that overflows fails as any other that is too large.
  SHARDMATH_DETAIL_NOINLINE void grow(std::size_t count, std::size_t item_bytes) {
    const std::size_t least = item_bytes <= sizeof(std::int64_t) ? kLeastCapacity : 1;
    const std::size_t wanted = larger(count, larger(2 * capacity_, least));
    const bool may_overflow = wanted > UINT16_MAX;  // which spares most calls a division
    void* const moved = ::operator new(
        (may_overflow ? smaller(wanted, SIZE_MAX / item_bytes) : wanted) * item_bytes);
    if (size_ > 0) std::memcpy(moved, items_, size_ * item_bytes);
    release();
    items_ = moved;
    capacity_ = wanted;
  }

  SHARDMATH_DETAIL_NOINLINE void copy(const void* first, std::size_t count,
                                      std::size_t item_bytes) {
    size_ = 0;
    if (count > capacity_) grow(count, item_bytes);
    if (count > 0) std::memmove(items_, first, count * item_bytes);
    size_ = count;
  }

  SHARDMATH_DETAIL_NOINLINE void append_items(const void* first, std::size_t count,
                                              std::size_t item_bytes) {
    if (size_ + count > capacity_) grow(size_ + count, item_bytes);
    if (count > 0)
      std::memcpy(static_cast<char*>(items_) + size_ * item_bytes, first, count * item_bytes);
    size_ += count;
  }

  void* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

template <class T>
constexpr std::size_t plain_item_bytes() {
  // The built-in, because the standard trait instantiates a dozen classes for each T.
  static_assert(__is_trivially_copyable(T) && alignof(T) <= alignof(std::max_align_t));
  return sizeof(T);  // NOLINT(bugprone-sizeof-expression): the items may be pointers
}
template <class T>
inline constexpr std::size_t kItemBytes = plain_item_bytes<T>();

// Members seldom call each other, since each one called is compiled once more for every T.
template <class T>
class Vector : public VectorStorage {
 public:
  using value_type = T;

  Vector() = default;
  explicit Vector(std::size_t count, T value = T()) { resize(count, value); }
  Vector(std::initializer_list<T> items) { assign(items.begin(), items.end()); }
  Vector(const T* first, const T* last) { assign(first, last); }
  Vector(const Vector& other) : VectorStorage() { copy(other.items_, other.size_, kItemBytes<T>); }
  Vector(Vector&&) noexcept = default;
  Vector& operator=(const Vector& other) {
    if (this != &other) copy(other.items_, other.size_, kItemBytes<T>);
    return *this;
  }
  Vector& operator=(Vector&&) noexcept = default;

  T* data() { return static_cast<T*>(items_); }
  const T* data() const { return static_cast<T*>(items_); }
  T* begin() { return static_cast<T*>(items_); }
  const T* begin() const { return static_cast<T*>(items_); }
  T* end() { return static_cast<T*>(items_) + size_; }
  const T* end() const { return static_cast<T*>(items_) + size_; }
  T& operator[](std::size_t index) { return static_cast<T*>(items_)[index]; }
  const T& operator[](std::size_t index) const { return static_cast<T*>(items_)[index]; }
  const T& front() const { return *static_cast<T*>(items_); }
  T& back() { return static_cast<T*>(items_)[size_ - 1]; }
  const T& back() const { return static_cast<T*>(items_)[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count, kItemBytes<T>);
  }
  SHARDMATH_DETAIL_NOINLINE void resize(std::size_t count, T value = T()) {
    reserve(count);
    T* const items = data();
    for (std::size_t i = size_; i < count; ++i) ::new (items + i) T(value);
    size_ = count;
  }
  void assign(const T* first, const T* last) {
    copy(first, static_cast<std::size_t>(last - first), kItemBytes<T>);
  }
  // By value, so that it may be one of the items.
  void push_back(T value) {
    const std::size_t index = size_;
    if (index == capacity_) grow(index + 1, kItemBytes<T>);
    ::new (static_cast<T*>(items_) + index) T(value);
    size_ = index + 1;
  }
  // Returns an item for the caller to fill in. A struct of narrow fields is slow to pass to
  // push_back, whose wide loads wait for each of the stores that made it.
  T& emplace_back() {
    if (size_ == capacity_) grow(size_ + 1, kItemBytes<T>);
    return *::new (static_cast<T*>(items_) + size_++) T();
  }
  // Returns the first of `count` more items, which the caller must set.
  T* extend(std::size_t count) {
    reserve(size_ + count);
    size_ += count;
    return end() - count;
  }
  // `items` must lie elsewhere.
  void append(Span<T> items) { append_items(items.data(), items.size(), kItemBytes<T>); }

  friend bool operator==(const Vector& a, const Vector& b) { return Span<T>(a) == Span<T>(b); }
  friend bool operator!=(const Vector& a, const Vector& b) { return !(a == b); }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
