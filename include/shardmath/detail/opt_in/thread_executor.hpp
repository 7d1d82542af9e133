// SPDX-License-Identifier: Apache-2.0
// A queue of batches, whose tasks the threads take in turn.
#pragma once

#include <cstddef>
#include <mutex>
#include <thread>

#include "shardmath/opt_in/thread_executor.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One call of parallel_for, on its caller's stack. It is queued while it has tasks to start.
struct ThreadExecutor::Batch {
  FunctionRef<void(std::size_t)> task;
  std::size_t count;
  std::size_t started = 0;
  std::size_t finished = 0;
  Batch* next = nullptr;
};

inline ThreadExecutor::ThreadExecutor(std::size_t thread_count) : ThreadExecutor() {
  constexpr std::size_t kMostThreads = 256;
  if (thread_count > kMostThreads) thread_count = kMostThreads;
  while (threads_.size() + 1 < thread_count) threads_.emplace_back([this] { serve(); });
}

inline ThreadExecutor::~ThreadExecutor() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

inline void ThreadExecutor::parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) {
  if (count == 0) return;
  Batch batch{task, count};
  std::unique_lock<std::mutex> lock(mutex_);
  *link_to(nullptr) = &batch;
  has_work_.notify_all();
  while (batch.started < count) run_next_task(batch, lock);
  batch_finished_.wait(lock, [&] { return batch.finished == count; });
}

inline ThreadExecutor::Batch** ThreadExecutor::link_to(const Batch* batch) {
  Batch** link = &queue_;
  while (*link != batch) link = &(*link)->next;
  return link;
}

inline void ThreadExecutor::run_next_task(Batch& batch,
                                          std::unique_lock<std::mutex>& lock) noexcept {
  const std::size_t index = batch.started++;
  if (batch.started == batch.count) *link_to(&batch) = batch.next;
  lock.unlock();
  batch.task(index);
  lock.lock();
  if (++batch.finished == batch.count) batch_finished_.notify_all();
}

inline void ThreadExecutor::serve() {
  std::unique_lock<std::mutex> lock(mutex_);
  for (;;) {
    has_work_.wait(lock, [this] { return queue_ != nullptr || is_stopping_; });
    if (queue_ == nullptr) return;
    run_next_task(*queue_, lock);
  }
}

SHARDMATH_NAMESPACE_END
