// SPDX-License-Identifier: Apache-2.0
// Fills in a Work: what goes direct, and which boxes are left to be staged.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/direct.hpp"
#include "shardmath/detail/device/find_groups.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Reading across a short gap costs less than another call. A pitched copy needs no call to skip a
// gap, but is slow on very short rows, so it crosses only tiny gaps.
inline void choose_read_rules(Work& work, bool reads_most_of_sources) {
  constexpr std::int64_t kMaxPitchedGapBytes = 256;
  const DeviceOptions& options = work.setup.options;
  const bool is_raised = options.max_gap_bytes > kDefaultMaxGapBytes;
  work.gaps_hold_data = reads_most_of_sources && !is_raised;
  RegionRules& rules = work.read_rules;
  rules.max_gap_bytes = smaller(options.max_gap_bytes, kHugeBytes);
  if (options.reads == RequestKind::kPitched) {
    rules.max_gap_bytes = smaller(rules.max_gap_bytes, kMaxPitchedGapBytes);
  }
  rules.free_gap_bytes = smaller(rules.max_gap_bytes, is_raised ? kHugeBytes : kFreeGapBytes);
  // Beside staged targets, a slot has no room for long gaps.
  if (work.gaps_hold_data && work.setup.writes()) rules.max_gap_bytes = rules.free_gap_bytes;
  rules.block_bytes = options.read_block_bytes;
  rules.is_whole_buffer = work.setup.reads_whole_buffers();
}

class SeriesFinder {
 public:
  // No step should take more staging than `slot_bytes`.
  SeriesFinder(Work& work, std::int64_t slot_bytes)
      : work_(work),
        setup_(work.setup),
        slot_bytes_(slot_bytes),
        lowering_(work.plan, work.tables),
        leads_(work.leads_of(lowering_)),
        others_(setup_.writes() ? lowering_.source : lowering_.target),
        staged_(work.plan.transfers.rank()) {}

  Result<void> find() {
    if (add_whole()) return {};
    if (setup_.reads()) measure_sources();
    if (!setup_.writes() && !work_.plan.compares) SHARDMATH_TRY(add_padding_in_memory());
    const std::int64_t element_bytes = work_.plan.target.element.bytes_for(1);
    work_.tail_step_bytes =
        setup_.writes_whole_buffers()
            ? kMaxBytes
            : larger<std::int64_t>(smaller(setup_.request_bytes(), slot_bytes_) / element_bytes,
                                   1) *
                  element_bytes;

    const MovedBoxes& boxes = work_.boxes;
    Vector<Item> items;
    items.reserve(boxes.size());
    for (std::uint32_t i = 0; i < (setup_.writes() ? boxes.size() : boxes.transfer_count()); ++i) {
      items.push_back({work_.lead_buffer(boxes[i]), i});
    }
    sort_by(items.data(), items.size(), [](Item a, Item b) { return a.buffer < b.buffer; });
    staged_.items.reserve(items.size());
    staged_.boxes.reserve(items.size());
    for (std::size_t first = 0, end = 0; first < items.size(); first = end) {
      while (end < items.size() && items[end].buffer == items[first].buffer) ++end;
      add_buffer(Span<Item>(items).subspan(first, end - first));
    }
    GroupFinder(work_, staged_, leads_, others_, slot_bytes_).find();
    return {};
  }

 private:
  // Whether a schedule would cost about as much as the bytes do: they are few, or in tiny pieces.
  bool is_too_small_to_schedule() const {
    constexpr std::int64_t kFewBytes = 1 << 20;
    constexpr std::int64_t kManyCopies = 1024;
    constexpr std::int64_t kTinyCopyBytes = 256;
    const Program& program = work_.plan.program;
    const std::int64_t copy_count = to_int64(program.list.copies.size());
    if (copy_count >= kManyCopies && program.size_bytes <= copy_count * kTinyCopyBytes) return true;
    for (const BufferNeed& need : work_.plan.needs(setup_.writes())) {
      if (need.size_bytes > setup_.request_bytes()) return false;
    }
    return copy_count > 0 && program.size_bytes <= kFewBytes;
  }

  // Staging that is used again for each source stays in the cache, which makes 512 KiB about 15%
  // faster. Shorter runs lose more by visiting each line of the target twice.
  bool suits_one_source_at_a_time() const {
    constexpr std::int64_t kLeastRunBytes = 2 * kLineBytes;
    constexpr std::int64_t kLeastSourceBytes = 16 << 10;
    const CopyList& list = work_.plan.program.list;
    if (setup_.writes() || setup_.is_asynchronous()) return false;
    if (list.copies.size() != work_.plan.source_needs.size()) return false;
    for (const Copy& copy : list.copies) {
      if (copy.operation != Operation::kMove || copy.run_elements < kLeastRunBytes ||
          weight_bytes(list, copy) < kLeastSourceBytes) {
        return false;
      }
    }
    return true;
  }

  // A plan too small to schedule runs its own copies, if it uses all of its buffers and none could
  // go direct.
  bool add_whole() {
    const PlanData& plan = work_.plan;
    const Program& program = plan.program;
    const DeviceOptions& options = setup_.options;
    if (!is_too_small_to_schedule() || plan.checks != nullptr || plan.source.element.is_packed() ||
        plan.target.element.is_packed() || setup_.is_in_file_order() ||
        options.read_block_bytes > 1 || options.reads == RequestKind::kPitched ||
        options.writes == RequestKind::kPitched) {
      return false;
    }
    std::int64_t read_bytes = 0;
    for (const Copy& copy : program.list.copies) {
      const bool is_long = copy.loop_count == 0 || copy.source_run() >= setup_.request_bytes();
      if (is_long && copy.operation == Operation::kMove) return false;
      read_bytes += copy.source_run() * program.list.nest_of(copy).run_count();
    }
    std::int64_t staged_bytes = 0;
    const auto are_used_whole = [&](const BufferNeeds& needs, std::int64_t used_bytes) {
      for (const BufferNeed& need : needs) {
        if (need.may_be_larger || need.size_bytes > used_bytes) return false;
        used_bytes -= need.size_bytes;
        staged_bytes += round_up(need.size_bytes, setup_.slot_alignment_bytes());
      }
      return used_bytes == 0;
    };
    // No byte is written twice, so a plan that writes as many as its targets have writes them all.
    if (setup_.writes() && !are_used_whole(plan.target_needs, program.size_bytes)) return false;
    if (setup_.reads() &&
        !(work_.reads_each_element_once() && are_used_whole(plan.source_needs, read_bytes)))
      return false;
    if (staged_bytes > slot_bytes_) return false;

    if (suits_one_source_at_a_time()) {
      // One step costs less, but leaves nothing to share or to report.
      const bool has_steps = options.executor != nullptr || options.progress;
      work_.series.push_back(
          {Series::Kind::kEachSource, 0, 0, has_steps ? to_int64(plan.source_needs.size()) : 1});
      for (const BufferNeed& need : plan.source_needs)
        work_.step_bytes = larger(work_.step_bytes, need.size_bytes);
    } else {
      work_.series.push_back({Series::Kind::kWhole, 0, 0, 1});
      work_.step_bytes = staged_bytes;
      work_.step_buffers = larger<std::size_t>(plan.needs(setup_.writes()).size(), 1);
    }
    // Padding counts as progress only if it goes through callbacks.
    work_.total_bits = 8 * program.size_bytes;
    for (const Copy& copy : program.list.copies) {
      if (copy.source.element_stride > 0 || setup_.writes()) continue;
      work_.total_bits -= 8 * weight_bytes(program.list, copy);
    }
    return true;
  }

  void measure_sources() {
    const Element element = work_.plan.source.element;
    std::int64_t needed_bytes = 0;
    for (std::size_t i = 0; i < work_.boxes.transfer_count(); ++i) {
      needed_bytes =
          saturating_add(needed_bytes, element.bytes_for(element_count(work_.boxes[i].box.extent)));
    }
    std::int64_t held_bytes = 0;
    std::int64_t least_bytes = element.bytes_for(1) + 2 * (setup_.options.read_block_bytes - 1);
    for (const BufferNeed& need : work_.plan.source_needs) {
      held_bytes = saturating_add(held_bytes, need.size_bytes);
      if (setup_.reads_whole_buffers()) least_bytes = larger(least_bytes, need.size_bytes);
    }
    choose_read_rules(work_, needed_bytes >= held_bytes - needed_bytes);
    work_.least_source_bytes =
        round_up(smaller(least_bytes, kHugeBytes), setup_.slot_alignment_bytes());
  }

  Result<void> add_padding_in_memory() {
    const MovedBoxes& boxes = work_.boxes;
    for (std::size_t i = 0; i < boxes.size(); ++i)
      lowering_.add_padding(boxes[i], boxes.is_hole(i));
    SHARDMATH_TRY(lowering_.builder.check());
    if (lowering_.builder.list().copies.empty()) return {};
    work_.padding = lowering_.builder.take();
    work_.series.push_back({Series::Kind::kPadding, 0, 0, 1});
    return {};
  }

  void add_buffer(Span<Item> items) {
    const std::uint32_t number = items[0].buffer;
    const Addressing& buffer = leads_.of(number);
    bool writes_tail = false;
    for (const Item item : items) {
      const Transfer transfer = work_.boxes[item.transfer];
      const BoxView data = work_.lead_box(transfer);
      const Box box = work_.fills_padding() ? with_padding(buffer, data) : Box(data);
      writes_tail = writes_tail || (work_.fills_padding() && reaches_tail(buffer, box));
      if (buffer.tail_begin == 0) continue;
      work_.total_bits = saturating_add(work_.total_bits, work_.bits_of(buffer, box));
      if (work_.boxes.is_hole(item.transfer)) {
        staged_.add({number, kNoTransfer}, box);
      } else if (add_direct(transfer, buffer, items.size() == 1)) {
        for_each_margin(buffer, data, box, [&](BoxView rest) {
          staged_.add({number, kNoTransfer}, rest);
        });
      } else {
        staged_.add(item, box);
      }
    }
    if (writes_tail) add_tail(number, buffer);
  }

  void add_tail(std::uint32_t number, const Addressing& buffer) {
    const std::int64_t element_count = (buffer.tail_end - buffer.tail_begin) / buffer.slot.size();
    work_.total_bits = saturating_add(work_.total_bits, work_.bits_of(element_count));
    const std::int64_t size_bytes = buffer.size_bytes - first_tail_byte(buffer);
    // A whole buffer is written in one step, tail and all.
    if (size_bytes == 0 || (setup_.writes_whole_buffers() && buffer.tail_begin > 0)) return;
    work_.series.push_back(
        {Series::Kind::kTail, number, 0, ceil_div(size_bytes, work_.tail_step_bytes)});
    work_.step_bytes = larger(work_.step_bytes, smaller(size_bytes, work_.tail_step_bytes));
  }

  bool may_go_direct(const Transfer& transfer, const Addressing& device, bool is_alone) const {
    const PlanData& plan = work_.plan;
    if ((setup_.reads() && setup_.writes()) || plan.compares || plan.converter.convert != nullptr ||
        setup_.options.stage_everything) {
      return false;
    }
    // The spare dim's padding is filled with the data that it lies among.
    if (work_.fills_padding() && device.capacity(device.rank) > 1) return false;
    if (is_alone) return true;
    // Boxes that may share bytes, or that must be read in order, stay together.
    if (setup_.is_in_file_order() || (setup_.writes() && device.slot.is_packed())) return false;
    return element_count(transfer.box.extent) * device.slot.size() >=
           smaller(setup_.request_bytes(), device.size_bytes);
  }

  // False, with nothing added, if the transfer is better staged.
  bool add_direct(const Transfer& transfer, const Addressing& device, bool is_alone) {
    if (!may_go_direct(transfer, device, is_alone)) return false;
    const std::uint32_t buffer = work_.lead_buffer(transfer);
    ListBuilder& trial = lowering_.builder;
    trial.clear();
    trial.add_copy(transfer.box.extent, others_.operand(work_.other_buffer(transfer)),
                   setup_.writes() ? transfer.source_offset : transfer.target_offset,
                   {buffer, device}, work_.lead_box(transfer).offset);
    const CopyList& list = trial.list();
    const bool is_one_copy = list.copies.size() == 1;
    if (!trial.check().ok() || (setup_.is_in_file_order() && !is_one_copy)) return false;
    for (const Copy& copy : list.copies) {
      const DirectCopy direct(setup_, list.nest_of(copy));
      if (copy.operation != Operation::kMove) return false;
      if (!direct.is_worthwhile(device.size_bytes, is_alone && is_one_copy)) return false;
    }
    for (const Copy& copy : list.copies) {
      work_.series.push_back({Series::Kind::kDirect, buffer, work_.direct.copies.size(),
                              DirectCopy(setup_, list.nest_of(copy)).request_count()});
      work_.direct.add(copy, list.nest_of(copy));
    }
    return true;
  }

  Work& work_;
  const Setup& setup_;
  std::int64_t slot_bytes_;
  TransferLowering lowering_;
  AddressingCache& leads_;
  AddressingCache& others_;
  Chunk staged_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
