// SPDX-License-Identifier: Apache-2.0
// Threads that are lent through a loop, and how a run is shared among threads.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <thread>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "shardmath/thread_executor.hpp"
#include "shardmath/unstable/tuning.hpp"
#include "support/test.hpp"

namespace lent_threads_test {
namespace {

// A thread for each index, as a fixed schedule has.
void on_own_threads(std::int64_t count, sm::LoopBody body) {
  std::vector<std::thread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) threads.emplace_back([=] { body(i); });
  for (std::thread& thread : threads) thread.join();
}

// Ends only if the other thread takes every task but the first.
void hold_up_one_thread(sm::Executor& two_threads) {
  std::atomic<int> finished{0};
  two_threads.parallel_for(16, [&](std::size_t task) {
    while (task == 0 && finished < 15) std::this_thread::yield();
    ++finished;
  });
  CHECK(finished == 16);
}

class CountingExecutor final : public sm::Executor {
 public:
  explicit CountingExecutor(std::size_t thread_count) : thread_count_(thread_count) {}

  std::size_t concurrency() const override { return thread_count_; }
  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    task_count = count;
    while (count > 0) task(--count);
  }

  std::size_t task_count = 0;

 private:
  std::size_t thread_count_;
};

TEST_CASE("a loop executor runs each task once, on no more threads than it was lent") {
  for (const std::int64_t thread_count : {-1, 1, 2, 5}) {
    sm::LoopExecutor by_index(thread_count, on_own_threads);
    sm::LoopExecutor by_range(thread_count, [&](auto count, auto body) {
      CHECK(count <= thread_count);
      body(0, count);
    });
    CHECK(by_index.concurrency() == static_cast<std::size_t>(thread_count < 1 ? 1 : thread_count));
    for (const std::size_t count : {0U, 1U, 3U, 100U}) {
      std::vector<int> calls(count);
      by_index.parallel_for(count, [&](std::size_t task) { ++calls[task]; });
      by_range.parallel_for(count, [&](std::size_t task) { ++calls[task]; });
      CHECK(calls == std::vector<int>(count, 2));
    }
  }
}

TEST_CASE("a slow thread keeps no task from the others") {
  sm::LoopExecutor loop(2, on_own_threads);
  hold_up_one_thread(loop);
  sm::ThreadExecutor pool(2);
  hold_up_one_thread(pool);
}

TEST_CASE("only a large run is shared in more parts than threads") {
  const auto parts_of = [](std::int64_t size_bytes, std::size_t thread_count) {
    const auto layout = make_layout(sm::Sharding::maximal(0).value(), {size_bytes}).value();
    std::vector<std::uint8_t> shard(static_cast<std::size_t>(size_bytes));
    std::iota(shard.begin(), shard.end(), std::uint8_t{1});
    std::vector<std::uint8_t> host(shard.size());
    sm::GatherOptions options;
    sm::Tuning tuning;
    tuning.task_bytes = 1024;
    options.copy.tuning = tuning;
    CountingExecutor executor(thread_count);
    const auto plan = plan_gather(layout, sm::Element::bytes(1), options).value();
    plan.run({shard}, host, {&executor}).value();
    CHECK((host == shard));
    return executor.task_count;
  };
  CHECK(parts_of(1 << 10, 2) == 0);
  CHECK(parts_of(1 << 12, 8) == 4);
  CHECK(parts_of(1 << 13, 2) == 2);
  CHECK(parts_of(1 << 14, 2) == 4);
  CHECK(parts_of(1 << 18, 2) == 16);
  CHECK(parts_of(1 << 18, 1) == 0);
}

}  // namespace
}  // namespace lent_threads_test
