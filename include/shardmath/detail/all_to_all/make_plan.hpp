// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstdint>
#include <utility>

#include "shardmath/detail/all_to_all/planner.hpp"
#include "shardmath/detail/all_to_all/round_count.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct AllToAllAccess {
  // For a caller that compares quantized tables' scales itself.
  static Result<AllToAllPlan> plan(Span<TensorMove> tensors, std::int64_t rank,
                                   std::int64_t world_size, const AllToAllOptions& options) {
    SHARDMATH_TRY(check_all_to_all(tensors, rank, world_size, options));
    SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t round_count,
                               count_rounds(tensors, world_size, options));
    SHARDMATH_ASSIGN_OR_RETURN(
        AllToAllData data, AllToAllPlanner(rank, world_size, options).plan(tensors, round_count));
    AllToAllPlan plan;
    plan.data_ = Shared<const AllToAllData>::make(std::move(data));
    return plan;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
