// SPDX-License-Identifier: Apache-2.0
// The layout of a lone buffer, such as the host's in a gather.
#pragma once

#include <cstddef>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/layout/layout_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One shard, on device 0, which holds `box` with no padding. The caller has checked both.
SHARDMATH_DETAIL_NOINLINE inline Layout one_shard_layout(DimsView shape, BoxView box) {
  BoxList boxes(shape.size());
  boxes.reserve(1);
  boxes.push_back(box);
  auto data = Shared<LayoutData>::make(shape, std::move(boxes));
  PatchTable& patches = data->patches;
  patches.holders.push_back({0, 0});
  data->shards.push_back(ShardAccess::make(0, {}, patches.box(0), patches.box(0).extent));
  return LayoutAccess::wrap(std::move(data));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
