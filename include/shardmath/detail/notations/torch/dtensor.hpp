// SPDX-License-Identifier: Apache-2.0
// The layout of a DTensor, by whichever of PyTorch's rules the caller's facts leave.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/notations/torch/dtensor_by_rule.hpp"
#include "shardmath/detail/notations/torch/dtensor_checks.hpp"
#include "shardmath/torch/dtensor.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The rules agree on a dim that has no strided cut, and on one that every cut divides.
inline bool strided_cuts_may_differ(const DTensorSharding& sharding, DimsView shape) {
  Dims lengths = shape;
  std::uint32_t strided_dims = 0;  // a bit for each
  std::uint32_t uneven_dims = 0;
  for (std::size_t i = 0; i < sharding.placements.size(); ++i) {
    const DTensorPlacement& placement = sharding.placements[i];
    const std::int64_t rank_count = sharding.mesh_shape[i];
    if (!cuts_a_dim(placement) || rank_count == 1) continue;
    const Result<std::size_t> dim = resolve_dim(placement.dim, shape);
    const std::int64_t factor = split_factor_of(placement);
    if (!dim.ok() || factor < 1) return false;  // every rule refuses these
    std::int64_t& length = lengths[*dim];
    if (factor > 1) strided_dims |= 1U << *dim;
    if (length % rank_count != 0 || length / rank_count % factor != 0) uneven_dims |= 1U << *dim;
    length /= rank_count;
  }
  return (strided_dims & uneven_dims) != 0;
}

// As the caller spells them in the options.
inline const char* name_of(StridedCut rule) {
  constexpr const char* kNames[] = {"StridedCut::kNested", "StridedCut::kFlat",
                                    "StridedCut::kFsdp"};
  return kNames[static_cast<int>(rule)];
}

inline const char* name_of(MeshOrder order) {
  return order == MeshOrder::kAsListed ? "MeshOrder::kAsListed" : "MeshOrder::kAscendingRank";
}

SHARDMATH_DETAIL_COLD inline std::string describe_holding(const Shard& shard) {
  constexpr std::size_t kMostPieces = 4;
  std::string text = to_string(shard.piece_count() == 0 ? shard.box : shard.piece(0).box);
  for (std::size_t i = 1; i < smaller(shard.piece_count(), kMostPieces); ++i) {
    text += concat("+", shard.piece(i).box);
  }
  if (shard.piece_count() > kMostPieces) text += "+...";
  return text;
}

// Keeps the one layout that the rules which it is offered agree on.
class DTensorRuleChoice {
 public:
  // kBufferMismatch rules a layout out. Any other error is the input's.
  using Filter = FunctionRef<Result<void>(const Layout&)>;

  DTensorRuleChoice(const DTensorSharding& sharding, DimsView shape, Filter filter)
      : sharding_(sharding), shape_(shape), filter_(filter) {}

  // Fails where no later rule could mend the input.
  Result<void> offer(DTensorRule rule) {
    const Result<Layout> layout = lay_out_dtensor(sharding_, shape_, rule);
    if (!layout.ok()) {
      // A rule that passes a limit still applies, and might differ from the others.
      if (layout.error().code() == ErrorCode::kLimitExceeded) return layout.error();
      if (refusal_.ok()) refusal_ = layout.error();
      return {};
    }
    Result<void> fits = filter_(*layout);
    if (!fits.ok()) {
      if (fits.error().code() != ErrorCode::kBufferMismatch) return fits;
      note_misfit(rule, fits.error().message());
      return {};
    }
    if (found_ != nullptr) return *found_ == *layout ? Result<void>() : ambiguity(*layout, rule);
    found_ = Shared<Layout>::make(*layout);
    found_rule_ = rule;
    return {};
  }

  Result<Layout> finish() const {
    if (found_ != nullptr) return *found_;
    if (misfits_.empty()) return refusal_.error();
    return fail(ErrorCode::kBufferMismatch, "the local shapes fit no way in which PyTorch cuts ",
                shape_, " as ", to_string(sharding_.placements), ": ", misfits_);
  }

 private:
  SHARDMATH_DETAIL_COLD void note_misfit(DTensorRule rule, const std::string& misfit) {
    if (misfits_.find(misfit) != std::string::npos) return;
    misfits_ += concat(misfits_.empty() ? "" : "; ", "by ", name_of(rule.strided_cut), " ", misfit);
  }

  SHARDMATH_DETAIL_COLD Error ambiguity(const Layout& other, DTensorRule rule) const {
    const Span<Shard> ours = found_->shards();
    const Span<Shard> theirs = other.shards();
    std::size_t i = 0;
    while (i + 1 < ours.size() && hold_same_pieces(ours[i], theirs[i])) ++i;
    const bool is_order = rule.strided_cut == found_rule_.strided_cut;
    const auto name = [&](DTensorRule of) {
      return is_order ? name_of(of.mesh_order) : name_of(of.strided_cut);
    };
    return invalid(
        to_string(sharding_.placements), " of shape ", shape_, " on mesh ",
        DimsView(sharding_.mesh_shape), " is ambiguous: ", name(found_rule_), " and ", name(rule),
        " give rank ", ours[i].device, " the parts ", describe_holding(ours[i]), " and ",
        describe_holding(theirs[i]),
        is_order ? ", since the ranks do not ascend; set mesh_order in the options: kAscendingRank "
                   "after distribute_tensor, or kAsListed if it had src_data_rank=None"
                 : ", since the cut is uneven; set strided_cut in the options: kFsdp after "
                   "fully_shard, or kNested after distribute_tensor (kFlat up to PyTorch 2.9)");
  }

  const DTensorSharding& sharding_;
  DimsView shape_;
  Filter filter_;
  Shared<Layout> found_;
  DTensorRule found_rule_ = {};
  Result<void> refusal_;  // of the first rule that gave no layout
  std::string misfits_;
};

// Tries each rule that the options leave open, unless it is sure to give what the first does.
inline Result<Layout> choose_dtensor_layout(const DTensorSharding& sharding, DimsView shape,
                                            const DTensorOptions& options,
                                            DTensorRuleChoice::Filter filter) {
  SHARDMATH_TRY(check_shape(shape));
  SHARDMATH_TRY(check_dtensor_mesh(sharding));
  SHARDMATH_TRY(check_ranks_are_known(sharding));
  const bool is_cut_open = !options.strided_cut && strided_cuts_may_differ(sharding, shape);
  const bool is_order_open =
      !options.mesh_order && !ascend_along_each_dim(sharding.mesh_shape, sharding.mesh_ranks);

  DTensorRuleChoice choice(sharding, shape, filter);
  for (const StridedCut cut : {StridedCut::kNested, StridedCut::kFlat, StridedCut::kFsdp}) {
    for (const MeshOrder order : {MeshOrder::kAsListed, MeshOrder::kAscendingRank}) {
      SHARDMATH_TRY(
          choice.offer({options.strided_cut.value_or(cut), options.mesh_order.value_or(order)}));
      if (!is_order_open) break;
    }
    if (!is_cut_open) break;
  }
  return choice.finish();
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_layout(const DTensorSharding& sharding,
                                                const IntegerList& shape,
                                                const DTensorOptions& options) {
  const auto accept_any = [](const Layout&) { return Result<void>(); };
  return detail::choose_dtensor_layout(sharding, shape, options, accept_any);
}

SHARDMATH_NAMESPACE_END
