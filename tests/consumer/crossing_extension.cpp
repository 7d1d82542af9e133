// SPDX-License-Identifier: Apache-2.0
// Built with other flags than crossing_main.cpp, which makes the layout and the plan.
#include <shardmath/plans.hpp>

bool gather_in_extension(const shardmath::Layout& layout, const shardmath::GatherPlan& plan,
                         shardmath::Bytes host) {
  return layout.shards().size() == 2 && plan.run({{"ac", 2}, {"bd", 2}}, host).ok();
}
