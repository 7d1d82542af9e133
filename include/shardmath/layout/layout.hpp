// SPDX-License-Identifier: Apache-2.0
// Which buffer, on which device, holds which part of a tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/layout/shard.hpp"
#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/values/shared_span.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What the shards that hold one box have in it. Only replicas can be gathered or scattered.
enum class ShardValues {
  kReplicas,     // the tensor's values
  kPartialSums,  // terms of a reduction that has yet to be made
  kManual,       // values of their own, with no global meaning
};

// "replicas", "partial_sums" or "manual".
const char* to_string(ShardValues values);

namespace detail {
struct LayoutData;
struct LayoutAccess;
}  // namespace detail

// What every notation is turned into, and every plan is made from. A shard is one buffer, named by
// its position in shards(). Any two pieces are either the same box or disjoint.
//
// It is immutable, cheap to copy, and safe to share between threads.
class Layout {
 public:
  // Of the whole tensor.
  DimsView shape() const& { return shape_; }
  std::size_t rank() const { return shape_.size(); }
  // An empty shard keeps its place in the list, and a device may hold several.
  Span<Shard> shards() const& { return shards_; }
  ShardValues values() const { return values_; }

  // The lists of a temporary keep it alive.
  SharedSpan<std::int64_t> shape() &&;
  SharedSpan<Shard> shards() &&;

  // The positions in shards() of those on this device, ascending. There may be none.
  std::vector<std::size_t> shards_on(std::int64_t device) const;

  // Only these devices' shards, in this order, so that a run takes only their buffers. Each shard
  // stays as it was, with its replica number, and those of one device keep their order. The shape
  // is still the whole tensor's, so a gather is kGap unless these devices hold all of it.
  //
  // Refuses a negative or repeated id, and a device that holds no shard.
  Result<Layout> on_devices(const IntegerList& devices) const;

  // The same layout with one given placement for each shard, in shards() order: for a notation
  // that names devices only, this says which process each belongs to. Refuses another count, a
  // negative rank and an unknown device type.
  Result<Layout> with_placements(Span<Placement> placements) const;

  // The same layout with each shard's `device` d replaced by assignment[d]: the numbers in a
  // compiled program's sharding are positions in its device assignment. Shards keep their order and
  // their replica numbers. Where each shard's rank is its device, the ranks follow. Refuses a list
  // that is too short, or has a negative or repeated id.
  //
  // To set other ranks, call with_placements afterwards.
  Result<Layout> with_device_assignment(const IntegerList& assignment) const;

  // The same on every process that runs this release on the same kind of machine.
  std::size_t hash() const;

 private:
  friend struct detail::LayoutAccess;

  Layout(DimsView shape, Span<Shard> shards, ShardValues values)
      : shape_(shape), shards_(shards), values_(values) {}

  DimsView shape_;
  Span<Shard> shards_;
  ShardValues values_;
  detail::Kept<const detail::LayoutData> data_;
};

// Whether the same buffers hold the same pieces, however the layouts were described.
bool operator==(const Layout& a, const Layout& b);
inline bool operator!=(const Layout& a, const Layout& b) { return !(a == b); }

// A line for the tensor and one for each shard. <shardmath/draw.hpp> has forms of bounded size.
//
//   layout of [5,4] in 2 shards
//     shard 0: device 0, replica 0, holds [0,3)x[0,4), buffer [3,4]
//     shard 1: device 1, replica 0, holds [3,5)x[0,4), buffer [3,4] padded
std::string to_string(const Layout& layout);

// The lists also outlive the temporary in `make_layout(...)->shards()`, where `->` hides it.
template <>
struct detail::Expiring<Layout> {
  struct Temporary : Layout {
    SharedSpan<std::int64_t> shape() const { return Layout(*this).shape(); }
    SharedSpan<Shard> shards() const { return Layout(*this).shards(); }
  };

  static Expiring arrow(const Layout* value) { return {{*value}}; }
  const Temporary* operator->() const { return &layout; }

  Temporary layout;
};

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Layout> {
  std::size_t operator()(const shardmath::Layout& layout) const { return layout.hash(); }
};
