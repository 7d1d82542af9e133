// SPDX-License-Identifier: Apache-2.0
// Fills in a Work. Whatever a backend cannot do is refused here, before any call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/device/direct.hpp"
#include "shardmath/detail/plans/replica_check.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Whether a cut of `dim` would end runs inside bytes, once for each value of a slower digit that is
// never cut. So it is with the rows of a page, if they are not whole bytes.
inline bool would_cut_rows_inside_bytes(const Addressing& buffer, std::size_t dim) {
  const std::int64_t stride = buffer.digits_of(dim).back().stride;
  for (std::size_t other = 0; buffer.slot.is_packed() && other < buffer.rank; ++other) {
    const Span<Digit> digits = buffer.digits_of(other);
    for (const Digit& digit : digits.subspan(0, digits.size() - 1)) {
      if (other != dim && digit.count > 1 && digit.stride > stride && digit.stride % 8 != 0) {
        return true;
      }
    }
  }
  return false;
}

// Steps cut each dim at multiples of this, which keeps tiles, pages and bytes whole.
inline std::int64_t cut_granule(const Addressing& buffer, std::size_t dim) {
  if (would_cut_rows_inside_bytes(buffer, dim)) return buffer.capacity(dim);
  const Span<Digit> digits = buffer.digits_of(dim);
  const bool is_within_bytes =
      buffer.slot.is_packed() && digits.size() == 1 && digits[0].stride == buffer.slot.size();
  return is_within_bytes ? 8 / buffer.slot.size() : buffer.granule(dim);
}

inline bool cuts_between_bytes(const Addressing& buffer) {
  std::int64_t bits = buffer.origin;
  for (std::size_t dim = 0; dim < buffer.rank; ++dim) {
    const Digit& last = buffer.digits_of(dim).back();
    if (last.count == 1 || would_cut_rows_inside_bytes(buffer, dim)) continue;
    bits |= last.stride * (cut_granule(buffer, dim) / buffer.granule(dim));
  }
  return bits % units_per_byte(buffer.slot) == 0;
}

class JobFinder {
 public:
  explicit JobFinder(Work& work)
      : work_(work),
        options_(work.setup.options),
        lowering_(work.plan),
        leads_(work.targets_lead ? lowering_.target : lowering_.source),
        others_(work.targets_lead ? lowering_.source : lowering_.target),
        boxes_(work.plan.transfers.rank()) {}

  Result<void> find() {
    if (work_.plan.is_paged()) list_segments();
    choose_read_rules();
    const std::size_t count = work_.transfers().size();
    const std::size_t hole_count = work_.holes().size();
    if (!work_.targets_lead) {
      for (std::size_t i = 0; i < count + hole_count; ++i)
        lowering_.add_padding(entry(i), i >= count);
      SHARDMATH_TRY(lowering_.compile_into(work_.padding));
    }
    const Vector<std::uint32_t> entries = sorted_numbers(
        count + (work_.targets_lead ? hole_count : 0), [&](std::uint32_t a, std::uint32_t b) {
          return work_.lead_buffer(entry(a)) < work_.lead_buffer(entry(b));
        });
    for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
      buffer_ = static_cast<std::uint32_t>(work_.lead_buffer(entry(entries[first])));
      while (end < entries.size() && work_.lead_buffer(entry(entries[end])) == buffer_) ++end;
      SHARDMATH_TRY(add_buffer(Span<std::uint32_t>(entries).subspan(first, end - first)));
    }
    work_.direct = direct_.take();
    return direct_.check();
  }

 private:
  // The transfers, and then the holes.
  Transfer entry(std::size_t number) const {
    const TransferList& transfers = work_.transfers();
    return number < transfers.size() ? transfers[number] : work_.holes()[number - transfers.size()];
  }

  void list_segments() {
    const PlanData& plan = work_.plan;
    for (const bool is_hole : {false, true}) {
      const TransferList& list = is_hole ? plan.holes : plan.transfers;
      for (std::size_t i = 0; i < list.size(); ++i) {
        const Transfer whole = list[i];
        const Addressing* const source =
            is_hole ? nullptr : &lowering_.source.of(whole.source_shard);
        for (const Segment& segment : work_.member.pages->segments) {
          (is_hole ? work_.own_holes : work_.own_transfers)
              .add(clip_to_pools(whole, *plan.source.paged_dim,
                                 plan.compares ? checked_segment(plan, segment) : segment, source,
                                 lowering_.target.of(whole.target_shard)));
        }
      }
    }
  }

  // A short gap costs less than a call, unless it holds data that another step will read again. A
  // pitched copy skips a gap for nothing, but is slow on rows too short to leave a longer one.
  void choose_read_rules() {
    constexpr std::int64_t kMaxPitchedGapBytes = 256;
    double needed_bytes = 0;
    for (std::size_t i = 0; i < work_.transfers().size(); ++i) {
      const Transfer transfer = work_.transfers()[i];
      needed_bytes += static_cast<double>(element_count(transfer.box.extent));
    }
    needed_bytes *= static_cast<double>(size_bits(work_.plan.source.element)) / 8;
    double held_bytes = 0;
    for (const BufferNeed& need : work_.plan.source_needs) {
      held_bytes += static_cast<double>(need.size_bytes);
    }

    RegionRules& rules = work_.read_rules;
    rules.max_gap_bytes =
        smaller(options_.max_gap_bytes,
                options_.reads == RequestKind::kPitched ? kMaxPitchedGapBytes : kHugeBytes);
    const bool is_raised = options_.max_gap_bytes > DeviceOptions().max_gap_bytes;
    const std::int64_t free_bytes = 2 * needed_bytes >= held_bytes ? 0 : Work::kFreeGapBytes;
    if (work_.stages_both() && free_bytes == 0 && !is_raised) {
      rules.max_gap_bytes = smaller(rules.max_gap_bytes, Work::kFreeGapBytes);
    }
    rules.free_gap_bytes =
        is_raised ? rules.max_gap_bytes : smaller(rules.max_gap_bytes, free_bytes);
    rules.alignment_bytes = options_.alignment_bytes;
    rules.block_bytes = options_.read_block_bytes;
    rules.is_whole_buffer = work_.setup.reads_whole_buffers();
  }

  bool goes_direct(const Transfer& transfer, bool is_alone) {
    const Addressing& device = leads_.of(buffer_);
    const bool is_file_read = !work_.targets_lead && work_.setup.is_in_file_order();
    // Bytes that items share, or that must be read in order, are left to one job.
    const bool must_be_alone = is_file_read || (work_.targets_lead && device.slot.is_packed());
    if (work_.stages_both() || work_.plan.compares || work_.plan.converter.convert != nullptr ||
        options_.stage_everything || (must_be_alone && !is_alone) ||
        (work_.targets_lead && work_.fills_padding() && device.capacity(device.rank) > 1) ||
        (!is_alone && element_count(transfer.box.extent) * device.slot.size() <
                          smaller(work_.setup.request_bytes(), device.size_bytes))) {
      return false;
    }
    const auto lower = [&](ListBuilder& builder) {
      builder.add_copy(transfer.box.extent, others_.operand(work_.other_buffer(transfer)),
                       work_.targets_lead ? transfer.source_offset : transfer.target_offset,
                       {buffer_, device}, work_.lead_box(transfer).offset);
    };
    ListBuilder trial;
    lower(trial);
    const CopyList& list = trial.list();
    // A file's offset may differ from tensor to tensor.
    std::int64_t block_bytes = work_.targets_lead ? 1 : options_.read_block_bytes;
    for (std::size_t i = 0; block_bytes > 1 && i < options_.source_places.size(); ++i) {
      if (options_.source_places[i].offset_bytes % block_bytes != 0) return false;
    }
    if (!trial.check().ok() || (is_file_read && list.copies.size() > 1)) return false;
    for (const Copy& copy : list.copies) {
      const DirectCopy direct(work_, list.nest_of(copy));
      if (copy.operation != Operation::kMove || !direct.is_in_blocks(block_bytes) ||
          !direct.is_worthwhile(device.size_bytes, is_alone && list.copies.size() == 1)) {
        return false;
      }
    }
    lower(direct_);
    return true;
  }

  void add_item(BoxView box, std::uint32_t transfer) {
    boxes_.push_back(box);
    transfers_.push_back(transfer);
  }

  Result<void> add_buffer(Span<std::uint32_t> entries) {
    const Addressing& buffer = leads_.of(buffer_);
    const bool pads = work_.targets_lead && work_.fills_padding();
    boxes_ = BoxList(buffer.rank);
    transfers_.clear();
    writes_tail_ = false;
    bool has_direct = false;
    std::int64_t element_total = 0;
    for (const std::uint32_t number : entries) {
      const Transfer transfer = entry(number);
      const bool is_hole = number >= work_.transfers().size();
      const BoxView data = work_.lead_box(transfer);
      const Box box = pads ? with_padding(buffer, data) : Box(data);
      writes_tail_ = writes_tail_ || (pads && reaches_tail(buffer, box));
      if (buffer.tail_begin == 0) continue;
      element_total = saturating_add(element_total, element_count(box.extent));
      work_.total_bits = saturating_add(work_.total_bits, work_.bits_of(buffer, box));
      if (!is_hole && goes_direct(transfer, entries.size() == 1)) {
        has_direct = true;
        for_each_margin(data, box, [&](BoxView margin) { add_item(margin, kNoTransfer); });
      } else {
        add_item(box, is_hole ? kNoTransfer : number);
      }
    }
    const Dims order = memory_order(buffer);
    const Vector<std::uint32_t> items =
        sorted_numbers(boxes_.size(), [&](std::uint32_t a, std::uint32_t b) {
          return precedes(boxes_[a].offset, boxes_[b].offset, order);
        });
    if (!work_.targets_lead) {
      add_read_jobs(items, order);
      return {};
    }
    const std::int64_t size =
        element_total * (pads ? buffer.capacity(buffer.rank) : 1) * buffer.slot.size();
    const bool owns_all = size == buffer.size_bytes * units_per_byte(buffer.slot) ||
                          (writes_tail_ && size == buffer.tail_begin);
    return add_write_jobs(items, owns_all && !has_direct && !work_.plan.compares);
  }

  std::uint32_t add_cluster(Span<std::uint32_t> items) {
    Cluster& cluster = work_.clusters.emplace_back();
    BoxList boxes(boxes_.rank());
    boxes.reserve(items.size());
    cluster.transfers.reserve(items.size());
    for (const std::uint32_t item : items) {
      boxes.push_back(boxes_[item]);
      cluster.transfers.push_back(transfers_[item]);
    }
    cluster.boxes = BoxIndex::of_ordered(std::move(boxes));
    return static_cast<std::uint32_t>(work_.clusters.size() - 1);
  }

  void add_job(BoxView box, std::uint32_t cluster, Ownership ownership, bool is_whole_buffer) {
    work_.jobs.push_back({buffer_, cluster, ownership, is_whole_buffer, writes_tail_});
    work_.job_boxes.push_back(box);
  }

  // A new job starts wherever the slowest dim has a gap, so that jobs follow each other in memory.
  void add_read_jobs(Span<std::uint32_t> items, DimsView order) {
    const bool is_whole = work_.setup.reads_whole_buffers();
    for (std::size_t first = 0, end = 0; first < items.size(); first = end) {
      Box bounds = boxes_[items[first]];
      const std::size_t dim = order.empty() ? 0 : to_size(order.back());
      for (; end < items.size() &&
             (is_whole || order.empty() || boxes_[items[end]].offset[dim] <= bounds.end(dim));
           ++end) {
        enclose(bounds, boxes_[items[end]]);
      }
      add_job(bounds, add_cluster(items.subspan(first, end - first)), Ownership::kRead, is_whole);
    }
  }

  Result<void> add_write_jobs(Span<std::uint32_t> items, bool owns_all) {
    const Addressing& buffer = leads_.of(buffer_);
    const bool is_whole = !work_.plan.compares && options_.writes == RequestKind::kWholeBuffer;
    const bool can_read_back = work_.plan.compares || options_.read_back;
    const std::int64_t tail_bytes =
        buffer.size_bytes - ceil_div(buffer.tail_begin, units_per_byte(buffer.slot));
    if (writes_tail_) {
      work_.total_bits =
          saturating_add(work_.total_bits,
                         work_.bits_of((buffer.tail_end - buffer.tail_begin) / buffer.slot.size()));
    }
    const bool has_whole_job =
        !items.empty() &&
        (is_whole || (!owns_all && can_read_back && work_.read_rules.is_whole_buffer &&
                      (work_.plan.compares || !add_exact_jobs(items, true).ok())));
    if (writes_tail_ && tail_bytes > 0 && !has_whole_job) work_.tails.push_back(buffer_);
    if (items.empty()) return {};

    if (owns_all || has_whole_job) {
      const Box bounds = Bounds(boxes_, items).box;
      if (!owns_all && !can_read_back) return unwritable_error(bounds, "as a whole buffer");
      const bool is_carried = !is_whole && (!cuts_between_bytes(buffer) || buffer.origin < 0);
      if (!owns_all || !is_carried || work_.lead().paging() == nullptr) {
        add_job(bounds, add_cluster(items),
                !owns_all    ? Ownership::kReadBack
                : is_carried ? Ownership::kCarried
                             : Ownership::kExact,
                has_whole_job);
        return {};
      }
    }
    Result<void> tried = add_exact_jobs(items, /*is_trial=*/true);
    const bool has_short_runs = is_fragmented_ && options_.writes == RequestKind::kByteRange &&
                                !work_.read_rules.is_whole_buffer;
    if (tried.ok() && !work_.plan.compares && !(can_read_back && has_short_runs)) {
      return add_exact_jobs(items, /*is_trial=*/false);
    }
    if (!can_read_back) return tried;
    const RegionRules rules = work_.rules_of({buffer_, 0, Ownership::kReadBack, false, false});
    cluster_boxes(boxes_, items, [&](Span<std::uint32_t> members, const Bounds& bounds) {
      if (!work_.read_rules.is_whole_buffer && !bounds.is_worth_reading(rules, buffer))
        return false;
      add_job(bounds.box, add_cluster(members), Ownership::kReadBack,
              work_.read_rules.is_whole_buffer);
      return true;
    });
    return {};
  }

  // Cuts the items into boxes whose regions the plan fills. Fails if one ends inside a byte.
  SHARDMATH_DETAIL_NOINLINE Result<void> add_exact_jobs(Span<std::uint32_t> items, bool is_trial) {
    const Addressing& buffer = leads_.of(buffer_);
    const bool is_carried = !cuts_between_bytes(buffer);
    RegionRules rules;
    rules.has_spare = work_.fills_padding();
    Result<void> result;
    is_fragmented_ = false;
    cluster_boxes(boxes_, items, [&](Span<std::uint32_t> members, const Bounds& bounds) {
      if (bounds.gap_elements > 0) return false;
      const std::uint32_t cluster = is_trial ? 0 : add_cluster(members);
      for_each_exact_box(buffer, bounds.box, [&](BoxView box) {
        const Region region(buffer, box, rules);
        is_fragmented_ =
            is_fragmented_ || (!region.is_one_run() && region.run_bytes() < Work::kFreeGapBytes);
        // A byte can be handed on only between steps that follow each other in memory.
        const bool can_cut =
            !is_carried || (work_.lead().paging() == nullptr && is_in_granules(buffer, box));
        if (result.ok() &&
            (!can_cut || !region.is_whole_bytes(writes_tail_ ? buffer.tail_begin : -1))) {
          result = unwritable_error(bounds.box, "in whole bytes");
        }
        if (!is_trial)
          add_job(box, cluster, is_carried ? Ownership::kCarried : Ownership::kExact, false);
      });
      return true;
    });
    return result;
  }

  static bool is_in_granules(const Addressing& buffer, BoxView box) {
    for (std::size_t dim = 0; dim < box.rank(); ++dim) {
      if (box.extent[dim] % buffer.granule(dim) != 0) return false;
    }
    return true;
  }

  SHARDMATH_DETAIL_COLD Error unwritable_error(BoxView box, const char* how) const {
    return fail(ErrorCode::kUnsupported, box, " of the buffer of ", work_.plan.target.name(buffer_),
                " cannot be written ", how,
                " without changing what lies around it; set DeviceOptions::read_back");
  }

  Work& work_;
  const DeviceOptions& options_;
  TransferLowering lowering_;
  AddressingCache& leads_;
  AddressingCache& others_;
  ListBuilder direct_;

  // Of the buffer being added.
  std::uint32_t buffer_ = 0;
  BoxList boxes_;
  Vector<std::uint32_t> transfers_;
  bool writes_tail_ = false;
  bool is_fragmented_ = false;  // whether exact writes would be short
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
