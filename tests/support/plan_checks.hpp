// SPDX-License-Identifier: Apache-2.0
// The comparisons of plans with the reference, as Catch2 assertions.
#pragma once

#include <cstddef>

#include "support/plan_comparison.hpp"
#include "support/test.hpp"

namespace test {

// Runs the tasks last to first, which shows any that depends on another's work.
class BackwardsExecutor : public sm::Executor {
 public:
  std::size_t concurrency() const override { return 5; }
  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    task_count += count;
    while (count > 0) task(--count);
  }

  std::size_t task_count = 0;
};

inline void check_gather(const sm::Layout& layout, sm::Element element, Random& random,
                         const sm::GatherOptions& options = {}, const sm::RunOptions& run = {}) {
  compare_gather(layout, element, random, options, run).value();
}

inline void check_scatter(const sm::Layout& layout, sm::Element element, Random& random,
                          const sm::ScatterOptions& options = {}, const sm::RunOptions& run = {}) {
  compare_scatter(layout, element, random, options, run).value();
}

inline void check_both_ways(const sm::Layout& layout, sm::Element element, Random& random,
                            const sm::HostOptions& options = {}, const sm::RunOptions& run = {}) {
  check_gather(layout, element, random, {options}, run);
  check_scatter(layout, element, random, {options, {}}, run);
}

}  // namespace test
