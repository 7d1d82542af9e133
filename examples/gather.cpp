// SPDX-License-Identifier: Apache-2.0
// Gathers a KV cache whose heads are on eight devices, verifies every element, and prints the speed
// beside memcpy's. With the default of 4096 tokens, the cache takes 256 MiB.
//
//   gather [TOKENS]

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

using Bfloat16 = std::uint16_t;
using Buffer = std::vector<Bfloat16>;

constexpr std::int64_t kLayers = 32;
constexpr std::int64_t kHeads = 8;
constexpr std::int64_t kHeadSize = 128;

double best_seconds(sm::FunctionRef<void()> copy) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int turn = 0; turn < 5; ++turn) {
    const Clock::time_point start = Clock::now();
    copy();
    const std::chrono::duration<double> taken = Clock::now() - start;
    if (turn == 0 || taken.count() < best) best = taken.count();
  }
  return best;
}

// Head h of every layer and token must have come from device h.
bool has_every_head(const Buffer& cache, const Buffer& devices) {
  const std::size_t shard_elements = devices.size() / kHeads;
  for (std::size_t row = 0; row < cache.size() / kHeadSize; ++row) {
    const Bfloat16* const held = &devices[row % kHeads * shard_elements + row / kHeads * kHeadSize];
    if (std::memcmp(&cache[row * kHeadSize], held, kHeadSize * sizeof(Bfloat16)) != 0) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t tokens = argc > 1 ? std::atoll(argv[1]) : 4096;
  if (tokens < 1 || tokens > 32768) {
    std::fprintf(stderr, "the token count must be from 1 to 32768, not '%s'\n", argv[1]);
    return 2;
  }

  const sm::Sharding sharding = sm::parse_hlo_sharding("{devices=[1,1,8,1]<=[8]}").value();
  const sm::Layout layout =
      sm::make_layout(sharding, {kLayers, tokens, kHeads, kHeadSize}, /*device_count=*/8).value();
  const sm::GatherPlan gather = sm::plan_gather(layout, sm::DType::kBF16).value();
  std::puts(sm::to_string(layout).c_str());

  // The shards may be anywhere. Here they lie end to end, so that one memcpy can read them all.
  const auto size_bytes = static_cast<std::size_t>(gather.host_bytes());
  Buffer devices(size_bytes / sizeof(Bfloat16));
  for (std::size_t i = 0; i < devices.size(); ++i) {
    devices[i] = static_cast<Bfloat16>(i * 2654435761U >> 13);
  }
  std::vector<sm::ConstBytes> shards(kHeads);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    shards[i] = sm::ConstBytes(&devices[i * (devices.size() / kHeads)], size_bytes / kHeads);
  }

  Buffer cache(devices.size());
  const double gather_seconds = best_seconds([&] { gather.run(shards, cache).value(); });
  const bool is_right = has_every_head(cache, devices);
  const double memcpy_seconds =
      best_seconds([&] { std::memcpy(cache.data(), devices.data(), size_bytes); });

  // The second comparison makes the compiler keep the memcpy.
  if (!is_right || cache != devices) {
    std::fputs("The result is wrong.\n", stderr);
    return 1;
  }
  const double gigabytes = static_cast<double>(size_bytes) / 1e9;
  std::printf("gathered %zu MiB, and verified every element\n", size_bytes >> 20);
  std::printf("gather %5.1f GB/s\n", gigabytes / gather_seconds);
  std::printf("memcpy %5.1f GB/s\n", gigabytes / memcpy_seconds);
}
