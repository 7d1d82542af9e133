// SPDX-License-Identifier: Apache-2.0
// A layout as a self-contained SVG picture. All lengths here are in pixels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/draw/picture.hpp"
#include "shardmath/detail/draw/svg_canvas.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::drawing {

class SvgPainter {
 public:
  SvgPainter(const Layout& layout, const DrawOptions& options)
      : layout_(layout), picture_(layout, options) {}

  std::string paint(std::string_view title) && {
    add_line(title, "font-weight='bold'");
    add_line(picture_.summary(), kQuiet);
    place_cells();
    for (const Picture::Slice& slice : picture_.slices()) add_slice(slice);
    add_line(picture_.slices_note(), kQuiet);
    add_legend(kPadding, picture_.padded_note());
    add_legend(kHollow, picture_.empty_note());
    return canvas_.document(title.empty() ? picture_.summary() : std::string(title));
  }

 private:
  static constexpr std::int64_t kLine = SvgCanvas::kLineHeight;
  static constexpr std::int64_t kStrip = 14;  // how thick padding is drawn, whatever its size
  static constexpr std::string_view kQuiet = "fill='#57606a'";
  static constexpr std::string_view kPadding = "fill='url(#shardmath-padding)' stroke='#57606a'";
  static constexpr std::string_view kHollow = "fill='none' stroke='#57606a' stroke-dasharray='3 2'";

  // The edges of the bands, in proportion to their extents as far as the least size allows.
  static Vector<std::int64_t> edges_of(const Vector<CellBand>& bands, std::int64_t start,
                                       std::int64_t total, std::int64_t least) {
    double shown = 0;
    for (const CellBand& band : bands) {
      if (!band.is_elided) shown += static_cast<double>(band.end - band.begin);
    }
    Vector<std::int64_t> edges = {start};
    for (const CellBand& band : bands) {
      const double share = band.is_elided ? 0 : static_cast<double>(band.end - band.begin) / shown;
      const auto size = static_cast<std::int64_t>(share * static_cast<double>(total));
      edges.push_back(edges.back() + larger(size, least));
    }
    return edges;
  }

  void place_cells() {
    if (picture_.slices().empty()) return;
    std::int64_t widest = 0;
    for (const CellBand& band : picture_.columns()) {
      widest = larger(widest, SvgCanvas::width_of(band.label()));
    }
    for (const Picture::Slice& slice : picture_.slices()) {
      for (std::size_t i = 0; i < slice.cells.size(); ++i) {
        const std::int64_t cell = slice.cells[i];
        if (cell < 0 || !slice.starts_tile(i / slice.column_count, i % slice.column_count))
          continue;
        widest = larger(widest, SvgCanvas::width_of(picture_.devices_of(cell).phrase()));
        widest = larger(widest, SvgCanvas::width_of(detail_of(cell)));
      }
    }
    const bool has_rows = picture_.row_dim() != Picture::kNoDim;
    const std::int64_t labels =
        has_rows ? SvgCanvas::width_of(picture_.rows().back().label()) + 8 : 0;
    xs_ = edges_of(picture_.columns(), SvgCanvas::kMargin + labels, 480, widest + 2 * kStrip);
    ys_ = edges_of(picture_.rows(), 0, has_rows ? 220 : 0, 2 * kLine + kStrip);
  }

  // "[3,4], 2 replicas"
  std::string detail_of(std::int64_t tile) const {
    const std::size_t count = picture_.devices_of(tile).count();
    const bool has_replicas = count > 1 && layout_.values() == ShardValues::kReplicas;
    return concat(picture_.box_of(tile).extent,
                  has_replicas ? concat(", ", count, " replicas") : "");
  }

  void add_line(std::string_view words, std::string_view style) {
    if (words.empty()) return;
    canvas_.text(SvgCanvas::kMargin, top_ + 12, words, style);
    top_ += kLine;
  }

  void add_legend(std::string_view style, std::string_view words) {
    if (words.empty()) return;
    canvas_.rect({SvgCanvas::kMargin, top_, kStrip, kStrip}, style);
    canvas_.text(SvgCanvas::kMargin + kStrip + 8, top_ + 12, words);
    top_ += kLine;
  }

  void add_slice(const Picture::Slice& slice) {
    top_ += 6;
    add_line(slice.caption, {});
    add_band_labels();
    for (std::size_t row = 0; row + 1 < ys_.size(); ++row) {
      for (std::size_t column = 0; column + 1 < xs_.size(); ++column) {
        if (slice.starts_tile(row, column)) add_cell(slice, row, column);
      }
    }
    top_ += ys_.back() + kStrip + 8;
  }

  void add_band_labels() {
    if (picture_.column_dim() == Picture::kNoDim) return;
    for (std::size_t i = 0; i + 1 < xs_.size(); ++i) {
      canvas_.centered_text((xs_[i] + xs_[i + 1]) / 2, top_ + 12, picture_.columns()[i].label(),
                            kQuiet);
    }
    top_ += kLine;
    if (picture_.row_dim() == Picture::kNoDim) return;
    for (std::size_t i = 0; i + 1 < ys_.size(); ++i) {
      canvas_.text(SvgCanvas::kMargin, top_ + (ys_[i] + ys_[i + 1]) / 2 + 4,
                   picture_.rows()[i].label(), kQuiet);
    }
  }

  void add_cell(const Picture::Slice& slice, std::size_t row, std::size_t column) {
    const std::int64_t cell = slice.at(row, column);
    std::size_t row_end = row + 1;
    std::size_t column_end = column + 1;
    while (cell >= 0 && slice.at(row_end, column) == cell) ++row_end;
    while (cell >= 0 && slice.at(row, column_end) == cell) ++column_end;
    const SvgRect area{xs_[column], top_ + ys_[row], xs_[column_end] - xs_[column],
                       ys_[row_end] - ys_[row]};
    if (cell >= 0) return add_tile(cell, area);
    if (cell == Picture::kGap) canvas_.rect(area, "fill='none' stroke='#cf222e'");
    canvas_.centered_text(area.x + area.width / 2, area.y + area.height / 2 + 4,
                          cell == Picture::kGap ? "none" : "...", kQuiet);
  }

  // Each first holder takes the next colour, so that the pieces of one shard have the same.
  const char* fill_of(std::int64_t tile) {
    static constexpr const char* kFills[] = {"#cfe5ff", "#ffdfbf", "#cdeccf", "#f7d0dc",
                                             "#e0d5f7", "#fbf0b2", "#c5ecea"};
    const std::uint32_t shard = LayoutAccess::patches(layout_).holders_of(to_size(tile))[0].shard;
    const std::size_t turn = fill_turns_.number_of(shard);
    return kFills[turn % (sizeof kFills / sizeof kFills[0])];
  }

  void add_tile(std::int64_t tile, SvgRect area) {
    canvas_.rect(area, concat("fill='", fill_of(tile), "' stroke='#57606a'"));
    add_padding(tile, area);
    const std::int64_t x = area.x + area.width / 2;
    const std::int64_t y = area.y + area.height / 2;
    canvas_.centered_text(x, y - 4, picture_.devices_of(tile).phrase(), "font-weight='bold'");
    canvas_.centered_text(x, y + 12, detail_of(tile));
  }

  // Strips on the tile's far sides: outside it at the tensor's edge, and inside it elsewhere.
  // Padding in a dim that is not drawn, or in no one dim, is a square in the corner.
  void add_padding(std::int64_t tile, SvgRect area) {
    const Dims padding = picture_.padding_of(tile);
    const std::int64_t right = area.x + area.width;
    const std::int64_t bottom = area.y + area.height;
    for (std::size_t dim = 0; dim < padding.size(); ++dim) {
      if (padding[dim] == 0) continue;
      SvgRect strip{area.x, area.y, kStrip, kStrip};
      if (dim == picture_.column_dim()) {
        strip = {right - (right == xs_.back() ? 0 : kStrip), area.y, kStrip, area.height};
      } else if (dim == picture_.row_dim()) {
        strip = {area.x, bottom - (bottom == top_ + ys_.back() ? 0 : kStrip), area.width, kStrip};
      }
      canvas_.rect(strip, kPadding);
    }
    if (picture_.is_beside_loose_padding(tile)) {
      canvas_.rect({area.x, area.y, kStrip, kStrip}, kPadding);
    }
  }

  const Layout& layout_;
  Picture picture_;
  SvgCanvas canvas_;
  std::int64_t top_ = SvgCanvas::kMargin;  // where the next part goes
  Vector<std::int64_t> xs_;                // the edges of the columns
  Vector<std::int64_t> ys_;                // the edges of the rows, from the top of a slice
  Numbering fill_turns_;                   // by shard
};

}  // namespace detail::drawing

SHARDMATH_DETAIL_API std::string draw_svg(const Layout& layout, const DrawOptions& options) {
  return detail::drawing::SvgPainter(layout, options).paint(options.title);
}

SHARDMATH_NAMESPACE_END
