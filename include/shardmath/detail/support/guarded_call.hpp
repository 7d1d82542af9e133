// SPDX-License-Identifier: Apache-2.0
// Calls the user's code, which may throw, where something must still be done afterwards.
#pragma once

#include <exception>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/thread_ending.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// What a call returned, or threw. Keeping it allocates nothing.
struct Outcome {
  Result<void> result;
  std::exception_ptr exception;

  bool ok() const { return result.ok() && exception == nullptr; }

  // For one that is not ok. An exception gets `code`.
  SHARDMATH_DETAIL_COLD Error to_error([[maybe_unused]] ErrorCode code) const {
#if SHARDMATH_DETAIL_HAS_EXCEPTIONS
    try {
      if (exception != nullptr) std::rethrow_exception(exception);
    } catch (const std::exception& thrown) {
      return fail(code, "exception: ", thrown.what());
    } catch (...) {
      return fail(code, "an exception that is not a std::exception");
    }
#endif
    return result.error();
  }
};

// The unwinding of a thread that is cancelled or exits is no C++ exception, and passes through: the
// process aborts if it is stopped.
inline Outcome call_guarded(FunctionRef<Result<void>()> call) {
#if SHARDMATH_DETAIL_HAS_EXCEPTIONS
  Outcome outcome;
  ThreadEnding ending;
  try {
    ending.pause_during([&] { outcome.result = call(); });
  } catch (...) {
    outcome.exception = std::current_exception();
    if (outcome.exception == nullptr) throw;
  }
  ending.resume();
  return outcome;
#else
  return {call(), nullptr};
#endif
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
