// SPDX-License-Identifier: Apache-2.0
// What may follow a value in pasted text: anything but a part of it, which would be lost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/notations/text/find_value.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct Notation {
  const char* name;  // as in "another <name>"
  StartsValue starts_value;
  // For values that starts_value knows by their label. One without counts at the very start of the
  // text, and after another.
  StartsValue starts_unlabelled = nullptr;
  // How the notation's optional parts start. None of them may follow a value.
  Span<std::string_view> parts = {};
  // A list may be written without its brackets, and then nothing shows where it ends.
  bool is_list = false;
};

// Among stops and spaces, three dots say that something is left out.
inline bool has_ellipsis(std::string_view stops) {
  std::size_t dot_count = 0;
  for (const char c : stops) dot_count += c == '.' ? 1 : 0;
  return dot_count >= 3;
}

inline bool is_closed_by_own_bracket(std::string_view value, const Notation& notation) {
  if (value.empty() || !is_one_of(value.back(), ")]}>")) return false;
  return !notation.is_list || is_one_of(value.front(), "([");
}

SHARDMATH_DETAIL_COLD inline bool starts_part(std::string_view after, const Notation& notation) {
  constexpr std::size_t kLongestPartBytes = 32;
  std::string joined;
  for (const char c : without_leading(after, ",").substr(0, kLongestPartBytes)) {
    if (c != '\n' && c != '\r') joined += c;
  }
  for (const std::string_view part : notation.parts) {
    if (starts_with(joined, part)) return true;
  }
  return false;
}

// For a value within other text. `in` has just read it, and `after` is all that follows it.
SHARDMATH_DETAIL_COLD inline bool ends_here(const Scanner& in, std::string_view value,
                                            std::string_view after, const Notation& notation) {
  if (in.at_end()) return true;
  if (starts_part(after, notation)) return false;
  const bool is_closed = is_closed_by_own_bracket(value, notation);
  const std::size_t stop_bytes = after.size() - without_leading(after, ",.").size();
  if (!is_closed && has_ellipsis(after.substr(0, stop_bytes))) return false;

  const char next = in.rest()[0];
  const std::string_view gap = after.substr(0, in.position() - in.passed());
  const bool may_split_number = is_digit(value.back()) && is_digit(next);
  if (gap == "\n" || gap == "\r\n") return !may_split_number;
  if (is_one_of('\n', gap) || is_one_of(next, ",;.)]}>\"'`\\")) return true;
  // Python joins and repeats lists with + and *.
  return is_closed && (gap.empty() ? is_one_of(next, ":%|!?") : !is_one_of(next, "+*"));
}

// For a value at the very start, where a sentence or an HLO operand's name may follow. A lone word
// is a stray token, which XLA refuses too. Nothing opens a wrapper, so nothing may close one.
SHARDMATH_DETAIL_COLD inline bool only_prose_follows(std::string_view value, std::string_view after,
                                                     const Notation& notation) {
  if (!is_closed_by_own_bracket(value, notation)) return false;
  const std::string_view prose = without_leading(after, ",;.:!?");
  if (prose.empty()) return true;
  if (trailing_space_bytes(after.substr(0, after.size() - prose.size())) == 0) return false;
  if (is_one_of(prose[0], "{[<") || (prose[0] != '%' && !is_one_of(' ', prose))) return false;
  std::int64_t depth = 0;
  for (const char c : prose) {
    if (is_one_of(c, "([{")) ++depth;
    if (is_one_of(c, ")]}") && --depth < 0) return false;
  }
  return true;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
