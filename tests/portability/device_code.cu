// SPDX-License-Identifier: Apache-2.0
// The arithmetic in a kernel, on values known only at run time. nvcc only warns when device code
// calls a host function, so this is compiled with -Werror all-warnings.
#include <cstdint>
#include <shardmath/tiling.hpp>

namespace sm = shardmath;

template <class Split>
__device__ std::int64_t use_all_of(const Split& split, std::int64_t i) {
  const Split splits[] = {split, split};
  const sm::TileGrid<Split, 2> grid(splits);
  const sm::BasicBox<2> box = grid.box(i);
  const sm::Box shared = sm::intersect(box, grid.box(0));
  return split.size() + split.part_count() + (split.part(i) != split.part(0)) + grid.tile_count() +
         grid.tile_at(grid.coordinates(i)) + grid.padding(i)[0] + grid.locate(box.offset).tile +
         grid.split(0).size() + (grid.shape() != grid.tiles_per_dim()) + shared.end(0) +
         shared.empty() + sm::overlaps(box, shared) + (box != shared);
}

__global__ void arithmetic(const std::int64_t* values, std::size_t rank, std::int64_t* results) {
  const std::int64_t i = threadIdx.x;
  const sm::DimsView shape(values, rank);
  const sm::DimsView tiles(values + rank, rank);
  const sm::IotaOrder<> order(tiles, {1, 0});
  results[i] = use_all_of(sm::CeilSplit(shape[0], tiles[0]), i) +
               use_all_of(sm::BalancedSplit(shape[0], tiles[0]), i) +
               use_all_of(sm::NestedCeilSplit(shape[0], tiles), i) +
               use_all_of(sm::ExplicitSplit(shape), i) +
               sm::TileGrid<sm::CeilSplit>(shape, tiles).box(order.position_of(i)).offset[0] +
               order.device_at(i) + order.size() +
               sm::flatten_index(sm::unflatten_index(i, shape), shape);
}
