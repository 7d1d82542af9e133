// SPDX-License-Identifier: Apache-2.0
// Uses sharding_util.hpp as two hosts would. The tensor's 5 rows are cut in two, and each
// half is on two of four devices.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "sharding_util.hpp"

namespace sm = shardmath;

namespace {

// Whether the tensor came back whole, and from the host's own shards only if `holds_all`.
bool round_trip(const std::vector<std::int64_t>& devices, bool holds_all) {
  const std::string sharding = to_op_sharding(
      sm::parse_hlo_sharding("{devices=[2,2]0,1,2,3 last_tile_dim_replicate}").value());
  const sm::Dims shape{5, 2};
  const sm::Element element = sm::Element::of<float>();
  std::vector<float> tensor(10);
  std::iota(tensor.begin(), tensor.end(), 1.0F);

  const sm::Layout local = sharding_util::local_layout(sharding, shape, devices).value();
  for (const sm::Shard& shard : local.shards()) {
    std::printf("Device %lld holds replica %lld of %s.\n", static_cast<long long>(shard.device),
                static_cast<long long>(shard.replica), sm::to_string(shard.box).c_str());
  }

  std::vector<std::vector<float>> shards;
  const auto allocate = [&](sm::DimsView shard_shape) -> sm::Bytes {
    return shards.emplace_back(static_cast<std::size_t>(sm::element_count(shard_shape)));
  };
  sharding_util::shard_tensor(local, element, tensor, /*padded=*/true, allocate).value();

  std::vector<float> back(tensor.size());
  bool fell_back = false;
  const auto replicate_on_devices = [&] {
    std::puts("Another host holds the rest, so the devices must fetch it.");
    fell_back = true;
    back = tensor;
    return sm::Result<void>();
  };
  const std::vector<sm::ConstBytes> sources(shards.begin(), shards.end());
  sharding_util::to_host(local, element, sources, back, replicate_on_devices).value();
  return back == tensor && fell_back != holds_all &&
         sharding_util::shard_shape(sharding, shape).value() == sm::Dims{3, 2};
}

}  // namespace

int main() {
  const bool is_right =
      round_trip({3, 0}, /*holds_all=*/true) && round_trip({2, 3}, /*holds_all=*/false);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
