#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "shardmath/detail/support/text.hpp"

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

namespace detail {

SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Error error_from_parts(
    ErrorCode code, std::initializer_list<TextPart> parts) {
  return {code, join_parts(parts)};
}

// An Error whose message is concat(parts...).
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error fail(ErrorCode code, Parts... parts) {
  return error_from_parts(code, {TextPart(parts)...});
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error invalid(Parts... parts) {
  return error_from_parts(ErrorCode::kInvalidArgument, {TextPart(parts)...});
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
