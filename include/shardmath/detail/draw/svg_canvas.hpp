// SPDX-License-Identifier: Apache-2.0
// Writes rectangles and text as an SVG document. All lengths are in pixels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/draw/printable.hpp"
#include "shardmath/detail/support/text.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::drawing {

struct SvgRect {
  std::int64_t x;
  std::int64_t y;
  std::int64_t width;
  std::int64_t height;
};

// Collects shapes, and grows to hold them. Styles are attributes, which no page strips or shares.
class SvgCanvas {
 public:
  static constexpr std::int64_t kMargin = 16;
  static constexpr std::int64_t kLineHeight = 20;

  static std::int64_t width_of(std::string_view text) { return 8 * to_int64(text.size()); }

  void rect(SvgRect area, std::string_view style) {
    body_ += concat("<rect x='", area.x, "' y='", area.y, "' width='", area.width, "' height='",
                    area.height, "' ", style, "/>\n");
    reach(area.x + area.width, area.y + area.height);
  }

  // Starts at x, on the baseline y.
  void text(std::int64_t x, std::int64_t y, std::string_view words, std::string_view style = {}) {
    body_ += concat("<text x='", x, "' y='", y, "' ", style, ">", escaped(words), "</text>\n");
    reach(x + width_of(words), y);
  }

  void centered_text(std::int64_t x, std::int64_t y, std::string_view words,
                     std::string_view style = {}) {
    body_ += concat("<text x='", x, "' y='", y, "' text-anchor='middle' ", style, ">",
                    escaped(words), "</text>\n");
  }

  // The opaque background keeps the picture legible on light and dark pages alike.
  std::string document(std::string_view title) const {
    const std::string size =
        concat("width='", right_ + kMargin, "' height='", bottom_ + kMargin, "'");
    return concat("<svg xmlns='http://www.w3.org/2000/svg' ", size, " viewBox='0 0 ",
                  right_ + kMargin, " ", bottom_ + kMargin,
                  "' role='img' font-family='monospace' font-size='13' fill='#1f2328'>\n<title>",
                  escaped(title),
                  "</title>\n<defs><pattern id='shardmath-padding' width='6' height='6' "
                  "patternUnits='userSpaceOnUse' patternTransform='rotate(45)'>"
                  "<rect width='6' height='6' fill='#fff'/><rect width='2' height='6' "
                  "fill='#8c959f'/></pattern></defs>\n<rect ",
                  size, " rx='8' fill='#fff'/>\n", body_, "</svg>\n");
  }

 private:
  static std::string escaped(std::string_view words) {
    std::string text;
    for (const char c : printable(words)) {
      const bool is_markup = c == '&' || c == '<' || c == '>';
      text += is_markup ? concat("&#", static_cast<int>(c), ";") : std::string(1, c);
    }
    return text;
  }

  void reach(std::int64_t x, std::int64_t y) {
    right_ = larger(right_, x);
    bottom_ = larger(bottom_, y);
  }

  std::string body_;
  std::int64_t right_ = 0;
  std::int64_t bottom_ = 0;
};

}  // namespace detail::drawing
SHARDMATH_NAMESPACE_END
