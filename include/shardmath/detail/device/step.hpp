// SPDX-License-Identifier: Apache-2.0
// Derives a step from a task. Its boxes are lowered between the real buffers, as any plan's are.
// The requests, the staging, and whether a write is safe are then read off those copies alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/device/direct.hpp"
#include "shardmath/detail/device/halve_copies.hpp"
#include "shardmath/detail/device/staging.hpp"
#include "shardmath/detail/device/tasks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Sources that are in staging at the same time, and what is done with them.
struct Pass {
  RequestList reads;
  Program program;  // a side in staging is its buffer 0
};

// A check gathers part of a replica to the start of the staging. It is compared with the host
// buffer, or with the same part of the replica that the plan reads, which is gathered after it.
struct Comparison {
  Comparison(std::size_t check_number, const Clip& part) : check(check_number), clip(part) {}

  std::size_t check;
  Clip clip;  // in the indices of those two copies, where it is staged
  Addressing replica;
  Addressing reference;
};

// In this order: read back, each pass, compare, write.
struct Step {
  const Work* work = nullptr;
  Tensor tensor;
  std::int64_t progress_bits = 0;
  std::int64_t staging_bytes = 0;
  bool reads_back = false;  // all that it writes
  ObjectVector<Pass> passes;
  Shared<Comparison> comparison;
  RequestList writes;
  // If it runs the plan's own program: where each source, and then each target, lies in staging.
  Vector<ByteRange> whole_buffers;
  // If it makes some of the plan's own copies, one by one. Its one pass then has a read for each.
  Span<Copy> own_copies;
};

struct StepLimits {
  std::int64_t slot_bytes;  // only a step that cannot be divided takes more
  std::int64_t cap_bytes;
};

class StepBuilder {
 public:
  // Steps that are only measured need no programs.
  StepBuilder(const Work& work, StepLimits limits, bool compiles)
      : work_(work),
        setup_(work.setup),
        limits_(limits),
        compiles_(compiles),
        lowering_(work.plan, work.tables) {}

  const Work& work() const { return work_; }

  // Gives false if the chunk does not fit in a slot, unless it is the least that there can be.
  SHARDMATH_DETAIL_NOINLINE Result<bool> build(const Task& task, bool is_least, Step& step) {
    step = {};
    step.work = &work_;
    step.tensor = task.errand.tensor;
    step_ = &step;
    task_ = &task;
    const Series& series = *task.errand.series;
    may_decline_ = series.kind == Series::Kind::kStaged && !is_least;
    lowering_.builder.clear();
    if (series.kind == Series::Kind::kWhole) {
      add_whole_buffers();
      return true;
    }
    if (series.kind == Series::Kind::kEachSource) {
      const Span<Copy> copies = work_.plan.program.list.copies;
      add_own_copies(series.step_count == 1 ? copies : copies.subspan(to_size(task.number), 1));
      return true;
    }
    if (series.kind == Series::Kind::kPadding) {
      add_pass({}, work_.padding);
      return true;
    }
    if (series.kind == Series::Kind::kDirect) {
      add_direct(work_.direct.copies[series.index]);
      return true;
    }

    if (series.kind == Series::Kind::kTail) {
      lower_tail(series.buffer);
    } else {
      lower_chunk(task.chunk());
    }
    if (const Result<void> lowered = lowering_.builder.check(); !lowered.ok()) {
      return may_decline_ ? Result<bool>(false) : lowered.error();
    }
    CopyList list = lowering_.builder.take();
    if (setup_.writes()) {
      SHARDMATH_ASSIGN_OR_RETURN(const bool fits, stage_targets(list));
      if (!fits) return false;
    }
    if (!setup_.reads()) {
      add_pass({}, std::move(list));
    } else if (!stage_sources(list)) {
      return false;
    }
    step.staging_bytes = round_up(step.staging_bytes, setup_.slot_alignment_bytes());
    return true;
  }

 private:
  // A step's copies are taken apart into no more than this, so that its program stays small.
  static constexpr std::size_t kMostTraces = 1 << 16;
  // Reading a gap this short again is still far cheaper than a call.
  static constexpr std::int64_t kTinyGapBytes = 256;

  void add_pass(RequestList reads, CopyList list) {
    Pass& pass = step_->passes.emplace_back();
    pass.reads = std::move(reads);
    if (compiles_ && !list.copies.empty())
      compile(pass.program, std::move(list), work_.plan.engine);
  }

  void add_whole_buffers() {
    const PlanData& plan = work_.plan;
    step_->progress_bits = work_.total_bits;
    step_->whole_buffers.resize(plan.source.buffer_count() + plan.target.buffer_count());
    const auto stage = [&](const BufferNeeds& needs, std::size_t first, RequestList& requests) {
      requests.reserve(needs.size());
      for (const BufferNeed& need : needs) {
        if (need.size_bytes == 0) continue;
        requests.add({need.buffer}, {step_->staging_bytes, 0, need.size_bytes, {}});
        step_->whole_buffers[first + need.buffer] = {step_->staging_bytes, need.size_bytes};
        step_->staging_bytes += round_up(need.size_bytes, setup_.slot_alignment_bytes());
      }
    };
    RequestList& reads = step_->passes.emplace_back().reads;
    if (setup_.reads()) stage(plan.source_needs, 0, reads);
    if (setup_.writes()) stage(plan.target_needs, plan.source.buffer_count(), step_->writes);
  }

  void add_own_copies(Span<Copy> copies) {
    RequestList& reads = step_->passes.emplace_back().reads;
    reads.reserve(copies.size());
    for (const Copy& copy : copies) {
      const BufferNeed& need = *work_.source_needs.find(copy.source.buffer);
      reads.add({need.buffer}, {0, 0, need.size_bytes, {}});
      step_->progress_bits += 8 * weight_bytes(work_.plan.program.list, copy);
    }
    step_->own_copies = copies;
    step_->staging_bytes = round_up(work_.step_bytes, setup_.slot_alignment_bytes());
  }

  void add_direct(const Copy& copy) {
    RequestList& reads = step_->passes.emplace_back().reads;
    const std::int64_t bytes =
        DirectCopy(setup_, work_.direct.nest_of(copy))
            .add_request(task_->number, {copy.target.buffer, copy.source.buffer},
                         setup_.writes() ? step_->writes : reads);
    const Element element = work_.plan.target.element;
    const Element slot = work_.leads_of(lowering_).of(copy.target.buffer).slot;
    step_->progress_bits = saturating_multiply(bytes, slot == element ? 8 : element.size());
  }

  void fill_tail(Operand target, std::int64_t first_unit, std::int64_t end_byte) {
    const Addressing& buffer = target.addressing;
    const std::int64_t end = smaller(end_byte, buffer.size_bytes) * units_per_byte(buffer.slot);
    lowering_.builder.add_tail(target, first_unit, end);
    const std::int64_t size = larger<std::int64_t>(smaller(end, buffer.tail_end) - first_unit, 0);
    step_->progress_bits += work_.bits_of(size / buffer.slot.size());
  }

  void lower_tail(std::size_t buffer) {
    const Operand target = lowering_.target.operand(buffer);
    const std::int64_t first_byte =
        first_tail_byte(target.addressing) + task_->number * work_.tail_step_bytes;
    fill_tail(target, first_byte * units_per_byte(target.addressing.slot),
              saturating_add(first_byte, work_.tail_step_bytes));
  }

  void lower_chunk(const Chunk& chunk) {
    lowering_.builder.reserve(chunk.size());
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      const Item item = chunk.items[i];
      const BoxView part = chunk.boxes[i];
      const Operand lead = work_.leads_of(lowering_).operand(item.buffer);
      step_->progress_bits =
          saturating_add(step_->progress_bits, work_.bits_of(lead.addressing, part));
      const Box data = item.transfer != kNoTransfer ? lower_data(item.transfer, part) : Box();
      if (!work_.fills_padding()) continue;

      const bool has_data = item.transfer != kNoTransfer && !data.empty();
      if (!has_data) lowering_.builder.add_fill(lead, part);
      lowering_.builder.add_margins(lead, has_data ? BoxView(data) : part, part);
      const Addressing& buffer = lead.addressing;
      if (!reaches_tail(buffer, part)) continue;
      fill_tail(lead, buffer.tail_begin,
                setup_.writes_whole_buffers() ? buffer.size_bytes : first_tail_byte(buffer));
    }
  }

  // Returns the transfer's share of `part`, which is a box of its leading buffer.
  Box lower_data(std::uint32_t number, BoxView part) {
    const Transfer transfer = work_.boxes[number];
    const BoxView whole = work_.lead_box(transfer);
    const Box data = intersect(whole, part);
    if (data.empty()) return data;
    Box within = data;
    for (std::size_t dim = 0; dim < part.rank(); ++dim) within.offset[dim] -= whole.offset[dim];
    const Clip clip(transfer, within);
    if (work_.plan.compares) {
      lower_check(number, clip);
    } else {
      lowering_.add_data(clip);
    }
    return data;
  }

  SHARDMATH_DETAIL_COLD void lower_check(std::size_t check, const Clip& clip) {
    step_->comparison = Shared<Comparison>::make(check, clip);
    Comparison& comparison = *step_->comparison;
    const DimsView extent = clip.box.extent;
    const DimsView origin = zeros(extent.size());
    const auto gather = [&](Operand source, DimsView index, Addressing& dense) {
      static_cast<void>(describe_row_major(dense, extent, work_.plan.source.element, {}));
      dense.origin = step_->staging_bytes * units_per_byte(dense.slot);
      step_->staging_bytes += dense.size_bytes;
      lowering_.builder.add_copy(extent, source, index, {0, dense}, origin);
    };
    gather(lowering_.source.operand(clip.source_shard), clip.source_offset, comparison.replica);
    comparison.clip.source_offset = origin;
    if (work_.plan.target.is_written()) {
      comparison.reference = lowering_.target.of(0);
      return;
    }
    gather(lowering_.target.operand(clip.target_shard), clip.target_offset, comparison.reference);
    comparison.clip.target_offset = origin;
  }

  // Exact writes come first. Reading back is for bits that they cannot leave alone, or rows so
  // short that a request for each would be slow.
  Result<bool> stage_targets(CopyList& list) {
    const DeviceOptions& options = setup_.options;
    RegionRules rules;
    rules.is_whole_buffer = setup_.writes_whole_buffers();
    const StagedSide exact = find_targets(list, rules);
    if (!has_room_for(exact)) return false;
    const bool is_exact = exact.find_unowned() == nullptr;
    if (!options.read_back)
      return is_exact ? take_targets(exact, list) : stage_each_run(list, rules);
    const bool is_slow = may_decline_ && options.writes == RequestKind::kByteRange &&
                         !setup_.reads_whole_buffers() && exact.has_short_rows();
    if (is_exact && !is_slow) return take_targets(exact, list);

    step_->reads_back = true;
    rules.is_whole_buffer = setup_.has_whole_buffers();
    rules.keeps_apart = true;
    rules.max_gap_bytes = rules.free_gap_bytes = larger(
        may_decline_ ? smaller(options.max_gap_bytes, kFreeGapBytes) : 0, options.alignment_bytes);
    const StagedSide patched = find_targets(list, rules);
    // No cut would make a whole buffer smaller.
    const Vector<Item>& items = task_->chunk().items;
    const bool is_least = rules.is_whole_buffer && items.front().buffer == items.back().buffer;
    return (is_least || has_room_for(patched)) && take_targets(patched, list);
  }

  // The last try before a write is refused.
  SHARDMATH_DETAIL_COLD Result<bool> stage_each_run(CopyList& list, RegionRules rules) {
    rules.traces_each_run = !rules.is_whole_buffer;
    const StagedSide side = find_targets(list, rules);
    if (!has_room_for(side)) return false;
    if (const Region* const unowned = side.find_unowned()) return unwritable_error(unowned->buffer);
    return take_targets(side, list);
  }

  StagedSide find_targets(const CopyList& list, RegionRules rules) const {
    const auto describe = [&](std::size_t buffer) {
      return BufferFacts{work_.plan.target_needs.find(buffer)->size_bytes, 0, true};
    };
    rules.most_traces = may_decline_ ? kMostTraces : SIZE_MAX;
    return {list, Access::kWrite, rules, describe, setup_.options.alignment_bytes, 0};
  }

  bool has_room_for(const StagedSide& targets) const {
    return !may_decline_ || targets.end_byte() <= work_.lead_room_bytes(limits_.slot_bytes);
  }

  bool take_targets(const StagedSide& side, CopyList& list) {
    SHARDMATH_DETAIL_DEBUG_ASSERT(step_->reads_back || side.find_unowned() == nullptr);
    step_->staging_bytes = side.end_byte();
    // A step past the cap is only measured, for the error: it gets no copies, and room for one
    // source.
    list = side.end_byte() <= limits_.cap_bytes ? side.stage(step_->writes) : CopyList();
    if (list.copies.empty() && setup_.reads()) step_->staging_bytes += work_.least_source_bytes;
    return true;
  }

  StagedSide find_sources(const CopyList& list, RegionRules rules) const {
    const auto describe = [&](std::size_t buffer) {
      const BufferNeed& need = *work_.source_needs.find(buffer);
      return BufferFacts{need.size_bytes,
                         setup_.place_of(step_->tensor.first_source + buffer, false).offset_bytes,
                         !need.may_be_larger && work_.reads_each_element_once()};
    };
    rules.most_traces = list.copies.size() + kMostTraces;
    return {
        list, Access::kRead, rules, describe, setup_.options.alignment_bytes, first_source_byte_};
  }

  bool stage_sources(const CopyList& list) {
    first_source_byte_ = step_->staging_bytes;
    // Targets that had to take more than their share of a slot would leave no room for the sources.
    // Those then get as much as the targets took, within the cap.
    const bool is_oversized =
        setup_.writes() && first_source_byte_ > work_.lead_room_bytes(limits_.slot_bytes);
    last_source_byte_ = larger(
        limits_.slot_bytes,
        is_oversized
            ? smaller(2 * first_source_byte_, limits_.cap_bytes & -setup_.slot_alignment_bytes())
            : 0);

    // Gaps that other steps read too are crossed only while this one reads at most twice its data.
    for (RegionRules rules = work_.read_rules;; rules.free_gap_bytes /= 4) {
      const StagedSide side = find_sources(list, rules);
      if (work_.gaps_hold_data && rules.free_gap_bytes > kTinyGapBytes && !rules.is_whole_buffer &&
          !side.is_half_data()) {
        continue;
      }
      if (side.end_byte() > last_source_byte_ && may_decline_ && !setup_.writes()) return false;
      add_passes(list, side, rules);
      return true;
    }
  }

  // Sources that do not fit beside the targets are read in turns.
  SHARDMATH_DETAIL_NOINLINE void add_passes(const CopyList& list, const StagedSide& side,
                                            const RegionRules& rules) {
    const std::int64_t least_end =
        round_up(first_source_byte_, setup_.slot_alignment_bytes()) + work_.least_source_bytes;
    if (side.end_byte() > larger(last_source_byte_, least_end)) {
      CopyList halves[2];
      if (halve_copies(list, rules.is_whole_buffer, halves)) {
        for (const CopyList& half : halves) add_passes(half, find_sources(half, rules), rules);
        return;
      }
    }
    step_->staging_bytes = larger(step_->staging_bytes, side.end_byte());
    if (side.end_byte() > limits_.cap_bytes) return;
    RequestList reads;
    CopyList staged = side.stage(reads);
    if (setup_.is_in_file_order() && !work_.plan.compares) reads.put_in_device_order();
    add_pass(std::move(reads), std::move(staged));
  }

  SHARDMATH_DETAIL_COLD Error unwritable_error(std::uint32_t buffer) const {
    const Chunk& chunk = task_->chunk();
    std::size_t first = 0;
    while (chunk.items[first].buffer != buffer) ++first;
    return fail(ErrorCode::kUnsupported, chunk.holding_at(first).bounds, " of the buffer of ",
                work_.plan.target.name(buffer), " cannot be written ",
                setup_.writes_whole_buffers() ? "as a whole buffer" : "in whole bytes",
                " without changing what lies around it; set DeviceOptions::read_back");
  }

  const Work& work_;
  const Setup& setup_;
  StepLimits limits_;
  bool compiles_;
  TransferLowering lowering_;

  // Of the step being built.
  const Task* task_ = nullptr;
  Step* step_ = nullptr;
  bool may_decline_ = false;
  std::int64_t first_source_byte_ = 0;
  std::int64_t last_source_byte_ = 0;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
