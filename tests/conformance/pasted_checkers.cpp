// SPDX-License-Identifier: Apache-2.0
// Text as it is printed or pasted, beside its clean twin.

#include <string>

#include "checkers.hpp"
#include "meaning.hpp"

namespace conformance {
namespace pasted {

std::string with_line_ends(std::string text) {
  for (std::size_t at = 0; (at = text.find("\\n", at)) != std::string::npos;) {
    text.replace(at, 2, "\n");
  }
  return text;
}

}  // namespace pasted

void check_pasted_text(const Row& row) {
  const std::string text = pasted::with_line_ends(row[1]);
  require_equal("meaning", meaning::of(row[0], text).value(),
                meaning::of(row[0], pasted::with_line_ends(row[2])).value());
  const auto misread = meaning::find_misread_break(row[0], text);
  require(!misread.has_value(), "a line end changes the meaning: " + misread.value_or(""));
}

}  // namespace conformance
