// SPDX-License-Identifier: Apache-2.0
// What one member of a run does through callbacks, sorted into series of steps.
//
// The work is divided along the buffers of the leading side: the targets if they are on devices,
// and otherwise the sources. Its size grows with the transfers, and not with the bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/chunk.hpp"
#include "shardmath/detail/device/regions.hpp"
#include "shardmath/detail/device/setup.hpp"
#include "shardmath/detail/plans/moved_boxes.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Buffers that share their steps, each of which takes at most `shape` from every one.
struct Group {
  Chunk items;
  ChunkShape shape;
};

struct Series {
  enum class Kind : std::uint8_t {
    kWhole,       // one step, which stages whole buffers and runs the plan's own program
    kEachSource,  // the plan's own copies, each with its source staged whole: a step each, or one
    kPadding,     // one step, which fills all the padding of targets in memory
    kDirect,      // a request for each step, of one of Work::direct
    kStaged,      // a chunk for each step, of one of Work::groups
    kTail,        // the whole bytes after a target's last index
  };

  Kind kind;
  std::uint32_t buffer;  // its first on the leading side
  std::size_t index;
  std::int64_t step_count;  // if it is staged, there may be more
};

struct Work {
  // `plan` is the member's, or its checks.
  Work(const Member& member, const PlanData& work_plan, const Setup& run_setup)
      : plan(work_plan),
        setup(run_setup),
        source_needs(member.plan->source_needs),
        tables(member.tables()),
        boxes(plan, member.pages.get()) {}

  const PlanData& plan;
  const Setup& setup;
  const BufferNeeds& source_needs;
  const KeptTables* tables;
  MovedBoxes boxes;

  Vector<Series> series;
  CopyList padding;
  CopyList direct;  // from memory to the device, whichever way the bytes go
  ObjectVector<Group> groups;

  RegionRules read_rules;
  bool gaps_hold_data = false;          // so what one step reads across, another will read again
  std::int64_t least_source_bytes = 0;  // that staging must have room for
  std::int64_t tail_step_bytes = 0;
  std::int64_t total_bits = 0;

  // The most of any step, which help to divide the staging.
  std::int64_t step_bytes = 0;
  std::size_t step_buffers = 1;
  std::int64_t granule_elements = 1;

  const Side& lead() const { return plan.side(setup.writes()); }
  const Side& other() const { return plan.side(!setup.writes()); }
  bool fills_padding() const { return setup.writes() && !plan.padding.is_kept(); }
  std::int64_t free_gap_bytes() const { return gaps_hold_data ? 0 : read_rules.free_gap_bytes; }
  bool leads_are_whole() const {
    return setup.writes() ? setup.writes_whole_buffers() : setup.reads_whole_buffers();
  }

  AddressingCache& leads_of(TransferLowering& lowering) const {
    return setup.writes() ? lowering.target : lowering.source;
  }
  ChunkCutter cutter() const {
    const Span<std::int64_t> table = tables == nullptr ? Span<std::int64_t>()
                                     : setup.writes()  ? tables->target
                                                       : tables->source;
    return {lead(), table, setup.writes()};
  }
  // A check's sources are gathered in parts even if they are read whole.
  bool may_cut_buffers() const { return !leads_are_whole() || plan.compares; }

  // Replicas of a target read the same elements, and so may two uses of one page.
  bool reads_each_element_once() const {
    if (plan.source.paging() != nullptr || plan.compares) return false;
    const PatchTable& patches = LayoutAccess::patches(plan.target.layout());
    return patches.holders.size() == patches.index.boxes().size();
  }

  std::uint32_t lead_buffer(const Transfer& transfer) const {
    return static_cast<std::uint32_t>(setup.writes() ? transfer.target_shard
                                                     : transfer.source_shard);
  }
  std::size_t other_buffer(const Transfer& transfer) const {
    return setup.writes() ? transfer.source_shard : transfer.target_shard;
  }
  BoxView lead_box(const Transfer& transfer) const {
    return setup.writes() ? target_box(transfer) : source_box(transfer);
  }

  // The leading side's share of a slot. A check also stages its source, and two dense copies.
  std::int64_t lead_room_bytes(std::int64_t slot_bytes) const {
    if (plan.compares) return slot_bytes / 4;
    if (!setup.reads() || !setup.writes()) return slot_bytes;
    // A whole source is read again for each chunk that needs it, so then chunks must not be tiny.
    if (setup.reads_whole_buffers()) {
      return larger(slot_bytes - least_source_bytes, least_source_bytes / 4);
    }
    const std::int64_t source_bits = smaller<std::int64_t>(size_bits(plan.source.element), 64);
    const std::int64_t target_bits = smaller<std::int64_t>(size_bits(plan.target.element), 64);
    return smaller(slot_bytes * target_bits / (source_bits + target_bits),
                   slot_bytes - least_source_bytes);
  }

  // What some elements, or a box of a leading buffer, add to the progress.
  std::int64_t bits_of(std::int64_t element_count) const {
    return saturating_multiply(element_count, size_bits(plan.target.element));
  }
  std::int64_t bits_of(const Addressing& buffer, BoxView box) const {
    return bits_of(element_count(box.extent) *
                   (fills_padding() ? buffer.capacity(buffer.rank) : 1));
  }
};

// The tail's bits before this byte are written with the elements that they share a byte with.
inline std::int64_t first_tail_byte(const Addressing& buffer) {
  return ceil_div(buffer.tail_begin, units_per_byte(buffer.slot));
}

// The first item of a buffer that has a transfer, or kNoTransfer.
inline std::uint32_t first_transfer(const Chunk& chunk, std::size_t first) {
  for (std::size_t i = first;
       i < chunk.size() && chunk.items[i].buffer == chunk.items[first].buffer; ++i) {
    if (chunk.items[i].transfer != kNoTransfer) return chunk.items[i].transfer;
  }
  return kNoTransfer;
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
