// SPDX-License-Identifier: Apache-2.0
// A member's copies as strided runs of bytes, with neighbours merged.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/member.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/plans/descriptors.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

class DescriptorList {
 public:
  // Padding has no source.
  explicit DescriptorList(bool is_padding) : is_padding_(is_padding) {}

  // Lengthens the last descriptor if this one's runs start where its runs end.
  void add(const Descriptor& next) {
    if (items_.empty() || !widen(items_.back(), next)) items_.push_back(next);
  }

  // Makes one descriptor of each series of equal ones that lie evenly spaced.
  Vector<Descriptor> take_strided() {
    std::size_t kept = 0;
    for (const Descriptor& next : items_) {
      if (kept == 0 || !lengthen(items_[kept - 1], next)) items_[kept++] = next;
    }
    items_.resize(kept);
    return std::move(items_);
  }

  Span<Descriptor> items() const { return items_; }
  void reserve(std::size_t count) { items_.reserve(count); }

 private:
  static bool have_same_buffers(const Descriptor& a, const Descriptor& b) {
    return a.source_shard == b.source_shard && a.target_shard == b.target_shard;
  }
  static bool have_same_strides(const Descriptor& a, const Descriptor& b) {
    return a.source_stride_bytes == b.source_stride_bytes &&
           a.target_stride_bytes == b.target_stride_bytes;
  }

  bool widen(Descriptor& last, const Descriptor& next) const {
    if (next.target_offset_bytes != last.target_offset_bytes + last.size_bytes ||
        (!is_padding_ && next.source_offset_bytes != last.source_offset_bytes + last.size_bytes) ||
        !have_same_buffers(last, next) || last.count != next.count ||
        (last.count > 1 && !have_same_strides(last, next))) {
      return false;
    }
    last.size_bytes += next.size_bytes;
    if (last.target_stride_bytes == last.size_bytes &&
        (is_padding_ || last.source_stride_bytes == last.size_bytes)) {
      last.size_bytes *= last.count;
      last.count = 1;
    }
    if (last.count == 1) last.target_stride_bytes = last.size_bytes;
    if (last.count == 1 && !is_padding_) last.source_stride_bytes = last.size_bytes;
    return true;
  }

  bool lengthen(Descriptor& last, const Descriptor& next) const {
    if (!have_same_buffers(last, next) || last.size_bytes != next.size_bytes) return false;
    const std::int64_t source_step = next.source_offset_bytes - last.source_offset_bytes;
    const std::int64_t target_step = next.target_offset_bytes - last.target_offset_bytes;
    if (last.count == 1 && next.count == 1) {
      if (target_step < last.size_bytes || (!is_padding_ && source_step < last.size_bytes)) {
        return false;
      }
      last.source_stride_bytes = source_step;
      last.target_stride_bytes = target_step;
    } else if (source_step != advanced(0, last.count, last.source_stride_bytes) ||
               target_step != advanced(0, last.count, last.target_stride_bytes) ||
               (next.count > 1 && !have_same_strides(last, next))) {
      return false;
    }
    last.count += next.count;
    return true;
  }

  bool is_padding_;
  Vector<Descriptor> items_;
};

// A descriptor takes a nest's longest loop, and there is one for each turn of the others.
// Transports take no negative stride, so a loop that has one is never taken. The number of loops
// means none.
inline std::size_t longest_loop(const Nest& nest) {
  const Span<Loop> loops = nest.loops;
  std::size_t longest = loops.size();
  for (std::size_t i = 0; i < loops.size(); ++i) {
    if (loops[i].source_stride < 0) continue;
    if (longest == loops.size() || loops[i].count > loops[longest].count) longest = i;
  }
  return longest;
}

// Fails unless the list only moves and fills whole bytes.
inline Result<std::int64_t> count_descriptors(const PlanData& plan, const CopyList& list) {
  std::int64_t count = 0;
  for (const Copy& copy : list.copies) {
    if (copy.operation == Operation::kConvert) {
      return fail(ErrorCode::kUnsupported, "a plan that converts has no descriptors");
    }
    if (copy.operation != Operation::kMove &&
        (copy.operation != Operation::kFill || !writes_whole_bytes(list, copy))) {
      return fail(ErrorCode::kUnsupported, "the ", plan.target.element.size(), "-bit elements of ",
                  plan.target.name(copy.target.buffer),
                  " do not move as whole bytes, so the plan has no descriptors");
    }
    const Nest nest = list.nest_of(copy);
    const std::size_t longest = longest_loop(nest);
    const std::int64_t rows = longest < nest.loops.size() ? nest.loops[longest].count : 1;
    count = saturating_add(count, nest.run_count() / rows);
  }
  return count;
}

SHARDMATH_DETAIL_NOINLINE inline DescriptorList describe_copies(const CopyList& list,
                                                                bool is_padding) {
  DescriptorList descriptors(is_padding);
  for (const Copy& copy : list.copies) {
    if ((copy.operation == Operation::kFill) != is_padding) continue;
    const std::int64_t per_byte = copy.target.is_packed ? 8 : 1;
    const std::int64_t size_bytes = copy.target_run() / per_byte;
    Nest nest = list.nest_of(copy);
    Loop rows{1, is_padding ? 0 : size_bytes, copy.target_run()};
    Loop others[kMaxLoops];
    if (const std::size_t longest = longest_loop(nest); longest < nest.loops.size()) {
      rows = nest.loops[longest];
      for (std::size_t i = 0; i < nest.loops.size(); ++i) {
        if (i != longest) others[i - (i > longest ? 1 : 0)] = nest.loops[i];
      }
      nest.loops = {others, nest.loops.size() - 1};
    }
    for_each_run(nest, [&](std::int64_t source_offset, std::int64_t target_offset) {
      descriptors.add({copy.source.buffer, source_offset, rows.source_stride, copy.target.buffer,
                       target_offset / per_byte, rows.target_stride / per_byte, size_bytes,
                       rows.count});
    });
  }
  return descriptors;
}

// Takes the same descriptor of segment after segment, so that those of neighbouring pages meet.
inline DescriptorList describe_pages(const PagedRequest& request, bool is_padding) {
  ObjectVector<DescriptorList> kinds;
  std::size_t most = 0;
  for (const Program& program : request.programs) {
    most =
        larger(most, kinds.emplace_back(describe_copies(program.list, is_padding)).items().size());
  }
  DescriptorList descriptors(is_padding);
  descriptors.reserve(smaller(most * request.segments.size(), to_size(kMaxDescriptors)));
  for (std::size_t i = 0; i < most; ++i) {
    for (const Segment& segment : request.segments) {
      const Span<Descriptor> kind = kinds[segment.program].items();
      if (i >= kind.size()) continue;
      Descriptor shifted = kind[i];
      if (!is_padding) {
        shifted.source_offset_bytes +=
            request.source.shift(segment.source).bytes(shifted.source_shard);
      }
      shifted.target_offset_bytes +=
          request.target.shift(segment.target).bytes(shifted.target_shard);
      descriptors.add(shifted);
    }
  }
  return descriptors;
}

inline Span<Program> programs_of(const Member& member) {
  return member.pages != nullptr ? Span<Program>(member.pages->programs)
                                 : Span<Program>(&member.plan->program, 1);
}

inline Result<void> check_descriptor_count(std::int64_t total) {
  if (total <= kMaxDescriptors) return {};
  return fail(ErrorCode::kLimitExceeded, "one tensor takes ", total, " descriptors; the limit is ",
              kMaxDescriptors);
}

inline Result<void> check_describable(const Member& member) {
  const PlanData& plan = *member.plan;
  if (plan.checks != nullptr && plan.has_scales_to_compare()) {
    return uncompared_scales_error("descriptors");
  }
  Vector<std::int64_t> counts;
  for (const Program& program : programs_of(member)) {
    const Result<std::int64_t> count = count_descriptors(plan, program.list);
    SHARDMATH_TRY(count);
    counts.push_back(*count);
  }
  std::int64_t total = member.pages != nullptr ? 0 : counts[0];
  for (const Segment& segment :
       member.pages != nullptr ? member.pages->segments : Span<Segment>()) {
    total = saturating_add(total, counts[segment.program]);
  }
  return check_descriptor_count(total);
}

// For one of the member's tensors, after check_describable.
inline Vector<Descriptor> describe_member(const Member& member, bool is_padding) {
  return (member.pages != nullptr ? describe_pages(*member.pages, is_padding)
                                  : describe_copies(member.plan->program.list, is_padding))
      .take_strided();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
