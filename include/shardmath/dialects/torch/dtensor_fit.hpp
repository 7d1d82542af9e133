// A DTensor's layout, by the rule that the shapes of its local tensors show it to follow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "shardmath/dialects/torch/dtensor.hpp"
#include "shardmath/dialects/torch/stacked.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What the caller knows of how the tensor was made. What is not given is found from the shapes.
struct DTensorFitOptions {
  std::optional<StridedCut> strided_cut;
  std::optional<MeshOrder> mesh_order;
};

namespace detail {

// `sorted` lists the entries of `local_shapes` by ascending rank, as `layout` does its shards.
inline Result<void> check_local_shapes(const Layout& layout, Span<LocalShape> local_shapes,
                                       Span<RankSlot> sorted) {
  if (local_shapes.size() != layout.shards().size()) {
    return invalid(local_shapes.size(), " local shapes were given for a mesh of ",
                   layout.shards().size(), " ranks");
  }
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const Shard& shard = layout.shards()[i];
    const LocalShape& local = local_shapes[sorted[i].position];
    if (local.rank > shard.device) return invalid("rank ", shard.device, " has no local shape");
    if (local.rank < shard.device) {
      return invalid("rank ", local.rank, " is not in the mesh, or has two local shapes");
    }
    if (shard.buffer_shape == local.shape) continue;
    return fail(ErrorCode::kBufferMismatch, "rank ", local.rank, " would have shape ",
                shard.buffer_shape, ", not ", local.shape);
  }
  return {};
}

inline const char* name_of(StridedCut rule) {
  constexpr const char* kNames[] = {"StridedCut::kNested", "StridedCut::kFlat",
                                    "StridedCut::kFsdp"};
  return kNames[static_cast<int>(rule)];
}

// Keeps the one layout that fits, of those that it is offered.
class DTensorFitter {
 public:
  DTensorFitter(const DTensorSharding& sharding, DimsView shape, Span<LocalShape> local_shapes)
      : sharding_(sharding), shape_(shape), local_shapes_(local_shapes) {
    Vector<std::int64_t> ranks;
    for (const LocalShape& local : local_shapes) ranks.push_back(local.rank);
    sorted_ = in_rank_order(ranks);
  }

  // Fails where no later rule could mend the input.
  Result<void> offer(DTensorOptions rules) {
    const Result<Layout> layout = make_layout(sharding_, shape_, rules);
    if (!layout.ok()) {
      if (refusal_.ok()) refusal_ = layout.error();
      return {};
    }
    Result<void> fits = check_local_shapes(*layout, local_shapes_, sorted_);
    if (!fits.ok()) {
      if (fits.error().code() != ErrorCode::kBufferMismatch) return fits;
      if (misfits_.find(fits.error().message()) != std::string::npos) return {};
      misfits_ += concat(misfits_.empty() ? "" : "; ", "by ", name_of(rules.strided_cut), " ",
                         fits.error().message());
      return {};
    }
    if (found_.has_value()) return *found_ == *layout ? Result<void>() : ambiguity(rules);
    found_ = *layout;
    found_rules_ = rules;
    return {};
  }

  Result<Layout> finish() const {
    if (found_.has_value()) return *found_;
    if (misfits_.empty()) return refusal_.error();
    return fail(ErrorCode::kBufferMismatch, "the local shapes fit no way in which PyTorch cuts ",
                shape_, " as ", to_string(sharding_.placements), ": ", misfits_);
  }

 private:
  Result<void> ambiguity(DTensorOptions rules) const {
    const bool is_order = rules.strided_cut == found_rules_.strided_cut;
    return invalid("the local shapes are ambiguous: they fit both ",
                   is_order ? "MeshOrder::kAsListed" : name_of(found_rules_.strided_cut), " and ",
                   is_order ? "MeshOrder::kAscendingRank" : name_of(rules.strided_cut),
                   ", which give the ranks different parts of ", shape_, "; set ",
                   is_order ? "mesh_order" : "strided_cut", " in the options");
  }

  const DTensorSharding& sharding_;
  DimsView shape_;
  Span<LocalShape> local_shapes_;
  Vector<RankSlot> sorted_;
  std::optional<Layout> found_;
  DTensorOptions found_rules_;
  Result<void> refusal_;  // of the first rule that gave no layout
  std::string misfits_;
};

}  // namespace detail

// make_layout by whichever StridedCut and MeshOrder give each rank the shape of its to_local().
// Takes one entry for each rank of the mesh, in any order. Fails if no rule fits, or if two fit
// that differ in what a rank holds.
inline Result<Layout> layout_from_local_shapes(const DTensorSharding& sharding, DimsView shape,
                                               Span<LocalShape> local_shapes,
                                               const DTensorFitOptions& options = {}) {
  SHARDMATH_DETAIL_TRY(detail::check_shard_count(detail::to_int64(local_shapes.size())));
  detail::DTensorFitter fitter(sharding, shape, local_shapes);
  for (const StridedCut cut : {StridedCut::kNested, StridedCut::kFlat, StridedCut::kFsdp}) {
    for (const MeshOrder order : {MeshOrder::kAsListed, MeshOrder::kAscendingRank}) {
      SHARDMATH_DETAIL_TRY(
          fitter.offer({options.strided_cut.value_or(cut), options.mesh_order.value_or(order)}));
      if (options.mesh_order.has_value() || sharding.mesh_ranks.empty()) break;
    }
    if (options.strided_cut.has_value()) break;
  }
  return fitter.finish();
}

SHARDMATH_NAMESPACE_END
