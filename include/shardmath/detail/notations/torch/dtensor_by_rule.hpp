// SPDX-License-Identifier: Apache-2.0
// The layout of a DTensor by one of PyTorch's rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/notations/torch/dtensor_cut.hpp"
#include "shardmath/detail/notations/torch/mesh_order.hpp"
#include "shardmath/detail/notations/torch/placement_kinds.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct DTensorRule {
  StridedCut strided_cut;
  MeshOrder mesh_order;
};

// What the placements do to one tensor dim.
struct DTensorDim {
  Vector<DimCut> cuts;
  ObjectVector<Runs> held;

  const Runs& held_at(DimsView mesh_index) const {
    std::int64_t entry = 0;
    for (const DimCut& cut : cuts) entry = entry * cut.rank_count + mesh_index[cut.mesh_dim];
    return held[to_size(entry)];
  }
};

// Puts the cuts of one tensor dim, given in mesh order, in the order that they apply.
inline Result<void> order_cuts(const std::vector<DTensorPlacement>& placements, StridedCut rule,
                               Vector<DimCut>& cuts) {
  bool has_order = false;
  for (const DimCut& cut : cuts) has_order = has_order || placements[cut.mesh_dim].cut_order != -1;
  Vector<DimCut> ordered(cuts.size(), DimCut{0, 0, 0});
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    const DTensorPlacement& placement = placements[cuts[i].mesh_dim];
    const std::int64_t turn = has_order ? placement.cut_order : to_int64(i);
    if (turn < 0 || turn >= to_int64(cuts.size()) || ordered[to_size(turn)].rank_count != 0 ||
        (has_order && placement.kind != DTensorPlacement::Kind::kShard)) {
      return invalid("in ", to_string(placements), ", the cut orders of dim ", placement.dim,
                     " must count from 0 to ", cuts.size() - 1, ", on plain shards only");
    }
    ordered[to_size(turn)] = cuts[i];
  }
  cuts.clear();
  for (const DimCut& cut : ordered) {
    if (cut.rank_count > 1) cuts.push_back(cut);
  }
  return rule == StridedCut::kFsdp ? order_as_fsdp(cuts) : Result<void>();
}

inline Result<ObjectVector<DTensorDim>> cut_dtensor_dims(const DTensorSharding& sharding,
                                                         DimsView shape, StridedCut rule) {
  ObjectVector<DTensorDim> dims(shape.size());
  std::int64_t most_boxes = 1;
  for (std::size_t mesh_dim = 0; mesh_dim < sharding.placements.size(); ++mesh_dim) {
    const DTensorPlacement& placement = sharding.placements[mesh_dim];
    const std::int64_t rank_count = sharding.mesh_shape[mesh_dim];
    SHARDMATH_TRY(
        check_enum("DTensorPlacement::Kind", placement.kind, DTensorPlacement::Kind::kPartial));
    if (!cuts_a_dim(placement)) {
      most_boxes *= rank_count;
      continue;
    }
    SHARDMATH_ASSIGN_OR_RETURN(const std::size_t dim, resolve_dim(placement.dim, shape));
    const std::int64_t factor = split_factor_of(placement);
    if (factor < 1) return invalid(to_string(placement), " needs a split factor of at least 1");
    dims[dim].cuts.push_back({mesh_dim, rank_count, factor});
  }

  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    SHARDMATH_TRY(order_cuts(sharding.placements, rule, dims[dim].cuts));
    most_boxes = checked_multiply(most_boxes, most_runs(shape[dim], dims[dim].cuts));
  }
  if (most_boxes == kOverflow || most_boxes > kMaxBoxes) {
    return fail(ErrorCode::kLimitExceeded, to_string(sharding.placements), " cuts shape ", shape,
                " into more than the limit of ", kMaxBoxes, " boxes");
  }
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    dims[dim].held = cut_dim(shape[dim], dims[dim].cuts, rule);
  }
  return dims;
}

// Adds each local tensor: every combination of one run from each dim is a piece of it.
class DTensorShardAdder {
 public:
  DTensorShardAdder(LayoutBuilder& builder, DimsView shape) : builder_(builder), shape_(shape) {}

  void add(std::int64_t rank, Span<DTensorDim> dims, DimsView mesh_index) {
    const Runs* runs[kMaxRank] = {};
    Dims run_counts;
    Box local;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      const Runs& held = *(runs[dim] = &dims[dim].held_at(mesh_index));
      run_counts.push_back(to_int64(held.intervals.size()));
      // PyTorch reports an empty part at the end of its dim.
      local.offset.push_back(held.length > 0 ? held.intervals[0].offset : shape_[dim]);
      local.extent.push_back(held.length);
    }
    if (element_count(run_counts) <= 1) return builder_.add_shard(rank, Placement{rank}, local);
    list_pieces(runs, run_counts);
    builder_.add_shard_of_pieces(rank, Placement{rank}, pieces_);
  }

 private:
  void list_pieces(const Runs* const* runs, DimsView run_counts) {
    const std::size_t rank = shape_.size();
    values_.resize(to_size(element_count(run_counts)) * 3 * rank);
    pieces_.clear();
    Dims run_index = zeros(rank);
    Dims in_buffer = zeros(rank);
    for (std::size_t first = 0; first < values_.size(); first += 3 * rank) {
      std::int64_t* const offset = &values_[first];
      std::int64_t* const extent = offset + rank;
      std::int64_t* const buffer_offset = extent + rank;
      for (std::size_t dim = 0; dim < rank; ++dim) {
        const Interval run = runs[dim]->intervals[to_size(run_index[dim])];
        offset[dim] = run.offset;
        extent[dim] = run.extent;
        buffer_offset[dim] = in_buffer[dim];
      }
      pieces_.push_back({{{offset, rank}, {extent, rank}}, {buffer_offset, rank}});
      for (std::size_t dim = rank; dim-- > 0;) {
        in_buffer[dim] += extent[dim];
        if (++run_index[dim] < run_counts[dim]) break;
        in_buffer[dim] = run_index[dim] = 0;
      }
    }
  }

  LayoutBuilder& builder_;
  DimsView shape_;
  Vector<std::int64_t> values_;  // what pieces_ points into
  Vector<Piece> pieces_;
};

// For each position of the mesh, the position whose local tensor its rank holds.
inline Result<Vector<std::int64_t>> held_positions(const DTensorSharding& sharding,
                                                   Span<DTensorDim> dims, MeshOrder order) {
  const DimsView mesh = sharding.mesh_shape;
  const std::int64_t rank_count = element_count(mesh);
  if (order == MeshOrder::kAsListed || sharding.mesh_ranks.empty()) {
    return rank_range(0, rank_count);
  }

  Vector<std::int64_t> held(to_size(rank_count));
  for (std::size_t mesh_dim = 0; mesh_dim < mesh.size(); ++mesh_dim) {
    deal_in_groups(mesh, sharding.mesh_ranks, mesh_dim, cuts_a_dim(sharding.placements[mesh_dim]),
                   held.data());
  }
  for (std::size_t i = 0; i < held.size(); ++i) {
    for (const DTensorDim& dim : dims) {
      const std::int64_t kept = dim.held_at(unflatten_index(to_int64(i), mesh)).length;
      const std::int64_t dealt = dim.held_at(unflatten_index(held[i], mesh)).length;
      if (kept == dealt) continue;
      return fail(ErrorCode::kUnsupported, "by ascending rank, rank ", sharding.mesh_ranks[i],
                  " is dealt a chunk of length ", dealt, ", which PyTorch trims to the length ",
                  kept, " of its place in the mesh, and so loses data");
    }
  }
  return held;
}

// A reduction over a mesh dim of one rank is already complete.
inline ShardValues dtensor_values(const DTensorSharding& sharding) {
  for (std::size_t i = 0; i < sharding.placements.size(); ++i) {
    const bool is_partial = sharding.placements[i].kind == DTensorPlacement::Kind::kPartial;
    if (is_partial && sharding.mesh_shape[i] > 1) return ShardValues::kPartialSums;
  }
  return ShardValues::kReplicas;
}

// For a valid shape, and a sharding that has passed check_dtensor_mesh.
inline Result<Layout> lay_out_dtensor(const DTensorSharding& sharding, DimsView shape,
                                      DTensorRule rule) {
  SHARDMATH_TRY(check_enum("StridedCut", rule.strided_cut, StridedCut::kFsdp));
  SHARDMATH_TRY(check_enum("MeshOrder", rule.mesh_order, MeshOrder::kAscendingRank));
  SHARDMATH_ASSIGN_OR_RETURN(const auto dims, cut_dtensor_dims(sharding, shape, rule.strided_cut));
  SHARDMATH_ASSIGN_OR_RETURN(const auto held, held_positions(sharding, dims, rule.mesh_order));

  Vector<std::int64_t> ranks;
  ranks.append(sharding.mesh_ranks);
  if (ranks.empty()) ranks = rank_range(0, element_count(sharding.mesh_shape));
  LayoutBuilder builder(shape);
  DTensorShardAdder adder(builder, shape);
  const Vector<RankSlot> sorted = in_rank_order(ranks);
  for (std::size_t i = 0; i < sorted.size() && !builder.has_failed(); ++i) {
    if (i > 0 && sorted[i].rank == sorted[i - 1].rank) {
      return invalid("rank ", sorted[i].rank, " appears twice in the mesh");
    }
    adder.add(sorted[i].rank, dims, unflatten_index(held[sorted[i].position], sharding.mesh_shape));
  }
  Result<Layout> layout = std::move(builder).build(dtensor_values(sharding));
  if (layout.ok() || layout.error().code() != ErrorCode::kGap) return layout;
  return fail(ErrorCode::kUnsupported,
              "the mesh's process groups disagree on the order of its ranks, and so PyTorch "
              "loses data: ",
              layout.error().message());
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
