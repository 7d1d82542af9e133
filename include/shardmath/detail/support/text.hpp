// SPDX-License-Identifier: Apache-2.0
// How values are written in messages and printed plans.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/values/to_string.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// These two stand in for std::to_string, which is inlined whole at each call.
SHARDMATH_DETAIL_NOINLINE inline void append_unsigned(std::string& text, std::uint64_t number) {
  constexpr std::size_t kMaxDigits = 20;
  char digits[kMaxDigits];
  std::size_t first = kMaxDigits;
  do {
    digits[--first] = static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number > 0);
  text.append(digits + first, kMaxDigits - first);
}

inline void append_signed(std::string& text, std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  if (number < 0) text += "-";
  append_unsigned(text, number < 0 ? 0 - bits : bits);
}

// One argument of concat. It formats nothing until asked, which keeps error paths small.
class TextPart {
 public:
  TextPart(const char* text) : kind_(Kind::kLiteral), literal_(text) {}
  TextPart(std::string_view text) : kind_(Kind::kText), text_(text) {}
  TextPart(const std::string& text) : kind_(Kind::kText), text_(text) {}
  TextPart(const char& letter) : kind_(Kind::kText), text_(&letter, 1) {}
  TextPart(DimsView dims) : kind_(Kind::kDims), box_{{}, dims} {}
  TextPart(BoxView box) : kind_(Kind::kBox), box_(box) {}
  TextPart(const Box& box) : kind_(Kind::kBox), box_(box) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  TextPart(Integer number)
      : kind_(std::is_signed_v<Integer> ? Kind::kSigned : Kind::kUnsigned),
        number_(static_cast<std::uint64_t>(number)) {}

  void append_to(std::string& text) const {
    switch (kind_) {
      case Kind::kLiteral:
        text += literal_;
        break;
      case Kind::kText:
        text += text_;
        break;
      case Kind::kSigned:
        append_signed(text, static_cast<std::int64_t>(number_));
        break;
      case Kind::kUnsigned:
        append_unsigned(text, number_);
        break;
      case Kind::kDims:
        text += to_string(box_.extent);
        break;
      case Kind::kBox:
        text += to_string(box_);
        break;
    }
  }

 private:
  enum class Kind { kLiteral, kText, kSigned, kUnsigned, kDims, kBox };

  Kind kind_;
  union {
    const char* literal_;
    std::string_view text_;
    std::uint64_t number_;
    BoxView box_;
  };
};

SHARDMATH_DETAIL_COLD inline std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string text;
  for (const TextPart& part : parts) part.append_to(text);
  return text;
}

// The name of an enumerator that counts from 0. Bindings can make others by a cast.
template <class Enum, std::size_t Count>
const char* name_among(const char* const (&names)[Count], Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names[index] : "unknown";
}

// Joins strings, integers, lists of dims and boxes. Parts are taken by value, here and in errors,
// so that literals of all lengths share one instantiation.
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::string concat(Parts... parts) {
  return join_parts({TextPart(parts)...});
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
