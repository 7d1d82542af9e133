// An Executor on std::thread, for programs that have no pool of their own. Opt-in: shardmath.hpp
// does not include it.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include "shardmath/plans/executor.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Any number of threads may call parallel_for at once, and so may its tasks. It allocates nothing.
class ThreadExecutor final : public Executor {
 public:
  // The count includes the thread that calls parallel_for, so 0 and 1 both start none. More
  // than 256, such as a negative number that was converted, count as 256.
  explicit ThreadExecutor(std::size_t thread_count) : ThreadExecutor() {
    if (thread_count > kMostThreads) thread_count = kMostThreads;
    while (threads_.size() + 1 < thread_count) threads_.emplace_back([this] { serve(); });
  }

  ThreadExecutor(const ThreadExecutor&) = delete;
  ThreadExecutor& operator=(const ThreadExecutor&) = delete;

  ~ThreadExecutor() override {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      is_stopping_ = true;
    }
    has_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::size_t concurrency() const override { return threads_.size() + 1; }

  // A task that throws ends the program. The library's own tasks never do.
  void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) override {
    if (count == 0) return;
    Batch batch{task, count};
    std::unique_lock<std::mutex> lock(mutex_);
    *link_to(nullptr) = &batch;
    has_work_.notify_all();
    while (batch.started < count) run_next_task(batch, lock);
    batch_finished_.wait(lock, [&] { return batch.finished == count; });
  }

 private:
  static constexpr std::size_t kMostThreads = 256;

  // One call of parallel_for, on its caller's stack. It is queued while it has tasks to start.
  struct Batch {
    FunctionRef<void(std::size_t)> task;
    std::size_t count;
    std::size_t started = 0;
    std::size_t finished = 0;
    Batch* next = nullptr;
  };

  // Delegating to this makes the destructor join the other threads if one fails to start.
  ThreadExecutor() = default;

  Batch** link_to(const Batch* batch) {
    Batch** link = &queue_;
    while (*link != batch) link = &(*link)->next;
    return link;
  }

  void run_next_task(Batch& batch, std::unique_lock<std::mutex>& lock) noexcept {
    const std::size_t index = batch.started++;
    if (batch.started == batch.count) *link_to(&batch) = batch.next;
    lock.unlock();
    batch.task(index);
    lock.lock();
    if (++batch.finished == batch.count) batch_finished_.notify_all();
  }

  void serve() {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      has_work_.wait(lock, [this] { return queue_ != nullptr || is_stopping_; });
      if (queue_ == nullptr) return;
      run_next_task(*queue_, lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable batch_finished_;
  Batch* queue_ = nullptr;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

SHARDMATH_NAMESPACE_END
