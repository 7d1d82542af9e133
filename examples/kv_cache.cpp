// SPDX-License-Identifier: Apache-2.0
// Shards a KV cache by heads, scatters it, gathers it back and verifies every element.
//
//   kv_cache [TOKENS]

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <shardmath/draw.hpp>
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

template <class Copy>
void print_best_speed(const char* name, std::int64_t size_bytes, Copy copy) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int turn = 0; turn < 5; ++turn) {
    const Clock::time_point start = Clock::now();
    copy();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  std::printf("%-8s %5.1f GB/s\n", name, static_cast<double>(size_bytes) / best.count() / 1e9);
}

// Device h must hold head h of every layer and token.
bool hold_their_heads(const std::vector<Buffer>& devices, const Buffer& cache) {
  for (std::size_t row = 0; row < cache.size() / kHeadSize; ++row) {
    const Bfloat16* const held = &devices[row % kHeads][row / kHeads * kHeadSize];
    if (!std::equal(held, held + kHeadSize, &cache[row * kHeadSize])) return false;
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
  std::printf("%s\n", sm::draw_table(layout).c_str());

  const sm::ScatterPlan scatter = sm::plan_scatter(layout, sm::DType::kBF16).value();
  const sm::GatherPlan gather = sm::plan_gather(layout, sm::DType::kBF16).value();

  Buffer cache(static_cast<std::size_t>(sm::element_count(layout.shape())));
  for (std::size_t i = 0; i < cache.size(); ++i)
    cache[i] = static_cast<Bfloat16>(i * 2654435761U >> 13);
  std::vector<Buffer> devices;
  for (const sm::Shard& shard : layout.shards()) {
    devices.emplace_back(static_cast<std::size_t>(sm::element_count(shard.buffer_shape)));
  }
  const std::vector<sm::Bytes> shards(devices.begin(), devices.end());
  Buffer gathered(cache.size());

  const std::int64_t size_bytes = gather.host_bytes();
  print_best_speed("scatter", size_bytes, [&] { scatter.run(cache, shards).value(); });
  print_best_speed("gather", size_bytes, [&] { gather.run(shards, gathered).value(); });
  const bool is_right = hold_their_heads(devices, cache) && gathered == cache;
  print_best_speed("memcpy", size_bytes, [&] {
    std::memcpy(gathered.data(), cache.data(), static_cast<std::size_t>(size_bytes));
  });

  // Compared again so that the compiler must keep the memcpy.
  if (!is_right || gathered != cache) {
    std::puts("WRONG");
    return 1;
  }
  std::printf("verified all %zu elements\n", cache.size());
}
