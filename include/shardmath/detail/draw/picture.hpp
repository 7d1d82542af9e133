// SPDX-License-Identifier: Apache-2.0
// What a drawing of a layout shows, whether as text or as SVG.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/layout/shard_text.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/draw/draw.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail::drawing {

// "0,4,8,12 +60": the first few of any number of device ids.
class DeviceList {
 public:
  explicit DeviceList(std::size_t most_shown) : most_shown_(most_shown) {}

  void add(std::int64_t device) {
    if (count_++ < most_shown_) text_ += concat(count_ > 1 ? "," : "", device);
  }

  std::size_t count() const { return count_; }
  std::string ids() const {
    return count_ > most_shown_ ? concat(text_, " +", count_ - most_shown_) : text_;
  }
  std::string phrase() const { return concat(count_ == 1 ? "device " : "devices ", ids()); }

 private:
  std::size_t most_shown_;
  std::size_t count_ = 0;
  std::string text_;
};

// The indices between two neighbouring cuts of a dim, or between several that are not shown.
struct CellBand {
  std::int64_t begin = 0;
  std::int64_t end = 1;
  bool is_elided = false;

  std::string label() const { return is_elided ? "..." : concat("[", begin, ",", end, ")"); }
};

// Two dims of the tensor are drawn: the last two that are cut, or else the last of the others. The
// cuts make a grid of cells, drawn once for each slice, which is one band of every other dim.
class Picture {
 public:
  static constexpr std::size_t kNoDim = kMaxRank;
  // What a cell shows, if not the number of a tile.
  static constexpr std::int64_t kGap = -1;
  static constexpr std::int64_t kElided = -2;

  struct Slice {
    std::string caption;  // "dim 0 [2,4)"; empty if the two drawn dims are the only cut ones
    Vector<std::int64_t> cells;
    std::size_t column_count = 0;

    // kGap outside the grid too, where an index of -1 has wrapped round.
    std::int64_t at(std::size_t row, std::size_t column) const {
      const bool is_inside = column < column_count && row < cells.size() / column_count;
      return is_inside ? cells[row * column_count + column] : kGap;
    }
    // Whether this is the top left cell of a tile, or a cell that is no tile's.
    bool starts_tile(std::size_t row, std::size_t column) const {
      const std::int64_t cell = at(row, column);
      return cell < 0 || (cell != at(row - 1, column) && cell != at(row, column - 1));
    }
  };

  Picture(const Layout& layout, const DrawOptions& options)
      : layout_(layout), tiles_(LayoutAccess::patches(layout)) {
    for (const Shard& shard : layout.shards()) {
      if (is_padded(shard)) padded_.add(shard.device);
      if (shard.piece_count() == 0) empty_.add(shard.device);
    }
    if (element_count(layout.shape()) == 0) return;
    for (std::size_t dim = 0; dim < layout.rank(); ++dim) cuts_.emplace_back(cuts_of(dim));
    choose_dims();
    rows_ = bands_of(row_dim_, options.max_cells_per_dim);
    columns_ = bands_of(column_dim_, options.max_cells_per_dim);
    make_slices(larger<std::size_t>(options.max_slices, 1));
  }

  std::size_t row_dim() const { return row_dim_; }
  std::size_t column_dim() const { return column_dim_; }
  const Vector<CellBand>& rows() const { return rows_; }
  const Vector<CellBand>& columns() const { return columns_; }
  const ObjectVector<Slice>& slices() const { return slices_; }

  BoxView box_of(std::int64_t tile) const { return tiles_.box(to_size(tile)); }

  DeviceList devices_of(std::int64_t tile) const {
    DeviceList devices(kDevicesPerCell);
    const Span<Holder> holders = tiles_.holders_of(to_size(tile));
    for (std::size_t i = 0; i < holders.size(); ++i) {
      const bool is_held_again = i > 0 && holders[i].shard == holders[i - 1].shard;
      if (!is_held_again) devices.add(layout_.shards()[holders[i].shard].device);
    }
    return devices;
  }

  bool is_beside_loose_padding(std::int64_t tile) const {
    for (const Holder holder : tiles_.holders_of(to_size(tile))) {
      if (has_loose_padding(layout_.shards()[holder.shard])) return true;
    }
    return false;
  }

  // The most that a buffer which holds this tile has of padding, in each dim.
  Dims padding_of(std::int64_t tile) const {
    Dims padding = zeros(layout_.rank());
    for (const Holder holder : tiles_.holders_of(to_size(tile))) {
      const Shard& shard = layout_.shards()[holder.shard];
      for (std::size_t dim = 0; dim < padding.size(); ++dim) {
        padding[dim] = larger(padding[dim], shard.buffer_shape[dim] - shard.data_shape()[dim]);
      }
    }
    return padding;
  }

  // "shape [10,7] in 8 shards; dim 0 down, dim 1 across"
  std::string summary() const {
    const std::size_t count = layout_.shards().size();
    std::string text =
        concat("shape ", layout_.shape(), " in ", count, " shard", count == 1 ? "" : "s");
    if (layout_.values() == ShardValues::kPartialSums) text += " of partial sums";
    if (layout_.values() == ShardValues::kManual) text += " of manual values";
    if (row_dim_ != kNoDim)
      text += concat("; dim ", row_dim_, " down, dim ", column_dim_, " across");
    return text;
  }

  // Each of these is empty if there is nothing to say.
  std::string padded_note() const { return note("padded: ", padded_); }
  std::string empty_note() const { return note("empty: ", empty_); }
  std::string slices_note() const {
    return hidden_slices_ > 0 ? concat("... ", hidden_slices_, " more slices") : "";
  }

 private:
  static constexpr std::size_t kDevicesPerCell = 4;
  static constexpr std::size_t kDevicesPerNote = 12;

  static std::string note(std::string_view what, const DeviceList& devices) {
    return devices.count() > 0 ? concat(what, devices.phrase()) : "";
  }

  Vector<std::int64_t> cuts_of(std::size_t dim) const {
    Vector<std::int64_t> cuts = {0, layout_.shape()[dim]};
    for (std::size_t tile = 0; tile < tiles_.index.boxes().size(); ++tile) {
      const BoxView box = tiles_.box(tile);
      if (box.empty()) continue;
      if (box.offset[dim] > 0) cuts.push_back(box.offset[dim]);
      if (box.end(dim) < layout_.shape()[dim]) cuts.push_back(box.end(dim));
    }
    sort_ascending(cuts.data(), cuts.size());
    Vector<std::int64_t> distinct;
    for (const std::int64_t cut : cuts) {
      if (distinct.empty() || cut != distinct.back()) distinct.push_back(cut);
    }
    return distinct;
  }

  std::size_t band_count(std::size_t dim) const { return cuts_[dim].size() - 1; }

  void choose_dims() {
    Vector<std::size_t> chosen;
    for (const bool wants_cut : {true, false}) {
      for (std::size_t dim = cuts_.size(); dim-- > 0 && chosen.size() < 2;) {
        if ((band_count(dim) > 1) == wants_cut) chosen.push_back(dim);
      }
    }
    if (!chosen.empty()) column_dim_ = larger(chosen.front(), chosen.back());
    if (chosen.size() == 2) row_dim_ = smaller(chosen.front(), chosen.back());
  }

  // Past the limit: the first bands, one elided band, and the last, where uneven cuts show.
  Vector<CellBand> bands_of(std::size_t dim, std::size_t most) const {
    if (dim == kNoDim) return {CellBand()};
    const Vector<std::int64_t>& cuts = cuts_[dim];
    const std::size_t count = band_count(dim);
    most = larger<std::size_t>(most, 3);
    Vector<CellBand> bands;
    for (std::size_t i = 0; i < (count > most ? most - 2 : count); ++i) {
      bands.push_back({cuts[i], cuts[i + 1]});
    }
    if (count > most) {
      bands.push_back({cuts[most - 2], cuts[count - 1], true});
      bands.push_back({cuts[count - 1], cuts[count]});
    }
    return bands;
  }

  void make_slices(std::size_t most) {
    Dims counts;
    for (std::size_t dim = 0; dim < cuts_.size(); ++dim) {
      counts.push_back(dim == row_dim_ || dim == column_dim_ ? 1 : to_int64(band_count(dim)));
    }
    Dims bands = zeros(counts.size());
    do {
      slices_.emplace_back(slice_at(bands, counts));
    } while (slices_.size() < most && advance_index(bands, counts));
    hidden_slices_ = element_count(counts) - to_int64(slices_.size());
  }

  Slice slice_at(DimsView bands, DimsView counts) const {
    Slice slice;
    slice.column_count = columns_.size();
    Box element(bands, Dims::filled(bands.size(), 1));
    for (std::size_t dim = 0; dim < bands.size(); ++dim) {
      const CellBand band{cuts_[dim][to_size(bands[dim])], cuts_[dim][to_size(bands[dim]) + 1]};
      element.offset[dim] = band.begin;
      if (counts[dim] == 1) continue;
      slice.caption += concat(slice.caption.empty() ? "" : ", ", "dim ", dim, " ", band.label());
    }
    Vector<std::uint32_t> found;
    for (const CellBand& row : rows_) {
      for (const CellBand& column : columns_) {
        if (row_dim_ != kNoDim) element.offset[row_dim_] = row.begin;
        if (column_dim_ != kNoDim) element.offset[column_dim_] = column.begin;
        tiles_.index.find(element, found);
        const std::int64_t tile = found.empty() ? kGap : std::int64_t{found[0]};
        slice.cells.push_back(row.is_elided || column.is_elided ? kElided : tile);
      }
    }
    return slice;
  }

  const Layout& layout_;
  const PatchTable& tiles_;
  DeviceList padded_{kDevicesPerNote};
  DeviceList empty_{kDevicesPerNote};
  ObjectVector<Vector<std::int64_t>> cuts_;  // of each dim, with its two ends
  std::size_t row_dim_ = kNoDim;
  std::size_t column_dim_ = kNoDim;
  Vector<CellBand> rows_;
  Vector<CellBand> columns_;
  ObjectVector<Slice> slices_;
  std::int64_t hidden_slices_ = 0;
};

}  // namespace detail::drawing
SHARDMATH_NAMESPACE_END
