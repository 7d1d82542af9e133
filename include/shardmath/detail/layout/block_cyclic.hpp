// SPDX-License-Identifier: Apache-2.0
// Deals blocks round the devices. They cannot overlap or leave a gap, so nothing is searched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/layout/block_cyclic.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Returns how many blocks each dim has.
inline Result<Dims> count_blocks(DimsView block, DimsView shape) {
  if (shape.empty()) return invalid("a scalar cannot be cut into blocks");
  if (block.size() != shape.size()) {
    return invalid("a block of rank ", block.size(), " cannot cut shape ", shape);
  }
  Dims counts = shape;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (block[dim] < 1) return invalid("the block ", block, " has an extent below 1");
  }
  SHARDMATH_TRY(check_shape(block, "block"));
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    counts[dim] = ceil_div(shape[dim], block[dim]);
  }
  if (element_count(counts) <= kMaxBoxes) return counts;
  return fail(ErrorCode::kLimitExceeded, "shape ", shape, " has ", element_count(counts),
              " blocks of ", block, "; a layout may hold at most ", kMaxBoxes, " boxes");
}

// In row-major order, and cut short at the tensor's edges.
inline BoxList list_blocks(DimsView block, DimsView shape, DimsView counts) {
  BoxList boxes(shape.size(), to_size(element_count(counts)));
  Dims offset = zeros(shape.size());
  for (std::size_t number = 0; number < boxes.size(); ++number) {
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      boxes.set(number, dim, offset[dim], smaller(block[dim], shape[dim] - offset[dim]));
    }
    for (std::size_t dim = shape.size(); dim-- > 0; offset[dim] = 0) {
      if ((offset[dim] += block[dim]) < shape[dim]) break;
    }
  }
  return boxes;
}

// Makes the shards of a layout that has its shape, its buffers' shape and its blocks. A slot is the
// room for one block in a buffer.
class BlockDealer {
 public:
  BlockDealer(LayoutData& data, DimsView block, std::size_t device_count)
      : data_(data), blocks_(data.patches.index.boxes()), block_(block), devices_(device_count) {}

  Result<void> deal() {
    // All is reserved in full, because the shards point into it.
    std::int64_t hole_count = 0;
    if (has_short_blocks()) {
      for_each_device([&](std::size_t device, BoxView, DimsView data_shape) {
        for_each_hole(device, data_shape, [&](BoxView) { ++hole_count; });
      });
    }
    SHARDMATH_TRY(check_box_count(to_int64(blocks_.size()) + hole_count));
    const std::size_t holding = smaller(devices_, blocks_.size());
    data_.dims_pool.reserve((slots_of(0) + 3 * holding + 2 * to_size(hole_count)) * rank());
    data_.holes.reserve(to_size(hole_count));
    data_.pieces.reserve(blocks_.size());
    data_.piece_lists.reserve(holding);
    data_.shards.reserve(devices_);
    data_.patches.holders.resize(blocks_.size());

    // The pool starts with the slots' offsets, which all devices share.
    Dims offset = zeros(rank());
    for (std::size_t slot = 0; slot < slots_of(0); ++slot, offset[0] += block_[0])
      data_.keep(offset);
    for_each_device([&](std::size_t device, BoxView bounds, DimsView data_shape) {
      add_shard(device, {data_.keep(bounds.offset), data_.keep(bounds.extent)},
                list_pieces(device, data_shape));
    });
    for (std::size_t device = holding; device < devices_; ++device) {
      add_shard(device, whole_box(zeros(rank())), nullptr);
    }
    return {};
  }

 private:
  std::size_t rank() const { return block_.size(); }
  // The last block is short in every dim in which any is.
  bool has_short_blocks() const {
    return blocks_.size() > 0 && blocks_[blocks_.size() - 1].extent != block_;
  }
  std::size_t slots_of(std::size_t device) const {
    return (blocks_.size() + devices_ - 1 - device) / devices_;
  }
  BoxView block_in(std::size_t device, std::size_t slot) const {
    return blocks_[slot * devices_ + device];
  }

  // Visits those that get a block, each with the box around its blocks and its data_shape().
  template <class Visit>
  void for_each_device(Visit visit) const {
    for (std::size_t device = 0; device < smaller(devices_, blocks_.size()); ++device) {
      const std::size_t slot_count = slots_of(device);
      Box bounds = block_in(device, 0);
      Dims data_shape = bounds.extent;
      for (std::size_t slot = 1; slot < slot_count; ++slot) {
        const BoxView box = block_in(device, slot);
        enclose(bounds, box);
        data_shape[0] = to_int64(slot) * block_[0] + box.extent[0];
        for (std::size_t dim = 1; dim < rank(); ++dim) {
          data_shape[dim] = larger(data_shape[dim], box.extent[dim]);
        }
      }
      visit(device, bounds, data_shape);
    }
  }

  // A short block leaves one hole for each dim in which it does not fill its slot.
  template <class Visit>
  void for_each_hole(std::size_t device, DimsView data_shape, Visit visit) const {
    if (!has_short_blocks()) return;
    for (std::size_t slot = 0, slot_count = slots_of(device); slot < slot_count; ++slot) {
      const DimsView extent = block_in(device, slot).extent;
      if (extent == block_) continue;
      Box rest = whole_box(data_shape);
      rest.offset[0] = to_int64(slot) * block_[0];
      rest.extent[0] = smaller(block_[0], data_shape[0] - rest.offset[0]);
      for (std::size_t dim = 0; dim < rank(); ++dim) {
        Box hole = rest;
        hole.offset[dim] += extent[dim];
        hole.extent[dim] -= extent[dim];
        if (!hole.empty()) visit(hole);
        rest.extent[dim] = extent[dim];
      }
    }
  }

  const PieceList* list_pieces(std::size_t device, DimsView data_shape) {
    const Span<Piece> pieces(data_.pieces.end(), slots_of(device));
    for (std::uint32_t slot = 0; slot < pieces.size(); ++slot) {
      Piece& piece = data_.pieces.emplace_back();
      piece.box = block_in(device, slot);
      piece.buffer_offset = {data_.dims_pool.data() + slot * rank(), rank()};
      data_.patches.holders[slot * devices_ + device] = {static_cast<std::uint32_t>(device), slot};
    }
    const std::size_t first_hole = data_.holes.size();
    for_each_hole(device, data_shape, [&](BoxView hole) {
      data_.holes.push_back({data_.keep(hole.offset), data_.keep(hole.extent)});
    });
    const Span<BoxView> holes(data_.holes.data() + first_hole, data_.holes.size() - first_hole);
    data_.piece_lists.push_back({pieces, data_.keep(data_shape), holes});
    return &data_.piece_lists.back();
  }

  void add_shard(std::size_t device, BoxView bounds, const PieceList* pieces) {
    const std::int64_t id = to_int64(device);
    data_.shards.push_back(
        ShardAccess::make(id, Placement{id}, bounds, data_.grid_buffer_shape, pieces));
  }

  LayoutData& data_;
  const BoxList& blocks_;
  DimsView block_;
  std::size_t devices_;
};

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_layout(const BlockCyclicSharding& sharding,
                                                const IntegerList& shape) {
  using namespace detail;
  const std::int64_t device_count = sharding.device_count;
  SHARDMATH_TRY(check_shape(shape));
  if (device_count < 1) {
    return invalid("the device count is ", device_count, "; it must be at least 1");
  }
  SHARDMATH_TRY(check_shard_count(device_count));
  SHARDMATH_ASSIGN_OR_RETURN(const Dims counts, count_blocks(sharding.block, shape));

  Dims buffer_shape = DimsView(sharding.block);
  const std::int64_t most_blocks = ceil_div(element_count(counts), device_count);
  if (checked_multiply(most_blocks, element_count(buffer_shape)) == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, "a buffer of ", most_blocks, " blocks of ",
                DimsView(buffer_shape), " has more than 2^62 elements");
  }
  buffer_shape[0] *= most_blocks;

  auto data = Shared<LayoutData>::make(shape, list_blocks(sharding.block, shape, counts));
  data->grid_buffer_shape = buffer_shape;
  SHARDMATH_TRY(BlockDealer(*data, sharding.block, to_size(device_count)).deal());
  return LayoutAccess::wrap(std::move(data));
}

SHARDMATH_NAMESPACE_END
