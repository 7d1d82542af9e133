// SPDX-License-Identifier: Apache-2.0
// Reads a DTensor's placements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/notations/torch/placement_kinds.hpp"
#include "shardmath/detail/notations/torch/shard_order_text.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// PyTorch's short form has no separators, so the word "RPS" is three placements: `letters` that are
// each a placement, and then a `name` that may take arguments.
struct PlacementWord {
  std::string_view letters;
  std::string_view name;
  DTensorPlacement::Kind kind;
  // For PyTorch's private kinds of partial value, whose arguments are skipped.
  const char* reduce_op;
};

// The name is empty if `word` holds no placements.
inline PlacementWord split_placement_word(std::string_view word) {
  using Kind = DTensorPlacement::Kind;
  static constexpr PlacementWord kNames[] = {{{}, "Replicate", Kind::kReplicate, nullptr},
                                             {{}, "R", Kind::kReplicate, nullptr},
                                             {{}, "Shard", Kind::kShard, nullptr},
                                             {{}, "S", Kind::kShard, nullptr},
                                             {{}, "_StridedShard", Kind::kStridedShard, nullptr},
                                             {{}, "StridedShard", Kind::kStridedShard, nullptr},
                                             {{}, "_S", Kind::kStridedShard, nullptr},
                                             {{}, "Partial", Kind::kPartial, nullptr},
                                             {{}, "P", Kind::kPartial, nullptr},
                                             {{}, "_MaskPartial", Kind::kPartial, "masked"},
                                             {{}, "MaskPartial", Kind::kPartial, "masked"},
                                             {{}, "MaskP", Kind::kPartial, "masked"},
                                             {{}, "_NormPartial", Kind::kPartial, "norm"},
                                             {{}, "_NormP", Kind::kPartial, "norm"}};
  for (PlacementWord known : kNames) {
    if (!ends_with(word, known.name)) continue;
    known.letters = word.substr(0, word.size() - known.name.size());
    if (known.letters.find_first_not_of("RP") == std::string_view::npos) return known;
  }
  return {};
}

class DTensorTextReader {
 public:
  explicit DTensorTextReader(Scanner& in) : in_(in) {}

  // Meaningless if the scanner has failed.
  std::vector<DTensorPlacement> read(const ShardOrder& order) && {
    const std::size_t start = in_.position();
    accept_keyword(in_, "placements");
    const std::string_view close = in_.accept("[") ? "]" : in_.accept("(") ? ")" : "";
    do {
      read_placement();
      in_.accept(",");
    } while (!in_.next_word().empty() && !in_.sees("on"));
    if (!close.empty()) in_.expect(close);
    skip_shape();
    order.apply(in_, placements_);
    settle_cut_orders(start);
    return std::move(placements_);
  }

 private:
  using Kind = DTensorPlacement::Kind;

  // An older spec prints as "Spec(S(0) on (8, 4))".
  void skip_shape() {
    Scanner ahead = in_;
    if (!ahead.accept("on")) return;
    if (ahead.sees("(")) {
      read_python_dims(ahead, "an extent");
    } else {
      ahead.expect("unknown");
      ahead.expect("shape");
    }
    if (ahead.ok()) in_ = ahead;
  }

  void read_placement() {
    const PlacementWord word = split_placement_word(in_.next_word());
    if (word.name.empty()) return in_.expected("Shard, Replicate, Partial or _StridedShard");
    if (placements_.size() + word.letters.size() >= kMaxRank) {
      return in_.reject(in_.position(), ErrorCode::kLimitExceeded, "a mesh has at most ", kMaxRank,
                        " dims, with one placement each");
    }
    in_.word("a placement");
    for (const char letter : word.letters) {
      placements_.push_back(letter == 'P' ? DTensorPlacement::partial() : DTensorPlacement());
    }
    if (word.kind == Kind::kReplicate) {
      placements_.push_back(DTensorPlacement::replicate());
      if (in_.accept("(")) in_.expect(")");
    } else if (word.kind != Kind::kPartial) {
      placements_.push_back(read_shard(word.kind == Kind::kStridedShard));
    } else if (word.reduce_op == nullptr) {
      placements_.push_back(read_partial());
    } else {
      placements_.push_back(DTensorPlacement::partial(word.reduce_op));
      if (in_.sees("(")) skip_python_value(in_);
    }
  }

  DTensorPlacement read_shard(bool is_strided) {
    in_.expect("(");
    accept_keyword(in_, "dim");
    auto placement = DTensorPlacement::shard(in_.signed_integer("a tensor dim"));
    if (is_strided) {
      in_.expect(",");
      if (!accept_keyword(in_, "sf")) accept_keyword(in_, "split_factor");
      placement = DTensorPlacement::strided_shard(placement.dim, in_.integer("a split factor"));
    }
    in_.expect(")");
    if (in_.accept("[")) {
      placement.cut_order = in_.integer("the order of the cut");
      in_.expect("]");
    }
    return placement;
  }

  DTensorPlacement read_partial() {
    if (!in_.accept("(") || in_.accept(")")) return DTensorPlacement::partial();
    accept_keyword(in_, "reduce_op");
    const std::string_view quote = in_.accept("'") ? "'" : in_.accept("\"") ? "\"" : "";
    if (in_.sees("reduce_op")) in_.expected("a reduction such as sum");
    const std::string_view op = in_.word("a reduction such as sum");
    if (!quote.empty()) in_.expect(quote);
    in_.expect(")");
    return DTensorPlacement::partial(std::string(op));
  }

  // The marks in "S(0)[1]S(0)[0]" say in which order the mesh dims cut one tensor dim. They are
  // dropped where they say mesh order, or repeat what a split factor says.
  void settle_cut_orders(std::size_t start) {
    for (const DTensorPlacement& first : placements_) {
      if (first.cut_order < 0) continue;
      std::int64_t count = 0;
      std::uint32_t turns = 0;  // a bit for each
      bool is_in_mesh_order = true;
      bool is_strided = false;
      for (const DTensorPlacement& cut : placements_) {
        if (!cuts_a_dim(cut) || cut.dim != first.dim) continue;
        if (cut.cut_order >= 0 && cut.cut_order < to_int64(kMaxRank)) turns |= 1U << cut.cut_order;
        is_in_mesh_order = is_in_mesh_order && (cut.cut_order < 0 || cut.cut_order == count);
        is_strided = is_strided || cut.kind == Kind::kStridedShard;
        ++count;
      }
      if (!is_in_mesh_order && turns != (1U << count) - 1) {
        in_.reject(start, ErrorCode::kInvalidArgument, "the orders of the cuts of dim ", first.dim,
                   " must count from 0 to ", count - 1);
      }
      if (is_strided && !is_in_mesh_order) check_strided_order(start, first.dim);
      for (DTensorPlacement& cut : placements_) {
        if (cut.dim == first.dim && (is_in_mesh_order || is_strided)) cut.cut_order = -1;
      }
    }
  }

  // Only a split factor can say that a later mesh dim cuts first.
  void check_strided_order(std::size_t start, std::int64_t dim) {
    std::int64_t last_plain_turn = -1;
    for (const DTensorPlacement& cut : placements_) {
      if (!cuts_a_dim(cut) || cut.dim != dim) continue;
      if (cut.cut_order < last_plain_turn) {
        in_.reject(start, ErrorCode::kUnsupported, "a plain shard of dim ", dim,
                   " cuts out of mesh order, which no split factor beside it says; give plain "
                   "shards with their orders, or split factors alone");
      }
      if (cut.kind == Kind::kShard) last_plain_turn = cut.cut_order;
    }
  }

  Scanner& in_;
  std::vector<DTensorPlacement> placements_;
};

// After "placements=", or in a spec: "Spec(S(0) on (8,))", "Spec(f32[8](S(0)))" or "f32[8]| S(0)".
inline bool starts_dtensor_placements(std::string_view before, std::string_view rest) {
  const bool has_bracket = rest[0] == '(' || rest[0] == '[';
  if (!has_bracket && !is_word_char(rest[0])) return false;
  if (split_placement_word(leading_word(trim_spaces(rest.substr(has_bracket ? 1 : 0, 256))))
          .name.empty()) {
    return false;
  }
  const std::string_view name = without_trailing(before, "=:\"'");
  return ends_with(name, "placements") || ends_with(name, "Spec(") || ends_with(name, "](") ||
         ends_with(name, "]|");
}

// At "[R, S(0)]" or "Shard(0)", but not at a lone letter in prose or at "Intel(R)".
inline bool starts_unlabelled_placements(std::string_view before, std::string_view rest) {
  const bool opens = is_one_of(rest[0], "([") && (before.empty() || !is_word_char(before.back()));
  if (opens) rest = without_leading(rest.substr(1), "");
  const std::string_view word = leading_word(rest);
  const std::string_view name = split_placement_word(word).name;
  if (name.empty() || rest.size() == word.size()) return false;
  return opens ? is_one_of(rest[word.size()], "(),]") : name.size() > 2 && starts_call(rest, word);
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<std::vector<DTensorPlacement>> parse_dtensor_placements(
    std::string_view text) {
  detail::ShardOrder order;
  SHARDMATH_TRY(order.find_in(text));
  std::vector<DTensorPlacement> placements;
  const auto read = [&](detail::Scanner& in) {
    placements = detail::DTensorTextReader(in).read(order);
  };
  const detail::Notation notation{"list of placements",
                                  detail::starts_dtensor_placements,
                                  detail::starts_unlabelled_placements,
                                  {},
                                  /*is_list=*/true};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return placements;
}

SHARDMATH_NAMESPACE_END
