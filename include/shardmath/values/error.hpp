// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

enum class ErrorCode {
  // Values make no sense or contradict each other. Examples are a null callback, strides by which
  // written elements overlap, and ranks that disagree.
  kInvalidArgument,
  // Text or bytes are malformed. The message gives the position.
  kParse,
  // The input is past a stated limit, or the staging is too small.
  kLimitExceeded,
  // No available shard holds some region.
  kGap,
  // Two boxes share some elements but not all.
  kOverlap,
  // There are too few or too many buffers, one has the wrong size, shape or type, or two overlap.
  kBufferMismatch,
  // The request is well formed but cannot be done, such as a gather of partial sums, or a write
  // that needs DeviceOptions::read_back.
  kUnsupported,
  // Two replicas differ, or the scales of two column shards of a quantized table do.
  kReplicaMismatch,
  // A callback or an MPI call failed.
  kDevice,
  // The progress callback asked to stop.
  kCancelled,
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
