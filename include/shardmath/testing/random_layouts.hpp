// SPDX-License-Identifier: Apache-2.0
// Generators of shapes, and of valid layouts from any notation.
//
// Uneven parts, padding, empty shards and replicas are common. Every generator of the kit notes
// what it makes in the Choices' description.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/layout/layout.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/values/integer_list.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// What a random layout is made from.
enum class Notation {
  kHlo,
  kOpSharding,
  kCpuShards,  // an HLO sharding with unpadded buffers
  kMesh,
  kShardy,
  kDTensor,
  kBoxes,
  kFused,  // this and kStack need rank 1 or more
  kStack,
  kEmbedding,       // this and kQuantized need rank 2
  kQuantized,       // its layouts do not compare scales
  kConcatenated,    // this and the rest need rank 1 or more
  kStackedLayouts,  // by stack(), or else concatenated if every dim is too long
  kBlockCyclic,
};

// "hlo", "op_sharding", "cpu_shards", "mesh", "shardy", "dtensor", "boxes", "fused", "stack",
// "embedding", "quantized", "concatenated", "stacked_layouts" or "block_cyclic".
const char* to_string(Notation notation);

// Bounds that contradict each other or the library's limits fail SHARDMATH_ASSERT.
struct RandomOptions {
  std::size_t min_rank = 0;
  std::size_t max_rank = 4;
  std::int64_t max_elements = 2048;  // at most 2^40
  // Device ids and process ranks are also below this.
  std::int64_t max_shards = 16;
  // All of them if empty.
  std::vector<Notation> notations;
  // Also make partial sums and manual values, which have boxes but cannot be gathered.
  bool allow_non_replicas = false;
  // Each of these gives about one layout in seven to that kind, whatever `notations` says: shards
  // with holes and repeated boxes, flat ranges, and boxes that were cut where they overlap.
  bool allow_holes = false;
  bool allow_flat_ranges = false;
  bool allow_cut_overlaps = false;
  // Lets the requests of a paged tensor have a skip.
  bool allow_skips = false;
};

// A shape within the bounds. Scalars and shapes with a zero extent each make up a few percent.
Dims random_shape(Choices& choices, const RandomOptions& options = {});

// A layout of the given shape, with no gaps. If none of options.notations fits the shape's rank, it
// is a list of boxes.
Layout random_layout_of(Choices& choices, const IntegerList& shape,
                        const RandomOptions& options = {});

// The same with a random shape. Each notation that fits the ranks is as likely as the others.
Layout random_layout(Choices& choices, RandomOptions options = {});

// Two layouts of one shape, each in a notation of its own: a source and a target to reshard.
std::pair<Layout, Layout> random_layout_pair(Choices& choices, RandomOptions options = {});

}  // namespace testing
SHARDMATH_NAMESPACE_END
