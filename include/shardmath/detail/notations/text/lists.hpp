// SPDX-License-Identifier: Apache-2.0
// What parsers share: bounded lists, and checks of what has been read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/text/scanner.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline void reject_long_list(Scanner& in, std::size_t limit) {
  in.reject(in.position(), ErrorCode::kLimitExceeded, "this list may hold at most ", limit,
            " items");
}

// Whether a list of `count` items may take another. False too once the scanner has failed.
inline bool has_room(Scanner& in, std::size_t count, std::size_t limit) {
  if (count >= limit) reject_long_list(in, limit);
  return in.ok();
}

// One or more integers between commas.
SHARDMATH_DETAIL_NOINLINE inline void read_integers(Scanner& in, const char* what,
                                                    std::size_t limit, Vector<std::int64_t>& list) {
  do {
    if (has_room(in, list.size(), limit)) list.push_back(in.integer(what));
  } while (in.accept(","));
}

// Ends a list whose items were separated by commas.
SHARDMATH_DETAIL_NOINLINE inline void close_list(Scanner& in, std::string_view bracket) {
  if (!in.accept(bracket)) in.expected(concat("',' or '", bracket, "'"));
}

template <class Reader>
SHARDMATH_DETAIL_COLD void reject_with(Reader& in, std::size_t position, const Error& error) {
  in.reject(position, error.code(), std::string_view(error.message()));
}

// Reports a failed check of well-formed input at the position of the part that was checked.
template <class Reader, class T>
void reject_if_failed(Reader& in, std::size_t position, const Result<T>& checked) {
  if (!checked.ok()) reject_with(in, position, checked.error());
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
