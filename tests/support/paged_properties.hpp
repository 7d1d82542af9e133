// SPDX-License-Identifier: Apache-2.0
// Paged plans leave the same bytes as the reference, with pages on either side or on both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/plan_properties.hpp"

namespace test {

inline sm::HostOptions paged_host_options(kit::Choices& choices, const kit::PagedTensor& paged,
                                          const sm::Layout& layout,
                                          const sm::ElementOrConversion& types,
                                          Direction direction) {
  const bool gathers = direction == Direction::kGather;
  sm::HostOptions options;
  options.copy = random_copy_options(choices);
  options.window = random_window(choices, paged.shape, paged.dim);
  options.addressable_devices = random_addressable_devices(choices, layout);
  options.host = kit::random_pool_format(
      choices, options.window ? options.window->extent : paged.shape,
      host_element(types, direction), gathers ? paged.target : paged.source, !gathers);
  options.shards = kit::random_pool_formats(choices, layout, shard_element(types, direction),
                                            gathers ? paged.source : paged.target);
  return options;
}

inline sm::Result<void> paged_gather_matches_reference(kit::Choices& choices,
                                                       const kit::RandomOptions& bounds,
                                                       const PlanRunner& runner = {}) {
  const kit::PagedTensor paged = kit::random_paged_tensor(choices, bounds);
  const sm::Layout layout = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const sm::ElementOrConversion types = kit::random_types(choices);
  choices.note("paged gather");
  sm::GatherOptions options{paged_host_options(choices, paged, layout, types, Direction::kGather)};
  options.allow_missing = options.addressable_devices.has_value();
  Random random = buffer_randomness(choices);
  return compare_gather(layout, types, random, options, {}, kit::random_request(choices, paged),
                        runner);
}

inline sm::Result<void> paged_scatter_matches_reference(kit::Choices& choices,
                                                        const kit::RandomOptions& bounds,
                                                        const PlanRunner& runner = {}) {
  const kit::PagedTensor paged = kit::random_paged_tensor(choices, bounds);
  const sm::Layout layout = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const sm::ElementOrConversion types = kit::random_types(choices);
  choices.note("paged scatter");
  const sm::ScatterOptions options{
      paged_host_options(choices, paged, layout, types, Direction::kScatter),
      kit::random_padding(choices, types.target_element())};
  Random random = buffer_randomness(choices);
  return compare_scatter(layout, types, random, options, {}, kit::random_request(choices, paged),
                         runner);
}

inline sm::Result<void> paged_reshard_matches_reference(kit::Choices& choices,
                                                        const kit::RandomOptions& bounds,
                                                        const PlanRunner& runner = {}) {
  const kit::PagedTensor paged = kit::random_paged_tensor(choices, bounds);
  const sm::Layout from = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const sm::Layout to = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const sm::ElementOrConversion types = kit::random_types(choices);
  sm::ReshardOptions options;
  choices.note("paged reshard from");
  options.source = kit::random_pool_formats(choices, from, types.source_element(), paged.source);
  choices.note("to");
  options.target = kit::random_pool_formats(choices, to, types.target_element(), paged.target);
  options.padding = kit::random_padding(choices, types.target_element());
  options.copy = random_copy_options(choices);
  Random random = buffer_randomness(choices);
  return compare_reshard(from, to, types, random, options, kit::random_request(choices, paged),
                         runner);
}

inline sm::Result<void> paged_copy_matches_reference(kit::Choices& choices,
                                                     const kit::RandomOptions& bounds,
                                                     const PlanRunner& runner = {}) {
  const kit::PagedTensor paged = kit::random_paged_tensor(choices, bounds);
  const sm::ElementOrConversion types = kit::random_types(choices);
  choices.note("paged copy from");
  const sm::BufferFormat source = kit::random_pool_format(
      choices, paged.shape, types.source_element(), paged.source, /*is_read=*/true);
  choices.note("to");
  const sm::BufferFormat target = kit::random_pool_format(
      choices, paged.shape, types.target_element(), paged.target, /*is_read=*/false);
  const sm::CopyPlanOptions options{kit::random_padding(choices, types.target_element()),
                                    random_copy_options(choices)};
  Random random = buffer_randomness(choices);
  return compare_copy(paged.shape, types, source, target, random, options,
                      kit::random_request(choices, paged), runner);
}

inline sm::Result<void> any_paged_plan_matches_reference(kit::Choices& choices,
                                                         const kit::RandomOptions& bounds,
                                                         const PlanRunner& runner = {}) {
  switch (choices.index(4)) {
    case 0:
      return paged_copy_matches_reference(choices, bounds, runner);
    case 1:
      return paged_gather_matches_reference(choices, bounds, runner);
    case 2:
      return paged_scatter_matches_reference(choices, bounds, runner);
    default:
      return paged_reshard_matches_reference(choices, bounds, runner);
  }
}

inline sm::Result<void> combined_reshard_matches_reference(kit::Choices& choices,
                                                           const kit::RandomOptions& bounds,
                                                           const PlanRunner& runner) {
  kit::RandomReshard reshard = kit::random_reshard(choices, bounds);
  reshard.options.copy = random_copy_options(choices);
  Random random = buffer_randomness(choices);
  return compare_reshard(reshard.source, reshard.target, reshard.types, random, reshard.options,
                         reshard.pages, runner);
}

inline sm::Result<void> any_plan_matches_reference(kit::Choices& choices,
                                                   const kit::RandomOptions& bounds,
                                                   const PlanRunner& runner) {
  if (choices.chance(40)) return combined_reshard_matches_reference(choices, bounds, runner);
  switch (choices.index(5)) {
    case 0:
      return copy_matches_reference(choices, bounds, runner);
    case 1:
      return gather_matches_reference(choices, kit::random_layout(choices, bounds), runner);
    case 2:
      return scatter_matches_reference(choices, kit::random_layout(choices, bounds), runner);
    case 3:
      return reshard_matches_reference(choices, bounds, runner);
    default:
      return any_paged_plan_matches_reference(choices, bounds, runner);
  }
}

}  // namespace test
