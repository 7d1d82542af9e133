// SPDX-License-Identifier: Apache-2.0
// A file that uses only the arithmetic.
#include <cstdint>
#include <shardmath/tiling.hpp>

namespace sm = shardmath;

sm::Box box_of(sm::DimsView shape, sm::DimsView tiles_per_dim, std::int64_t device) {
  const sm::IotaOrder<> order({2, 4}, {1, 0});
  return sm::TileGrid<sm::CeilSplit>(shape, tiles_per_dim).box(order.position_of(device));
}

std::int64_t tile_of(sm::DimsView shape, sm::DimsView tiles_per_dim, sm::DimsView index) {
  return sm::TileGrid<sm::CeilSplit>(shape, tiles_per_dim).locate(index).tile;
}
