// SPDX-License-Identifier: Apache-2.0
// std::shared_ptr for the library's own data.
//
// All types share one copy of the code that counts owners, out of line. Each std::shared_ptr and
// std::unique_ptr takes dozens of classes to compile, and the first is inlined wherever one ends.
#pragma once

#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// What lies in front of a shared value.
class OwnerCount {
 public:
  explicit OwnerCount(void (*destroy)(OwnerCount*)) : destroy_(destroy) {}

  SHARDMATH_DETAIL_NOINLINE void add() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }

  // A sole owner has nobody to race with, and saves the locked instruction.
  SHARDMATH_DETAIL_NOINLINE void drop() noexcept {
    if (count_.load(std::memory_order_acquire) == 1 ||
        count_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      destroy_(this);
    }
  }

 private:
  std::atomic<std::size_t> count_{1};
  void (*destroy_)(OwnerCount*);
};

template <class T>
struct Counted : OwnerCount {
  template <class... Arguments>
  explicit Counted(Arguments&&... arguments)
      : OwnerCount(destroy), value(std::forward<Arguments>(arguments)...) {}

  static void destroy(OwnerCount* counted) { delete static_cast<Counted*>(counted); }

  T value;
};

// Null by default, and after it was moved from.
template <class T>
class Shared {
 public:
  template <class... Arguments>
  static Shared make(Arguments&&... arguments) {
    auto* const counted = new Counted<T>(std::forward<Arguments>(arguments)...);
    Shared shared;
    shared.value_ = &counted->value;
    shared.owners_ = counted;
    return shared;
  }

  Shared() = default;
  Shared(std::nullptr_t) {}
  Shared(const Shared& other) noexcept : value_(other.value_), owners_(other.owners_) {
    if (owners_ != nullptr) owners_->add();
  }
  Shared(Shared&& other) noexcept { take(other); }
  // To a base, to const or to void.
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Shared(Shared<U> other) noexcept {
    take(other);
  }
  Shared& operator=(Shared other) noexcept {
    if (owners_ != nullptr) owners_->drop();
    take(other);
    return *this;
  }
  ~Shared() {
    if (owners_ != nullptr) owners_->drop();
  }

  T* get() const { return value_; }
  T* operator->() const { return value_; }
  auto& operator*() const { return *value_; }

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Shared& other) const { return value_ == other.value_; }
  bool operator!=(const Shared& other) const { return value_ != other.value_; }
  bool operator==(std::nullptr_t) const { return value_ == nullptr; }
  bool operator!=(std::nullptr_t) const { return value_ != nullptr; }

 private:
  template <class>
  friend class Shared;

  template <class U>
  void take(Shared<U>& other) {
    value_ = other.value_;
    owners_ = other.owners_;
    other.value_ = nullptr;
    other.owners_ = nullptr;
  }

  T* value_ = nullptr;
  OwnerCount* owners_ = nullptr;
};

// A Shared that moving leaves as it was. A public class holds its data in one, and so is still
// usable after it was moved from.
template <class T>
class Kept : public Shared<T> {
 public:
  Kept() = default;
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Kept(Shared<U> shared) noexcept : Shared<T>(std::move(shared)) {}
  Kept(const Kept&) noexcept = default;
  // NOLINTNEXTLINE(performance-move-constructor-init): that is its purpose
  Kept(Kept&& other) noexcept : Shared<T>(static_cast<const Shared<T>&>(other)) {}
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Kept& operator=(Shared<U>&& shared) noexcept {
    Shared<T>::operator=(std::move(shared));
    return *this;
  }
  Kept& operator=(const Kept&) noexcept = default;
  Kept& operator=(Kept&& other) noexcept { return *this = other; }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
