// SPDX-License-Identifier: Apache-2.0
// The callback path: beside the in-memory path, on a simulated device, and its extra memory.

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "flat_loops.hpp"
#include "harness.hpp"
#include "shardmath/device.hpp"
#include "shardmath/thread_executor.hpp"
#include "simulated_device.hpp"

namespace bench {
namespace {

// The baselines write the same target, so it is cleared to see what `work` alone leaves.
void verify_alone(Tensor& tensor, const Work& work) {
  for (const sm::Bytes target : tensor.targets()) std::memset(target.data(), 0, target.size());
  work();
  tensor.verify();
}

// On `rows`, x_shard_memcpy is 1 if the run costs nothing beyond the device's own copies.
void time_blocking(benchmark::State& state, const Workload& workload, Direction direction) {
  Tensor tensor(workload, direction);
  const sm::Plan plan = tensor.plan();
  const std::vector<sm::Bytes> host = {tensor.host};
  const auto read = [&](const sm::ReadRequest& r) -> sm::Result<void> {
    std::memcpy(r.destination.data(), tensor.shards[r.shard].data() + r.byte_offset,
                r.destination.size());
    return {};
  };
  const auto write = [&](const sm::WriteRequest& r) -> sm::Result<void> {
    std::memcpy(tensor.shards[r.shard].data() + r.byte_offset, r.source.data(), r.source.size());
    return {};
  };
  const bool gathers = direction == Direction::kGather;
  const Work by_callback = [&] {
    (gathers ? plan.run(read, host) : plan.run(host, write)).value();
  };
  std::vector<Baseline> baselines = {
      {"in_memory", running(plan, tensor.sources(), tensor.targets())}};
  if (workload.name == "rows") {
    baselines.push_back({"shard_memcpy", [&] { tensor.run_row_loop(); }});
  }
  compare(state, workload.payload_bytes(), by_callback, baselines);
  verify_alone(tensor, by_callback);
}

// Reads every shard into a ring of 16 MiB, all links at once, and unpacks nothing.
void transfer_only(SimulatedDevice& device, const std::vector<sm::Bytes>& shards, Buffer& ring) {
  const std::size_t piece_bytes = ring.size() / SimulatedDevice::kMaxInFlight;
  std::size_t started = 0;
  for (std::size_t at = 0; at < shards[0].size(); at += piece_bytes) {
    for (std::size_t shard = 0; shard < shards.size(); ++shard, ++started) {
      if (started >= SimulatedDevice::kMaxInFlight) device.wait().value();
      sm::ReadRequest request;
      request.shard = shard;
      request.byte_offset = static_cast<std::int64_t>(at);
      request.row_bytes =
          static_cast<std::int64_t>(std::min(piece_bytes, shards[shard].size() - at));
      request.destination = {&ring[started * piece_bytes % ring.size()], request.row_bytes};
      device.start(request).value();
    }
  }
  for (std::size_t i = 0; i < SimulatedDevice::kMaxInFlight; ++i) device.wait().value();
}

// over_slower is our time over the longer of transferring and unpacking. Between them those copy
// the tensor twice, so memory itself allows no better than two_copies: that much, on both cores.
void time_asynchronous(benchmark::State& state, const Workload& workload,
                       int gigabytes_per_second) {
  Tensor tensor(workload, Direction::kGather);
  const auto gather =
      sm::plan_gather(tensor.layout, workload.element, {workload.options()}).value();
  const double bytes_per_second = gigabytes_per_second * 1e9;
  Buffer ring(16 * kMiB);
  const Work overlapped = [&] {
    SimulatedDevice device(tensor.shards, bytes_per_second);
    const auto start = [&](const sm::ReadRequest& request) { return device.start(request); };
    const auto wait = [&](const sm::ReadRequest&) { return device.wait(); };
    gather.run({start, wait}, tensor.host).value();
  };
  const Work transfer = [&] {
    SimulatedDevice device(tensor.shards, bytes_per_second);
    transfer_only(device, tensor.shards, ring);
  };
  const Work unpack = [&] { gather.run(tensor.shards, tensor.host).value(); };
  const Work copies[] = {FlatCopy(workload.payload_bytes()).by(flat_loops()[0]),
                         FlatCopy(workload.payload_bytes()).by(flat_loops()[0])};
  const Work two_copies = [&] {
    std::thread other(copies[1]);
    copies[0]();
    other.join();
  };
  compare(state, workload.payload_bytes(), overlapped,
          {{"transfer", transfer}, {"unpack", unpack}, {"two_copies", two_copies}});
  state.counters["over_slower"] =
      1 / std::max<double>(state.counters["x_transfer"], state.counters["x_unpack"]);
  verify_alone(tensor, overlapped);
}

// Shards that take no memory: each 64-bit element is its own position in the tensor.
class ComputedShards {
 public:
  explicit ComputedShards(const sm::Layout& layout) : layout_(layout) {}

  sm::Result<void> operator()(const sm::ReadRequest& request) const {
    std::byte* at = request.destination.data();
    for_each_value(request, [&](std::int64_t value) { std::memcpy((at += 8) - 8, &value, 8); });
    return {};
  }

  sm::Result<void> operator()(const sm::WriteRequest& request) const {
    const std::byte* at = request.source.data();
    bool agree = true;
    for_each_value(request,
                   [&](std::int64_t value) { agree &= !std::memcmp((at += 8) - 8, &value, 8); });
    written_bytes += request.row_bytes;
    return agree ? sm::Result<void>() : sm::Error(sm::ErrorCode::kDevice, "a wrong value");
  }

  mutable std::atomic<std::int64_t> written_bytes{0};

 private:
  template <class Visit>
  void for_each_value(const sm::DeviceRequest& request, Visit visit) const {
    const sm::BoxView box = layout_.shards()[request.shard].box;
    const std::int64_t width = box.extent[1];
    const std::int64_t pitch = layout_.shape()[1];
    std::int64_t row_start =
        (box.offset[0] + request.byte_offset / 8 / width) * pitch + box.offset[1];
    std::int64_t column = request.byte_offset / 8 % width;
    for (std::int64_t left = request.row_bytes / 8; left > 0; --left) {
      visit(row_start + column);
      if (++column < width) continue;
      column = 0;
      row_start += pitch;
    }
  }

  sm::Layout layout_;
};

std::int64_t heap_bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

// Reports the most that the heap grew, in MiB, looking after each step of each kind of run.
void measure_memory(benchmark::State& state, std::int64_t size_bytes) {
  const sm::Element element = sm::Element::of<std::int64_t>();
  const std::vector<std::int64_t> shape = {size_bytes / 512, 64};
  const sm::Layout columns = Workload{"", shape, {1, 8}, element}.layout();
  const sm::Layout rows = Workload{"", shape, {8, 1}, element}.layout();
  const auto gather = sm::plan_gather(columns, element).value();
  const auto scatter = sm::plan_scatter(columns, element).value();
  const auto reshard = sm::plan_reshard(columns, rows, element).value();
  const ComputedShards column_shards(columns);
  const ComputedShards row_shards(rows);
  const auto at_once = [](const sm::DeviceRequest&) { return sm::Result<void>(); };
  Buffer host(static_cast<std::size_t>(size_bytes));
  sm::ThreadExecutor executor(2);

  sm::DeviceOptions options;
  std::int64_t peak_bytes = 0;
  options.progress = [&](const sm::Progress&) {
    peak_bytes = std::max(peak_bytes, heap_bytes_in_use());
    return true;
  };
  const auto measure = [&](const std::string& name, const Work& work) {
    const std::int64_t before_bytes = peak_bytes = heap_bytes_in_use();
    work();
    require(peak_bytes - before_bytes <= options.max_staging_bytes, name + " exceeded the cap");
    state.counters[name + "_MiB"] = static_cast<double>(peak_bytes - before_bytes) / kMiB;
  };
  while (state.KeepRunning()) {
    measure("async_gather", [&] { gather.run({column_shards, at_once}, host, options).value(); });
    measure("async_scatter", [&] { scatter.run(host, {column_shards, at_once}, options).value(); });
    measure("async_reshard", [&] {
      reshard.run({column_shards, at_once}, {row_shards, at_once}, options).value();
    });
    measure("gather", [&] { gather.run(column_shards, host, options).value(); });
    options.executor = &executor;
    measure("threaded_scatter", [&] { scatter.run(host, column_shards, options).value(); });
  }
  require(column_shards.written_bytes == 2 * size_bytes && row_shards.written_bytes == size_bytes,
          "not every byte was written");
}

[[maybe_unused]] const bool kIsRegistered = [] {
  for (const Direction direction : {Direction::kGather, Direction::kScatter}) {
    for (const Workload& workload : workloads()) {
      add((direction == Direction::kGather ? "blocking_gather/" : "blocking_scatter/") +
              workload.name,
          [=](benchmark::State& state) { time_blocking(state, workload, direction); });
    }
  }
  for (const int speed : {2, 4, 8}) {
    for (const Workload& workload : workloads()) {
      add("async_gather/" + std::to_string(speed) + "GBps/" + workload.name,
          [=](benchmark::State& state) { time_asynchronous(state, workload, speed); });
    }
  }
  for (const std::int64_t size_bytes : {kFullBytes, 10 * kFullBytes}) {
    benchmark::RegisterBenchmark(("memory/" + std::to_string(size_bytes / kMiB) + "MiB").c_str(),
                                 measure_memory, size_bytes)
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace
}  // namespace bench
