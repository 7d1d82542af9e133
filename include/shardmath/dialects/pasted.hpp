// Finds a value in what it was printed with: an attribute, an instruction, another object's repr.
#pragma once

#include <cstddef>
#include <string_view>

#include "shardmath/dialects/scanner.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether a value starts at `rest`, which is not empty and never the middle of a word.
using StartsValue = bool (*)(std::string_view before, std::string_view rest);

struct Notation {
  const char* name;  // as in "another <name>"
  StartsValue starts_value;
  // What may follow a value, besides the marks that end a list's item or a string.
  std::string_view followers = {};
};

inline bool is_one_of(char c, std::string_view marks) {
  return marks.find(c) != std::string_view::npos;
}

// Drops spaces and any of `marks` from the end.
SHARDMATH_DETAIL_COLD inline std::string_view without_trailing(std::string_view text,
                                                               std::string_view marks) {
  while (!text.empty()) {
    const std::size_t bytes = is_one_of(text.back(), marks) ? 1 : trailing_space_bytes(text);
    if (bytes == 0) break;
    text.remove_suffix(bytes);
  }
  return text;
}

// Whether `text` starts with `name(`.
inline bool starts_call(std::string_view text, std::string_view name) {
  return starts_with(text, name) && starts_with(text.substr(name.size()), "(");
}

// The first position from `at` on where a value starts, outside comments; or the text's size.
SHARDMATH_DETAIL_COLD inline std::size_t find_value(std::string_view text, std::size_t at,
                                                    StartsValue starts_value) {
  for (; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const char previous = at > 0 ? text[at - 1] : ' ';
    if (is_word_char(previous) && is_word_char(rest[0])) continue;
    if (starts_value(text.substr(0, at), rest)) return at;
    // The slashes of a path or an address open no comment.
    if (is_word_char(previous) || previous == ':' || previous == '/' || previous == '"') continue;
    if (starts_with(rest, "//")) at += smaller(rest.find('\n'), rest.size());
    if (starts_with(rest, "/*")) at += smaller(rest.find("*/"), rest.size());
  }
  return text.size();
}

// A line end or a closing mark must follow: anything else may be a part that would be lost.
SHARDMATH_DETAIL_COLD inline void expect_end_of_value(Scanner& in, std::string_view text,
                                                      const Notation& notation) {
  if (in.at_end() || is_one_of('\n', text.substr(in.passed(), in.position() - in.passed()))) return;
  const char next = in.rest()[0];
  if (is_one_of(next, ",;.)]}>\"'`\\") || is_one_of(next, notation.followers)) return;
  in.expected(concat("the end of the ", notation.name));
}

// Has `read` read the one value in `text`, perhaps in several tries, of which the last counts.
//
// The text is the value alone, perhaps in quotes and before a comma, a semicolon or a full stop. Or
// else the notation says where values start, and what stands around them is skipped. They must all
// be spelled alike.
template <class Read>
SHARDMATH_DETAIL_COLD Result<void> read_pasted(std::string_view text, const Notation& notation,
                                               Read read) {
  constexpr std::string_view kStops = ",;.";
  const std::string_view bare =
      without_trailing(trim_pasted(without_trailing(text, kStops)), kStops);
  Scanner in(text, bare);
  const std::size_t bare_start = in.position();
  read(in);
  Result<void> alone = in.finish();
  if (alone.ok() || starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")) return alone;

  text = text.substr(0, static_cast<std::size_t>(bare.data() - text.data()) + bare.size());
  const std::size_t first = find_value(text, 0, notation.starts_value);
  std::string_view first_value;
  for (std::size_t at = first; at < text.size();
       at = find_value(text, in.position(), notation.starts_value)) {
    in = Scanner(text, text.substr(at));
    read(in);
    const std::string_view value = text.substr(at, in.passed() - at);
    if (at == first) first_value = value;
    if (value != first_value) {
      in.reject(at, ErrorCode::kParse, "the text is ambiguous: here is another ", notation.name,
                " than at position ", first, "; give one of them");
    }
    if (at != bare_start) expect_end_of_value(in, text, notation);
    if (!in.ok()) return in.status();
  }
  // Nothing opens a wrapper around a value at the very start, so nothing may close one.
  if (first == text.size() || first == bare_start) return alone;
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
