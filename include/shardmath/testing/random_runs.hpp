// SPDX-License-Identifier: Apache-2.0
// Generators of whole cases: what a plan is made from, and how its run reaches the buffers.
#pragma once

#include <optional>

#include "shardmath/device/callbacks.hpp"
#include "shardmath/plans/reshard.hpp"
#include "shardmath/testing/random_layouts.hpp"
#include "shardmath/testing/reference.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// The arguments of plan_reshard and of reference_reshard. The target may leave gaps.
struct RandomReshard {
  Layout source;
  Layout target;
  ElementOrConversion types;
  ReshardOptions options;
  // For with_pages, if either side has pages.
  std::optional<ReferencePages> pages;
};

// A reshard with every feature drawn at once. It draws holes, flat ranges and overlaps, and no
// partial sums, whatever `options` says of them.
//
// Faults hide where features meet: a flat range that is read for two boxes which overlap, or a page
// whose packed rows end inside a byte. So each feature is likely here, and none depends on another.
RandomReshard random_reshard(Choices& choices, RandomOptions options = {});

// The arguments of Plan::prepare.
struct Backend {
  Reach sources = Reach::kMemory;
  Reach targets = Reach::kMemory;
  DeviceOptions options;
};

// Callbacks of any kind for the sources if `reads`, and for the targets if `writes`. The sizes are
// small enough to cut a small tensor into many steps, so a run may be refused for want of staging
// or of read_back.
Backend random_backend(Choices& choices, bool reads, bool writes);

}  // namespace testing
SHARDMATH_NAMESPACE_END
