// SPDX-License-Identifier: Apache-2.0
// Makes the plans of a case that a test has drawn, with their pages if they have any.
#pragma once

#include <optional>

#include "shardmath/plans.hpp"
#include "shardmath/testing.hpp"

namespace test {

namespace sm = shardmath;
namespace kit = shardmath::testing;

enum class Direction { kGather, kScatter };

inline sm::Element host_element(const sm::ElementOrConversion& types, Direction direction) {
  return direction == Direction::kGather ? types.target_element() : types.source_element();
}

inline sm::Element shard_element(const sm::ElementOrConversion& types, Direction direction) {
  return direction == Direction::kGather ? types.source_element() : types.target_element();
}

template <class Plan>
sm::Result<Plan> with_pages(const sm::Result<Plan>& plan,
                            const std::optional<kit::ReferencePages>& pages) {
  if (!plan.ok() || !pages) return plan;
  return plan->with_pages({pages->source_table, pages->target_table, pages->extent, pages->skip});
}

inline sm::Result<sm::GatherPlan> gather_plan(
    const sm::Layout& layout, const sm::ElementOrConversion& types,
    const sm::GatherOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return with_pages(sm::plan_gather(layout, types, options), pages);
}

inline sm::Result<sm::ScatterPlan> scatter_plan(
    const sm::Layout& layout, const sm::ElementOrConversion& types,
    const sm::ScatterOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return with_pages(sm::plan_scatter(layout, types, options), pages);
}

inline sm::Result<sm::ReshardPlan> reshard_plan(
    const sm::Layout& source, const sm::Layout& target, const sm::ElementOrConversion& types,
    const sm::ReshardOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return with_pages(sm::plan_reshard(source, target, types, options), pages);
}

}  // namespace test
