// SPDX-License-Identifier: Apache-2.0
// Makes a user's text safe to put in a drawing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/base/arithmetic.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::drawing {

// The bytes of the printable UTF-8 character that `text` starts with; 0 if it is anything else.
inline std::size_t printable_char_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead <= '~' ? 1 : 0;
  const std::size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || text.size() < size) return 0;
  std::uint32_t code = lead & (0xffU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  const std::uint32_t least = size == 2 ? 0xa0 : size == 3 ? 0x800 : 0x10000;
  const bool is_reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
  return code >= least && code <= 0x10ffff && !is_reserved ? size : 0;
}

// Control characters and broken UTF-8 would act on a terminal and are illegal in XML.
inline std::string printable(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const std::size_t size = printable_char_bytes(text);
    kept += size > 0 ? text.substr(0, size) : " ";
    text.remove_prefix(larger<std::size_t>(size, 1));
  }
  return kept;
}

}  // namespace detail::drawing
SHARDMATH_NAMESPACE_END
