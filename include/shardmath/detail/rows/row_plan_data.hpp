// SPDX-License-Identifier: Apache-2.0
// What a RowPlan holds.
//
// The table's rows are sorted into stretches that no piece starts or ends inside. All the rows of a
// stretch are made of the same parts. For [6,4] in a grid of 2x2:
//
//   stretch 0, rows [0,3):   columns [0,2) of shard 0, columns [2,4) of shard 1
//   stretch 1, rows [3,6):   columns [0,2) of shard 2, columns [2,4) of shard 3
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/base/row_rules.hpp"
#include "shardmath/detail/engine/program/engine.hpp"
#include "shardmath/detail/kernels/move/listed.hpp"
#include "shardmath/detail/plans/buffer_need.hpp"
#include "shardmath/plans/rows.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The bytes of a row that one piece holds. That is one run, unless a format or a third dim gives it
// loops, whose source is the shard and whose target is the host's row.
struct RowSlice {
  std::int64_t shard_offset_bytes;  // of the table's row 0, which may lie far outside the buffer
  std::int64_t row_stride_bytes;
  std::int64_t host_offset_bytes;
  std::int64_t run_bytes;
  Holder holder;
  std::uint32_t first_loop;
  std::uint8_t loop_count;
  bool is_compared;  // with what an earlier slice gathered, and not copied

  Address address_in(SourceBuffers shards, std::int64_t row) const {
    return offset_by(address_of(shards[holder.shard].data()),
                     advanced(shard_offset_bytes, row, row_stride_bytes));
  }
};

// Calls use(ids) with a Span of their own type, which spares a loop the test of it.
template <class Use>
auto with_typed_ids(IdList ids, Use use) {
  const void* const first = ids.bytes().data();
  if (ids.bytes().size() == ids.size() * sizeof(std::int64_t))
    return use(Span<std::int64_t>(static_cast<const std::int64_t*>(first), ids.size()));
  return use(Span<std::int32_t>(static_cast<const std::int32_t*>(first), ids.size()));
}

// Finds a row's stretch. It is small enough for a loop to keep in registers.
struct StretchFinder {
  Divisor rows_each;
  PartStarts starts;  // empty if all stretches but the last have rows_each

  std::size_t find(std::int64_t row) const {
    const auto id = static_cast<std::uint64_t>(row);
    return starts.count == 0 ? static_cast<std::size_t>(rows_each.divide_63_bits(id))
                             : find_part(id, starts);
  }
};

// The shards, as a gather or a scatter uses them.
struct RowSide {
  explicit RowSide(const Side& side) : shards(side) {}

  Span<RowSlice> slices_of(std::size_t stretch) const {
    return {slices.data() + slice_starts[stretch],
            slice_starts[stretch + 1] - slice_starts[stretch]};
  }

  Side shards;
  BufferNeeds needs;
  Vector<RowSlice> slices;           // stretch after stretch
  Vector<std::size_t> slice_starts;  // for each stretch, and one past the last
  ListedMove move = nullptr;  // if every slice is one run of the same size, and none is compared
};

struct RowPlanData {
  RowPlanData(const Layout& layout, Element element, const Engine& given_engine)
      : reads({layout, element, Access::kRead, {"shard"}}),
        writes({layout, element, Access::kWrite, {"shard"}}),
        engine(given_engine) {}

  const Layout& layout() const { return reads.shards.layout(); }
  std::int64_t row_count() const { return layout().shape()[0]; }

  RowSide reads;
  RowSide writes;
  Engine engine;
  std::int64_t row_bytes = 0;
  Vector<Loop> loops;
  Vector<std::uint64_t> stretch_starts;  // for each stretch, and one past the last
  StretchFinder stretches;
  Vector<bool> has_gap;  // by stretch; empty if none has
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
