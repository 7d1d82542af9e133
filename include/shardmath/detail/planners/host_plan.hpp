// SPDX-License-Identifier: Apache-2.0
// What a gather and a scatter share: one side is the host buffer, a layout of one shard.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/one_shard_layout.hpp"
#include "shardmath/detail/plans/option_hashes.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/plans/host_options.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline bool same_host_options(const HostOptions& a, const HostOptions& b) {
  return a.host == b.host && a.shards == b.shards && a.window == b.window &&
         a.addressable_devices == b.addressable_devices && a.copy == b.copy;
}

inline Hasher hash_host_options(const HostOptions& options) {
  Hasher hasher;
  add_to_hash(hasher, options.host);
  add_to_hash(hasher, options.shards);
  if (options.window) hasher.add(options.window->offset).add(options.window->extent);
  if (options.addressable_devices) hasher.add(*options.addressable_devices);
  add_to_hash(hasher, options.copy);
  return hasher;
}

class AddressableDevices {
 public:
  explicit AddressableDevices(const HostOptions& options) : is_all_(!options.addressable_devices) {
    if (is_all_) return;
    sorted_.append(*options.addressable_devices);
    sort_ascending(sorted_.data(), sorted_.size());
  }

  bool contain(const Shard& shard) const {
    return is_all_ || std::binary_search(sorted_.begin(), sorted_.end(), shard.device);
  }

 private:
  bool is_all_;
  Vector<std::int64_t> sorted_;
};

// The host buffer's only piece, which is the window.
inline constexpr Holder kHostPiece = {0, 0};

inline BoxView window_of(const Side& host) { return host.layout().shards()[0].box; }

inline Side host_side(const Layout& shards, BoxView window, Element element, Access access) {
  return {one_shard_layout(shards.shape(), window),
          element,
          access,
          {"the host buffer", /*is_numbered=*/false}};
}

inline Side shard_side(const Layout& layout, Element element, Access access) {
  return {layout, element, access, {"shard"}};
}

inline Result<BoxView> checked_window(const Layout& layout, const HostOptions& options) {
  if (!options.window) return whole_box(layout.shape());
  if (lies_within(*options.window, layout.shape())) return BoxView(*options.window);
  return outside_error("the window", *options.window, layout.shape());
}

// A shard is a range of the host buffer if that range has every element in the same place, and the
// shard holds nothing else. With tiles, that may take several nests.
SHARDMATH_DETAIL_NOINLINE inline std::optional<ByteRange> find_host_range(const PlanData& plan,
                                                                          bool is_gather,
                                                                          std::size_t shard) {
  const Side& shards = plan.side(/*is_target=*/!is_gather);
  const BoxView window = window_of(plan.side(/*is_target=*/is_gather));
  Addressing host;
  Addressing own;
  if (plan.converter.convert != nullptr || plan.is_paged() ||
      !plan.side(/*is_target=*/is_gather).describe(0, host).ok() ||
      !shards.describe(shard, own).ok() || host.slot != own.slot) {
    return std::nullopt;
  }
  const Shard& held = shards.layout().shards()[shard];
  const std::int64_t per_byte = units_per_byte(own.slot);
  std::optional<std::int64_t> shift;
  std::int64_t size = 0;
  const auto is_shifted_alike = [&](const Nest& nest) {
    if (!shift) shift = nest.source_offset - nest.target_offset;
    size += nest.run_count() * nest.run_elements * own.slot.size();
    for (const Loop& loop : nest.loops) {
      if (loop.source_stride != loop.target_stride) return false;
    }
    return nest.source_offset - nest.target_offset == *shift;
  };
  for (std::size_t i = 0; i < held.piece_count(); ++i) {
    const Piece piece = held.piece(i);
    if (intersect(piece.box, window) != piece.box) return std::nullopt;
    Dims in_window = piece.box.offset;
    for (std::size_t dim = 0; dim < in_window.size(); ++dim) in_window[dim] -= window.offset[dim];
    if (!lower_box(piece.box.extent, {&host, in_window}, {&own, piece.buffer_offset},
                   is_shifted_alike)) {
      return std::nullopt;
    }
  }
  if (!shift || *shift % per_byte != 0 || size != own.size_bytes * per_byte) return std::nullopt;
  return ByteRange{*shift / per_byte, own.size_bytes};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
