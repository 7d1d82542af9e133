// SPDX-License-Identifier: Apache-2.0
// Makes the Descriptors of a list of members.
#pragma once

#include <cstddef>
#include <utility>

#include "shardmath/detail/plans/flatten.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct DescriptorsAccess {
  static Descriptors wrap(Shared<const Described> data, bool is_padding) {
    Descriptors descriptors;
    const Span<DescribedMember> members = is_padding ? data->fills : data->moves;
    if (!members.empty()) descriptors.size_ = members.back().end_item();
    descriptors.data_ = std::move(data);
    descriptors.is_padding_ = is_padding;
    return descriptors;
  }
};

inline Result<Descriptors> describe(Span<Member> members) {
  SHARDMATH_TRY(check_has_tables(members));
  for (const Member& member : members) SHARDMATH_TRY(check_describable(member));
  auto data = Shared<Described>::make();
  Tensor& next = data->totals;
  std::size_t item_counts[2] = {};
  for (const Member& member : members) {
    const std::size_t source_count = member.plan->source.buffer_count();
    const std::size_t target_count = member.plan->target.buffer_count();
    for (std::size_t kind = 0; kind < 2; ++kind) {
      ObjectVector<DescribedMember>& list = kind == 1 ? data->fills : data->moves;
      list.emplace_back(DescribedMember{describe_member(member, /*is_padding=*/kind == 1),
                                        item_counts[kind], next, member.repeats, source_count,
                                        target_count});
      item_counts[kind] += member.repeats * list.back().items.size();
    }
    for (const Program& program : programs_of(member)) note_fills(program.list, *data);
    next.number += member.repeats;
    next.first_source += member.repeats * source_count;
    next.first_target += member.repeats * target_count;
  }
  return DescriptorsAccess::wrap(std::move(data), /*is_padding=*/false);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
