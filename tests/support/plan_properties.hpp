// SPDX-License-Identifier: Apache-2.0
// The plans leave the same bytes as the reference, for any notation and options. These properties
// use no test framework, so that seeded tests and the fuzzer can share them.
#pragma once

#include <string>

#include "shardmath/testing.hpp"
#include "support/layout_subset.hpp"
#include "support/plan_comparison.hpp"
#include "support/random_plans.hpp"

namespace test {

// Decides the alignment and the contents of the buffers.
inline Random buffer_randomness(kit::Choices& choices) { return Random(choices.index(256)); }

inline sm::Result<void> gather_matches_reference(kit::Choices& choices, const sm::Layout& whole,
                                                 const PlanRunner& runner = {}) {
  const bool has_gaps = choices.chance(10);
  const sm::Layout layout = has_gaps ? random_subset(choices, whole) : whole;
  const sm::ElementOrConversion types = kit::random_types(choices);
  sm::GatherOptions options{random_host_options(choices, layout, types, Direction::kGather)};
  options.preferred_replica = choices.size(0, 3);
  options.allow_missing = has_gaps || options.addressable_devices.has_value();
  choices.note("gather, preferring replica " + std::to_string(options.preferred_replica));
  Random random = buffer_randomness(choices);
  return compare_gather(layout, types, random, options, {}, {}, runner);
}

inline sm::Result<void> scatter_matches_reference(kit::Choices& choices, const sm::Layout& layout,
                                                  const PlanRunner& runner = {}) {
  const sm::ElementOrConversion types = kit::random_types(choices);
  const sm::ScatterOptions options{random_host_options(choices, layout, types, Direction::kScatter),
                                   kit::random_padding(choices, types.target_element())};
  choices.note("scatter");
  Random random = buffer_randomness(choices);
  return compare_scatter(layout, types, random, options, {}, {}, runner);
}

inline sm::Result<void> reshard_matches_reference(kit::Choices& choices,
                                                  const kit::RandomOptions& bounds,
                                                  const PlanRunner& runner = {}) {
  const auto [whole, to] = kit::random_layout_pair(choices, bounds);
  const bool has_gaps = choices.chance(15);
  choices.note("reshard from");
  const sm::Layout from = has_gaps ? random_subset(choices, whole) : whole;
  const sm::ElementOrConversion types = kit::random_types(choices);
  sm::ReshardOptions options;
  options.allow_missing = has_gaps;
  options.source = kit::random_shard_formats(choices, from, types.source_element());
  choices.note("to");
  options.target = kit::random_shard_formats(choices, to, types.target_element());
  options.padding = kit::random_padding(choices, types.target_element());
  options.copy = random_copy_options(choices);
  Random random = buffer_randomness(choices);
  return compare_reshard(from, to, types, random, options, {}, runner);
}

inline sm::Result<void> copy_matches_reference(kit::Choices& choices,
                                               const kit::RandomOptions& bounds,
                                               const PlanRunner& runner = {}) {
  const sm::Dims shape = kit::random_shape(choices, bounds);
  const sm::ElementOrConversion types = kit::random_types(choices);
  const sm::BufferFormat source =
      kit::random_format(choices, shape, types.source_element(), "the source", /*is_read=*/true);
  const sm::BufferFormat target =
      kit::random_format(choices, shape, types.target_element(), "the target");
  const sm::CopyPlanOptions options{kit::random_padding(choices, types.target_element()),
                                    random_copy_options(choices)};
  choices.note("copy");
  Random random = buffer_randomness(choices);
  return compare_copy(shape, types, source, target, random, options, {}, runner);
}

}  // namespace test
