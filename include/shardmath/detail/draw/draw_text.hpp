// SPDX-License-Identifier: Apache-2.0
// A layout as plain text: a grid of who holds what, and a table of shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shardmath/detail/draw/picture.hpp"
#include "shardmath/detail/draw/printable.hpp"
#include "shardmath/detail/layout/shard_text.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::drawing {

// Adds a line without its trailing spaces, unless nothing else is left of it.
inline void add_line(std::string& text, std::string_view line) {
  const std::size_t last = line.find_last_not_of(' ');
  if (last != std::string_view::npos) text.append(line.substr(0, last + 1)) += '\n';
}

inline std::string filled_to(std::string text, std::size_t width) {
  text.resize(width, ' ');
  return text;
}

// One slice of a picture. There is no border between two cells of one tile.
class TextGrid {
 public:
  TextGrid(const Picture& picture, const Picture::Slice& slice) : picture_(picture), slice_(slice) {
    for (const CellBand& band : picture.columns()) widths_.push_back(band.label().size());
    for (std::size_t row = 0; row < picture.rows().size(); ++row) {
      margin_ = larger(margin_, row_label(row).size());
      for (std::size_t column = 0; column < widths_.size(); ++column) {
        labels_.emplace_back(slice.starts_tile(row, column) ? label(slice.at(row, column)) : "");
        widths_[column] = larger(widths_[column], labels_.back().size());
      }
    }
  }

  void add_to(std::string& text) const {
    add_line(text, slice_.caption);
    if (picture_.column_dim() != Picture::kNoDim) add_line(text, column_labels());
    for (std::size_t row = 0; row < picture_.rows().size(); ++row) {
      add_line(text, border_above(row));
      add_line(text, cells_of(row));
    }
    add_line(text, border_above(picture_.rows().size()));
  }

 private:
  std::string label(std::int64_t cell) const {
    if (cell < 0) return cell == Picture::kGap ? "none" : "...";
    const Dims padding = picture_.padding_of(cell);
    const bool is_marked =
        padding != zeros(padding.size()) || picture_.is_beside_loose_padding(cell);
    return picture_.devices_of(cell).ids() + (is_marked ? "*" : "");
  }

  std::string row_label(std::size_t row) const {
    return picture_.row_dim() == Picture::kNoDim ? "" : picture_.rows()[row].label() + ' ';
  }

  std::string column_labels() const {
    std::string line(margin_, ' ');
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      line += "  " + filled_to(picture_.columns()[column].label(), widths_[column] + 1);
    }
    return line;
  }

  bool joins_above(std::size_t row, std::size_t column) const {
    return slice_.at(row, column) >= 0 && slice_.at(row, column) == slice_.at(row - 1, column);
  }
  bool joins_left(std::size_t row, std::size_t column) const {
    return slice_.at(row, column) >= 0 && slice_.at(row, column) == slice_.at(row, column - 1);
  }

  // At the top left of a cell.
  char corner(std::size_t row, std::size_t column) const {
    const std::size_t row_count = picture_.rows().size();
    const bool runs_across = (column > 0 && !joins_above(row, column - 1)) ||
                             (column < widths_.size() && !joins_above(row, column));
    const bool runs_down =
        (row > 0 && !joins_left(row - 1, column)) || (row < row_count && !joins_left(row, column));
    if (runs_across) return runs_down ? '+' : '-';
    return runs_down ? '|' : ' ';
  }

  std::string border_above(std::size_t row) const {
    std::string line(margin_, ' ');
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      line += corner(row, column);
      line.append(widths_[column] + 2, joins_above(row, column) ? ' ' : '-');
    }
    return line += corner(row, widths_.size());
  }

  std::string cells_of(std::size_t row) const {
    std::string line = filled_to(row_label(row), margin_);
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      line += joins_left(row, column) ? "  " : "| ";
      line += filled_to(labels_[row * widths_.size() + column], widths_[column] + 1);
    }
    return line += '|';
  }

  const Picture& picture_;
  const Picture::Slice& slice_;
  std::size_t margin_ = 0;
  Vector<std::size_t> widths_;
  ObjectVector<std::string> labels_;
};

struct TableRow {
  static constexpr std::size_t kColumns = 6;

  std::string cells[kColumns];
};

inline void add_aligned(std::string& text, const ObjectVector<TableRow>& rows) {
  std::size_t widths[TableRow::kColumns] = {};
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < TableRow::kColumns; ++i)
      widths[i] = larger(widths[i], row.cells[i].size());
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < TableRow::kColumns; ++i) {
      if (widths[i] > 0) line += filled_to(row.cells[i], widths[i] + 2);
    }
    add_line(text, line);
  }
}

}  // namespace detail::drawing

SHARDMATH_DETAIL_API std::string draw_grid(const Layout& layout, const DrawOptions& options) {
  using namespace detail::drawing;
  const Picture picture(layout, options);
  std::string text;
  add_line(text, printable(options.title));
  add_line(text, picture.summary());
  for (const Picture::Slice& slice : picture.slices()) {
    TextGrid(picture, slice).add_to(text);
  }
  add_line(text, picture.slices_note());
  if (!picture.padded_note().empty()) add_line(text, "* " + picture.padded_note());
  add_line(text, picture.empty_note());
  return text;
}

SHARDMATH_DETAIL_API std::string draw_table(const Layout& layout, const DrawOptions& options) {
  using namespace detail::drawing;
  const bool shows_placements = detail::names_placements(layout);
  const std::size_t shown = detail::smaller(layout.shards().size(), options.max_table_rows);
  detail::ObjectVector<TableRow> rows;
  rows.emplace_back(TableRow{
      {"shard", "device", shows_placements ? "placement" : "", "replica", "holds", "buffer"}});
  for (std::size_t i = 0; i < shown; ++i) {
    const Shard& shard = layout.shards()[i];
    rows.emplace_back(TableRow{
        {detail::concat(i), detail::concat(shard.device),
         shows_placements ? to_string(shard.placement) : "", detail::concat(shard.replica),
         detail::describe_pieces(shard, /*most_shown=*/4), detail::describe_shard_buffer(shard)}});
  }
  std::string text;
  add_line(text, printable(options.title));
  add_aligned(text, rows);
  const std::size_t hidden = layout.shards().size() - shown;
  if (hidden > 0) add_line(text, detail::concat("... ", hidden, " more shards"));
  return text;
}

SHARDMATH_NAMESPACE_END
