// SPDX-License-Identifier: Apache-2.0
// How a call that can fail gives its answer.
#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "shardmath/core/assert.hpp"
#include "shardmath/values/error.hpp"

// nvcc would take each assignment to a Result for a discarded one.
#ifdef __NVCC__
#define SHARDMATH_DETAIL_NODISCARD
#else
#define SHARDMATH_DETAIL_NODISCARD [[nodiscard]]
#endif

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline void read_failed_result(const Error& error) {
  [[maybe_unused]] const FailedCondition result_is_ok{error.message().c_str()};
  SHARDMATH_ASSERT(result_is_ok);
}

// Each of the two has a symbol of its own, so files with and without exceptions can be linked.
template <bool Throws>
[[noreturn]] SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE void throw_or_abort(
    const Error& error) {
#if SHARDMATH_DETAIL_HAS_EXCEPTIONS
  if (Throws) throw Exception(error);
#endif
  fail_assertion("value()", error.message().c_str());
}

// What `->` gives on a temporary Result. A class whose views can keep it alive specializes this.
template <class T>
struct Expiring {
  static T* arrow(T* value) { return value; }
};

}  // namespace detail

// A value, or the Error that says why there is none. There are three ways to the value:
//
//   SHARDMATH_ASSIGN_OR_RETURN(const auto plan, plan_gather(layout, element));
//   const auto plan = plan_gather(layout, element).value();
//   if (const auto plan = plan_gather(layout, element); plan.ok()) use(*plan);
//
// Reading the side that is not there with `*`, `->` or error() is a mistake in the calling code. It
// fails SHARDMATH_ASSERT, with the error's message.
template <class T>
class SHARDMATH_DETAIL_NODISCARD Result {
 public:
  Result(const T& value) : value_(value), ok_(true) {}
  Result(T&& value) : value_(std::move(value)), ok_(true) {}
  Result(const Error& error) : error_(error), ok_(false) {}
  Result(Error&& error) : error_(std::move(error)), ok_(false) {}

  // To a base class, as from a Result<GatherPlan> to a Result<Plan>.
  template <class Derived, class = std::enable_if_t<std::is_base_of_v<T, Derived>>>
  Result(const Result<Derived>& other)
      : Result(other.ok() ? Result(*other) : Result(other.error())) {}

  Result(const Result& other) : ok_(other.ok_) {
    if (ok_) {
      ::new (&value_) T(other.value_);
    } else {
      ::new (&error_) Error(other.error_);
    }
  }
  Result(Result&& other) noexcept { take(other); }
  SHARDMATH_DETAIL_NOINLINE Result& operator=(Result other) noexcept {
    destroy();
    take(other);
    return *this;
  }
  ~Result() { destroy(); }

  bool ok() const { return ok_; }

  const Error& error() const& {
    SHARDMATH_ASSERT(!ok());
    return error_;
  }
  Error error() && { return error(); }

  // The value. If there is none, it throws an Exception with the error's code and message; in a
  // file that is built without exceptions, it prints the message and aborts.
  template <bool Throws = SHARDMATH_DETAIL_HAS_EXCEPTIONS>
  const T& value() const& {
    if (!ok()) detail::throw_or_abort<Throws>(error_);
    return value_;
  }
  template <bool Throws = SHARDMATH_DETAIL_HAS_EXCEPTIONS>
  T& value() & {
    if (!ok()) detail::throw_or_abort<Throws>(error_);
    return value_;
  }
  template <bool Throws = SHARDMATH_DETAIL_HAS_EXCEPTIONS>
  T value() && {
    return std::move(value<Throws>());
  }

  const T* operator->() const& {
    if (!ok()) detail::read_failed_result(error_);
    return &value_;
  }
  T* operator->() & {
    if (!ok()) detail::read_failed_result(error_);
    return &value_;
  }
  auto operator->() && SHARDMATH_DETAIL_BORROWED {
    return detail::Expiring<T>::arrow(operator->());
  }
  const T& operator*() const& { return *operator->(); }
  T& operator*() & { return *operator->(); }
  T operator*() && { return std::move(*operator->()); }

 private:
  void take(Result& other) {
    ok_ = other.ok_;
    if (ok_) {
      ::new (&value_) T(std::move(other.value_));
    } else {
      ::new (&error_) Error(std::move(other.error_));
    }
  }

  void destroy() {
    if (ok_) {
      value_.~T();
    } else {
      error_.~Error();
    }
  }

  // Not std::optional or std::variant: one of those for each T takes far longer to compile.
  union {
    T value_;
    Error error_;
  };
  bool ok_;
};

// `return {};` means success.
template <>
class SHARDMATH_DETAIL_NODISCARD Result<void> {
 public:
  Result() : result_(Done{}) {}
  Result(const Error& error) : result_(error) {}
  Result(Error&& error) : result_(std::move(error)) {}

  bool ok() const { return result_.ok(); }
  const Error& error() const& { return result_.error(); }
  Error error() && { return error(); }

  // Throws or aborts as Result<T>::value() does.
  template <bool Throws = SHARDMATH_DETAIL_HAS_EXCEPTIONS>
  void value() const {
    result_.value<Throws>();
  }

 private:
  struct Done {};

  Result<Done> result_;
};

SHARDMATH_NAMESPACE_END

// Evaluates a Result. If it failed, returns its Error from the enclosing function.
//
//   SHARDMATH_TRY(plan.run(shards, host));
#define SHARDMATH_TRY(...) SHARDMATH_DETAIL_TRY(SHARDMATH_DETAIL_LOCAL(__LINE__), __VA_ARGS__)

// The same, and otherwise assigns the value to `target`, which may declare a variable. It is
// several statements, and a line holds only one of it.
//
//   SHARDMATH_ASSIGN_OR_RETURN(const auto layout, make_layout(sharding, shape, 8));
#define SHARDMATH_ASSIGN_OR_RETURN(target, ...) \
  SHARDMATH_DETAIL_ASSIGN(SHARDMATH_DETAIL_LOCAL(__LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `result` is a name, and `target` may be a declaration
#define SHARDMATH_DETAIL_LOCAL(line) SHARDMATH_DETAIL_PASTE(shardmath_result_, line)
#define SHARDMATH_DETAIL_PASTE(a, b) a##b
#define SHARDMATH_DETAIL_TRY(result, ...)                                        \
  do {                                                                           \
    if (const auto& result = (__VA_ARGS__); !result.ok()) return result.error(); \
  } while (false)
#define SHARDMATH_DETAIL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                       \
  if (!result.ok()) return result.error();           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
