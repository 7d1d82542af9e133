// SPDX-License-Identifier: Apache-2.0
// Finds a device's shards, and makes the layout of some devices alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// `list` names them in the message, as in "the device assignment".
inline Result<void> check_distinct_devices(const char* list, Span<std::int64_t> devices) {
  SHARDMATH_TRY(check_shard_count(to_int64(devices.size())));
  Vector<std::int64_t> ids(devices.begin(), devices.end());
  sort_ascending(ids.data(), ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < 0) return invalid(list, " holds the negative id ", ids[i]);
    if (i > 0 && ids[i] == ids[i - 1]) return invalid(list, " lists device ", ids[i], " twice");
  }
  return {};
}

// Where ranks are devices, as in every notation of XLA, the layout's own order serves. Otherwise
// this sorts the shards.
class DeviceSearch {
 public:
  explicit DeviceSearch(const Layout& layout)
      : shards_(layout.shards()), by_rank_(LayoutAccess::rank_order(layout)) {
    if (!by_rank_.ranks_are_devices()) by_device_ = SortedShards<device_of>(shards_);
  }

  Vector<std::uint32_t> find(std::int64_t device) const {
    return by_rank_.ranks_are_devices() ? by_rank_.find(shards_, device)
                                        : by_device_.find(shards_, device);
  }

 private:
  static std::int64_t device_of(const Shard& shard) { return shard.device; }

  Span<Shard> shards_;
  const RankOrder& by_rank_;
  SortedShards<device_of> by_device_;
};

}  // namespace detail

SHARDMATH_DETAIL_API std::vector<std::size_t> Layout::shards_on(std::int64_t device) const {
  const detail::Vector<std::uint32_t> found = detail::DeviceSearch(*this).find(device);
  return {found.begin(), found.end()};
}

SHARDMATH_DETAIL_API Result<Layout> Layout::on_devices(const IntegerList& devices) const {
  const Span<std::int64_t> ids = devices;
  SHARDMATH_TRY(detail::check_distinct_devices("the list of devices", ids));
  const detail::DeviceSearch search(*this);
  detail::Vector<Shard> kept;
  for (const std::int64_t device : ids) {
    const detail::Vector<std::uint32_t> found = search.find(device);
    if (found.empty()) {
      return detail::invalid("device ", device, " holds none of the layout's ", shards_.size(),
                             " shards");
    }
    for (const std::uint32_t shard : found) kept.push_back(shards_[shard]);
  }
  detail::PatchTable patches = detail::make_patch_table(rank(), kept);
  return detail::LayoutAccess::with_some_shards(*this, std::move(kept), std::move(patches));
}

SHARDMATH_NAMESPACE_END
