// SPDX-License-Identifier: Apache-2.0
// An Executor on std::thread, for programs that have no pool of their own.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include "shardmath/options/executor.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Any number of threads may call parallel_for at once, and so may its tasks. It allocates nothing.
// Each task goes to the first thread that is free.
class ThreadExecutor final : public Executor {
 public:
  // The count includes the thread that calls parallel_for, so 0 and 1 both start none. More
  // than 256, such as a negative number that was converted, count as 256.
  explicit ThreadExecutor(std::size_t thread_count);

  ThreadExecutor(const ThreadExecutor&) = delete;
  ThreadExecutor& operator=(const ThreadExecutor&) = delete;
  inline ~ThreadExecutor() override;

  std::size_t concurrency() const override { return threads_.size() + 1; }

  // A task that throws ends the program. The library's own tasks never do.
  inline void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) override;

 private:
  struct Batch;

  // Delegating to this makes the destructor join the other threads if one fails to start.
  ThreadExecutor() = default;

  Batch** link_to(const Batch* batch);
  void run_next_task(Batch& batch, std::unique_lock<std::mutex>& lock) noexcept;
  void serve();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable batch_finished_;
  Batch* queue_ = nullptr;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

SHARDMATH_NAMESPACE_END
