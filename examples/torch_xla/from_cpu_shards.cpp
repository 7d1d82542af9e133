// SPDX-License-Identifier: Apache-2.0
// A global tensor from shards that are already on the host, as when a sharded checkpoint is loaded
// for PyTorch/XLA. The four shards have 3 rows each, but the tensor has only 10.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <vector>

namespace sm = shardmath;

int main() {
  constexpr std::int64_t kDeviceCount = 4;
  constexpr float kPad = -1;
  const sm::Sharding sharding = sm::parse_hlo_sharding("{devices=[4,1]3,1,0,2}").value();
  const std::vector<std::vector<float>> shards = {{12, 13, 14, 15, 16, 17},  // on device 0
                                                  {6, 7, 8, 9, 10, 11},
                                                  {18, 19, kPad, kPad, kPad, kPad},
                                                  {0, 1, 2, 3, 4, 5}};
  std::vector<std::vector<std::int64_t>> shapes(shards.size(), {3, 2});

  const sm::ShapeRange range = sm::global_shape_range(sharding, shapes, kDeviceCount).value();
  std::printf("The shards fit any shape from %s to %s.\n", sm::to_string(range.smallest).c_str(),
              sm::to_string(range.largest).c_str());

  // Without the global shape they are refused, since nothing tells the padding from the data.
  sm::CpuShardOptions options;
  options.global_shape = {10, 2};
  const sm::Layout layout =
      sm::layout_from_cpu_shards(sharding, shapes, kDeviceCount, options).value();
  for (const sm::Shard& shard : layout.shards()) {
    std::printf("Device %lld holds %s.\n", static_cast<long long>(shard.device),
                sm::to_string(shard.box).c_str());
  }

  const sm::GatherPlan gather = sm::plan_gather(layout, sm::DType::kF32).value();
  const std::vector<sm::ConstBytes> sources(shards.begin(), shards.end());
  std::vector<float> tensor(20);
  gather.run(sources, tensor).value();
  std::vector<float> expected(20);
  std::iota(expected.begin(), expected.end(), 0.0F);
  if (tensor != expected) {
    std::fputs("The gathered tensor is wrong.\n", stderr);
    return EXIT_FAILURE;
  }
  std::puts("The gathered tensor holds 0 to 19, and no padding.");

  shapes[2] = {1, 2};
  const auto refused = sm::layout_from_cpu_shards(sharding, shapes, kDeviceCount, options);
  if (refused.ok()) return EXIT_FAILURE;
  std::printf("A shard of another shape is refused: %s.\n", refused.error().message().c_str());
}
