// SPDX-License-Identifier: Apache-2.0
// Gathers that fit in the cache, beside the loops that a user would write for them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/device.hpp"

namespace bench {
namespace {

constexpr int kTurns = 21;

// Column shards of `run_bytes` each, as bytes.
struct Columns {
  std::int64_t shard_count;
  std::int64_t run_bytes;
  std::int64_t row_count;

  Workload workload() const {
    return {"columns", {row_count, shard_count * run_bytes / 4}, {1, shard_count}};
  }
};

// For each row and each shard, one move of a fixed size, or two that overlap.
template <std::size_t MoveBytes, bool IsOneMove>
void gather_in_target_order(const Columns& columns, const std::byte* const* shards,
                            std::byte* host) {
  const auto run = static_cast<std::size_t>(columns.run_bytes);
  const auto count = static_cast<std::size_t>(columns.shard_count);
  const std::size_t end = run * static_cast<std::size_t>(columns.row_count);
  for (std::size_t at = 0; at < end; at += run) {
    for (std::size_t shard = 0; shard < count; ++shard, host += run) {
      const std::byte* const source = shards[shard] + at;
      std::memcpy(host, source, MoveBytes);
      if (!IsOneMove) std::memcpy(host + run - MoveBytes, source + run - MoveBytes, MoveBytes);
    }
  }
}

auto loop_in_target_order(std::int64_t run_bytes) {
  if (run_bytes == 16) return gather_in_target_order<16, true>;
  if (run_bytes < 32) return gather_in_target_order<16, false>;
  if (run_bytes == 32) return gather_in_target_order<32, true>;
  return run_bytes < 64 ? gather_in_target_order<32, false> : gather_in_target_order<64, true>;
}

void copy_rows(const Columns& columns, const std::byte* shard, std::size_t number,
               std::byte* host) {
  const auto run = static_cast<std::size_t>(columns.run_bytes);
  const std::size_t pitch = run * static_cast<std::size_t>(columns.shard_count);
  for (std::size_t row = 0; row < static_cast<std::size_t>(columns.row_count); ++row) {
    std::memcpy(host + row * pitch + number * run, shard + row * run, run);
  }
}

// Each contender must leave the right bytes by itself.
void check_and_compare(benchmark::State& state, Tensor& tensor, const Work& work,
                       const Baseline& baseline) {
  for (const Work* contender : {&work, &baseline.work}) {
    std::fill(tensor.host.begin(), tensor.host.end(), std::byte{0});
    (*contender)();
    tensor.verify();
  }
  compare(state, static_cast<std::int64_t>(tensor.host.size()), work, {baseline});
}

void beside_target_order(benchmark::State& state, const Columns& columns) {
  Tensor tensor(columns.workload(), Direction::kGather);
  std::vector<const std::byte*> shards;
  shards.reserve(tensor.shards.size());
  for (const sm::Bytes shard : tensor.shards) shards.push_back(shard.data());
  const auto loop = loop_in_target_order(columns.run_bytes);
  check_and_compare(state, tensor, tensor.bind(),
                    {"target_order", [&] { loop(columns, shards.data(), tensor.host.data()); }});
}

void beside_row_memcpy(benchmark::State& state, const Columns& columns) {
  Tensor tensor(columns.workload(), Direction::kGather);
  const auto plan = sm::plan_gather(tensor.layout, sm::Element::of<float>()).value();
  const Work by_rows = [&] {
    for (std::size_t i = 0; i < tensor.shards.size(); ++i) {
      copy_rows(columns, tensor.shards[i].data(), i, tensor.host.data());
    }
  };
  check_and_compare(state, tensor, [&] { plan.run(tensor.shards, tensor.host).value(); },
                    {"row_memcpy", by_rows});
}

// The loop reads each shard whole, through the same callback, and then copies its rows.
void through_a_reader(benchmark::State& state, const Columns& columns, bool is_prepared) {
  Tensor tensor(columns.workload(), Direction::kGather);
  const sm::DeviceReader reader([&](const sm::ReadRequest& request) -> sm::Result<void> {
    std::memcpy(request.destination.data(),
                tensor.shards[request.shard].data() + request.byte_offset,
                request.destination.size());
    return {};
  });
  Buffer staging(tensor.shards[0].size());
  const Work by_loop = [&] {
    sm::ReadRequest request;
    request.destination = staging;
    for (; request.shard < tensor.shards.size(); ++request.shard) {
      reader.start(request).value();
      copy_rows(columns, staging.data(), request.shard, tensor.host.data());
    }
  };
  const auto plan = sm::plan_gather(tensor.layout, sm::Element::of<float>()).value();
  const sm::PreparedRun prepared = plan.prepare(sm::Reach::kBlocking).value();
  const Work by_plan = [&] { plan.run(reader, tensor.host).value(); };
  const Work by_prepared_run = [&] { prepared.run(reader, {sm::Bytes(tensor.host)}).value(); };
  check_and_compare(state, tensor, is_prepared ? by_prepared_run : by_plan, {"read_loop", by_loop});
}

std::string name_of(const std::string& family, const Columns& columns) {
  const std::int64_t size_bytes = columns.shard_count * columns.run_bytes * columns.row_count;
  const std::string size = size_bytes < kKiB
                               ? std::to_string(size_bytes) + "B"
                               : std::to_string((size_bytes + kKiB / 2) / kKiB) + "KiB";
  return family + "/" + size + "/" + std::to_string(columns.shard_count) + "x" +
         std::to_string(columns.run_bytes) + "B";
}

[[maybe_unused]] const bool kIsRegistered = [] {
  for (const std::int64_t size_bytes : {256 * kKiB, kMiB, 4 * kMiB}) {
    for (const std::int64_t shard_count : {4, 8, 12}) {
      for (const std::int64_t run_bytes : {16, 24, 32, 36, 64}) {
        const Columns columns{shard_count, run_bytes, size_bytes / (shard_count * run_bytes)};
        add(
            name_of("columns", columns),
            [=](benchmark::State& state) { beside_target_order(state, columns); }, kTurns);
      }
    }
  }
  for (const Columns columns : {Columns{8, 8, 8}, {6, 12, 7}, {8, 16, 4}, {8, 32, 2}, {8, 64, 1}}) {
    add(
        name_of("kept_plan", columns),
        [=](benchmark::State& state) { beside_row_memcpy(state, columns); }, kTurns);
  }
  for (const Columns columns : {Columns{8, 32, 64}, {8, 64, 1024}, {8, 256, 256}}) {
    for (const bool is_prepared : {false, true}) {
      add(
          name_of(is_prepared ? "prepared" : "reader", columns),
          [=](benchmark::State& state) { through_a_reader(state, columns, is_prepared); }, kTurns);
    }
  }
  return true;
}();

}  // namespace
}  // namespace bench
