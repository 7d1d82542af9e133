// SPDX-License-Identifier: Apache-2.0
// Sorts the staged items of a Work into groups of buffers that share their steps.
//
// The buffers are lined up as they lie on the other side. The first that is left chooses a shape,
// and is joined by those that follow it until a step has as many elements as that shape.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/chunk_shape.hpp"
#include "shardmath/detail/device/work.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

class GroupFinder {
 public:
  GroupFinder(Work& work, Chunk& staged, AddressingCache& leads, AddressingCache& others,
              std::int64_t slot_bytes)
      : work_(work),
        setup_(work.setup),
        staged_(staged),
        leads_(leads),
        others_(others),
        // A sixteenth is left for the rounding of regions.
        room_bytes_(larger<std::int64_t>(work.lead_room_bytes(slot_bytes), 0) / 16 * 15) {}

  void find() {
    if (staged_.size() == 0) return;
    if (work_.plan.compares) return add_checks();
    const Vector<Start> starts = line_up_buffers();
    measure_items();
    for (std::size_t next = 0; next < starts.size();) {
      next += add_group(Span<Start>(starts).subspan(next, starts.size() - next));
    }
  }

 private:
  // Bounds the size of a step's program.
  static constexpr std::int64_t kMaxStepItems = 1 << 14;

  // A buffer's first item, and its first transfer or kNoTransfer.
  struct Start {
    std::size_t item;
    std::uint32_t transfer;
  };

  static std::int64_t elements_in(std::int64_t size_bytes, Element slot) {
    return larger<std::int64_t>(size_bytes * units_per_byte(slot) / slot.size(), 1);
  }

  DimsView position_of(Start start) const {
    return start.transfer != kNoTransfer ? work_.boxes[start.transfer].box.offset
                                         : zeros(staged_.boxes.rank());
  }

  const Addressing& other_of(Start start) {
    return others_.of(work_.other_buffer(work_.boxes[start.transfer]));
  }

  Vector<Start> line_up_buffers() {
    Vector<Start> starts;
    starts.reserve(staged_.size());
    Dims order;
    for (std::size_t i = 0; i < staged_.size(); ++i) {
      if (i > 0 && staged_.items[i].buffer == staged_.items[i - 1].buffer) continue;
      starts.push_back({i, first_transfer(staged_, i)});
      if (order.empty() && starts.back().transfer != kNoTransfer) {
        order = memory_order(other_of(starts.back()));
      }
    }
    sort_by(starts.data(), starts.size(), [&](Start a, Start b) {
      for (std::size_t i = order.size(); i-- > 0;) {
        const std::size_t dim = to_size(order[i]);
        if (position_of(a)[dim] != position_of(b)[dim])
          return position_of(a)[dim] < position_of(b)[dim];
      }
      return false;
    });
    return starts;
  }

  void measure_items() {
    Box all = work_.boxes[0].box;
    std::int64_t element_total = 0;
    for (std::size_t i = 0; i < work_.boxes.transfer_count(); ++i) enclose(all, work_.boxes[i].box);
    for (std::size_t i = 0; i < staged_.size(); ++i) {
      element_total = saturating_add(element_total, element_count(staged_.boxes[i].extent));
    }
    extent_ = all.extent;
    const std::int64_t item_elements = ceil_div(element_total, to_int64(staged_.size()));
    most_elements_ = smaller(item_elements, kMaxBytes / kMaxStepItems) * kMaxStepItems;
  }

  // Each check has steps of its own.
  void add_checks() {
    for (std::size_t i = 0; i < staged_.size(); ++i) {
      const Addressing& buffer = leads_.of(staged_.items[i].buffer);
      const DimsView extent = staged_.boxes[i].extent;
      const RunGoal goal(buffer, extent, lead_run_bytes(), work_.free_gap_bytes());
      Group& group = begin_group(choose_shape(
          {&goal}, {zeros(buffer.rank), extent, elements_in(room_bytes_, buffer.slot)}));
      group.items.add_all(staged_, i, i + 1);
      const std::int64_t step_elements = element_count(group.shape.extent);
      end_group(ceil_div(element_count(extent), step_elements), 4 * step_elements, 1);
    }
  }

  // Where every step reads whole buffers, steps should be as few as can be.
  std::int64_t lead_run_bytes() const {
    const bool reads_whole =
        setup_.reads_whole_buffers() && (setup_.reads() || setup_.options.read_back);
    return work_.leads_are_whole() || reads_whole ? kHugeBytes : setup_.request_bytes();
  }

  // In memory, a step needs only some lines of each row, and still fewer if it transposes.
  std::int64_t other_run_bytes(const Addressing& lead, const Addressing& other) const {
    const std::int64_t request_bytes = setup_.request_bytes();
    if (setup_.reads() && setup_.writes()) return lead_run_bytes();
    return larger(request_bytes / (memory_order(lead) == memory_order(other) ? 16 : 128),
                  smaller(request_bytes, kLineBytes));
  }

  ChunkShape shape_for(Start start, const Holding& holding, std::int64_t most_elements) {
    const Addressing& lead = leads_.of(staged_.items[start.item].buffer);
    const std::int64_t gap_bytes = work_.free_gap_bytes();
    const RunGoal goal(lead, holding.bounds.extent, lead_run_bytes(),
                       setup_.writes() ? 0 : gap_bytes);
    ShapeLimits limits{zeros(lead.rank), holding.bounds.extent, most_elements};
    // Steps in file order must follow each other in memory.
    if (start.transfer == kNoTransfer || setup_.is_in_file_order()) {
      return choose_shape({&goal}, limits);
    }

    const Addressing& other = other_of(start);
    Dims other_extent;
    for (std::size_t dim = 0; dim < lead.rank; ++dim) {
      other_extent.push_back(other.capacity(dim));
      limits.most[dim] = larger(limits.most[dim], extent_[dim]);
    }
    // Many small transfers, each cut by many steps, would cost more than their bytes do.
    const DimsView item = work_.boxes[start.transfer].box.extent;
    if (element_count(item) <= elements_in(setup_.request_bytes() / 16, lead.slot)) {
      limits.least = item;
    }
    const RunGoal other_goal(other, other_extent, other_run_bytes(lead, other),
                             setup_.writes() ? gap_bytes : 0);
    return choose_shape({&goal, &other_goal}, limits);
  }

  // What one step takes from a buffer, at most.
  std::int64_t step_elements(const Holding& holding, const ChunkShape& shape) {
    const Addressing& buffer = leads_.of(staged_.items[holding.first].buffer);
    std::int64_t granule_elements = buffer.capacity(buffer.rank);
    for (std::size_t dim = 0; dim < buffer.rank; ++dim) granule_elements *= buffer.granule(dim);
    work_.granule_elements = larger(work_.granule_elements, granule_elements);
    if (work_.leads_are_whole()) return elements_in(buffer.size_bytes, buffer.slot);
    return smaller(shape.elements_within(holding.bounds.extent), holding.element_count);
  }

  // Returns how many buffers it took.
  std::size_t add_group(Span<Start> starts) {
    Holding holding = staged_.holding_at(starts[0].item);
    const Element slot = leads_.of(staged_.items[holding.first].buffer).slot;
    const std::int64_t most = smaller(elements_in(room_bytes_, slot), most_elements_);
    const std::uint32_t buffer = staged_.items[holding.first].buffer;
    // Choosing a shape costs as much as a few steps, and the shards of a grid all take the same.
    const bool is_like_last = !work_.groups.empty() && holding.bounds.extent == last_extent_ &&
                              (starts[0].transfer == kNoTransfer) == last_is_padding_ &&
                              work_.lead().are_alike(work_.series.back().buffer, buffer);
    Group& group =
        begin_group(is_like_last ? work_.groups.back().shape : shape_for(starts[0], holding, most));
    last_extent_ = holding.bounds.extent;
    last_is_padding_ = starts[0].transfer == kNoTransfer;
    const std::int64_t shape_elements = element_count(group.shape.extent);
    const std::int64_t wanted = larger(shape_elements, elements_in(setup_.request_bytes(), slot));

    std::int64_t taken = 0;
    std::int64_t step_count = 1;
    std::size_t count = 0;
    for (; count < starts.size(); ++count) {
      if (count > 0) holding = staged_.holding_at(starts[count].item);
      const std::int64_t more = step_elements(holding, group.shape);
      // Replicas go together while they fit, so that their source is read once.
      const bool is_replica =
          count > 0 && position_of(starts[count]) == position_of(starts[count - 1]);
      const std::int64_t room = is_replica ? most : smaller(wanted, most);
      if (count > 0 && (setup_.is_in_file_order() || more > room - taken)) break;
      taken += more;
      group.items.add_all(staged_, holding.first, holding.end);
      if (setup_.writes() || holding.end == holding.first + 1) {
        step_count = larger(step_count, ceil_div(holding.element_count, more));
      }
    }
    end_group(step_count, taken, count);
    return count;
  }

  Group& begin_group(const ChunkShape& shape) {
    return work_.groups.emplace_back(Group{Chunk(staged_.boxes.rank()), shape});
  }

  void end_group(std::int64_t step_count, std::int64_t step_elements, std::size_t buffer_count) {
    work_.series.push_back({Series::Kind::kStaged, work_.groups.back().items.items[0].buffer,
                            work_.groups.size() - 1, step_count});
    const auto staged_bytes = [&](const Side& side, bool is_staged) {
      return is_staged ? saturating_multiply(step_elements, side.element.bytes_for(1), kHugeBytes)
                       : 0;
    };
    work_.step_bytes =
        larger(work_.step_bytes, staged_bytes(work_.plan.source, setup_.reads()) +
                                     staged_bytes(work_.plan.target, setup_.writes()));
    work_.step_buffers = larger(work_.step_buffers, buffer_count);
  }

  Work& work_;
  const Setup& setup_;
  const Chunk& staged_;
  AddressingCache& leads_;
  AddressingCache& others_;
  std::int64_t room_bytes_;
  Dims extent_;  // of the part of the tensor that moves
  std::int64_t most_elements_ = 0;

  // Of the first buffer of the last group.
  Dims last_extent_;
  bool last_is_padding_ = false;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
