// SPDX-License-Identifier: Apache-2.0
// Builds one step: clips the transfers to a chunk, gives each buffer's part a region of a slot of
// staging, and lowers the clips between those regions as any plan is lowered.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/device/schedule.hpp"
#include "shardmath/detail/layout/cells.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// In place of a region's number.
inline constexpr std::size_t kInMemory = SIZE_MAX;

// A check of part of a replica. A region of kInMemory means the host buffer.
struct Comparison {
  std::size_t check;
  std::size_t replica_region;
  std::size_t read_region;
};

// Sources that are in staging at the same time, and what is done with them.
struct Pass {
  std::size_t reads_end = 0;
  std::size_t comparisons_end = 0;
  Program program;  // a side in staging is its buffer 0
};

// The bytes of staging in which a job's part starts and ends, if it shares them with other steps.
struct Carry {
  std::size_t number;
  std::int64_t first_byte;
  std::int64_t last_byte;  // -1 if the part ends on a byte
};

struct Step {
  const Work* work = nullptr;
  Tensor tensor;
  std::int64_t bits = 0;  // of progress
  RequestList read_backs;
  RequestList reads;
  RequestList writes;
  ObjectVector<Pass> passes;
  Vector<Carry> carries;

  Vector<Comparison> comparisons;
  TransferList compared{0};
  Vector<Addressing> regions;
};

class StepBuilder {
 public:
  explicit StepBuilder(const Phase& phase) : phase_(phase) {}

  // Fails only past the limit on loop nests.
  SHARDMATH_DETAIL_NOINLINE Result<void> build(const Series& series, std::int64_t number,
                                               Step& step) {
    const ScheduledWork& scheduled = *phase_.works[series.work];
    if (work_ != &scheduled.work) lowering_ = Shared<TransferLowering>::make(scheduled.work.plan);
    work_ = &scheduled.work;
    step_ = &step;
    step = {work_, series.tensor, 0, {}, {}, {}, {}, {}, {}, TransferList(work_->job_boxes.rank()),
            {}};
    if (series.kind == Series::Kind::kDirect) {
      add_direct(work_->direct.copies[series.index], number);
    } else if (series.kind == Series::Kind::kTail) {
      add_tail(work_->tails[series.index], number);
    } else {
      add_chunks(series, scheduled.grouping, number);
    }
    end_pass();
    if (!work_->plan.compares) step.regions = {};
    return status_;
  }

 private:
  Route route_to(std::size_t buffer, bool is_target) const {
    const DeviceOptions& options = work_->setup.options;
    // Checks compare a source with a source.
    is_target = is_target && !work_->plan.compares;
    Route route{buffer};
    route.place = work_->setup.place_of(
        (is_target ? step_->tensor.first_target : step_->tensor.first_source) + buffer, is_target);
    route.is_pitched = (is_target ? options.writes : options.reads) == RequestKind::kPitched;
    route.block_bytes = is_target ? 1 : options.read_block_bytes;
    return route;
  }

  RequestList& requests_to(bool is_target) const {
    return is_target ? step_->writes : step_->reads;
  }

  void add_direct(const Copy& copy, std::int64_t number) {
    const bool writes = work_->targets_lead;
    Route route = route_to(copy.target.buffer, writes);
    route.memory = copy.source.buffer;
    const std::int64_t bytes = DirectCopy(*work_, work_->direct.nest_of(copy))
                                   .add_request(number, route, requests_to(writes));
    const Element element = work_->plan.target.element;
    const Element slot = (writes ? lowering_->target : lowering_->source).of(route.buffer).slot;
    step_->bits = bytes * (slot == element ? 8 : element.size());
  }

  // Returns the progress of that part of the tail.
  std::int64_t fill_tail(const Addressing& buffer, std::int64_t begin, std::int64_t end,
                         std::int64_t shift) {
    lowering_->builder.add_tail({0, buffer}, begin, end, shift);
    return work_->bits_of(larger<std::int64_t>(smaller(end, buffer.tail_end) - begin, 0) /
                          buffer.slot.size());
  }

  void add_tail(std::size_t number_of_buffer, std::int64_t number) {
    const Addressing& buffer = lowering_->target.of(number_of_buffer);
    const std::int64_t step_bytes = tail_step_bytes(phase_, work_->setup, buffer);
    const std::int64_t first = first_tail_byte(buffer) + number * step_bytes;
    const std::int64_t size = smaller(step_bytes, buffer.size_bytes - first);
    const std::int64_t per_byte = units_per_byte(buffer.slot);
    step_->bits = fill_tail(buffer, first * per_byte, (first + size) * per_byte, -first * per_byte);
    step_->writes.add(route_to(number_of_buffer, true), {0, first, size, {}});
  }

  void add_chunks(const Series& series, const Grouping& grouping, std::int64_t number) {
    const JobGroup& group = grouping.groups[series.index];
    const BoxView grid = grouping.grids[series.index];
    AddressingCache& leads = work_->targets_lead ? lowering_->target : lowering_->source;
    Dims index = zeros(grid.rank());
    for (const std::int64_t dim :
         memory_order(leads.of(work_->jobs[grouping.jobs[group.first_job]].buffer))) {
      index[to_size(dim)] = number % grid.extent[to_size(dim)];
      number /= grid.extent[to_size(dim)];
    }
    clips_ = TransferList(grid.rank());
    origins_.clear();
    used_bytes_ = 0;
    for (std::size_t i = 0; i < group.job_count; ++i) {
      const std::size_t job = grouping.jobs[group.first_job + i];
      const Addressing& buffer = leads.of(work_->jobs[job].buffer);
      const BoxView box = work_->job_boxes[job];
      const Box chunk = intersect(chunk_of(buffer, box, grid.offset, index), box);
      if (!chunk.empty()) add_chunk(work_->jobs[job], buffer, chunk, series.first_carry + i);
    }
    if (work_->setup.reads()) return stage_sources();
    for (std::size_t i = 0; i < clips_.size(); ++i) {
      lower_clip(i, clips_[i], lowering_->source.operand(clips_[i].source_shard));
    }
  }

  // Gives the region the next free bytes of the slot. Its runs are valid until the next call.
  Nest place(const Region& region, const Route& route) {
    step_->regions.resize(step_->regions.size() + 1);
    const Nest runs =
        region.place(used_bytes_, route.block_bytes > 1 ? route.place.offset_bytes : 0,
                     step_->regions.back(), loops_);
    used_bytes_ += work_->setup.staging_bytes_for(region.size_bytes());
    SHARDMATH_ASSERT(used_bytes_ <= phase_.slot_bytes);
    return runs;
  }

  SHARDMATH_DETAIL_NOINLINE Nest place_chunk(const Job& job, const Addressing& buffer,
                                             BoxView chunk, const Route& route) {
    return place(Region(buffer, chunk, work_->rules_of(job)), route);
  }

  SHARDMATH_DETAIL_NOINLINE void add_chunk(const Job& job, const Addressing& buffer, BoxView chunk,
                                           std::size_t carry) {
    const Cluster& cluster = work_->clusters[job.cluster];
    cluster.boxes.find(chunk, found_);
    if (found_.empty()) return;
    Route route = route_to(job.buffer, true);
    const Nest runs = work_->targets_lead ? place_chunk(job, buffer, chunk, route) : Nest();
    const std::size_t region = work_->targets_lead ? step_->regions.size() - 1 : kInMemory;
    route.per_byte = units_per_byte(buffer.slot);
    route.limit = buffer.size_bytes * route.per_byte;
    bool has_tail = false;
    for (const std::uint32_t item : found_) {
      const Box part = intersect(cluster.boxes.boxes()[item], chunk);
      step_->bits += work_->bits_of(buffer, part);
      add_part(cluster.transfers[item], part, region);
      if (!job.writes_tail || !reaches_tail(buffer, part)) continue;
      // The rest of the tail has steps of its own.
      const std::int64_t end =
          job.is_whole_buffer ? route.limit : round_up(buffer.tail_begin, route.per_byte);
      step_->bits += fill_tail(buffer, buffer.tail_begin, end,
                               step_->regions[region].end_of(part) - buffer.tail_begin);
      has_tail = true;
    }
    if (!work_->targets_lead) return;

    // A region may reach past either end of a flat range.
    if (!job.is_whole_buffer && work_->lead().paging() == nullptr) route.limit = buffer.tail_begin;
    if (job.ownership == Ownership::kCarried && buffer.slot.is_packed() && runs.loops.empty()) {
      const std::int64_t shift = runs.source_offset - runs.target_offset;
      const std::int64_t end = smaller(runs.target_offset + runs.run_elements, route.limit);
      const bool hands_on = end % 8 != 0 && !has_tail;
      step_->carries.push_back({carry, (larger<std::int64_t>(runs.target_offset, 0) + shift) / 8,
                                hands_on ? (end + shift) / 8 : -1});
      if (hands_on) route.limit = end - end % 8;
    }
    if (work_->plan.compares) return step_->reads.add(route, runs);
    step_->writes.add(route, runs);
    route.is_pitched = work_->setup.options.reads == RequestKind::kPitched;
    if (job.ownership == Ownership::kReadBack) step_->read_backs.add(route, runs);
  }

  // `part` is a box of the leading buffer. Its padding is lowered now, and its data once staged.
  void add_part(std::uint32_t number, BoxView part, std::size_t region) {
    Box data(part.offset, zeros(part.rank()));
    bool has_data = false;
    if (number != kNoTransfer) {
      const Transfer transfer = work_->transfers()[number];
      const BoxView whole = work_->lead_box(transfer);
      has_data = overlaps(whole, part);
      if (has_data) {
        Box within = data = intersect(whole, part);
        for (std::size_t dim = 0; dim < part.rank(); ++dim) within.offset[dim] -= whole.offset[dim];
        clips_.add(Clip(transfer, within));
        origins_.push_back({number, region});
      }
    }
    if (!work_->targets_lead || !work_->fills_padding()) return;
    const Operand target{0, step_->regions[region]};
    if (!has_data) lowering_->builder.add_fill(target, part);
    lowering_->builder.add_margins(target, has_data ? BoxView(data) : part, part);
  }

  void lower_clip(std::size_t number, const Transfer& clip, Operand source) {
    const Origin origin = origins_[number];
    if (work_->plan.compares) {
      const std::size_t per_check = work_->transfers().size() / work_->plan.transfers.size();
      step_->comparisons.push_back(
          {origin.transfer / per_check, step_->regions.size() - 1, origin.region});
      return step_->compared.add(clip);
    }
    lowering_->builder.add_copy(clip.box.extent, source, clip.source_offset,
                                origin.region != kInMemory
                                    ? Operand{0, step_->regions[origin.region]}
                                    : lowering_->target.operand(clip.target_shard),
                                clip.target_offset);
  }

  // Two chunks may take parts of one box that overlap, and so may two uses of one page. Afterwards
  // the clips' boxes in each source are equal or disjoint, so that they can be counted.
  void cut_overlapping_clips() {
    if (!work_->may_clips_overlap()) return;
    const TransferList clips = std::exchange(clips_, TransferList(clips_.rank()));
    const Vector<Origin> origins = std::exchange(origins_, {});
    const Vector<std::uint32_t> by_buffer = sorted_by_source(clips);
    for (std::size_t first = 0, end = 0; first < by_buffer.size(); first = end) {
      const std::size_t source = clips[by_buffer[first]].source_shard;
      BoxList boxes(clips.rank());
      Box bounds = source_box(clips[by_buffer[first]]);
      for (; end < by_buffer.size() && clips[by_buffer[end]].source_shard == source; ++end) {
        boxes.push_back(source_box(clips[by_buffer[end]]));
        enclose(bounds, boxes[end - first]);
      }
      for_each_cell(bounds, boxes, [&](BoxView cell, Span<std::uint32_t> covering) {
        for (const std::uint32_t position : covering) {
          const std::uint32_t number = by_buffer[first + position];
          clips_.add(part_in_source(clips[number], cell));
          origins_.push_back(origins[number]);
        }
        return true;
      });
    }
  }

  static Vector<std::uint32_t> sorted_by_source(const TransferList& clips) {
    return sorted_numbers(clips.size(), [&](std::uint32_t a, std::uint32_t b) {
      return clips[a].source_shard < clips[b].source_shard;
    });
  }

  // `box` lies within the clip's box in its source.
  static Clip part_in_source(const Transfer& clip, Box box) {
    for (std::size_t dim = 0; dim < box.rank(); ++dim) box.offset[dim] -= clip.source_offset[dim];
    return {clip, box};
  }

  void stage_sources() {
    first_source_byte_ = used_bytes_;
    cut_overlapping_clips();
    BoxList boxes(clips_.rank());
    boxes.reserve(clips_.size());
    spare_bytes_ = 0;
    for (std::size_t i = 0; i < clips_.size(); ++i) {
      boxes.push_back(source_box(clips_[i]));
      if (work_->stages_both()) spare_bytes_ += source_bytes(boxes[i]);
    }
    const Vector<std::uint32_t> by_buffer = sorted_by_source(clips_);
    Vector<std::uint32_t> members;
    for (std::size_t first = 0, end = 0; first < by_buffer.size(); first = end) {
      source_ = clips_[by_buffer[first]].source_shard;
      while (end < by_buffer.size() && clips_[by_buffer[end]].source_shard == source_) ++end;
      const Addressing& buffer = lowering_->source.of(source_);
      const Dims order = memory_order(buffer);
      members = sorted_numbers(end - first, [&](std::uint32_t a, std::uint32_t b) {
        return precedes(boxes[by_buffer[first + a]].offset, boxes[by_buffer[first + b]].offset,
                        order);
      });
      for (std::uint32_t& member : members) member = by_buffer[first + member];
      const RegionRules& rules = work_->read_rules;
      cluster_boxes(boxes, members, [&](Span<std::uint32_t> clips, const Bounds& bounds) {
        if (!bounds.is_worth_reading(rules, buffer)) return false;
        const auto stage = [&](BoxView box) { stage_box(box, clips, bounds.density(), order); };
        rules.max_gap_bytes == 0 && !rules.is_whole_buffer
            ? for_each_exact_box(buffer, bounds.box, stage)
            : stage(bounds.box);
        return true;
      });
    }
  }

  std::int64_t source_bytes(BoxView box) const {
    return work_->plan.source.element.bytes_for(element_count(box.extent));
  }

  // A chunk's edge may take a sliver of each row of a source. The rest of those rows is read
  // too, while the step reads at most twice what it needs.
  SHARDMATH_DETAIL_NOINLINE RegionRules choose_rules(const Addressing& buffer, BoxView box,
                                                     double density) const {
    RegionRules rules = work_->read_rules;
    if (spare_bytes_ <= 0 || buffer.rank == 0) return rules;
    const std::int64_t row_bytes =
        buffer.slot.bytes_for(buffer.capacity(to_size(memory_order(buffer)[0])));
    rules.free_gap_bytes =
        larger(rules.free_gap_bytes,
               smaller(rules.max_gap_bytes, smaller(row_bytes, Work::kFreeGapBytes)));
    const std::int64_t extra_bytes =
        Region(buffer, box, rules, density).size_bytes() - source_bytes(box);
    return extra_bytes <= spare_bytes_ ? rules : work_->read_rules;
  }

  // False if the box's region is larger than any pass.
  SHARDMATH_DETAIL_NOINLINE bool place_source(BoxView box, double density) {
    const Addressing& buffer = lowering_->source.of(source_);
    const Region region(buffer, box, choose_rules(buffer, box, density), density);
    const std::int64_t size_bytes = work_->setup.staging_bytes_for(region.size_bytes());
    if (size_bytes > phase_.slot_bytes - first_source_byte_) return false;
    if (size_bytes > phase_.slot_bytes - used_bytes_) {
      end_pass();
      used_bytes_ = first_source_byte_;
    }
    spare_bytes_ -= larger<std::int64_t>(region.size_bytes() - source_bytes(box), 0);
    Route route = route_to(source_, false);
    route.per_byte = units_per_byte(buffer.slot);
    route.limit = buffer.size_bytes * route.per_byte;
    step_->reads.add(route, place(region, route));
    return true;
  }

  void stage_box(Box box, Span<std::uint32_t> clips, double density, DimsView order) {
    if (!place_source(box, density)) {
      std::size_t slowest = order.size() - 1;
      while (box.extent[to_size(order[slowest])] == 1) --slowest;
      const std::size_t dim = to_size(order[slowest]);
      const std::int64_t end = box.end(dim);
      box.extent[dim] /= 2;
      stage_box(box, clips, density, order);
      box.offset[dim] = box.end(dim);
      box.extent[dim] = end - box.offset[dim];
      return stage_box(box, clips, density, order);
    }
    lower_staged(box, clips);
  }

  SHARDMATH_DETAIL_NOINLINE void lower_staged(BoxView box, Span<std::uint32_t> clips) {
    for (const std::uint32_t number : clips) {
      const Transfer clip = clips_[number];
      const Box within = intersect(source_box(clip), box);
      if (within.empty()) continue;
      lower_clip(number, part_in_source(clip, within), {0, step_->regions.back()});
    }
    if (!work_->plan.compares) step_->regions.pop_back();
  }

  void end_pass() {
    if (work_->setup.is_in_file_order()) {
      step_->reads.sort_from(step_->passes.empty() ? 0 : step_->passes.back().reads_end);
    }
    Pass& pass = step_->passes.emplace_back();
    pass.reads_end = step_->reads.size();
    pass.comparisons_end = step_->comparisons.size();
    if (status_.ok()) status_ = lowering_->compile_into(pass.program);
  }

  // Which transfer a clip is of, and its target's region, or kInMemory.
  struct Origin {
    std::size_t transfer;
    std::size_t region;
  };

  const Phase& phase_;
  Result<void> status_;
  const Work* work_ = nullptr;
  Step* step_ = nullptr;
  Shared<TransferLowering> lowering_;
  TransferList clips_{0};
  Vector<Origin> origins_;
  Vector<std::uint32_t> found_;
  Vector<Loop> loops_;
  std::size_t source_ = 0;  // the buffer being staged
  std::int64_t used_bytes_ = 0;
  std::int64_t first_source_byte_ = 0;
  std::int64_t spare_bytes_ = 0;  // what the step may still read that it does not need
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
