// SPDX-License-Identifier: Apache-2.0
// The threads of one call.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <shardmath/thread_executor.hpp>
#include <system_error>
#include <thread>

#include "values.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace native {

// Starts threads only for a copy that the library finds large enough to share, and ends them with
// it. No pool outlives a call, so a fork or a change of affinity needs no care.
class Threads final : public sm::Executor {
 public:
  // Without a count, one for each core that the calling thread may use.
  explicit Threads(std::optional<std::int64_t> count) : count_(count) {
    if (count && *count < 1) {
      refuse(sm::ErrorCode::kInvalidArgument, "threads is {}, but must be at least 1", *count);
    }
  }

  // A small copy is spared the system call that counts the cores.
  sm::RunOptions options_for(std::int64_t size_bytes) {
    constexpr std::int64_t kLeastSharedBytes = std::int64_t{64} << 10;
    return {size_bytes < kLeastSharedBytes ? nullptr : this};
  }

  std::size_t concurrency() const override {
    return count_ ? static_cast<std::size_t>(*count_) : usable_cores();
  }

  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    std::optional<sm::ThreadExecutor> executor;
    try {
      executor.emplace(std::min(count, concurrency()));
    } catch (const std::system_error&) {
      // The process may start no more threads, so this one does all the work.
      executor.emplace(1);
    }
    executor->parallel_for(count, task);
  }

 private:
  static std::size_t usable_cores() {
#ifdef __linux__
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
      return static_cast<std::size_t>(CPU_COUNT(&cores));
    }
#endif
    return std::max(std::thread::hardware_concurrency(), 1U);
  }

  std::optional<std::int64_t> count_;
};

}  // namespace native
