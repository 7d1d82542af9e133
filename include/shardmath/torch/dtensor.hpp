// SPDX-License-Identifier: Apache-2.0
// A DTensor's placements and sharding, and the layout that they give.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/layout/layout.hpp"
#include "shardmath/torch/device_mesh.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What a DTensor does along one mesh dim, of k ranks.
struct DTensorPlacement {
  enum class Kind { kReplicate, kShard, kStridedShard, kPartial };

  Kind kind = Kind::kReplicate;
  std::int64_t dim = 0;           // the tensor dim to cut; a negative one counts from the end
  std::int64_t split_factor = 1;  // of a strided shard
  std::string reduce_op;          // of a partial value; it has no effect on the boxes
  // Where plain shards cut one tensor dim out of mesh order, each one's turn, from 0. Otherwise -1.
  std::int64_t cut_order = -1;

  // Each rank has a copy.
  static DTensorPlacement replicate();
  // The dim falls into chunks of ceil(length / k), one for each rank until they run out.
  static DTensorPlacement shard(std::int64_t tensor_dim);
  // The dim falls into `factor` chunks and each chunk into k parts. Rank i joins every i-th part.
  static DTensorPlacement strided_shard(std::int64_t tensor_dim, std::int64_t factor);
  // Each rank has a term of a reduction. Plans refuse such a layout, unless k is 1.
  static DTensorPlacement partial(std::string op = "sum");
};

// Compares all the fields.
bool operator==(const DTensorPlacement& a, const DTensorPlacement& b);
inline bool operator!=(const DTensorPlacement& a, const DTensorPlacement& b) { return !(a == b); }

// "replicate", "shard", "strided_shard" or "partial".
const char* to_string(DTensorPlacement::Kind kind);
// As Python prints it: "Shard(dim=0)". A cut_order follows in square brackets.
std::string to_string(const DTensorPlacement& placement);
// "[Shard(dim=0), Replicate()]"
std::string to_string(const std::vector<DTensorPlacement>& placements);

// Reads up to 16 placements, as they are written in Python or printed by it:
//
//   [Shard(0), Replicate()]     (_StridedShard(dim=0, sf=2), Partial(sum))     (S(0), R)     S(0)R
//
// They may stand in the text of a DTensor or of its spec, whose shard_order gives their cut orders.
// A DTensor's own text leaves that out. In "S(0)[1]S(0)[0]" the second mesh dim cuts first.
// PyTorch's private partials get the reduce_op "masked" or "norm".
//
// Refuses cut orders that do not count from 0, and as kUnsupported a plain shard that cuts out of
// mesh order beside a strided one.
Result<std::vector<DTensorPlacement>> parse_dtensor_placements(std::string_view text);

// A mesh of ranks, and one placement for each mesh dim. The placements apply from left to right,
// each to what those before it have left. It is checked where it is used. Rows over 2 ranks, with
// each half on 4:
//
//   DTensorSharding({2, 4}, {DTensorPlacement::shard(0), DTensorPlacement::replicate()})
struct DTensorSharding {
  DTensorSharding() = default;
  DTensorSharding(const IntegerList& mesh, std::vector<DTensorPlacement> mesh_placements,
                  const IntegerList& ranks = {});

  // Assumed ranks stay assumed. As a template, this leaves every other list to the one above.
  template <class = void>
  DTensorSharding(const IntegerList& mesh, std::vector<DTensorPlacement> mesh_placements,
                  MeshRanks ranks)
      : DTensorSharding(mesh, std::move(mesh_placements)) {
    mesh_ranks = std::move(ranks);
  }

  std::vector<std::int64_t> mesh_shape;
  std::vector<DTensorPlacement> placements;
  // The mesh's ranks in row-major order. Empty for 0, 1, 2...
  MeshRanks mesh_ranks;
};

// How _StridedShard(d, f) on k ranks cuts a length that k * f does not divide.
enum class StridedCut {
  kNested,  // distribute_tensor in PyTorch 2.14 and 2.16: f chunks, then each chunk into k
  kFlat,    // distribute_tensor in PyTorch 2.8 and 2.9: k * f chunks, dealt to the ranks in turn
  kFsdp,  // fully_shard: the later mesh dims, of f ranks together, cut first; then each part into k
};

// "nested", "flat" or "fsdp".
const char* to_string(StridedCut cut);

// The order in which the ranks along one mesh dim take its chunks.
enum class MeshOrder {
  // Each rank cut out its own chunk, as with src_data_rank=None or a redistribute from replicas, or
  // the mesh has preserve_rank_order=True.
  kAsListed,
  // A process group dealt the chunks, as by default in distribute_tensor. Its ranks are sorted, so
  // on the mesh [2, 1, 0] rank r holds chunk r. PyTorch then loses data if the chunks are unequal
  // or the groups are in differing orders, and those cases are refused.
  kAscendingRank,
};

// "as_listed" or "ascending_rank".
const char* to_string(MeshOrder order);

// What the caller knows of how the tensor was made. PyTorch's own calls cut by different rules, and
// a rule is needed only where they differ: even shards on an ascending mesh need none.
struct DTensorOptions {
  std::optional<StridedCut> strided_cut = {};
  std::optional<MeshOrder> mesh_order = {};
};

using DTensorFitOptions = DTensorOptions;

// Gives one shard for each rank of the mesh, in ascending rank, with the shape of its local tensor.
// A strided shard may hold several pieces.
//
// It tries each rule that the options leave open. If two give a rank different parts, it fails and
// names them. It also refuses placements or ranks that do not fit the mesh or the shape, a negative
// or repeated rank, and a cut over ranks that are only assumed. A case in which PyTorch itself
// loses data is kUnsupported.
Result<Layout> make_layout(const DTensorSharding& sharding, const IntegerList& shape,
                           const DTensorOptions& options = {});

// The same, but it tries only the rules that give each rank the shape of its to_local(). It takes
// one entry for each rank of the mesh, in any order. If no rule fits, that is kBufferMismatch.
Result<Layout> layout_from_local_shapes(const DTensorSharding& sharding, const IntegerList& shape,
                                        Span<LocalShape> local_shapes,
                                        const DTensorOptions& options = {});

SHARDMATH_NAMESPACE_END
