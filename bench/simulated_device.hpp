// SPDX-License-Identifier: Apache-2.0
// Eight devices of fixed bandwidth and latency, whose bytes one thread of their own moves.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "shardmath/device.hpp"
#include "workloads.hpp"

namespace bench {

// Each shard has a link that carries one read at a time. A read ends `latency` after the link has
// carried it, or when the thread has copied it if that is later. Both sides spin, since sleeping is
// coarser than a latency, so it needs a second core.
class SimulatedDevice {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds kLatency{20};
  static constexpr std::size_t kMaxInFlight = 64;

  // The links share the bandwidth equally, so only a reader that keeps them all busy gets it.
  SimulatedDevice(const std::vector<sm::Bytes>& shards, double bytes_per_second)
      : shards_(shards),
        link_bytes_per_second_(bytes_per_second / static_cast<double>(shards.size())),
        link_free_at_(shards.size()),
        engine_([this] { copy_until_stopped(); }) {
    keep_threads_apart();
  }

  ~SimulatedDevice() {
    is_stopping_ = true;
    engine_.join();
    sched_setaffinity(0, sizeof(allowed_cores_), &allowed_cores_);
  }

  sm::Result<void> start(const sm::ReadRequest& request) {
    const std::chrono::duration<double> on_link(static_cast<double>(request.row_bytes) /
                                                link_bytes_per_second_);
    Clock::time_point& free_at = link_free_at_[request.shard];
    free_at =
        std::max(free_at, Clock::now()) + std::chrono::duration_cast<Clock::duration>(on_link);
    reads_[started_ % kMaxInFlight] = {request, free_at + kLatency};
    ++started_;
    return {};
  }

  // For the oldest read.
  sm::Result<void> wait() {
    const Clock::time_point ends_at = reads_[waited_ % kMaxInFlight].ends_at;
    for (++waited_; copied_ < waited_ || Clock::now() < ends_at;) {
    }
    return {};
  }

 private:
  struct Read {
    sm::ReadRequest request;
    Clock::time_point ends_at;
  };

  // A new thread may start on its parent's core, and the two would spin there in turns.
  void keep_threads_apart() {
    sched_getaffinity(0, sizeof(allowed_cores_), &allowed_cores_);
    if (CPU_COUNT(&allowed_cores_) < 2) return;
    const auto core = static_cast<std::size_t>(sched_getcpu());
    cpu_set_t cores = allowed_cores_;
    CPU_CLR(core, &cores);
    pthread_setaffinity_np(engine_.native_handle(), sizeof(cores), &cores);
    CPU_XOR(&cores, &cores, &allowed_cores_);
    sched_setaffinity(0, sizeof(cores), &cores);
  }

  void copy_until_stopped() {
    // Like a DMA engine, it writes whole lines to memory without reading them first.
    const sm::StridedCopyOptions options{{sm::InstructionSet::kBest, sm::Streaming::kAlways}, {}};
    while (!is_stopping_) {
      if (copied_ == started_) continue;
      const sm::ReadRequest& read = reads_[copied_ % kMaxInFlight].request;
      sm::strided_copy({read.row_bytes}, sm::Element::bytes(1),
                       {shards_[read.shard].data() + read.byte_offset, {1}},
                       {read.destination.data(), {1}}, options)
          .value();
      ++copied_;
    }
  }

  const std::vector<sm::Bytes>& shards_;
  double link_bytes_per_second_;
  std::vector<Clock::time_point> link_free_at_;
  Read reads_[kMaxInFlight];
  std::size_t waited_ = 0;
  std::atomic<std::size_t> started_{0};
  std::atomic<std::size_t> copied_{0};
  std::atomic<bool> is_stopping_{false};
  cpu_set_t allowed_cores_ = {};
  std::thread engine_;
};

}  // namespace bench
