// SPDX-License-Identifier: Apache-2.0
#include "shardmath/thread_executor.hpp"

#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

#include "support/test.hpp"

TEST_CASE("a thread executor runs each task once") {
  for (const std::size_t thread_count : {0U, 1U, 2U, 5U}) {
    sm::ThreadExecutor executor(thread_count);
    CHECK(executor.concurrency() == (thread_count == 0 ? 1 : thread_count));
    for (const std::size_t count : {0U, 1U, 3U, 100U}) {
      std::vector<int> calls(count);
      executor.parallel_for(count, [&](std::size_t task) { ++calls[task]; });
      CHECK(calls == std::vector<int>(count, 1));
    }
  }
}

TEST_CASE("a thread executor runs as many tasks at once as it says") {
  sm::ThreadExecutor executor(3);
  std::atomic<int> arrived{0};
  executor.parallel_for(3, [&](std::size_t) {
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
  CHECK(arrived == 3);
}

TEST_CASE("a thread executor may be called from several threads and from its own tasks") {
  sm::ThreadExecutor executor(3);
  std::atomic<int> calls{0};
  const auto nest = [&] {
    executor.parallel_for(
        10, [&](std::size_t) { executor.parallel_for(10, [&](std::size_t) { ++calls; }); });
  };
  std::thread other(nest);
  nest();
  other.join();
  CHECK(calls == 200);
}
