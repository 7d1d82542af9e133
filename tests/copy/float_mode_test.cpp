// SPDX-License-Identifier: Apache-2.0
// A run's threads need not agree on their floating-point mode.

#include <algorithm>
#include <vector>

#include "convert/float_mode.hpp"
#include "shardmath/plan_copy.hpp"
#include "support/test.hpp"

namespace {

// The first task rounds down and the others up, all with traps on.
class MixedModes : public sm::Executor {
 public:
  std::size_t concurrency() const override { return 3; }
  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    for (std::size_t index = 0; index < count; ++index) {
      const convert_test::HostileFloatMode mode(index == 0 ? FE_DOWNWARD : FE_UPWARD);
      task(index);
    }
  }
};

TEST_CASE("threads with different floating-point modes leave no element out") {
  const sm::Conversion narrow{sm::DType::kF32, sm::DType::kF16};
  const sm::CopyPlan plan = sm::plan_copy({960, 960}, narrow, {}, {}).value();
  const std::vector<float> ones(960 * 960, 1.0F);
  std::vector<std::uint16_t> halves(ones.size());
  MixedModes executor;
  plan.run(ones, halves, {&executor}).value();
  CHECK(std::count(halves.begin(), halves.end(), 0x3c00) == 960 * 960);
}

}  // namespace
