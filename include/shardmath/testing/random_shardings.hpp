// SPDX-License-Identifier: Apache-2.0
// Generators of valid shardings, in each notation, for tests that make the layout themselves.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "shardmath/layout/from_boxes.hpp"
#include "shardmath/layout/from_flat_ranges.hpp"
#include "shardmath/testing/random_layouts.hpp"
#include "shardmath/torch/dtensor.hpp"
#include "shardmath/torch/embedding.hpp"
#include "shardmath/torch/fused.hpp"
#include "shardmath/xla/named_sharding.hpp"
#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// These fit any shape of the given rank.

// It is never a tuple, and fits any device count of options.max_shards or more.
Sharding random_hlo_sharding(Choices& choices, std::size_t rank, const RandomOptions& options = {});

// Its mesh has up to three axes, and may have its devices in any order.
NamedSharding random_named_sharding(Choices& choices, std::size_t rank,
                                    const RandomOptions& options = {});

// Text for parse_shardy_sharding, with sub-axes, open dims and priorities.
std::string random_shardy_text(Choices& choices, std::size_t rank,
                               const RandomOptions& options = {});

// It has nested, uneven and strided cuts. Lay it out with StridedCut::kNested and
// MeshOrder::kAsListed.
DTensorSharding random_dtensor_sharding(Choices& choices, std::size_t rank,
                                        const RandomOptions& options = {});

// These cover the given shape.

// Any of TorchRec's kinds. A shape whose rank is not 2 fails SHARDMATH_ASSERT.
EmbeddingSharding random_embedding_sharding(Choices& choices, const IntegerList& shape,
                                            const RandomOptions& options = {});

// Up to four parts along one dim. A shape of rank 0 fails SHARDMATH_ASSERT.
FusedSharding random_fused_sharding(Choices& choices, const IntegerList& shape,
                                    const RandomOptions& options = {});

// Shards for layout_from_boxes, which need form no grid. There are replicas, padding, empty shards,
// shards of two boxes that share only one of them with another shard, and devices that hold several
// shards.
std::vector<ShardSpec> random_boxes(Choices& choices, const IntegerList& shape,
                                    const RandomOptions& options = {});

// Shards of up to three pieces, which leave holes in their buffers and may repeat a box.
std::vector<ShardSpec> random_boxes_with_holes(Choices& choices, const IntegerList& shape,
                                               const RandomOptions& options = {});

// Boxes that reach into their neighbours, for BoxLayoutOptions::cut_overlaps. With
// options.allow_holes, their shards are at times like those of random_boxes_with_holes.
std::vector<ShardSpec> random_overlapping_boxes(Choices& choices, const IntegerList& shape,
                                                const RandomOptions& options = {});

// Shards for layout_from_flat_ranges, with replicas, padding and empty ranges.
std::vector<FlatShardSpec> random_flat_ranges(Choices& choices, const IntegerList& shape,
                                              const RandomOptions& options = {});

}  // namespace testing
SHARDMATH_NAMESPACE_END
