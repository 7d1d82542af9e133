// SPDX-License-Identifier: Apache-2.0
// Checks the lists of buffers that a run is given.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/check_overlaps.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// For a plan that has no target of its own. A rank that only sends may be given the list of every
// target, as where one process runs all the ranks' plans.
SHARDMATH_DETAIL_COLD inline Result<void> check_unwritten(const PlanData& plan,
                                                          SourceBuffers buffers,
                                                          std::size_t first) {
  std::size_t given = SIZE_MAX;
  bool lacks_some = false;
  for (std::size_t i = plan.target.buffer_count(); i-- > 0;) {
    if (buffers[first + i].size() > 0) {
      given = i;
    } else {
      lacks_some = lacks_some || plan.target.layout().shards()[i].piece_count() > 0;
    }
  }
  if (given == SIZE_MAX || (plan.only_sends && !lacks_some)) return {};
  return invalid(plan.target.name(given),
                 " was given a buffer, but nothing would be written: ", plan.why_no_targets,
                 ". If that is meant, leave the targets empty");
}

// The side's buffers start at `first`.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Result<void> check_side(
    const PlanData& plan, bool is_target, SourceBuffers buffers, std::size_t first) {
  if (is_target && !plan.why_no_targets.empty()) return check_unwritten(plan, buffers, first);
  const Side& side = plan.side(is_target);
  for (const BufferNeed& need : plan.needs(is_target)) {
    const ConstBytes given = buffers[first + need.buffer];
    if (is_plainly_right(given, need)) continue;
    SHARDMATH_TRY(check_closely(given, need, side, [&] { return side.name(need.buffer); }));
  }
  return {};
}

// A buffer that the plans do not touch may be empty.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Result<void> check_buffers(
    Span<Member> members, SourceBuffers buffers, bool is_target) {
  const Tensor totals = count_tensors(members);
  const std::size_t count = totals.first_buffer(is_target);
  if (buffers.size() != count) {
    const char* role = is_target ? "target buffer" : "source buffer";
    if (totals.number == 1) role = members[0].plan->side(is_target).role().name;
    return fail(ErrorCode::kBufferMismatch, buffers.size(), " buffers were given for ", count, " ",
                role, "s", totals.number == 1 ? "" : concat(" of ", totals.number, " tensors"));
  }

  Result<void> result;
  for_each_tensor(members, [&](const Tensor& tensor) {
    if (!result.ok()) return;
    result = check_side(*members[tensor.member].plan, is_target, buffers,
                        tensor.first_buffer(is_target));
    if (!result.ok()) result = about_tensor(members, tensor.number, result.error());
  });
  return result;
}

// The ranges of the targets, which lie apart and ascend.
class WrittenRanges {
 public:
  explicit WrittenRanges(Span<ClaimRange> ranges)
      : ranges_(ranges),
        begin_(ranges.empty() ? 0 : ranges.front().begin),
        end_(ranges.empty() ? 0 : ranges.back().end) {}

  bool overlap(Address begin, Address end) const {
    if (begin >= end_ || end <= begin_) return false;
    const auto precedes = [begin](const ClaimRange& range) { return range.end <= begin; };
    return std::partition_point(ranges_.begin(), ranges_.end(), precedes)->begin < end;
  }

 private:
  Span<ClaimRange> ranges_;
  std::uint64_t begin_;
  std::uint64_t end_;
};

inline bool sources_are_plainly_right(Span<Member> members, SourceBuffers sources,
                                      WrittenRanges written) {
  std::size_t first = 0;
  for (const Member& member : members) {
    for (std::size_t i = 0; i < member.repeats; ++i, first += member.plan->source.buffer_count()) {
      for (const BufferNeed& need : member.plan->source_needs) {
        const ConstBytes given = sources[first + need.buffer];
        const Address begin = address_of(given.data());
        if (!is_plainly_right(given, need) ||
            written.overlap(begin, offset_by(begin, need.size_bytes))) {
          return false;
        }
      }
    }
  }
  return true;
}

// `written` has room for a range for each target.
inline bool are_right_and_apart(Span<Member> members, SourceBuffers sources, Span<Bytes> targets,
                                ClaimRange* written) {
  bool is_right = true;
  std::size_t count = 0;
  for_each_tensor(members, [&](const Tensor& tensor) {
    for (const BufferNeed& need : members[tensor.member].plan->target_needs) {
      const Bytes& given = targets[tensor.first_target + need.buffer];
      is_right = is_right && is_plainly_right(given, need);
      const Address begin = address_of(given.data());
      if (need.size_bytes > 0)
        written[count++] = {begin, offset_by(begin, need.size_bytes), nullptr};
    }
  });
  if (count > 1) sort_ranges(written, count);
  for (std::size_t i = 1; i < count; ++i)
    is_right = is_right && written[i - 1].end <= written[i].begin;

  return is_right && sources_are_plainly_right(members, sources, WrittenRanges({written, count}));
}

// The usual case, in one pass: every size is right, and no target has another buffer within its
// range. It takes memory only for the targets, so a gather of any number of shards allocates
// nothing.
SHARDMATH_DETAIL_NOINLINE inline bool buffers_are_plainly_right(Span<Member> members,
                                                                SourceBuffers sources,
                                                                Span<Bytes> targets) {
  const Tensor totals = count_tensors(members);
  if (sources.size() != totals.first_source || targets.size() != totals.first_target) return false;
  std::size_t count = 0;
  for (const Member& member : members) {
    if (!member.plan->why_no_targets.empty()) return false;
    count += member.repeats * member.plan->target_needs.size();
  }

  bool is_right = false;
  with_room_for<ClaimRange>(count, [&](ClaimRange* room) {
    is_right = are_right_and_apart(members, sources, targets, room);
  });
  return is_right;
}

// A quicker test still, for one tensor whose buffers have exactly their sizes, and whose targets
// ascend and have no source among them.
inline bool lie_in_order(const PlanData& plan, SourceBuffers sources, Span<Bytes> targets) {
  Address begin = UINTPTR_MAX;
  Address end = 0;
  for (const BufferNeed& need : plan.target_needs) {
    const Bytes& given = targets.data()[need.buffer];
    const Address start = address_of(given.data());
    if (!is_exactly_right(given, need) || start < end) return false;
    begin = smaller(begin, start);
    end = start + given.size();
  }
  for (const BufferNeed& need : plan.source_needs) {
    const ConstBytes given = sources[need.buffer];
    const Address start = address_of(given.data());
    if (!is_exactly_right(given, need) || (start < end && start + given.size() > begin))
      return false;
  }
  return true;
}

// All that a run in memory checks of its buffers.
inline Result<void> check_run_buffers(Span<Member> members, SourceBuffers sources,
                                      Span<Bytes> targets) {
  if (buffers_are_plainly_right(members, sources, targets)) return {};
  SHARDMATH_TRY(check_buffers(members, sources, /*is_target=*/false));
  SHARDMATH_TRY(check_buffers(members, targets, /*is_target=*/true));
  return check_overlaps(members, sources, targets);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
