// SPDX-License-Identifier: Apache-2.0
// The one rule behind every reference function: where each slot of a target gets its bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/testing/reference_parts.hpp"
#include "shardmath/testing/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

// Moves an index in one box to the same place in another. False if it is outside the first.
inline bool translate(Dims& index, DimsView from, DimsView extent, DimsView to) {
  for (std::size_t dim = 0; dim < index.size(); ++dim) {
    if (index[dim] < from[dim] || index[dim] >= from[dim] + extent[dim]) return false;
  }
  for (std::size_t dim = 0; dim < index.size(); ++dim) index[dim] += to[dim] - from[dim];
  return true;
}

// Turns an index in a buffer into one in the tensor. False in a hole.
inline bool find_in_tensor(const Holding& holding, Dims& index) {
  for (const Piece& piece : holding.pieces) {
    if (translate(index, piece.buffer_offset, piece.box.extent, piece.box.offset)) return true;
  }
  return false;
}

inline Dims last_index_of(Dims shape) {
  for (std::int64_t& extent : shape) --extent;
  return shape;
}

SHARDMATH_DETAIL_KIT_API Holding holding_of_box(BoxView box, Element element,
                                                const BufferFormat& format) {
  return {Array(box.extent, element, format),
          box.extent,
          {{box, zeros(box.rank())}},
          last_index_of(box.extent)};
}

SHARDMATH_DETAIL_KIT_API Holding holding_of_shard(const Shard& shard, Element element,
                                                  const ShardFormats& shards, std::size_t number) {
  const std::size_t count = shards.formats.size();
  std::optional<FlatRange> flat = shard.flat_range();
  if (flat && !shards.padded) flat->padded_extent = flat->extent;
  Holding holding{Array(shards.padded ? shard.buffer_shape : shard.data_shape(), element,
                        count == 0 ? BufferFormat{} : shards.formats[number % count], flat),
                  shard.data_shape(),
                  {},
                  last_index_of(shard.data_shape())};
  for (std::size_t i = 0; i < shard.piece_count(); ++i) holding.pieces.push_back(shard.piece(i));
  if (flat && flat->extent > 0) {
    holding.last_index = row_major_index(flat->offset + flat->extent - 1, holding.data_shape);
  }
  return holding;
}

SHARDMATH_DETAIL_KIT_API bool Move::is_out_of_reach(const Slot& slot, const Array& array) const {
  return slot.kind == Slot::Kind::kTrailing || slot.index[paged_dim_] < pages_.skip ||
         slot.index[paged_dim_] >= smaller(pages_.extent, array.shape()[paged_dim_]);
}

SHARDMATH_DETAIL_KIT_API SourceSlot* Move::source_of(Dims index) {
  if (!translate(index, window_.offset, window_.extent, zeros(index.size()))) return nullptr;
  return &sources_[to_size(row_major_number(index, window_.extent))];
}

SHARDMATH_DETAIL_KIT_API Move::Move(const ElementOrConversion& types, BoxView window,
                                    const Padding& padding, const std::optional<Paging>& paging,
                                    const testing::ReferencePages& pages)
    : types_(types),
      window_(window),
      fills_(!padding.is_kept()),
      padding_(to_size(types.target_element().size())),
      is_paged_(paging.has_value()),
      paged_dim_(paging ? to_size(paging->dim) : 0),
      pages_(pages),
      sources_(to_size(product(window.extent))) {
  std::copy_n(padding.value().data(), padding.value().size(), padding_.begin());
}

SHARDMATH_DETAIL_KIT_API void Move::read(const Holding& holding, ConstBytes buffer) {
  for (const Piece& piece : holding.pieces) {
    const Dims extent = piece.box.extent;
    const std::int64_t count = product(extent);
    for (std::int64_t number = 0; number < count; ++number) {
      Dims local = row_major_index(number, extent);
      Dims global = local;
      for (std::size_t dim = 0; dim < extent.size(); ++dim) {
        local[dim] += piece.buffer_offset[dim];
        global[dim] += piece.box.offset[dim];
      }
      SourceSlot* const source = source_of(global);
      if (source == nullptr || source->buffer != nullptr) continue;
      if (is_paged_ && (global[paged_dim_] < pages_.skip || global[paged_dim_] >= pages_.extent)) {
        continue;
      }
      SHARDMATH_ASSERT(buffer.size() >= holding.array.size_bytes());
      *source = {buffer.data(), holding.array.first_bit(local, pages_.source_table),
                 holding.array.slot_bits()};
    }
  }
}

SHARDMATH_DETAIL_KIT_API void Move::write(const Holding& holding, Bytes buffer, bool fills_holes) {
  const Array& array = holding.array;
  const SourceSlot padding{padding_.data(), 0, array.value_bits()};
  const auto field = [&](std::int64_t first_bit, std::int64_t size_bits) {
    SHARDMATH_ASSERT(buffer.size() >= array.size_bytes());
    return TargetSlot{buffer.data(), first_bit, size_bits};
  };
  array.for_each_slot(pages_.target_table, pages_.skip, pages_.extent, [&](const Slot& slot) {
    if (is_paged_ && is_out_of_reach(slot, array)) return;
    Dims nearest = holding.last_index;
    bool is_data = slot.kind == Slot::Kind::kIndexed;
    for (std::size_t dim = 0; dim < slot.index.size(); ++dim) {
      nearest[dim] = smaller(slot.index[dim], holding.data_shape[dim] - 1);
      is_data = is_data && nearest[dim] == slot.index[dim];
    }
    const SourceSlot* source = nullptr;
    if (find_in_tensor(holding, nearest)) {
      source = source_of(nearest);
      if (source == nullptr || source->buffer == nullptr) return;
    } else if (!fills_holes) {
      return;
    }

    if (source != nullptr && is_data) {
      move_slot(types_, *source, field(slot.first_bit, array.slot_bits()));
    } else if (fills_) {
      copy_slot(padding, field(slot.first_bit, array.slot_bits()));
    }
    const std::int64_t end_bit = slot.first_bit + array.slot_bits();
    if (fills_ && !is_paged_ && end_bit == array.end_bit() && end_bit % 8 != 0) {
      store(field(end_bit, 8 - end_bit % 8), 0);
    }
  });
}

}  // namespace detail::naive
SHARDMATH_NAMESPACE_END
