// SPDX-License-Identifier: Apache-2.0
// Refuses a run that would write a byte which it also reads, or writes through another buffer.
//
// The buffers' formats come first, which settles it for views that interleave, such as the columns
// of one matrix. Only if those share bytes does it look at what the plans really touch, which may
// be different pages of one pool.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/lowering/find_clash.hpp"
#include "shardmath/detail/plans/member.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Where a buffer starts.
struct BufferStart {
  std::int64_t file;  // 0 in memory
  std::uint64_t position;
};

// The buffers of a run that lie in one address space, or in the caller's files. They are numbered
// sources first, then targets, then staging.
class OverlapCheck {
 public:
  // Takes a side, true for the targets, and a position in that side's list.
  using Locate = FunctionRef<BufferStart(bool, std::size_t)>;

  OverlapCheck(Span<Member> members, bool has_sources, bool has_targets, Locate locate,
               ConstBytes staging = {})
      : members_(members),
        totals_(count_tensors(members)),
        has_side_{has_sources, has_targets},
        locate_(locate),
        staging_(staging) {}

  SHARDMATH_DETAIL_NOINLINE Result<void> check() const {
    return formats_clash() ? check_copies() : Result<void>();
  }

 private:
  // Calls visit(tensor, is_target) for each side of each tensor that takes part.
  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE void for_each_side(
      FunctionRef<void(const Tensor&, bool)> visit) const {
    for_each_tensor(members_, [&](const Tensor& tensor) {
      for (const bool is_target : {false, true}) {
        if (has_side_[is_target ? 1 : 0]) visit(tensor, is_target);
      }
    });
  }

  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Claim claim(const Tensor& tensor, bool is_target,
                                                              std::size_t buffer,
                                                              ByteSet within) const {
    const std::size_t position = tensor.first_buffer(is_target) + buffer;
    const BufferStart start = locate_(is_target, position);
    within.begin += start.position;
    return {within, start.file,
            static_cast<std::uint32_t>((is_target ? totals_.first_source : 0) + position),
            is_target};
  }

  Claim staging_claim() const {
    return {{address_of(staging_.data()), to_int64(staging_.size()), nullptr, 0},
            0,
            static_cast<std::uint32_t>(totals_.first_source + totals_.first_target),
            /*is_written=*/true};
  }

  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE bool formats_clash() const {
    std::size_t count = staging_.size() > 0 ? 1 : 0;
    for_each_side([&](const Tensor& tensor, bool is_target) {
      count += members_[tensor.member].plan->needs(is_target).size();
    });
    bool clash = false;
    with_room_for<Claim>(count, [&](Claim* claims) {
      clash = ClashFinder::find({claims, list_formats(claims)}).written != nullptr;
    });
    return clash;
  }

  // Returns their number.
  SHARDMATH_DETAIL_COLD std::size_t list_formats(Claim* claims) const {
    std::size_t count = 0;
    if (staging_.size() > 0) claims[count++] = staging_claim();
    for_each_side([&](const Tensor& tensor, bool is_target) {
      const BufferNeeds& needs = members_[tensor.member].plan->needs(is_target);
      for (const BufferNeed& need : needs) {
        if (need.size_bytes == 0) continue;
        claims[count++] = claim(tensor, is_target, need.buffer, needs.bytes_of(need, 0));
      }
    });
    return count;
  }

  // The claims of the copies, whose loops still move as more are added.
  struct Touched {
    Vector<Claim> claims;
    Vector<std::uint32_t> first_loops;
    Vector<Digit> loops;
  };

  SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE void add_copies(const Tensor& tensor,
                                                                  bool is_target,
                                                                  const CopyList& list,
                                                                  PageShift shift,
                                                                  Touched& touched) const {
    for (const Copy& copy : list.copies) {
      const CopyEnd& end = is_target ? copy.target : copy.source;
      if (end.element_stride == 0) continue;
      Digit loops[kMaxLoops];
      for (std::size_t i = 0; i < copy.loop_count; ++i) {
        const Loop& loop = list.loops[copy.first_loop + i];
        loops[i] = {loop.count, is_target ? loop.target_stride : loop.source_stride};
      }
      BytePattern pattern =
          make_pattern(end.offset, copy.run_elements * end.element_stride, {loops, copy.loop_count},
                       end.is_packed ? 8 : 1, touched.loops);
      pattern.offset_bytes += shift.bytes(end.buffer);
      touched.claims.push_back(claim(tensor, is_target, end.buffer, pattern.at(0, touched.loops)));
      touched.first_loops.push_back(pattern.first_loop);
    }
  }

  SHARDMATH_DETAIL_COLD Result<void> check_copies() const {
    Touched touched;
    for_each_side([&](const Tensor& tensor, bool is_target) {
      const Member& member = members_[tensor.member];
      const PagedRequest* const pages = member.pages.get();
      if (pages == nullptr) {
        return add_copies(tensor, is_target, member.plan->program.list, {}, touched);
      }
      for (const Segment& segment : pages->segments) {
        const PageShift shift =
            is_target ? pages->target.shift(segment.target) : pages->source.shift(segment.source);
        add_copies(tensor, is_target, pages->programs[segment.program].list, shift, touched);
      }
    });
    for (std::size_t i = 0; i < touched.claims.size(); ++i) {
      touched.claims[i].bytes.loops = touched.loops.data() + touched.first_loops[i];
    }
    if (staging_.size() > 0) touched.claims.push_back(staging_claim());

    const Clash clash = ClashFinder::find(touched.claims);
    if (clash.written == nullptr) return {};
    return clash_error(name_of(*clash.written), name_of(*clash.other));
  }

  SHARDMATH_DETAIL_COLD std::string name_of(const Claim& claim) const {
    std::string name = "the staging";
    for_each_side([&](const Tensor& tensor, bool is_target) {
      const Side& side = members_[tensor.member].plan->side(is_target);
      const std::size_t position = claim.buffer - (is_target ? totals_.first_source : 0);
      const std::size_t buffer = position - tensor.first_buffer(is_target);
      if (buffer >= side.buffer_count()) return;
      name = side.name(buffer) + (totals_.number > 1 ? concat(" of tensor ", tensor.number) : "");
    });
    return name;
  }

  Span<Member> members_;
  Tensor totals_;
  bool has_side_[2];
  Locate locate_;
  ConstBytes staging_;
};

// For buffers whose sizes have been checked. A side that is not in memory has an empty list.
inline Result<void> check_overlaps(Span<Member> members, SourceBuffers sources, Span<Bytes> targets,
                                   ConstBytes staging = {}) {
  if (staging.size() == 0 && targets.empty()) return {};
  const auto locate = [&](bool is_target, std::size_t position) {
    return BufferStart{0,
                       address_of(is_target ? targets[position].data() : sources[position].data())};
  };
  return OverlapCheck(members, sources.size() > 0, !targets.empty(), locate, staging).check();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
