// SPDX-License-Identifier: Apache-2.0
// One member's work through callbacks, sorted into what goes direct and what is staged.
//
// The work is cut along the buffers of the leading side: the targets if they are on devices, and
// otherwise the sources. An item is a box of one of those buffers, and a job is a box that encloses
// some items and is worth staging as one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/region.hpp"
#include "shardmath/detail/device/requests.hpp"
#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

inline constexpr std::uint32_t kNoTransfer = UINT32_MAX;

// Items that are found together. Their boxes include the padding that goes with them.
struct Cluster {
  BoxIndex boxes;
  Vector<std::uint32_t> transfers;  // kNoTransfer for one that is all padding
};

enum class Ownership : std::uint8_t {
  kRead,      // it is a source's
  kExact,     // the plan writes all of its region
  kCarried,   // the same, in steps of one run each, which hand on any byte that they share
  kReadBack,  // the region is read first, to be patched or compared
};

struct Job {
  std::uint32_t buffer;
  std::uint32_t cluster;
  Ownership ownership;
  bool is_whole_buffer;
  bool writes_tail;  // whether the plan writes that of its buffer
};

struct Work {
  Work(const Member& work_member, const PlanData& work_plan, const Setup& run_setup)
      : member(work_member),
        plan(work_plan),
        setup(run_setup),
        targets_lead(plan.compares ? plan.target.has_layout() : setup.writes()),
        own_transfers(plan.transfers.rank()),
        own_holes(plan.transfers.rank()),
        job_boxes(plan.transfers.rank()) {}

  const Member& member;
  const PlanData& plan;  // the member's, or its checks
  const Setup& setup;
  bool targets_lead;

  // Those of a paged plan, once for each segment, in the indices of the pools.
  TransferList own_transfers;
  TransferList own_holes;

  CopyList direct;  // from memory to the device, whichever way the bytes go
  ObjectVector<Cluster> clusters;
  Vector<Job> jobs;
  BoxList job_boxes;
  Vector<std::uint32_t> tails;  // the targets with whole bytes of tail to fill
  Program padding;              // of targets in memory
  RegionRules read_rules;
  std::int64_t total_bits = 0;

  const TransferList& transfers() const { return plan.is_paged() ? own_transfers : plan.transfers; }
  const TransferList& holes() const { return plan.is_paged() ? own_holes : plan.holes; }
  const Side& lead() const { return targets_lead ? plan.target : plan.source; }
  const Side& other() const { return targets_lead ? plan.source : plan.target; }
  bool stages_both() const { return targets_lead && setup.reads(); }
  bool may_clips_overlap() const {
    if (plan.source.paging() != nullptr) return true;
    if (!stages_both() || !plan.target.has_layout()) return false;
    const PatchTable& patches = LayoutAccess::patches(plan.target.layout());
    return patches.holders.size() > patches.index.boxes().size();
  }
  bool fills_padding() const { return !plan.padding.is_kept(); }

  std::size_t lead_buffer(const Transfer& transfer) const {
    return targets_lead ? transfer.target_shard : transfer.source_shard;
  }
  std::size_t other_buffer(const Transfer& transfer) const {
    return targets_lead ? transfer.source_shard : transfer.target_shard;
  }
  BoxView lead_box(const Transfer& transfer) const {
    return targets_lead ? target_box(transfer) : source_box(transfer);
  }

  RegionRules rules_of(const Job& job) const {
    RegionRules rules = read_rules;
    if (!targets_lead) return rules;
    rules.is_whole_buffer = job.is_whole_buffer;
    rules.has_spare = fills_padding();
    if (!plan.compares) rules.block_bytes = 1;
    // What is read back crosses every gap that rounding could fill. So no two runs share a byte,
    // and no part of a chunk takes more staging than all of it.
    const std::int64_t rounding_bytes = rules.alignment_bytes + 2 * rules.block_bytes;
    rules.max_gap_bytes = rules.free_gap_bytes =
        job.ownership == Ownership::kReadBack
            ? larger(smaller(read_rules.max_gap_bytes, kFreeGapBytes), rounding_bytes)
            : 0;
    return rules;
  }

  // What a box of the leading side adds to the progress.
  std::int64_t bits_of(const Addressing& buffer, BoxView box) const {
    const std::int64_t spare = targets_lead && fills_padding() ? buffer.capacity(buffer.rank) : 1;
    return bits_of(element_count(box.extent) * spare);
  }
  std::int64_t bits_of(std::int64_t element_count) const {
    const std::int64_t bits = checked_multiply(element_count, size_bits(plan.target.element));
    return bits == kOverflow ? kMaxBytes : bits;
  }

  // About what a call costs, in bytes read.
  static constexpr std::int64_t kFreeGapBytes = 4 << 10;
};

// The dims from the fastest up, by their last digits.
SHARDMATH_DETAIL_NOINLINE inline Dims memory_order(const Addressing& buffer) {
  Dims order;
  for (std::size_t dim = buffer.rank; dim-- > 0;) order.push_back(to_int64(dim));
  const auto step = [&](std::int64_t dim) {
    const Digit& digit = buffer.digits_of(to_size(dim)).back();
    return digit.stride == 0 ? INT64_MAX : magnitude(digit.stride);
  };
  for (std::size_t i = 1; i < order.size(); ++i) {
    for (std::size_t at = i; at > 0 && step(order[at - 1]) > step(order[at]); --at) {
      const std::int64_t moved = order[at];
      order[at] = order[at - 1];
      order[at - 1] = moved;
    }
  }
  return order;
}

// Whether `a` starts before `b` in a buffer with that order.
inline bool precedes(DimsView a, DimsView b, DimsView order) {
  for (std::size_t i = order.size(); i-- > 0;) {
    const std::size_t dim = to_size(order[i]);
    if (a[dim] != b[dim]) return a[dim] < b[dim];
  }
  return false;
}

// 0 to count - 1. Ties keep their order.
SHARDMATH_DETAIL_NOINLINE inline Vector<std::uint32_t> sorted_numbers(
    std::size_t count, FunctionRef<bool(std::uint32_t, std::uint32_t)> is_before) {
  Vector<std::uint32_t> numbers(count);
  for (std::uint32_t i = 0; i < count; ++i) numbers[i] = i;
  sort_by(numbers.data(), count, is_before);
  return numbers;
}

// Some boxes of one buffer, in its order, and the box around them. Any two are equal or disjoint.
struct Bounds {
  Bounds(const BoxList& boxes, Span<std::uint32_t> members) : box(boxes[members[0]]) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      // Replicas read the same box.
      if (i > 0 && boxes[members[i]] == boxes[members[i - 1]]) continue;
      enclose(box, boxes[members[i]]);
      element_count =
          saturating_add(element_count, shardmath::element_count(boxes[members[i]].extent));
      ++box_count;
    }
    gap_elements = larger<std::int64_t>(shardmath::element_count(box.extent) - element_count, 0);
  }

  double density() const {
    return static_cast<double>(element_count) / static_cast<double>(element_count + gap_elements);
  }

  // Whether to read all of the box, by the rules for a gap between two runs.
  bool is_worth_reading(const RegionRules& rules, const Addressing& buffer) const {
    if (rules.is_whole_buffer) return true;
    if (buffer.offset_of(box.offset) < 0) return false;  // before the start of a flat range
    if (gap_elements == 0) return true;
    const std::int64_t gap_bytes = buffer.slot.bytes_for(ceil_div(gap_elements, box_count - 1));
    return gap_bytes <= rules.free_gap_bytes ||
           (gap_bytes <= rules.max_gap_bytes && gap_elements <= element_count);
  }

  Box box;
  std::int64_t element_count = 0;
  std::int64_t gap_elements = 0;
  std::int64_t box_count = 0;
};

// Halves a list of boxes until `take` accepts each part. It must accept a single box.
inline void cluster_boxes(const BoxList& boxes, Span<std::uint32_t> members,
                          FunctionRef<bool(Span<std::uint32_t>, const Bounds&)> take) {
  if (members.empty() || take(members, Bounds(boxes, members))) return;
  const std::size_t half = members.size() / 2;
  cluster_boxes(boxes, members.subspan(0, half), take);
  cluster_boxes(boxes, members.subspan(half, members.size() - half), take);
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
