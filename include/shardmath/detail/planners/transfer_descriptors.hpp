// SPDX-License-Identifier: Apache-2.0
// The descriptors of one transfer of a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/plans/describe.hpp"
#include "shardmath/detail/plans/plan_text.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Result<void> check_transfer(const PlanData& plan, const Transfer& transfer,
                                   TransferLowering& lowering) {
  SHARDMATH_TRY(lowering.source.select(transfer.source_shard));
  SHARDMATH_TRY(lowering.target.select(transfer.target_shard));
  if (transfer.box.empty() || transfer.box.offset.size() != transfer.box.rank() ||
      !lies_within(source_box(transfer), plan.source.buffer_shape(transfer.source_shard)) ||
      !lies_within(target_box(transfer), plan.target.buffer_shape(transfer.target_shard))) {
    return invalid(describe_transfer(plan, transfer), " is not a transfer of this plan");
  }
  return plan.is_paged() ? check_uncut(plan, transfer) : Result<void>();
}

// Without the padding beside it.
inline Result<CopyList> lower_transfer(const Member& member, const Transfer& transfer) {
  const PlanData& plan = *member.plan;
  TransferLowering lowering(plan, member.tables());
  SHARDMATH_TRY(check_transfer(plan, transfer, lowering));
  lowering.add_data(plan.is_paged() ? member.tables()->shorten(plan, transfer) : Clip(transfer));
  SHARDMATH_TRY(lowering.builder.check());
  return lowering.builder.take();
}

inline Result<Descriptors> describe_one(const Member& member, const Transfer& transfer) {
  const PlanData& plan = *member.plan;
  SHARDMATH_TRY(check_has_tables({&member, 1}));
  if (plan.has_scales_to_compare()) return uncompared_scales_error("descriptors");
  SHARDMATH_ASSIGN_OR_RETURN(const CopyList list, lower_transfer(member, transfer));
  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t count, count_descriptors(plan, list));
  SHARDMATH_TRY(check_descriptor_count(count));

  auto data = Shared<Described>::make();
  data->totals = count_tensors({&member, 1});
  data->moves.emplace_back(DescribedMember{
      describe_copies(list, /*is_padding=*/false).take_strided(), /*first_item=*/0,
      /*first_tensor=*/{}, /*repeats=*/1, plan.source.buffer_count(), plan.target.buffer_count()});
  return DescriptorsAccess::wrap(std::move(data), /*is_padding=*/false);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
