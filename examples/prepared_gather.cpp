// SPDX-License-Identifier: Apache-2.0
// Gathers the same tensor after every step of a training loop. The run through callbacks is worked
// out once, so its cost is known in advance, and its staging is allocated once.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <shardmath/device.hpp>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr std::int64_t kRows = 8192;
constexpr std::int64_t kShardColumns = 16;
constexpr std::int64_t kDeviceCount = 4;
constexpr std::size_t kShardElements = kRows * kShardColumns;

sm::Result<void> gather_after_each_step() {
  SHARDMATH_ASSIGN_OR_RETURN(const auto sharding, sm::parse_hlo_sharding("{devices=[1,4]<=[4]}"));
  SHARDMATH_ASSIGN_OR_RETURN(
      const auto layout,
      sm::make_layout(sharding, {kRows, kDeviceCount * kShardColumns}, kDeviceCount));
  SHARDMATH_ASSIGN_OR_RETURN(const auto plan, sm::plan_gather(layout, sm::Element::of<int>()));
  SHARDMATH_ASSIGN_OR_RETURN(const auto prepared, plan.prepare(sm::Reach::kBlocking));
  const sm::RunCost cost = prepared.cost();
  std::printf("each gather makes %lld reads, through %lld KiB of staging\n",
              static_cast<long long>(cost.read_calls),
              static_cast<long long>(cost.staging_bytes / 1024));

  // A real backend would pin this. Staging counts from its first multiple of 64.
  std::vector<std::byte> staging(static_cast<std::size_t>(cost.staging_bytes) + 63);
  sm::PreparedRunOptions options;
  options.staging = staging;

  std::vector<std::vector<int>> devices(kDeviceCount);
  std::int64_t read_count = 0;
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    const sm::ConstBytes shard = devices[request.shard];
    std::memcpy(request.destination.data(), shard.data() + request.byte_offset,
                request.destination.size());
    ++read_count;
    return {};
  };

  std::vector<int> host(kDeviceCount * kShardElements);
  for (int step = 1; step <= 3; ++step) {
    int value = 10 * step;
    for (std::vector<int>& shard : devices) shard.assign(kShardElements, value++);
    SHARDMATH_TRY(prepared.run(read, {sm::Bytes(host)}, options));
    if (host.front() != 10 * step || host.back() != value - 1 ||
        read_count != step * cost.read_calls) {
      return sm::Error(sm::ErrorCode::kDevice, "the gather is not what was prepared");
    }
  }
  return {};
}

}  // namespace

int main() {
  const sm::Result<void> result = gather_after_each_step();
  if (!result.ok()) std::fprintf(stderr, "%s\n", result.error().message().c_str());
  return result.ok() ? 0 : 1;
}
