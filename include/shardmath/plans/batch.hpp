// SPDX-License-Identifier: Apache-2.0
// One plan over many tensors: the layers of a KV cache, or the weights of a checkpoint.
#pragma once

#include <cstdint>

#include "shardmath/plans/plan.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Buffers on one side of a batch, over all its tensors.
inline constexpr std::int64_t kMaxBatchBuffers = std::int64_t{1} << 26;

// Any plan, for `count` tensors that are all alike. A plan that is itself a batch is repeated
// whole.
struct BatchEntry {
  BatchEntry(const Plan& entry_plan, std::int64_t entry_count = 1)
      : plan(entry_plan), count(entry_count) {}

  Plan plan;
  std::int64_t count;
};

// A list of buffers holds those of each tensor in turn, as that tensor's own plan takes them. A run
// through callbacks has one staging area and one count of progress, and each request names its
// tensor.
class BatchPlan : public Plan {
 public:
  // An entry's count adds nothing to the cost.
  Result<BatchPlan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  explicit BatchPlan(const Plan& plan) : Plan(plan) {}
};

// The first entry's CopyOptions decide how the caches are used, by the size of all the tensors.
// Refuses a negative count, and more than kMaxBatchBuffers buffers.
//
//   plan_batch({{layer_plan, /*count=*/32}, embedding_plan})
Result<BatchPlan> plan_batch(Span<BatchEntry> entries);

SHARDMATH_NAMESPACE_END
