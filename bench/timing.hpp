// SPDX-License-Identifier: Apache-2.0
// Times pieces of work in turns, so that they meet the same machine.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace bench {

using Work = std::function<void()>;

// Calls `work` until the clock can tell how long one call takes.
inline double seconds_of(const Work& work) {
  using Clock = std::chrono::steady_clock;
  for (std::int64_t calls = 1;; calls *= 4) {
    const Clock::time_point start = Clock::now();
    for (std::int64_t i = 0; i < calls; ++i) work();
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (elapsed.count() > 2e-3) return elapsed.count() / static_cast<double>(calls);
  }
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// The median over the turns of the baseline's time divided by the work's.
inline double speed_ratio(const Work& work, const Work& baseline, int turns) {
  std::vector<double> ratios(static_cast<std::size_t>(turns));
  for (double& ratio : ratios) {
    const double baseline_seconds = seconds_of(baseline);
    ratio = baseline_seconds / seconds_of(work);
  }
  return median(ratios);
}

}  // namespace bench
