// SPDX-License-Identifier: Apache-2.0
// Where the elements of a buffer lie, found one at a time and sharing no code with the plans.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#include "shardmath/layout/shard.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

using Integers = std::vector<std::int64_t>;

template <class List>
std::int64_t product(const List& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  return count;
}

template <class List>
std::int64_t row_major_number(const List& index, const List& shape) {
  std::int64_t number = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) number = number * shape[dim] + index[dim];
  return number;
}

template <class List>
List row_major_index(std::int64_t number, const List& shape) {
  List index = shape;
  for (std::size_t dim = shape.size(); dim-- > 0; number /= shape[dim]) {
    index[dim] = number % shape[dim];
  }
  return index;
}

// The order of a dense buffer's slots, by XLA's rules. A list of the dims, major first, has its
// last entries split by each tile in turn; a slot is a row-major position in the final list.
class SlotOrder {
 public:
  SlotOrder(DimsView shape, const BufferFormat& format) : tiles_(format.tiles) {
    for (std::size_t i = shape.size(); i-- > 0;) {
      dims_.push_back(format.minor_to_major.empty() ? shape.size() - 1 - i
                                                    : to_size(format.minor_to_major[i]));
      sizes_.push_back(shape[dims_.back()]);
    }
    for (const Integers& tile : tiles_) {
      lengths_before_.push_back(sizes_.size());
      while (sizes_.size() < tile.size()) sizes_.insert(sizes_.begin(), 1);
      const std::size_t first = sizes_.size() - tile.size();
      for (std::size_t i = 0; i < tile.size(); ++i) {
        sizes_[first + i] = (sizes_[first + i] + tile[i] - 1) / tile[i];
        sizes_.push_back(tile[i]);
      }
    }
  }

  const Integers& sizes() const { return sizes_; }
  std::int64_t slot_count() const { return product(sizes_); }

  std::int64_t slot_of(DimsView index) const {
    Integers list;
    for (const std::size_t dim : dims_) list.push_back(index[dim]);
    for (const Integers& tile : tiles_) {
      while (list.size() < tile.size()) list.insert(list.begin(), 0);
      const std::size_t first = list.size() - tile.size();
      for (std::size_t i = 0; i < tile.size(); ++i) {
        list.push_back(list[first + i] % tile[i]);
        list[first + i] /= tile[i];
      }
    }
    return row_major_number(list, sizes_);
  }

  // The index may lie beyond the shape. False if the slot is off the origin of a dim that a tile
  // added in front.
  bool find_index(std::int64_t slot, Dims& index) const {
    Integers list = row_major_index(slot, sizes_);
    bool is_in_own_dims = true;
    for (std::size_t level = tiles_.size(); level-- > 0;) {
      const Integers& tile = tiles_[level];
      for (std::size_t i = tile.size(); i-- > 0; list.pop_back()) {
        std::int64_t& outer = list[list.size() - 1 - tile.size()];
        outer = outer * tile[i] + list.back();
      }
      for (; list.size() > lengths_before_[level]; list.erase(list.begin())) {
        is_in_own_dims = is_in_own_dims && list[0] == 0;
      }
    }
    for (std::size_t i = 0; i < dims_.size(); ++i) index[dims_[i]] = list[i];
    return is_in_own_dims;
  }

 private:
  std::vector<Integers> tiles_;
  std::vector<std::size_t> dims_;            // major first
  std::vector<std::size_t> lengths_before_;  // of the list, before each tile
  Integers sizes_;                           // the final list
};

struct Slot {
  enum class Kind {
    kIndexed,   // at `index`, which may lie beyond the shape
    kBeside,    // padding at `index` in the buffer's own dims
    kTrailing,  // padding after all the others: a tail, or the end of a flat range
  };

  Kind kind;
  Dims index;
  std::int64_t first_bit;
};

// One buffer of any format.
class Array {
 public:
  Array(DimsView shape, Element element, const BufferFormat& format,
        std::optional<FlatRange> flat = {})
      : shape_(shape),
        block_shape_(block_shape_of(shape, format)),
        order_(block_shape_, format),
        flat_(flat),
        paging_(format.paging),
        is_tiled_(!format.tiles.empty()),
        value_bits_(element.is_packed() ? element.size() : element.size() * 8),
        slot_bits_(element.is_packed() && format.one_element_per_byte ? 8 : value_bits_),
        stride_bits_(shape),
        block_bits_(slot_bits_) {
    if (flat_) {
      block_bits_ = flat_->padded_extent * slot_bits_;
    } else if (is_tiled_) {
      const std::int64_t multiple = format.tail_multiple;
      block_bits_ = (order_.slot_count() + multiple - 1) / multiple * multiple * slot_bits_;
    } else {
      measure_strides(format);
    }
  }

  DimsView shape() const { return shape_; }
  std::int64_t value_bits() const { return value_bits_; }
  std::int64_t slot_bits() const { return slot_bits_; }
  // Of a buffer without pages: where its last slot ends.
  std::int64_t end_bit() const { return block_bits_; }

  std::size_t size_bytes() const {
    return to_size(block_bytes() + (paging_ ? (paging_->page_count - 1) * page_stride_bytes() : 0));
  }

  // Without pages, `table` is ignored.
  std::int64_t first_bit(Dims index, Span<std::int64_t> table) const {
    if (flat_) return (row_major_number(index, shape_) - flat_->offset) * slot_bits_;
    if (!paging_) return bit_in_block(index);
    std::int64_t& along = index[to_size(paging_->dim)];
    const std::int64_t start = page_bit(table, along / paging_->page_extent);
    along %= paging_->page_extent;
    return start + bit_in_block(index);
  }

  // Of a paged buffer, only the slots of the pages that hold indices [skip, extent), and none
  // that is a page's tail or its padding along the paged dim.
  void for_each_slot(Span<std::int64_t> table, std::int64_t skip, std::int64_t extent,
                     FunctionRef<void(const Slot&)> visit) const {
    if (!paging_) return flat_ ? for_each_flat_slot(*flat_, visit) : for_each_slot_of_block(visit);
    const std::size_t dim = to_size(paging_->dim);
    const std::int64_t page_extent = paging_->page_extent;
    for (std::int64_t page = skip / page_extent; page * page_extent < extent; ++page) {
      for_each_slot_of_block([&](Slot slot) {
        if (slot.kind == Slot::Kind::kTrailing || slot.index[dim] >= page_extent) return;
        slot.index[dim] += page * page_extent;
        slot.first_bit += page_bit(table, page);
        visit(slot);
      });
    }
  }

 private:
  // A block is what the format's order, strides and tiles describe: one page, or the whole buffer.
  static Dims block_shape_of(Dims shape, const BufferFormat& format) {
    if (format.paging) shape[to_size(format.paging->dim)] = format.paging->page_extent;
    return shape;
  }

  void measure_strides(const BufferFormat& format) {
    const std::size_t rank = block_shape_.size();
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t dim =
          format.minor_to_major.empty() ? rank - 1 - i : to_size(format.minor_to_major[i]);
      stride_bits_[dim] = format.byte_strides.empty() ? block_bits_ : format.byte_strides[dim] * 8;
      block_bits_ += (block_shape_[dim] - 1) * std::abs(stride_bits_[dim]);
      if (stride_bits_[dim] < 0) origin_bit_ -= (block_shape_[dim] - 1) * stride_bits_[dim];
    }
    if (product(block_shape_) == 0) block_bits_ = 0;
  }

  std::int64_t block_bytes() const { return (block_bits_ + 7) / 8; }

  std::int64_t page_stride_bytes() const {
    return paging_ && paging_->page_stride_bytes != 0 ? paging_->page_stride_bytes : block_bytes();
  }

  std::int64_t page_bit(Span<std::int64_t> table, std::int64_t page) const {
    SHARDMATH_ASSERT(to_size(page) < table.size());
    return table[to_size(page)] * page_stride_bytes() * 8;
  }

  std::int64_t bit_in_block(const Dims& index) const {
    if (is_tiled_) return order_.slot_of(index) * slot_bits_;
    std::int64_t bit = origin_bit_;
    for (std::size_t dim = 0; dim < index.size(); ++dim) bit += index[dim] * stride_bits_[dim];
    return bit;
  }

  void for_each_slot_of_block(FunctionRef<void(const Slot&)> visit) const {
    const std::int64_t indexed_count = order_.slot_count();
    Slot slot{Slot::Kind::kIndexed, shape_, 0};
    for (std::int64_t number = 0; number < indexed_count; ++number) {
      if (is_tiled_) {
        const bool is_in_own_dims = order_.find_index(number, slot.index);
        slot.kind = is_in_own_dims ? Slot::Kind::kIndexed : Slot::Kind::kBeside;
        slot.first_bit = number * slot_bits_;
      } else {
        slot.index = row_major_index(number, block_shape_);
        slot.first_bit = bit_in_block(slot.index);
      }
      visit(slot);
    }
    if (is_tiled_) for_each_trailing_slot(indexed_count, visit);
  }

  void for_each_flat_slot(FlatRange range, FunctionRef<void(const Slot&)> visit) const {
    for (std::int64_t i = 0; i < range.extent; ++i) {
      visit({Slot::Kind::kIndexed, row_major_index(range.offset + i, shape_), i * slot_bits_});
    }
    for_each_trailing_slot(range.extent, visit);
  }

  void for_each_trailing_slot(std::int64_t first, FunctionRef<void(const Slot&)> visit) const {
    for (std::int64_t bit = first * slot_bits_; bit < block_bits_; bit += slot_bits_) {
      visit({Slot::Kind::kTrailing, {}, bit});
    }
  }

  Dims shape_;
  Dims block_shape_;
  SlotOrder order_;
  std::optional<FlatRange> flat_;
  std::optional<Paging> paging_;
  bool is_tiled_;
  std::int64_t value_bits_;
  std::int64_t slot_bits_;
  Dims stride_bits_;  // without tiles
  std::int64_t block_bits_;
  std::int64_t origin_bit_ = 0;
};

}  // namespace detail::naive
SHARDMATH_NAMESPACE_END
