// SPDX-License-Identifier: Apache-2.0
// Declares what the reference functions are made from; reference_move.hpp defines it. A test that
// includes this runs the loops of the compiled kit, and not unoptimised copies of its own.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "shardmath/detail/testing/reference_array.hpp"
#include "shardmath/detail/testing/reference_slots.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/testing/reference.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

// A buffer's format, and which of the tensor's elements it holds.
struct Holding {
  Array array;
  Dims data_shape;
  std::vector<Piece> pieces;
  Dims last_index;  // what trailing padding goes with
};

// Borrows `box`.
Holding holding_of_box(BoxView box, Element element, const BufferFormat& format);

// `number` is the shard's position in its layout.
Holding holding_of_shard(const Shard& shard, Element element, const ShardFormats& shards,
                         std::size_t number);

// Is given the sources by read(), and then fills each target by write().
class Move {
 public:
  // Only the elements of `window` move. `paging` is that of either side, if one has pages.
  Move(const ElementOrConversion& types, BoxView window, const Padding& padding,
       const std::optional<Paging>& paging, const testing::ReferencePages& pages);

  // Of several copies of an element, the first that is given counts.
  void read(const Holding& holding, ConstBytes buffer);

  // `fills_holes` also goes for the padding nearest to a hole, and for all of an empty shard.
  void write(const Holding& holding, Bytes buffer, bool fills_holes);

 private:
  bool is_out_of_reach(const Slot& slot, const Array& array) const;
  // Null outside the window.
  SourceSlot* source_of(Dims index);

  ElementOrConversion types_;
  Box window_;
  bool fills_;
  std::vector<std::byte> padding_;
  bool is_paged_;
  std::size_t paged_dim_;
  testing::ReferencePages pages_;
  std::vector<SourceSlot> sources_;  // for each element of the window; no buffer if it is missing
};

}  // namespace detail::naive
SHARDMATH_NAMESPACE_END
