// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>

#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Lends a run the caller's threads. The library starts none of its own.
class Executor {
 public:
  virtual ~Executor() = default;

  // How many tasks can usefully run at once.
  virtual std::size_t concurrency() const = 0;

  // Calls task(0) to task(count - 1), each once, on any threads and in any order, and returns when
  // all have. Tasks never wait for each other, so running them one after another is correct too.
  // A large run has more tasks than concurrency(): give each to whichever thread is free.
  virtual void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) = 0;
};

// A large run has up to eight tasks for each thread. Packed targets in memory, and copies that cut
// inside bytes, stay on one thread.
struct RunOptions {
  // Null for the calling thread alone. A copy too small to share stays on that thread anyway.
  Executor* executor = nullptr;
};

SHARDMATH_NAMESPACE_END
