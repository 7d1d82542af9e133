// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

enum class ErrorCode {
  kInvalidArgument,  // values that contradict each other or make no sense
  kParse,            // malformed text or bytes; the message gives the position
  kLimitExceeded,    // past a stated limit
  kGap,              // no available shard holds some element
  kOverlap,          // two boxes share some elements but not all
  kBufferMismatch,   // too few or too many buffers, or one that is too short
  kUnsupported,      // well formed, but cannot be done, such as gathering partial sums
  kReplicaMismatch,  // two replicas hold different bytes
  kDevice,           // for a callback to report a failed transfer
  kCancelled,        // the progress callback asked to stop
};

// Why a call failed. The message quotes the values at fault, and is meant for people.
class Error {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  // Out of line, because every function that can fail has several of these.
  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error(const Error&) = default;
  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error(Error&&) noexcept = default;
  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE ~Error() = default;
  Error& operator=(const Error&) = default;
  Error& operator=(Error&&) noexcept = default;

  ErrorCode code() const { return code_; }
  const std::string& message() const& { return message_; }
  std::string message() && { return std::move(message_); }

 private:
  ErrorCode code_;
  std::string message_;
};

// The enumerator's name, as in "invalid_argument".
const char* to_string(ErrorCode code);
// The code and the message, as in "gap: no shard holds [4,6)".
std::string to_string(const Error& error);

// What Result::value() throws. Nothing else in the library throws, but for std::bad_alloc.
class Exception : public std::runtime_error {
 public:
  explicit Exception(const Error& error)
      : std::runtime_error(error.message()), code_(error.code()) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

SHARDMATH_NAMESPACE_END
