// SPDX-License-Identifier: Apache-2.0
// Watches this program's heap, and can exhaust it. heap_test.cpp replaces operator new.
#pragma once

#include <atomic>
#include <cstdint>

namespace test {

struct Heap {
  std::atomic<std::int64_t> live_bytes{0};
  std::atomic<std::int64_t> peak_bytes{0};
  std::atomic<std::int64_t> total_bytes{0};
  // Allocations fail once this has counted down to 0. Negative for no limit.
  std::atomic<std::int64_t> allocations_left{-1};
};

inline Heap heap;

// Counts from when it was made.
class HeapWatch {
 public:
  HeapWatch() { heap.peak_bytes = live_bytes_; }

  std::int64_t live_bytes() const { return heap.live_bytes - live_bytes_; }
  std::int64_t peak_bytes() const { return heap.peak_bytes - live_bytes_; }
  std::int64_t total_bytes() const { return heap.total_bytes - total_bytes_; }

 private:
  std::int64_t live_bytes_ = heap.live_bytes;
  std::int64_t total_bytes_ = heap.total_bytes;
};

}  // namespace test
