// SPDX-License-Identifier: Apache-2.0
// An Executor on the parallel loop that a program already has.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/options/executor.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The body that a LoopExecutor gives its loop. It suits a loop over indices and one over ranges.
class LoopBody {
 public:
  explicit LoopBody(FunctionRef<void()> take_tasks) : take_tasks_(take_tasks) {}

  void operator()(std::int64_t /*index*/) const { take_tasks_(); }
  void operator()(std::int64_t /*begin*/, std::int64_t /*end*/) const { take_tasks_(); }

 private:
  FunctionRef<void()> take_tasks_;
};

// loop(count, body) calls body(i) for each i in [0, count), or body(begin, end) for ranges that
// cover those, on any threads. It returns when all the calls have.
//
//   LoopExecutor threads(at::get_num_threads(),
//                        [](auto count, auto body) { at::parallel_for(0, count, 1, body); });
//
// The count is a std::int64_t, and at most thread_count. Each call of the body takes tasks until
// none are left, so a slow thread takes fewer even where the loop's own schedule is fixed.
template <class Loop>
class LoopExecutor final : public Executor {
 public:
  // A count below 1 counts as 1.
  LoopExecutor(std::int64_t thread_count, Loop loop)
      : thread_count_(thread_count < 1 ? 1 : static_cast<std::size_t>(thread_count)),
        loop_(std::move(loop)) {}

  std::size_t concurrency() const override { return thread_count_; }

  void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) override {
    std::atomic<std::size_t> taken{0};
    const auto take_tasks = [&] {
      for (std::size_t next = taken++; next < count; next = taken++) task(next);
    };
    const std::size_t threads = count < thread_count_ ? count : thread_count_;
    if (threads > 1) loop_(static_cast<std::int64_t>(threads), LoopBody(take_tasks));
    take_tasks();
  }

 private:
  std::size_t thread_count_;
  Loop loop_;
};

SHARDMATH_NAMESPACE_END
