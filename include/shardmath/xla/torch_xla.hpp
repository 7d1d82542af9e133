// SPDX-License-Identifier: Apache-2.0
// PyTorch/XLA's rules: for a tensor that is given as shards, for annotations, and for minibatches.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The shape of each shard that this host has.
using ShardShapes = Span<std::vector<std::int64_t>>;

struct CpuShardOptions {
  // The device of each given shard. If empty, there is a shard for every device, in ascending id.
  std::vector<std::int64_t> local_devices;
  // If not given, it is inferred where the shards leave only one.
  std::optional<std::vector<std::int64_t>> global_shape;
  // Whether every shard has the full buffer shape, as in PyTorch/XLA, or only its real data.
  bool padded = true;
  // PyTorch/XLA's rule: without a global shape, full buffers are taken to hold no padding. The
  // shape is then a buffer's times the tiles, so any padding becomes data.
  bool shards_are_all_data = false;
};

// The shapes with smallest[d] <= shape[d] <= largest[d] in every dim d.
struct ShapeRange {
  Dims smallest;
  Dims largest;

  constexpr bool is_exact() const { return smallest == largest; }
};

// Every global shape that these shards fit: four padded shards of 3 rows mean 9 to 12 rows.
//
// Refuses what make_layout does, another number of shards than of devices, a local device that the
// sharding does not use, and shards that fit no shape or not the given one. It needs a global shape
// for several devices under {unknown}, whose shards may be copies or parts, and for unpadded shards
// of which none is known to be full.
Result<ShapeRange> global_shape_range(const Sharding& sharding, ShardShapes shard_shapes,
                                      std::int64_t device_count,
                                      const CpuShardOptions& options = {});

// PyTorch/XLA's from_cpu_shards: the whole tensor's layout, other hosts' shards included, with
// buffers padded or not as the given ones are. Refuses what global_shape_range does. If the shards
// fit several global shapes and the options choose none, it fails with the range. It sees only
// shapes, so it cannot check that replicas agree.
Result<Layout> layout_from_cpu_shards(const Sharding& sharding, ShardShapes shard_shapes,
                                      std::int64_t device_count,
                                      const CpuShardOptions& options = {});

// The sharding of data that nobody has annotated: unknown under auto-sharding, or else replicated.
Sharding default_sharding(bool auto_sharding);

struct ReplaceOptions {
  // Replace any sharding, as the propagation of a computation's outputs does.
  bool force = false;
};

// A sharding may replace none, replicated, unknown or itself, and is otherwise refused. PyTorch/XLA
// compares serialized messages, so here an iota is not the same as the list of its devices.
Result<void> check_replacement(const std::optional<Sharding>& current, const Sharding& replacement,
                               const ReplaceOptions& options = {});

// A batch of which each host holds only its own rows.
struct Minibatch {
  Dims global_shape;
  // The host's part as a tensor of its own, to scatter from or gather into: one shard for each
  // local device, in the order given, where the k-th holds the k-th block of rows.
  Layout local_layout;
};

// Every device gets as many rows: 4 local rows on 2 of 8 devices make a batch of 16. Refuses rank
// 0, rows that do not divide among the local devices, and an id that is negative, repeated or not
// below the count.
Result<Minibatch> make_minibatch(const IntegerList& local_shape, const IntegerList& local_devices,
                                 std::int64_t device_count);

SHARDMATH_NAMESPACE_END
