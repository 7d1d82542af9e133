// SPDX-License-Identifier: Apache-2.0
// Reports some work beside its baselines, through Google Benchmark.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tensor.hpp"
#include "timing.hpp"

namespace bench {

struct Baseline {
  std::string name;
  Work work;
};

// Reports GB/s of `payload_bytes`, if any, and for each baseline x_NAME: its median time over ours.
// Of baselines that share a name, the fastest counts.
inline void compare(benchmark::State& state, std::int64_t payload_bytes, const Work& work,
                    const std::vector<Baseline>& baselines,
                    const std::function<double(const Work&)>& time = seconds_of) {
  std::vector<double> ours;
  std::vector<std::vector<double>> theirs(baselines.size());
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < baselines.size(); ++i) {
      theirs[i].push_back(time(baselines[i].work));
    }
    ours.push_back(time(work));
    state.SetIterationTime(ours.back());
  }
  if (payload_bytes > 0) {
    state.counters["GB/s"] = static_cast<double>(payload_bytes) / median(ours) / 1e9;
  }
  for (std::size_t i = 0; i < baselines.size(); ++i) {
    const double ratio = median(theirs[i]) / median(ours);
    double& lowest =
        state.counters.try_emplace("x_" + baselines[i].name, ratio).first->second.value;
    lowest = std::min(lowest, ratio);
  }
}

// Registers a benchmark that calls compare(), for that many turns. SHARDMATH_TURNS replaces the
// count: one turn is enough to check the output.
inline void add(const std::string& name, const std::function<void(benchmark::State&)>& body,
                int turns = 5) {
  if (const char* const text = std::getenv("SHARDMATH_TURNS")) turns = std::stoi(text);
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->UseManualTime()
      ->Iterations(turns)
      ->Unit(benchmark::kMicrosecond);
}

using FlatLoop = void (*)(std::byte* target, const std::byte* source, std::size_t size_bytes);

inline void copy_by_memcpy(std::byte* target, const std::byte* source, std::size_t size_bytes) {
  std::memcpy(target, source, size_bytes);
}

// One flat copy, as a baseline. In a virtual machine the same copy can be a third faster between
// one pair of buffers than another, so give it those of the work that it is compared with.
class FlatCopy {
 public:
  FlatCopy(sm::ConstBytes source, sm::Bytes target, std::int64_t size_bytes)
      : source_(source.data()), target_(target.data()), size_bytes_(size_bytes) {}

  // For work that has no such buffers.
  explicit FlatCopy(std::int64_t size_bytes)
      : own_(std::make_shared<Buffer>(patterned_buffer(2 * size_bytes))),
        source_(own_->data()),
        target_(own_->data() + size_bytes),
        size_bytes_(size_bytes) {}

  Baseline by_memcpy() const { return {"memcpy", by(copy_by_memcpy)}; }

  Work by(FlatLoop loop) const {
    return [copy = *this, loop] {
      loop(copy.target_, copy.source_, static_cast<std::size_t>(copy.size_bytes_));
      benchmark::ClobberMemory();
    };
  }

 private:
  std::shared_ptr<Buffer> own_;
  const std::byte* source_;
  std::byte* target_;
  std::int64_t size_bytes_;
};

}  // namespace bench
