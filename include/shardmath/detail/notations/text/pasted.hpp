// SPDX-License-Identifier: Apache-2.0
// Finds a value in what it was printed with: an attribute, an instruction, another object's repr.
#pragma once

#include <cstddef>
#include <string_view>

#include "shardmath/detail/notations/text/value_end.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Reads one value. It may be called several times, of which the last counts.
using ReadValue = FunctionRef<void(Scanner&)>;

// Reads the value at `first` and each later one. They must all be spelled alike.
SHARDMATH_DETAIL_COLD inline Result<void> read_values(std::string_view text, std::size_t first,
                                                      const Notation& notation, ReadValue read) {
  for (const StartsValue starts : {notation.starts_value, notation.starts_unlabelled}) {
    const std::size_t split = starts != nullptr ? find_split_value(text, starts) : text.size();
    if (split == text.size()) continue;
    return fail(ErrorCode::kParse, "position ", split, ": this line end seems to split a ",
                notation.name, ", as when long lines are wrapped; join the lines");
  }
  std::string_view first_value;
  for (std::size_t at = first; at < text.size();) {
    Scanner in(text, text.substr(at));
    read(in);
    SHARDMATH_TRY(in.status());
    const std::string_view value = text.substr(at, in.passed() - at);
    if (at == first) first_value = value;
    if (value != first_value) {
      in.reject(at, ErrorCode::kParse, "the text is ambiguous: here is another ", notation.name,
                " than at position ", first, "; give one of them");
    }
    if (!ends_here(in, value, text.substr(in.passed()), notation)) {
      in.expected(concat("the end of the ", notation.name));
    }
    SHARDMATH_TRY(in.status());
    at = find_value(text, in.position(), notation.starts_value, notation.starts_unlabelled);
  }
  return {};
}

// For what is printed beside a value and changes its meaning. The text need not have one.
inline Result<void> read_beside(std::string_view text, const Notation& notation, ReadValue read) {
  return read_values(text, find_value(text, 0, notation.starts_value), notation, read);
}

inline std::string_view without_stops(std::string_view text) {
  const std::string_view bare = without_trailing(text, ",;.");
  return has_ellipsis(text.substr(bare.size())) ? without_trailing(text, "") : bare;
}

// For a text that is not the value alone. `in` has read `bare` from `start`, and has not finished.
SHARDMATH_DETAIL_COLD inline Result<void> read_surrounded(std::string_view text,
                                                          std::string_view bare, Scanner& in,
                                                          std::size_t start,
                                                          const Notation& notation,
                                                          ReadValue read) {
  const bool starts_with_value = in.ok();
  Result<void> alone = in.finish();
  if (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")) return alone;

  text = text.substr(0, static_cast<std::size_t>(bare.data() - text.data()) + bare.size());
  const bool is_unlabelled = starts_with_value && notation.starts_unlabelled != nullptr &&
                             starts_at(text, start, notation.starts_unlabelled);
  const std::size_t first = is_unlabelled ? start : find_value(text, 0, notation.starts_value);
  if (first == text.size()) return alone;
  if (first == start) {
    const std::string_view value = text.substr(start, in.passed() - start);
    if (!starts_with_value || !only_prose_follows(value, text.substr(in.passed()), notation)) {
      return alone;
    }
  }
  return read_values(text, first, notation, read);
}

// The text is the value alone, perhaps in quotes and before a comma, a semicolon or a full stop. Or
// else the notation says where values start, and what stands around them is skipped.
SHARDMATH_DETAIL_NOINLINE inline Result<void> read_pasted_once(std::string_view text,
                                                               const Notation& notation,
                                                               ReadValue read) {
  const std::string_view bare = without_stops(trim_pasted(without_stops(text)));
  Scanner in(text, bare);
  const std::size_t start = in.position();
  read(in);
  if (in.ok() && in.at_end()) return {};
  return read_surrounded(text, bare, in, start, notation, read);
}

// Of text that was pasted twice, all up to the end of the first copy. Otherwise empty.
SHARDMATH_DETAIL_COLD inline std::string_view first_of_two_copies(std::string_view text) {
  constexpr std::size_t kLongestGapBytes = 16;
  const std::string_view both = trim_spaces(without_trailing(text, ",;."));
  for (std::size_t gap = both.size() % 2; gap <= kLongestGapBytes && gap < both.size(); gap += 2) {
    const std::string_view copy = both.substr(0, (both.size() - gap) / 2);
    if (!without_trailing(both.substr(copy.size(), gap), ",;.").empty()) continue;
    if (!ends_with(both, copy)) continue;
    return text.substr(0, static_cast<std::size_t>(copy.data() - text.data()) + copy.size());
  }
  return {};
}

// Has `read` read the one value in `text`.
SHARDMATH_DETAIL_NOINLINE inline Result<void> read_pasted(std::string_view text,
                                                          const Notation& notation,
                                                          ReadValue read) {
  Result<void> whole = read_pasted_once(text, notation, read);
  if (whole.ok() || whole.error().code() != ErrorCode::kParse) return whole;
  const std::string_view copy = first_of_two_copies(text);
  if (copy.empty() || !read_pasted_once(copy, notation, read).ok()) return whole;
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
