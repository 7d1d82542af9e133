// SPDX-License-Identifier: Apache-2.0
// Groups a Work's jobs, and chooses the chunk that each step takes from every job of a group.
//
// A step should be long on both sides: in the leading buffers, for few requests, and in the other
// side's, for few requests again or for whole cache lines. The smallest box that has both runs is
// the step's shape. Jobs that are smaller than it, and lie within one such box, form a group.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/find_jobs.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

struct JobGroup {
  std::size_t first_job;  // in Grouping::jobs
  std::size_t job_count;
  std::int64_t step_count;
};

struct Grouping {
  Vector<std::uint32_t> jobs;  // group after group
  Vector<JobGroup> groups;
  // For each group, as a box's offset and extent: its chunk's shape, and the chunks along each dim.
  BoxList grids;
  std::int64_t slot_bytes = 0;
};

// Chunks are counted from the start of the granule in which the job starts.
inline Box chunk_of(const Addressing& buffer, BoxView job, DimsView shape, DimsView index) {
  Box chunk(job.offset, shape);
  for (std::size_t dim = 0; dim < job.rank(); ++dim) {
    chunk.offset[dim] += index[dim] * shape[dim] - job.offset[dim] % cut_granule(buffer, dim);
  }
  return chunk;
}

class JobGrouper {
 public:
  // A slot is larger than `limit_bytes` only if the least that a step can do needs it.
  JobGrouper(const Work& work, std::int64_t limit_bytes)
      : work_(work),
        setup_(work.setup),
        leads_(work.lead()),
        others_(work.other()),
        limit_bytes_(limit_bytes),
        lead_limit_bytes_(limit_bytes) {
    grouping_.grids = BoxList(work.job_boxes.rank());
    if (setup_.reads()) leave_room_for_sources();
  }

  Grouping group() && {
    if (work_.jobs.empty()) return std::move(grouping_);
    const BoxList cells = find_cells();
    grouping_.jobs = sorted_numbers(work_.jobs.size(), [&](std::uint32_t a, std::uint32_t b) {
      return !setup_.is_in_file_order() && precedes(cells[a].offset, cells[b].offset, cell_order_);
    });
    for (std::size_t first = 0; first < work_.jobs.size();
         first += grouping_.groups.back().job_count) {
      add_group(first, cells);
    }
    return std::move(grouping_);
  }

 private:
  // Bounds what a step's program takes.
  static constexpr std::int64_t kMaxStepItems = 1 << 14;

  // A slot holds a chunk of the targets if they are staged, and then as many sources as fit.
  void leave_room_for_sources() {
    const bool is_whole = setup_.reads_whole_buffers();
    const std::int64_t block_bytes = setup_.options.read_block_bytes;
    for (const BufferNeed& need : work_.plan.source_needs) {
      const std::int64_t whole_bytes =
          setup_.staging_bytes_for(need.size_bytes + 2 * (block_bytes - 1));
      all_sources_bytes_ = saturating_add(all_sources_bytes_, whole_bytes);
      const std::int64_t element_bytes =
          work_.plan.source.element.bytes_for(1) + 2 * (block_bytes - 1);
      least_source_bytes_ = larger(
          least_source_bytes_, is_whole ? whole_bytes : setup_.staging_bytes_for(element_bytes));
    }
    if (!work_.stages_both()) return;
    // A whole source is read again for each chunk that needs it, so then chunks must not be tiny.
    lead_limit_bytes_ = is_whole
                            ? larger(limit_bytes_ - least_source_bytes_, least_source_bytes_ / 4)
                            : smaller(static_cast<std::int64_t>(static_cast<double>(limit_bytes_) /
                                                                (1 + source_ratio())),
                                      limit_bytes_ - least_source_bytes_);
  }

  double source_ratio() const {
    return static_cast<double>(size_bits(work_.plan.source.element)) /
           static_cast<double>(size_bits(work_.plan.target.element));
  }

  // The job's first transfer, if it has any.
  std::optional<Transfer> transfer_of(std::size_t job) const {
    for (const std::uint32_t transfer : work_.clusters[work_.jobs[job].cluster].transfers) {
      if (transfer != kNoTransfer) return work_.transfers()[transfer];
    }
    return std::nullopt;
  }

  // Its steps follow each other in memory.
  bool is_sequential(std::size_t job) const {
    return work_.jobs[job].ownership == Ownership::kCarried || setup_.is_in_file_order();
  }

  static std::int64_t elements_in(std::int64_t size_bytes, Element slot) {
    return larger<std::int64_t>(size_bytes * units_per_byte(slot) / slot.size(), 1);
  }

  // The slots of one outermost tile, or one page's extent, as far as it lies in a box of `extent`.
  static std::int64_t granule_elements(const Addressing& buffer, DimsView extent) {
    std::int64_t count = buffer.capacity(buffer.rank);
    for (std::size_t dim = 0; dim < buffer.rank; ++dim) {
      count *= smaller(buffer.granule(dim), extent[dim]);
    }
    return count;
  }

  // Widens `shape` until it has a run of `size_bytes` in a box of `extent` of the buffer.
  static void widen(Dims& shape, const Addressing& buffer, DimsView extent,
                    std::int64_t size_bytes) {
    std::int64_t wanted =
        ceil_div(elements_in(size_bytes, buffer.slot), granule_elements(buffer, extent));
    for (const std::int64_t next : memory_order(buffer)) {
      const std::size_t dim = to_size(next);
      const std::int64_t count = ceil_div(extent[dim], buffer.granule(dim));
      shape[dim] =
          larger(shape[dim], smaller(smaller(wanted, count) * buffer.granule(dim), extent[dim]));
      wanted = ceil_div(wanted, count);
    }
  }

  // The shape of a step whose requests to this job's buffer have `size_bytes`.
  Dims step_shape(std::size_t job, std::int64_t size_bytes) {
    const Addressing& lead = leads_.of(work_.jobs[job].buffer);
    const BoxView box = work_.job_boxes[job];
    Dims shape = Dims::filled(lead.rank, 1);
    Dims reach = box.extent;
    for (std::size_t dim = 0; dim < lead.rank; ++dim)
      reach[dim] += box.offset[dim] % cut_granule(lead, dim);
    widen(shape, lead, reach, work_.jobs[job].is_whole_buffer ? kHugeBytes : size_bytes);
    const std::optional<Transfer> transfer = transfer_of(job);
    if (!transfer || is_sequential(job) || size_bytes == 1) return shape;

    const Addressing& other = others_.of(work_.other_buffer(*transfer));
    Dims extent;
    for (std::size_t dim = 0; dim < other.rank; ++dim) extent.push_back(other.capacity(dim));
    // The other side's tiles and pages are kept whole only by steps that are as large.
    if (granule_elements(other, extent) > elements_in(size_bytes, other.slot)) return shape;
    // In memory, a transposed step needs only a few lines of each row.
    const std::int64_t divisor = work_.stages_both()                         ? 1
                                 : memory_order(lead) == memory_order(other) ? 16
                                                                             : 128;
    widen(shape, other, extent, larger(size_bytes / divisor, smaller(size_bytes, kLineBytes)));
    // A thin last chunk would take as many reads as a whole one, so the others share it out.
    for (std::size_t dim = 0; work_.stages_both() && dim < lead.rank; ++dim) {
      if (shape[dim] >= reach[dim]) continue;
      const std::int64_t even = ceil_div(reach[dim], reach[dim] / shape[dim]);
      shape[dim] = smaller(round_up(even, other.granule(dim)), reach[dim]);
    }
    // Many small transfers, each cut by many steps, would cost more than their bytes do.
    if (work_.clusters[work_.jobs[job].cluster].transfers.size() > 1 &&
        element_count(transfer->box.extent) <= elements_in(size_bytes / 16, lead.slot)) {
      for (std::size_t dim = 0; dim < lead.rank; ++dim)
        shape[dim] = larger(shape[dim], transfer->box.extent[dim]);
    }
    return shape;
  }

  // Chooses the request size at which a step fits in a slot. Returns, as each job's offset, the
  // number of the step's shape in which it starts.
  BoxList find_cells() {
    const std::size_t rank = work_.job_boxes.rank();
    BoxList cells(rank);
    Box all(zeros(rank), zeros(rank));
    std::size_t largest = 0;
    double element_total = 0;
    for (std::size_t job = 0; job < work_.jobs.size(); ++job) {
      const std::optional<Transfer> transfer = transfer_of(job);
      const DimsView extent = work_.job_boxes[job].extent;
      cells.push_back({transfer ? transfer->box.offset : zeros(rank), extent});
      if (job == 0) all = cells[0];
      enclose(all, cells[job]);
      if (element_count(extent) > element_count(work_.job_boxes[largest].extent)) largest = job;
      element_total += static_cast<double>(element_count(extent));
    }
    const std::size_t item_count = work_.transfers().size() + work_.holes().size();
    // An eighth is left for the rounding of regions.
    const double most_elements =
        smaller(static_cast<double>(elements_in(larger<std::int64_t>(lead_limit_bytes_, 0) / 8 * 7,
                                                leads_.of(work_.jobs[largest].buffer).slot)),
                element_total / static_cast<double>(item_count) * kMaxStepItems);
    const auto fits = [&](std::int64_t size_bytes) {
      const Dims shape = step_shape(largest, size_bytes);
      double count = 1;
      for (std::size_t dim = 0; dim < rank; ++dim)
        count *= static_cast<double>(smaller(shape[dim], all.extent[dim]));
      return count <= most_elements;
    };
    request_bytes_ =
        work_.stages_both() && setup_.reads_whole_buffers() ? kHugeBytes : setup_.request_bytes();
    if (!fits(request_bytes_)) {
      std::int64_t too_large = request_bytes_;
      for (request_bytes_ = 1; too_large - request_bytes_ > 1;) {
        const std::int64_t middle = request_bytes_ + (too_large - request_bytes_) / 2;
        (fits(middle) ? request_bytes_ : too_large) = middle;
      }
    }
    const Dims shape = step_shape(largest, request_bytes_);
    const std::optional<Transfer> transfer = transfer_of(largest);
    cell_order_ = memory_order(transfer ? others_.of(work_.other_buffer(*transfer))
                                        : leads_.of(work_.jobs[largest].buffer));
    for (std::size_t job = 0; job < work_.jobs.size(); ++job) {
      for (std::size_t dim = 0; dim < rank; ++dim) {
        cells.set(job, dim, (cells[job].offset[dim] - all.offset[dim]) / shape[dim], 1);
      }
    }
    return cells;
  }

  // The most that any chunk of this shape takes in staging.
  SHARDMATH_DETAIL_NOINLINE std::int64_t staged_bytes(std::size_t number, DimsView shape) {
    const Job& job = work_.jobs[number];
    const Addressing& buffer = leads_.of(job.buffer);
    const BoxView box = work_.job_boxes[number];
    Box chunk = chunk_of(buffer, box, shape, zeros(shape.size()));
    const bool is_exact =
        job.ownership == Ownership::kExact || job.ownership == Ownership::kCarried;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      chunk.extent[dim] = smaller(shape[dim], box.end(dim) - chunk.offset[dim]);
    }
    if (is_exact) chunk = intersect(chunk, box);
    const std::int64_t bytes = Region(buffer, chunk, work_.rules_of(job)).size_bytes();
    if (job.is_whole_buffer) return setup_.staging_bytes_for(bytes);
    // A later chunk of packed elements may start inside a byte, in each of its runs.
    const bool may_shift = buffer.slot.is_packed() && job.ownership != Ownership::kExact;
    return setup_.staging_bytes_for(job.ownership == Ownership::kCarried ? bytes + 1
                                    : may_shift && work_.targets_lead    ? 2 * bytes
                                                                         : bytes);
  }

  Dims chunk_shape(std::size_t job, std::int64_t size_bytes) {
    Dims shape = step_shape(job, size_bytes);
    const Addressing& buffer = leads_.of(work_.jobs[job].buffer);
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      const bool is_carried = work_.jobs[job].ownership == Ownership::kCarried;
      shape[dim] =
          round_up(shape[dim], is_carried ? buffer.granule(dim) : cut_granule(buffer, dim));
    }
    return shape;
  }

  // Regions that are read back may overlap, and so may not share a step.
  bool can_join(std::size_t leader, std::size_t job, DimsView shape) {
    const Job& a = work_.jobs[leader];
    const Job& b = work_.jobs[job];
    if (setup_.is_in_file_order() || a.ownership != b.ownership ||
        a.ownership == Ownership::kReadBack || a.is_whole_buffer != b.is_whole_buffer) {
      return false;
    }
    if (a.ownership == Ownership::kCarried || a.is_whole_buffer) {
      const Dims own = chunk_shape(job, request_bytes_);
      for (std::size_t dim = 0; dim < shape.size(); ++dim) {
        if (own[dim] != shape[dim] &&
            smaller(own[dim], shape[dim]) < work_.job_boxes[job].extent[dim]) {
          return false;
        }
      }
    }
    const Dims order = memory_order(leads_.of(a.buffer));
    const Addressing& buffer = leads_.of(b.buffer);
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] % cut_granule(buffer, dim) != 0 && a.ownership != Ownership::kCarried)
        return false;
      if (shape[dim] % buffer.granule(dim) != 0) return false;
    }
    return order == memory_order(buffer);
  }

  void add_group(std::size_t first, const BoxList& cells) {
    const std::size_t leader = grouping_.jobs[first];
    std::int64_t size_bytes = request_bytes_;
    Dims shape = chunk_shape(leader, size_bytes);
    std::int64_t bytes = staged_bytes(leader, shape);
    for (; bytes > lead_limit_bytes_ && size_bytes > 1; bytes = staged_bytes(leader, shape)) {
      size_bytes = size_bytes * 3 / 4;
      shape = chunk_shape(leader, size_bytes);
    }
    JobGroup group{first, 0, 1};
    Dims counts = Dims::filled(shape.size(), 1);
    for (std::size_t job = leader;;) {
      const BoxView box = work_.job_boxes[job];
      const Box chunk =
          chunk_of(leads_.of(work_.jobs[job].buffer), box, shape, zeros(shape.size()));
      for (std::size_t dim = 0; dim < shape.size(); ++dim) {
        counts[dim] = larger(counts[dim], ceil_div(box.end(dim) - chunk.offset[dim], shape[dim]));
      }
      if (first + ++group.job_count == grouping_.jobs.size()) break;
      job = grouping_.jobs[first + group.job_count];
      if (cells[job].offset != cells[leader].offset || !can_join(leader, job, shape)) break;
      const std::int64_t more_bytes = staged_bytes(job, shape);
      if (bytes + more_bytes > lead_limit_bytes_) break;
      bytes += more_bytes;
    }
    for (const std::int64_t count : counts) group.step_count *= count;
    grouping_.groups.push_back(group);
    grouping_.grids.push_back({shape, counts});
    grouping_.slot_bytes = larger(grouping_.slot_bytes, slot_bytes_for(bytes));
  }

  // Sources that do not fit in what is left of a slot are read in several passes.
  std::int64_t slot_bytes_for(std::int64_t lead_bytes) const {
    if (!work_.targets_lead) return larger(least_source_bytes_, smaller(lead_bytes, limit_bytes_));
    if (!work_.stages_both()) return lead_bytes;
    const double guess = smaller(3 * source_ratio() * static_cast<double>(lead_bytes) + (64 << 10),
                                 static_cast<double>(kHugeBytes));
    const std::int64_t wanted =
        setup_.reads_whole_buffers()
            ? all_sources_bytes_
            : round_up(static_cast<std::int64_t>(guess), setup_.region_alignment_bytes());
    return lead_bytes + larger(least_source_bytes_, smaller(wanted, limit_bytes_ - lead_bytes));
  }

  const Work& work_;
  const Setup& setup_;
  AddressingCache leads_;
  AddressingCache others_;
  std::int64_t limit_bytes_;
  std::int64_t lead_limit_bytes_;  // the leading side's share of it
  std::int64_t least_source_bytes_ = 0;
  std::int64_t all_sources_bytes_ = 0;
  std::int64_t request_bytes_ = 0;
  Dims cell_order_;
  Grouping grouping_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
