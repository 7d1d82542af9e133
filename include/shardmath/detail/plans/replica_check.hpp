// SPDX-License-Identifier: Apache-2.0
// Compares a replica with what a plan reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/program/packing.hpp"
#include "shardmath/detail/plans/member.hpp"
#include "shardmath/detail/plans/moved_boxes.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A buffer in memory.
struct Compared {
  const std::byte* data;
  const Addressing& addressing;

  // The value of an element under a byte, at an offset in the buffer's units.
  unsigned small_value(std::int64_t offset, Element element) const {
    return packed_value(data, addressing.slot.is_packed() ? offset : 8 * offset,
                        static_cast<int>(element.size()));
  }
};

SHARDMATH_DETAIL_NOINLINE inline bool runs_agree(Element element, Compared a, std::int64_t in_a,
                                                 Compared b, std::int64_t in_b,
                                                 std::int64_t count) {
  if (!element.is_packed()) {
    return std::memcmp(a.data + in_a, b.data + in_b, to_size(count * element.size())) == 0;
  }
  const Element x = a.addressing.slot;
  const Element y = b.addressing.slot;
  std::int64_t i = 0;
  if (x.is_packed() && y.is_packed() && (in_a | in_b) % 8 == 0) {
    const std::int64_t whole_bytes = count * element.size() / 8;
    if (std::memcmp(a.data + in_a / 8, b.data + in_b / 8, to_size(whole_bytes)) != 0) return false;
    i = whole_bytes * 8 / element.size();
  }
  while (i < count && a.small_value(in_a + i * x.size(), element) ==
                          b.small_value(in_b + i * y.size(), element)) {
    ++i;
  }
  return i == count;
}

inline constexpr const char* kScalesDifferHint =
    ". Those are scales and biases: column shards that were quantized apart cannot be joined, so "
    "quantize the table on whole rows";

SHARDMATH_DETAIL_COLD inline bool is_compared_scale(const Layout& layout, BoxView box) {
  for (const Box& scales : LayoutAccess::compared_scales(layout)) {
    if (overlaps(scales, box)) return true;
  }
  return false;
}

// `part` is all or some of check number `check`. The error names the first element that differs.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Result<void> compare_replica(
    const PlanData& checks, std::size_t check, const Transfer& part, Compared replica,
    Compared read) {
  const Element element = checks.source.element;
  const auto agree = [&](const Nest& nest) {
    bool same = true;
    for_each_run(nest, [&](std::int64_t in_replica, std::int64_t in_read) {
      same = same && runs_agree(element, replica, in_replica, read, in_read, nest.run_elements);
    });
    return same;
  };
  const auto part_agrees = [&](const Clip& clip) {
    return lower_box(clip.box.extent, {&replica.addressing, clip.source_offset},
                     {&read.addressing, clip.target_offset}, agree);
  };
  Clip wrong(part);
  if (part_agrees(wrong)) return {};
  for (std::size_t dim = 0; dim < wrong.box.rank(); ++dim) {
    while (wrong.box.extent[dim] > 1) {
      const std::int64_t extent = wrong.box.extent[dim];
      const std::int64_t half = wrong.box.extent[dim] = extent / 2;
      if (!part_agrees(wrong)) continue;
      for (Dims* offset : {&wrong.box.offset, &wrong.source_offset, &wrong.target_offset}) {
        (*offset)[dim] += half;
      }
      wrong.box.extent[dim] = extent - half;
    }
  }
  return fail(ErrorCode::kReplicaMismatch, "replicas differ at index ", DimsView(wrong.box.offset),
              ": ", checks.source.name(checks.read_replicas[check]), " and ",
              checks.source.name(part.source_shard), " both hold ", checks.transfers[check].box,
              is_compared_scale(checks.source.layout(), wrong.box) ? kScalesDifferHint : "");
}

// The check of the buffers' sizes takes in the replicas.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Result<void> compare_replicas(
    const Member& member, const Binding& binding) {
  const PlanData& checks = *member.plan->checks;
  TransferLowering sides(checks, member.tables());
  const MovedBoxes boxes(checks, member.pages.get());
  for (std::size_t i = 0; i < boxes.transfer_count(); ++i) {
    const Transfer check = boxes[i];
    const Compared replica{binding.source(check.source_shard), sides.source.of(check.source_shard)};
    const Compared read{checks.target.is_written() ? binding.target(check.target_shard)
                                                   : binding.source(check.target_shard),
                        sides.target.of(check.target_shard)};
    SHARDMATH_TRY(compare_replica(checks, i, check, replica, read));
  }
  return {};
}

inline bool has_checks(Span<Member> members) {
  for (const Member& member : members) {
    if (member.plan->checks != nullptr) return true;
  }
  return false;
}

// Makes the checks that come before the copy, or those that come after it.
SHARDMATH_DETAIL_COLD inline Result<void> compare_in_memory(Span<Member> members,
                                                            SourceBuffers sources,
                                                            Span<Bytes> targets, bool is_first) {
  Result<void> result;
  for_each_tensor(members, [&](const Tensor& tensor) {
    const Member& member = members[tensor.member];
    if (member.plan->checks == nullptr || member.plan->checks_first() != is_first || !result.ok()) {
      return;
    }
    result = compare_replicas(member, {sources, targets, tensor.first_source, tensor.first_target});
    if (!result.ok()) result = about_tensor(members, tensor.number, result.error());
  });
  return result;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
