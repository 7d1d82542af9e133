// A global tensor from shards that are already on the host, as when a sharded checkpoint is loaded
// for PyTorch/XLA. The four shards have 3 rows each, but the tensor has only 10.

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <shardmath/shardmath.hpp>
#include <utility>
#include <vector>

namespace sm = shardmath;

namespace {

template <class T>
T value_or_exit(sm::Result<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.error().message() << '\n';
  std::exit(EXIT_FAILURE);
}

}  // namespace

int main() {
  constexpr std::int64_t kDeviceCount = 4;
  constexpr float kPad = -1;
  const sm::Sharding sharding = value_or_exit(sm::parse_hlo_sharding("{devices=[4,1]3,1,0,2}"));
  const std::vector<std::vector<float>> shards = {{12, 13, 14, 15, 16, 17},  // on device 0
                                                  {6, 7, 8, 9, 10, 11},
                                                  {18, 19, kPad, kPad, kPad, kPad},
                                                  {0, 1, 2, 3, 4, 5}};
  std::vector<std::vector<std::int64_t>> shapes(shards.size(), {3, 2});

  const sm::ShapeRange range =
      value_or_exit(sm::global_shape_range(sharding, shapes, kDeviceCount));
  std::cout << "The shards fit any shape from " << sm::to_string(range.smallest) << " to "
            << sm::to_string(range.largest) << ".\n";

  // Without the global shape they are refused, since nothing tells the padding from the data.
  sm::CpuShardOptions options;
  options.global_shape = {10, 2};
  const sm::Layout layout =
      value_or_exit(sm::layout_from_cpu_shards(sharding, shapes, kDeviceCount, options));
  for (const sm::Shard& shard : layout.shards()) {
    std::cout << "Device " << shard.device << " holds " << sm::to_string(shard.box) << ".\n";
  }

  const sm::GatherPlan gather = value_or_exit(sm::plan_gather(layout, sm::Element::of<float>()));
  const std::vector<sm::ConstBytes> sources(shards.begin(), shards.end());
  std::vector<float> tensor(20);
  std::vector<float> expected(20);
  std::iota(expected.begin(), expected.end(), 0.0F);
  if (!gather.run(sources, tensor).ok() || tensor != expected) {
    std::cerr << "The gathered tensor is wrong.\n";
    return EXIT_FAILURE;
  }
  std::cout << "The gathered tensor holds 0 to 19, and no padding.\n";

  shapes[2] = {1, 2};
  const auto refused = sm::layout_from_cpu_shards(sharding, shapes, kDeviceCount, options);
  if (refused.ok()) return EXIT_FAILURE;
  std::cout << "A shard of another shape is refused: " << refused.error().message() << ".\n";
}
