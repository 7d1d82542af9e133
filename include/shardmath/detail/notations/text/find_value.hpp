// SPDX-License-Identifier: Apache-2.0
// Where a notation's values start in a longer text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "shardmath/detail/notations/text/scanner.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether a value starts at `rest`, which is not empty and never the middle of a word.
using StartsValue = bool (*)(std::string_view before, std::string_view rest);

SHARDMATH_DETAIL_NOINLINE inline bool is_one_of(char c, std::string_view marks) {
  return marks.find(c) != std::string_view::npos;
}

// Drops spaces and any of `marks` from the end.
SHARDMATH_DETAIL_NOINLINE inline std::string_view without_trailing(std::string_view text,
                                                                   std::string_view marks) {
  while (!text.empty()) {
    const std::size_t bytes = is_one_of(text.back(), marks) ? 1 : trailing_space_bytes(text);
    if (bytes == 0) break;
    text.remove_suffix(bytes);
  }
  return text;
}

// The same from the start.
SHARDMATH_DETAIL_COLD inline std::string_view without_leading(std::string_view text,
                                                              std::string_view marks) {
  while (!text.empty()) {
    const std::size_t bytes = is_one_of(text.front(), marks) ? 1 : leading_space_bytes(text);
    if (bytes == 0) break;
    text.remove_prefix(bytes);
  }
  return text;
}

inline std::string_view last_bytes(std::string_view text, std::size_t count) {
  return text.substr(text.size() - smaller(count, text.size()));
}

// Whether `text` starts with `name(`.
inline bool starts_call(std::string_view text, std::string_view name) {
  return starts_with(text, name) && starts_with(text.substr(name.size()), "(");
}

inline bool is_inside_word(std::string_view text, std::size_t at) {
  return at > 0 && is_word_char(text[at - 1]) && is_word_char(text[at]);
}

inline bool starts_at(std::string_view text, std::size_t at, StartsValue starts_value) {
  return !is_inside_word(text, at) && starts_value(text.substr(0, at), text.substr(at));
}

// The first position from `at` on where a value starts by either test, outside comments; or the
// text's size. The second test may be null.
SHARDMATH_DETAIL_COLD inline std::size_t find_value(std::string_view text, std::size_t at,
                                                    StartsValue starts_value,
                                                    StartsValue also_starts = nullptr) {
  for (; at < text.size(); ++at) {
    if (starts_at(text, at, starts_value)) return at;
    if (also_starts != nullptr && starts_at(text, at, also_starts)) return at;
    // The slashes of a path or an address open no comment.
    const char previous = at > 0 ? text[at - 1] : ' ';
    if (is_word_char(previous) || previous == ':' || previous == '/' || previous == '"') continue;
    const std::string_view rest = text.substr(at);
    if (starts_with(rest, "//")) at += smaller(rest.find('\n'), rest.size());
    if (starts_with(rest, "/*")) at += smaller(rest.find("*/"), rest.size());
  }
  return text.size();
}

// Whether a value would start on either line if the line end [first, end) were not there.
SHARDMATH_DETAIL_COLD inline bool hides_value(std::string_view text, std::size_t first,
                                              std::size_t end, StartsValue starts_value) {
  constexpr std::size_t kReachBytes = 96;  // how far any test looks, spaces aside
  const std::string_view above = last_bytes(text.substr(0, first), 2 * kReachBytes);
  const std::string_view below = text.substr(end, 2 * kReachBytes);
  std::string joined(above);
  joined += below;
  const std::size_t above_bytes = smaller(above.size() - (above.rfind('\n') + 1), kReachBytes);
  const std::size_t below_bytes = smaller(smaller(below.find('\n'), below.size()), kReachBytes);
  for (std::size_t at = above.size() - above_bytes; at < above.size() + below_bytes; ++at) {
    const std::size_t in_text = (at < above.size() ? first : end) + at - above.size();
    if (starts_at(joined, at, starts_value) && !starts_at(text, in_text, starts_value)) return true;
  }
  return false;
}

// The first line end that splits the start of a value, as in "b\nf16[4]"; or the text's size.
SHARDMATH_DETAIL_COLD inline std::size_t find_split_value(std::string_view text,
                                                          StartsValue starts_value) {
  for (std::size_t at = text.find('\n'); at < text.size(); at = text.find('\n', at + 1)) {
    const std::size_t first = at > 0 && text[at - 1] == '\r' ? at - 1 : at;
    if (hides_value(text, first, at + 1, starts_value)) return first;
  }
  return text.size();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
