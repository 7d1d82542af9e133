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

#include "shardmath/core/arithmetic.hpp"
#include "shardmath/core/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Counts items, and is told their size by each call that needs it.
struct VectorStorage {
  VectorStorage() = default;
  VectorStorage(VectorStorage&& other) noexcept
      : items(other.items), size(other.size), capacity(other.capacity) {
    other.items = nullptr;
    other.size = other.capacity = 0;
  }
  SHARDMATH_DETAIL_NOINLINE VectorStorage& operator=(VectorStorage&& other) noexcept {
    if (this != &other) {
      this->~VectorStorage();
      ::new (this) VectorStorage(static_cast<VectorStorage&&>(other));
    }
    return *this;
  }
  ~VectorStorage() { ::operator delete(items); }

  // At least doubles the capacity. A size that overflows fails as any other that is too large.
  SHARDMATH_DETAIL_NOINLINE void grow(std::size_t count, std::size_t item_bytes) {
    const std::size_t wanted = larger(count, 2 * capacity);
    void* const moved = ::operator new(smaller(wanted, SIZE_MAX / item_bytes) * item_bytes);
    if (size > 0) std::memcpy(moved, items, size * item_bytes);
    ::operator delete(items);
    items = moved;
    capacity = wanted;
  }

  SHARDMATH_DETAIL_NOINLINE void assign(const void* first, std::size_t count,
                                        std::size_t item_bytes) {
    size = 0;
    if (count > capacity) grow(count, item_bytes);
    if (count > 0) std::memmove(items, first, count * item_bytes);
    size = count;
  }

  void* items = nullptr;
  std::size_t size = 0;
  std::size_t capacity = 0;
};

template <class T>
class Vector {
 public:
  using value_type = T;

  Vector() = default;
  explicit Vector(std::size_t count, T value = T()) { resize(count, value); }
  Vector(std::initializer_list<T> items) { assign(items.begin(), items.end()); }
  Vector(const T* first, const T* last) { assign(first, last); }
  Vector(const Vector& other) { assign(other.begin(), other.end()); }
  Vector(Vector&&) noexcept = default;
  Vector& operator=(const Vector& other) {
    if (this != &other) assign(other.begin(), other.end());
    return *this;
  }
  Vector& operator=(Vector&&) noexcept = default;

  std::size_t size() const { return storage_.size; }
  bool empty() const { return storage_.size == 0; }
  T* data() { return static_cast<T*>(storage_.items); }
  const T* data() const { return static_cast<const T*>(storage_.items); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }
  const T& front() const { return data()[0]; }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  void reserve(std::size_t count) {
    // The built-in, because the standard trait instantiates a dozen classes for each T.
    static_assert(__is_trivially_copyable(T) && alignof(T) <= alignof(std::max_align_t));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers
    if (count > storage_.capacity) storage_.grow(count, sizeof(T));
  }
  SHARDMATH_DETAIL_NOINLINE void resize(std::size_t count, T value = T()) {
    reserve(count);
    T* const items = data();
    for (std::size_t i = size(); i < count; ++i) ::new (items + i) T(value);
    storage_.size = count;
  }
  void assign(const T* first, const T* last) {
    storage_.assign(first, static_cast<std::size_t>(last - first), sizeof(T));
  }
  // By value, so that it may be one of the items.
  void push_back(T value) {
    const std::size_t index = size();
    reserve(index + 1);
    ::new (data() + index) T(value);
    storage_.size = index + 1;
  }
  // `items` must lie elsewhere.
  void append(Span<T> items) {
    reserve(size() + items.size());
    T* next = end();
    for (const T& item : items) ::new (next++) T(item);
    storage_.size += items.size();
  }
  void pop_back() { --storage_.size; }
  void clear() { storage_.size = 0; }

  friend bool operator==(const Vector& a, const Vector& b) { return Span<T>(a) == Span<T>(b); }
  friend bool operator!=(const Vector& a, const Vector& b) { return !(a == b); }

 private:
  VectorStorage storage_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
