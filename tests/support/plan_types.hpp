// Makes the plans from an Element or a Conversion, whichever a test has drawn.
#pragma once

#include <optional>

#include "shardmath/plan_copy.hpp"
#include "shardmath/testing/reference.hpp"

namespace test {

namespace sm = shardmath;
namespace kit = shardmath::testing;

enum class Direction { kGather, kScatter };

inline sm::Element host_element(const kit::ElementOrConversion& types, Direction direction) {
  return direction == Direction::kGather ? types.target_element() : types.source_element();
}

inline sm::Element shard_element(const kit::ElementOrConversion& types, Direction direction) {
  return direction == Direction::kGather ? types.source_element() : types.target_element();
}

// Calls plan(conversion) or plan(element), and gives the result its pages if there are any.
template <class Plan>
auto plan_with(const kit::ElementOrConversion& types,
               const std::optional<kit::ReferencePages>& pages, Plan plan) {
  const std::optional<sm::Conversion>& conversion = types.conversion();
  auto made = conversion ? plan(*conversion) : plan(types.source_element());
  if (!made.ok() || !pages) return made;
  return made->with_pages({pages->source_table, pages->target_table, pages->extent});
}

inline sm::Result<sm::GatherPlan> gather_plan(
    const sm::Layout& layout, const kit::ElementOrConversion& types,
    const sm::GatherOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return plan_with(types, pages,
                   [&](const auto& type) { return sm::plan_gather(layout, type, options); });
}

inline sm::Result<sm::ScatterPlan> scatter_plan(
    const sm::Layout& layout, const kit::ElementOrConversion& types,
    const sm::ScatterOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return plan_with(types, pages,
                   [&](const auto& type) { return sm::plan_scatter(layout, type, options); });
}

inline sm::Result<sm::ReshardPlan> reshard_plan(
    const sm::Layout& source, const sm::Layout& target, const kit::ElementOrConversion& types,
    const sm::ReshardOptions& options, const std::optional<kit::ReferencePages>& pages = {}) {
  return plan_with(types, pages, [&](const auto& type) {
    return sm::plan_reshard(source, target, type, options);
  });
}

}  // namespace test
