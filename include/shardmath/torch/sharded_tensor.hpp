// SPDX-License-Identifier: Apache-2.0
// A ShardedTensor's placements and shards, from their text or from the shapes of local tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/layout/from_boxes.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct PlacementTextOptions {
  // The rank of a bare device such as "cuda:1", which PyTorch takes to be on the current process.
  std::int64_t current_rank = 0;
  // The RPC worker name of each rank, for "trainer/cuda:0".
  std::vector<std::string> worker_names;
  // What rename_privateuse1_backend was given, unless it is "npu", "mlu" or "musa". A device of any
  // of these names is a DeviceType::kPrivateUse1.
  std::string backend_name = {};
};

// Reads "rank:1/cuda:0", "cuda:1" or "trainer/cuda:0", perhaps after "placement=". As in PyTorch,
// "rank:1" is on the CPU. A device type or a worker that it does not know is kParse.
Result<Placement> parse_placement(std::string_view text, const PlacementTextOptions& options = {});

// Reads a list of shards for layout_from_boxes, alone or in the text of a ShardedTensor or of one
// table's plan:
//
//   [ShardMetadata(shard_offsets=[0, 8], shard_sizes=[64, 8], placement=rank:1/cpu), ...]
//
// Each shard's `device` is its entry in the plan's `ranks`, or else the rank in its placement.
// Refuses a plan with another number of ranks. If the text has a `size` that the shards do not make
// up, it fails with the code that layout_from_boxes gives.
Result<std::vector<ShardSpec>> parse_shard_metadata(std::string_view text,
                                                    const PlacementTextOptions& options = {});

// The shape of a tensor that one process holds.
struct LocalShape {
  std::int64_t rank = 0;  // of the process
  std::vector<std::int64_t> shape;
};

struct StackOptions {
  std::int64_t dim = 0;  // a negative one counts from the end
  // The tensor's extent in that dim, where it is known.
  std::optional<std::int64_t> extent;
  // The shapes are those of buffers padded to ceil(extent / shard count). They do not determine
  // the extent, so it must be given.
  bool padded = false;
};

// Lays local tensors end to end along one dim, by ascending rank, and those of one rank in the
// order given. shards() keeps the order given, and shape() is the inferred global shape, here
// [5,4]:
//
//   layout_from_stack({{0, {3, 4}}, {1, {2, 4}}})
//
// Refuses an empty list, a negative rank, shapes that differ in another dim, and an extent that the
// shapes do not fit.
Result<Layout> layout_from_stack(Span<LocalShape> shards, const StackOptions& options = {});

SHARDMATH_NAMESPACE_END
