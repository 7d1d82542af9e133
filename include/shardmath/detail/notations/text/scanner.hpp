// SPDX-License-Identifier: Apache-2.0
// The tokens of every text notation. A position is a byte offset into the text as it was given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "shardmath/detail/support/errors.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_char(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_ascii_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

constexpr bool starts_with(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && text.substr(0, prefix.size()) == prefix;
}
constexpr bool ends_with(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

constexpr std::string_view leading_word(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size() && is_word_char(text[size])) ++size;
  return {text.data(), size};
}

// No-break, narrow no-break and zero-width spaces, and the byte-order mark.
inline constexpr std::string_view kWideSpaces[] = {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x8B",
                                                   "\xEF\xBB\xBF"};

// The bytes of the space character that `text` starts or ends with; 0 if there is none.
inline std::size_t leading_space_bytes(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text.front()) < 0x80) return is_ascii_space(text.front()) ? 1 : 0;
  for (const std::string_view space : kWideSpaces) {
    if (starts_with(text, space)) return space.size();
  }
  return 0;
}
inline std::size_t trailing_space_bytes(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text.back()) < 0x80) return is_ascii_space(text.back()) ? 1 : 0;
  for (const std::string_view space : kWideSpaces) {
    if (ends_with(text, space)) return space.size();
  }
  return 0;
}

SHARDMATH_DETAIL_NOINLINE inline std::string_view trim_spaces(std::string_view text) {
  while (const std::size_t bytes = leading_space_bytes(text)) text.remove_prefix(bytes);
  while (const std::size_t bytes = trailing_space_bytes(text)) text.remove_suffix(bytes);
  return text;
}

// Drops the spaces and the pair of quotes, straight or curly, around pasted text. The first and
// last quotes of 'x', 'y' are no such pair.
inline std::string_view trim_pasted(std::string_view text) {
  static constexpr std::string_view kQuotes[][2] = {{"\"", "\""},
                                                    {"'", "'"},
                                                    {"`", "`"},
                                                    {"\xE2\x80\x9C", "\xE2\x80\x9D"},
                                                    {"\xE2\x80\x98", "\xE2\x80\x99"}};
  text = trim_spaces(text);
  for (const auto& [open, close] : kQuotes) {
    if (text.size() < 2 * open.size() || text[0] != open[0]) continue;
    if (!starts_with(text, open) || !ends_with(text, close)) continue;
    const std::string_view inner = text.substr(open.size(), text.size() - 2 * open.size());
    if (!starts_with(inner.substr(leading_word(inner).size()), close)) return trim_spaces(inner);
  }
  return text;
}

// The quote that `text` starts with, if any. Text that stands in a string of HLO or MLIR has its
// own quotes escaped.
SHARDMATH_DETAIL_COLD inline std::string_view leading_quote(std::string_view text) {
  static constexpr std::string_view kQuotes[] = {"\"", "'", "\\\"", "\\'", "\\22"};
  for (const std::string_view quote : kQuotes) {
    if (starts_with(text, quote)) return quote;
  }
  return {};
}

// Reads tokens, skipping spaces and C++ comments between them. It keeps the first error and from
// then on matches nothing, so a parser can run straight through and ask finish() once.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : Scanner(text, trim_pasted(text)) {}
  // Reads only `part`, which lies in `text`.
  Scanner(std::string_view text, std::string_view part) : origin_(text.data()), rest_(part) {
    skip(0);
  }

  bool ok() const { return status_.ok(); }
  bool at_end() const { return rest_.empty(); }
  // Of the next token.
  std::size_t position() const { return static_cast<std::size_t>(rest_.data() - origin_); }
  // Of the end of the last token.
  std::size_t passed() const { return passed_; }

  // A token is not empty. One that ends in a letter does not match the start of a longer word.
  bool sees(std::string_view token) const {
    // Most tokens are one byte long or differ in the first, and then need no call to compare.
    if (at_end() || rest_[0] != token[0]) return false;
    if (token.size() > 1 && !starts_with(rest_, token)) return false;
    return rest_.size() == token.size() || !is_word_char(token.back()) ||
           !is_word_char(rest_[token.size()]);
  }
  bool sees_digit() const { return !at_end() && is_digit(rest_[0]); }
  bool sees_quote() const { return !leading_quote(rest_).empty(); }
  std::string_view rest() const { return rest_; }
  // The letters, digits and underscores that come next; empty if there are none.
  std::string_view next_word() const { return leading_word(rest_); }

  SHARDMATH_DETAIL_NOINLINE bool accept(std::string_view token) {
    if (!sees(token)) return false;
    skip(token.size());
    return true;
  }
  SHARDMATH_DETAIL_NOINLINE void expect(std::string_view token) {
    if (!accept(token)) expected_token(token);
  }

  // In each of these, `what` completes "expected ..." in the error.
  std::string_view word(std::string_view what) {
    const std::string_view found = next_word();
    if (found.empty()) expected(what);
    skip(found.size());
    return found;
  }

  // Decimal digits with no sign. Gives 0 after an error.
  std::int64_t integer(std::string_view what) {
    std::int64_t value = 0;
    std::size_t size = 0;
    for (; size < rest_.size() && is_digit(rest_[size]); ++size) {
      const int digit = rest_[size] - '0';
      if (size >= 18 && value > (INT64_MAX - digit) / 10) {
        expected_smaller(what);
        return 0;
      }
      value = value * 10 + digit;
    }
    if (size == 0) expected(what);
    skip(size);
    return value;
  }

  std::int64_t signed_integer(std::string_view what) {
    return accept("-") ? -integer(what) : integer(what);
  }

  // What stands between single or double quotes, with backslash escapes left as they are.
  SHARDMATH_DETAIL_COLD std::string_view quoted(std::string_view what) {
    if (!sees_quote()) {
      expected(what);
      return {};
    }
    const std::string_view quote = leading_quote(rest_);
    std::size_t end = quote.size();
    while (end < rest_.size() && leading_quote(rest_.substr(end)) != quote) {
      end += rest_[end] == '\\' ? 2U : 1U;
    }
    if (end >= rest_.size()) {
      reject(position(), ErrorCode::kParse, "this quote is never closed");
      return {};
    }
    const std::string_view content = rest_.substr(quote.size(), end - quote.size());
    if (content.find('\n') != std::string_view::npos) {
      reject(position(), ErrorCode::kParse, "a line end splits this string; join the lines");
      return {};
    }
    skip(end + quote.size());
    return content;
  }

  // "position N: expected <what>, found <the next token>"
  SHARDMATH_DETAIL_COLD void expected(std::string_view what) {
    if (ok()) reject(position(), ErrorCode::kParse, "expected ", what, ", found ", describe_next());
  }

  // "position N: <parts...>", for text that is well formed but wrong.
  template <class... Parts>
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  SHARDMATH_DETAIL_COLD void reject(std::size_t at, ErrorCode code, Parts... parts) {
    stop(at, code, {TextPart(parts)...});
  }

  const Result<void>& status() const { return status_; }

  // The first error, which may be that text is left over.
  Result<void> finish() {
    if (!at_end()) expected("the end of the text");
    return status_;
  }

 private:
  bool may_see_blank() const {
    return !at_end() && (rest_[0] <= ' ' || rest_[0] == '/' || rest_[0] > '~');
  }

  SHARDMATH_DETAIL_NOINLINE void skip(std::size_t bytes) {
    rest_.remove_prefix(bytes);
    passed_ = position();
    if (may_see_blank()) skip_blanks();
  }

  SHARDMATH_DETAIL_NOINLINE void skip_blanks() {
    while (!at_end() && rest_[0] == ' ') rest_.remove_prefix(1);
    if (may_see_blank()) skip_rare_blanks();
  }

  SHARDMATH_DETAIL_COLD void skip_rare_blanks() {
    for (;;) {
      while (const std::size_t bytes = leading_space_bytes(rest_)) rest_.remove_prefix(bytes);
      if (starts_with(rest_, "//")) {
        rest_.remove_prefix(smaller(rest_.find('\n'), rest_.size()));
        continue;
      }
      if (!starts_with(rest_, "/*")) return;
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) {
        return reject(position(), ErrorCode::kParse, "this comment is never closed");
      }
      rest_.remove_prefix(end + 2);
    }
  }

  SHARDMATH_DETAIL_COLD void stop(std::size_t at, ErrorCode code,
                                  std::initializer_list<TextPart> parts) {
    if (!ok()) return;
    status_ = fail(code, "position ", at, ": ", join_parts(parts));
    rest_ = rest_.substr(0, 0);
  }

  SHARDMATH_DETAIL_COLD void expected_token(std::string_view token) {
    expected(concat("'", token, "'"));
  }

  SHARDMATH_DETAIL_COLD void expected_smaller(std::string_view what) {
    expected(concat(what, " below 2^63"));
  }

  // Always printable ASCII, whatever the text holds.
  SHARDMATH_DETAIL_COLD std::string describe_next() const {
    constexpr std::size_t kLongestQuote = 32;
    if (at_end()) return "the end of the text";
    const auto byte = static_cast<unsigned char>(rest_[0]);
    if (starts_with(rest_, "\xFF\xFE") || starts_with(rest_, "\xFE\xFF")) {
      return "a UTF-16 byte-order mark (save the text as UTF-8)";
    }
    if (byte > '~') return "a character that is not ASCII, such as a curly quote";
    if (byte < ' ') return concat("the control character ", byte);
    const bool starts_word = is_word_char(rest_[0]) || rest_[0] == '-';
    const std::size_t size = 1 + (starts_word ? leading_word(rest_.substr(1)).size() : 0);
    return concat("'", rest_.substr(0, smaller(size, kLongestQuote)),
                  size > kLongestQuote ? "...'" : "'");
  }

  const char* origin_;
  std::string_view rest_;
  std::size_t passed_ = 0;
  Result<void> status_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
