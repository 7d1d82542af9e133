#pragma once

#include <new>
#include <utility>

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

// What `->` gives on a temporary Result. A class whose views can keep it alive specializes this.
template <class T>
struct Expiring {
  static T* arrow(T* value) { return value; }
};

}  // namespace detail

// A value, or the Error that says why there is none. Reading the side that is not there is a
// mistake in the calling code and fails SHARDMATH_ASSERT, with the error's message.
template <class T>
class SHARDMATH_DETAIL_NODISCARD Result {
 public:
  Result(const T& value) : value_(value), ok_(true) {}
  Result(T&& value) : value_(std::move(value)), ok_(true) {}
  Result(const Error& error) : error_(error), ok_(false) {}
  Result(Error&& error) : error_(std::move(error)), ok_(false) {}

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

 private:
  struct Done {};

  Result<Done> result_;
};

SHARDMATH_NAMESPACE_END

// Returns the Error of a failed Result from the enclosing function.
#define SHARDMATH_DETAIL_TRY(...)                                             \
  do {                                                                        \
    if (const auto& tried = (__VA_ARGS__); !tried.ok()) return tried.error(); \
  } while (false)
