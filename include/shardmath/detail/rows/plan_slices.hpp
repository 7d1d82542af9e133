// SPDX-License-Identifier: Apache-2.0
// Finds the stretches of a table, and lowers one row of each piece to its slices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "shardmath/detail/planners/gather.hpp"
#include "shardmath/detail/rows/row_plan_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline void find_stretches(RowPlanData& plan) {
  const BoxList& patches = LayoutAccess::patches(plan.layout()).index.boxes();
  Vector<std::uint64_t>& starts = plan.stretch_starts;
  const auto add = [&](std::int64_t row) { starts.push_back(static_cast<std::uint64_t>(row)); };
  add(0);
  add(plan.row_count());
  for (std::size_t i = 0; i < patches.size(); ++i) {
    if (patches[i].empty()) continue;
    add(patches[i].offset[0]);
    add(patches[i].end(0));
  }
  sort_ascending(starts.data(), starts.size());
  starts.resize(to_size(std::unique(starts.begin(), starts.end()) - starts.begin()));

  const std::size_t count = starts.size() - 1;
  if (count == 0) return;
  bool is_even = starts[count] - starts[count - 1] <= starts[1];
  for (std::size_t i = 1; i < count; ++i)
    is_even = is_even && starts[i] - starts[i - 1] == starts[1];
  plan.stretches = {Divisor(starts[1]), {starts.data(), is_even ? 0 : count}};
}

// Makes the slices of one side, in the order that their pieces are added.
class SlicePlanner {
 public:
  // `host_row` is the addressing of a host buffer of one row.
  SlicePlanner(RowPlanData& plan, RowSide& side, const Addressing& host_row)
      : plan_(plan), side_(side), host_row_(host_row), shards_(side.shards) {}

  Result<void> add(Holder holder, bool is_compared = false) {
    SHARDMATH_TRY(side_.needs.add(shards_, holder.shard));
    const Addressing& shard = shards_.of(holder.shard);
    const Piece piece = piece_of(plan_.layout(), holder);
    Box row = piece.box;
    row.offset[0] = 0;
    row.extent[0] = 1;
    builder_.clear();
    builder_.add_copy(row.extent, {0, shard}, piece.buffer_offset, {0, host_row_}, row.offset);
    const Copy& copy = builder_.list().copies[0];
    const std::int64_t stride = shard.digits_of(0)[0].stride;
    const std::int64_t per_byte = units_per_byte(shard.slot);
    if (copy.operation != Operation::kMove || stride % per_byte != 0) {
      return fail(ErrorCode::kUnsupported, "the rows of ", piece.box, " in ",
                  side_.shards.name(holder.shard),
                  " are not whole bytes of packed elements, so they cannot be moved one by one");
    }
    const RowSlice slice{advanced(copy.source.offset, -piece.box.offset[0], stride / per_byte),
                         stride / per_byte,
                         copy.target.offset,
                         copy.run_elements,
                         holder,
                         static_cast<std::uint32_t>(plan_.loops.size()),
                         copy.loop_count,
                         is_compared};
    plan_.loops.append(builder_.list().nest_of(copy).loops);
    const Held held{slice, plan_.stretches.find(piece.box.offset[0]),
                    plan_.stretches.find(piece.box.end(0) - 1) + 1};
    held_.push_back(held);
    slice_count_ += to_int64(held.end_stretch - held.first_stretch);
    if (slice_count_ <= kMaxTransfers) return {};
    return fail(ErrorCode::kLimitExceeded, "the shards cut the table's rows into ",
                plan_.stretch_starts.size() - 1,
                " stretches, which take the plan past the limit of ", kMaxTransfers, " boxes");
  }

  // A counting sort by stretch, filled from the back so that each keeps the order of its slices.
  void finish() {
    side_.needs.finish();
    Vector<std::size_t>& starts = side_.slice_starts;
    starts.resize(plan_.stretch_starts.size());
    for (const Held& held : held_) {
      for (std::size_t i = held.first_stretch; i < held.end_stretch; ++i) ++starts[i];
    }
    for (std::size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
    side_.slices.resize(to_size(slice_count_));
    for (std::size_t next = held_.size(); next-- > 0;) {
      const Held& held = held_[next];
      for (std::size_t i = held.first_stretch; i < held.end_stretch; ++i)
        side_.slices[--starts[i]] = held.slice;
    }
    choose_move();
  }

 private:
  struct Held {
    RowSlice slice;
    std::size_t first_stretch;
    std::size_t end_stretch;
  };

  void choose_move() {
    if (held_.empty()) return;
    const std::int64_t run_bytes = held_[0].slice.run_bytes;
    for (const Held& held : held_) {
      const RowSlice& slice = held.slice;
      if (slice.run_bytes != run_bytes || slice.loop_count > 0 || slice.is_compared) return;
    }
    side_.move =
        select_listed_move(*plan_.engine.kernels, run_bytes, row_prefetch(plan_.engine.tuning));
  }

  RowPlanData& plan_;
  RowSide& side_;
  const Addressing& host_row_;
  AddressingCache shards_;
  ListBuilder builder_;
  Vector<Held> held_;
  std::int64_t slice_count_ = 0;
};

inline Result<void> plan_reads(RowPlanData& plan, const Addressing& host_row) {
  const Layout& layout = plan.layout();
  const PatchTable& patches = LayoutAccess::patches(layout);
  SlicePlanner planner(plan, plan.reads, host_row);
  Vector<bool> is_read(layout.shards().size());
  const auto read_holder = [&](std::size_t patch) {
    return preferred_holder(layout.shards(), patches.holders_of(patch), 0);
  };
  for (std::size_t patch = 0; patch < patches.index.boxes().size(); ++patch) {
    if (patches.box(patch).empty()) continue;
    SHARDMATH_TRY(planner.add(read_holder(patch)));
    is_read[read_holder(patch).shard] = true;
  }
  // A row's codes are right only with the scale of the shard that they came from.
  for (std::size_t patch = 0; patch < patches.index.boxes().size(); ++patch) {
    if (!is_compared_scale(layout, patches.box(patch))) continue;
    const std::uint32_t read_shard = read_holder(patch).shard;
    for (const Holder holder : patches.holders_of(patch)) {
      if (holder.shard == read_shard || !is_read[holder.shard]) continue;
      SHARDMATH_TRY(planner.add(holder, /*is_compared=*/true));
    }
  }
  planner.finish();
  return {};
}

inline Result<void> plan_writes(RowPlanData& plan, const Addressing& host_row) {
  const Span<Shard> shards = plan.layout().shards();
  SlicePlanner planner(plan, plan.writes, host_row);
  for (std::uint32_t shard = 0; shard < shards.size(); ++shard) {
    for (std::uint32_t piece = 0; piece < shards[shard].piece_count(); ++piece) {
      SHARDMATH_TRY(planner.add({shard, piece}));
    }
  }
  planner.finish();
  return {};
}

inline void find_gaps(RowPlanData& plan) {
  const std::size_t count = plan.stretch_starts.size() - 1;
  for (std::size_t stretch = 0; stretch < count; ++stretch) {
    std::int64_t held_bytes = 0;
    for (const RowSlice& slice : plan.reads.slices_of(stretch)) {
      const Nest nest{0, 0, 1, {plan.loops.data() + slice.first_loop, slice.loop_count}};
      if (!slice.is_compared) held_bytes += slice.run_bytes * nest.run_count();
    }
    if (held_bytes == plan.row_bytes) continue;
    plan.has_gap.resize(count);
    plan.has_gap[stretch] = true;
  }
}

// For a plan whose sides have their formats.
inline Result<void> plan_slices(RowPlanData& plan) {
  const Element element = plan.reads.shards.element;
  Dims row_shape = plan.layout().shape();
  row_shape[0] = 1;
  Addressing host_row;
  SHARDMATH_TRY(describe_row_major(host_row, row_shape, element, "a row"));
  if (element.is_packed() && element_count(row_shape) % (8 / element.size()) != 0) {
    return fail(ErrorCode::kUnsupported, "a row of ", element_count(row_shape), " elements of ",
                element.size(), " bits does not fill whole bytes");
  }
  plan.row_bytes = host_row.size_bytes;
  find_stretches(plan);
  SHARDMATH_TRY(plan_reads(plan, host_row));
  SHARDMATH_TRY(plan_writes(plan, host_row));
  find_gaps(plan);
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
