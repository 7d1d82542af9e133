#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/xla/hlo_metadata.hpp"
#include "shardmath/detail/notations/xla/named_form_text.hpp"
#include "shardmath/detail/notations/xla/reading.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Reads the clauses of one sharding that is no tuple, in any order, up to its closing brace.
class HloClauses {
 public:
  explicit HloClauses(Scanner& in) : in_(in), start_(in.position()) {}

  // Meaningless if the scanner has failed.
  SHARDMATH_DETAIL_NOINLINE Sharding read() {
    return value_or_reject(in_, start_,
                           sees_named_form(in_) ? read_named_form(in_) : read_clauses(),
                           Sharding::replicated());
  }

 private:
  // Each may be given once.
  enum Clause : unsigned { kKind = 1, kDevice = 2, kSubgroups = 4, kGroup = 8, kMetadata = 16 };

  Result<Sharding> read_clauses() {
    while (in_.ok() && !(kind_ && in_.sees("}"))) read_clause();
    if (in_.ok()) check_clauses_fit();
    in_.expect("}");
    if (!in_.ok()) return Sharding::replicated();
    Result<Sharding> sharding = build();
    if (sharding.ok() && group_) sharding = sharding->with_group(*group_);
    if (sharding.ok()) ShardingAccess::set_reduction(*sharding, reduction_);
    return sharding;
  }

  void read_clause() {
    if (accept(kKind, "devices=")) return read_tiling();
    if (accept(kSubgroups, "last_tile_dim_replicate")) {
      return subgroups_.push_back(ShardingKind::kReplicated);
    }
    for (const ShardingKind kind :
         {ShardingKind::kReplicated, ShardingKind::kMaximal, ShardingKind::kManual,
          ShardingKind::kUnknown, ShardingKind::kUnreduced}) {
      if (!accept(kKind, name_of(kind))) continue;
      kind_ = kind;
      return;
    }
    if (accept(kDevice, "device=")) return devices_.push_back(in_.integer("a device id"));
    if (accept(kSubgroups, "last_tile_dims=")) return read_subgroups();
    if (accept(kMetadata, "metadata=")) return read_metadata(in_, reduction_);
    const bool is_like = in_.sees("shard_like");
    if (accept(kGroup, is_like ? "shard_like" : "shard_as")) {
      group_ = ShardGroup{in_.integer("a shard group id"), is_like};
      return;
    }
    reject_clause();
  }

  bool accept(Clause clause, std::string_view token) {
    const std::size_t position = in_.position();
    if (!in_.accept(token)) return false;
    if ((seen_ & clause) != 0) {
      in_.reject(position, ErrorCode::kParse, "'", token,
                 "' repeats or contradicts an earlier clause");
    }
    seen_ |= clause;
    return true;
  }

  SHARDMATH_DETAIL_COLD void reject_clause() {
    in_.expected(
        kind_ ? "'}', 'last_tile_dim_replicate', 'last_tile_dims=', 'device=', "
                "'shard_as', 'shard_like' or 'metadata='"
              : "'devices=', 'replicated', 'maximal', 'manual', 'unknown', 'unreduced' or 'mesh'");
  }

  SHARDMATH_DETAIL_NOINLINE void read_dims(std::string_view open, const char* what,
                                           std::string_view close, Vector<std::int64_t>& dims) {
    in_.expect(open);
    dims.reserve(8);
    read_integers(in_, what, kMaxGridDims, dims);
    close_list(in_, close);
  }

  void read_tiling() {
    kind_ = ShardingKind::kTiled;
    read_dims("[", "a tile count", "]", tile_dims_);
    if (in_.accept("<=")) {
      read_dims("[", "an iota dim", "]", reshape_dims_);
      if (reshape_dims_.size() == 1) return;
      in_.expect("T");
      return read_dims("(", "a dim number", ")", permutation_);
    }
    if (!in_.sees_digit()) in_.expected("a device id or '<='");
    read_integers(in_, "a device id", to_size(kMaxShards), devices_);
    if (devices_.size() == 1) in_.expected("',' and a second device id");
  }

  SHARDMATH_DETAIL_COLD void read_subgroups() {
    in_.expect("{");
    if (in_.accept("}")) return;
    do {
      const std::size_t count = subgroups_.size();
      for (const ShardingKind kind : kSubgroupKinds) {
        if (subgroups_.size() == count && in_.accept(name_of(kind))) subgroups_.push_back(kind);
      }
      if (subgroups_.size() == count) in_.expected("'replicated', 'manual' or 'unreduced'");
    } while (subgroups_.size() < kMaxGridDims && in_.accept(","));
    in_.expect("}");
  }

  void check_clauses_fit() {
    const bool has_device = (seen_ & kDevice) != 0;
    if (kind_ == ShardingKind::kMaximal && !has_device) in_.expected("'device='");
    if (kind_ != ShardingKind::kMaximal && has_device) {
      in_.reject(start_, ErrorCode::kParse, "only a maximal sharding takes 'device='");
    }
    if (kind_ != ShardingKind::kTiled && (seen_ & kSubgroups) != 0) {
      in_.reject(start_, ErrorCode::kParse, "only a sharding with 'devices=' has last tile dims");
    }
  }

  Result<Sharding> build() const {
    if (kind_ == ShardingKind::kMaximal) return Sharding::maximal(devices_[0]);
    if (kind_ != ShardingKind::kTiled) return ShardingAccess::of_kind(*kind_);
    if (reshape_dims_.empty()) return Sharding::tiled(tile_dims_, devices_, subgroups_);
    return Sharding::iota(tile_dims_, reshape_dims_, permutation_, subgroups_);
  }

  Scanner& in_;
  std::size_t start_;
  unsigned seen_ = 0;
  std::optional<ShardingKind> kind_;
  Vector<std::int64_t> tile_dims_;
  Vector<std::int64_t> devices_;
  Vector<std::int64_t> reshape_dims_;
  Vector<std::int64_t> permutation_;
  Vector<ShardingKind> subgroups_;
  std::optional<ShardGroup> group_;
  Reduction reduction_ = Reduction::kSum;
};

SHARDMATH_DETAIL_COLD inline Sharding read_hlo_tuple(Scanner& in, std::size_t text_bytes) {
  TupleBuilder tuple(text_bytes);
  if (!in.sees("}")) {
    do {
      const std::size_t position = in.position();
      in.expect("{");
      reject_if_failed(in, position, tuple.add(HloClauses(in).read()));
    } while (in.accept(","));
  }
  close_list(in, "}");
  return in.ok() ? *std::move(tuple).build() : Sharding::replicated();
}

// At `{devices=[`, `{mesh[` or `{replicated}`, or at a tuple that starts with one.
SHARDMATH_DETAIL_COLD inline bool starts_unlabelled_hlo(std::string_view, std::string_view rest) {
  if (rest[0] != '{') return false;
  rest = without_leading(rest.substr(starts_with(rest, "{{") ? 2 : 1), "");
  const std::string_view word = leading_word(rest);
  rest.remove_prefix(word.size());
  for (const char* kind : kShardingKindNames) {
    if (word == kind) return !rest.empty() && (rest[0] == '}' || is_ascii_space(rest[0]));
  }
  if (word == "devices") return starts_with(rest, "=[");
  return sees_named_form(Scanner(word, word)) && starts_with(rest, "[");
}

// After a name such as `mhlo.sharding =` or `GSPMDSharding(`, or at the start of a string.
SHARDMATH_DETAIL_COLD inline bool starts_hlo_sharding(std::string_view before,
                                                      std::string_view rest) {
  if (rest[0] != '{') return false;
  if (ends_with(without_trailing(before, "=:(\"'\\"), "harding")) return true;
  if (!before.empty() && before.back() != '"' && before.back() != '\'') return false;
  const std::string_view word = leading_word(rest.substr(starts_with(rest, "{{") ? 2 : 1));
  for (const char* kind : kShardingKindNames) {
    if (word == kind) return true;
  }
  return word == "devices" || sees_named_form(Scanner(word, word));
}

}  // namespace detail

// Reads HLO text such as "{devices=[2,4]<=[8]}" or "{mesh['a'=2], [{'a'}]}", alone or in what it
// was printed with. Metadata is checked and dropped, but for a reduction. Stricter than XLA's
// parser, which lets repeated ids and wrong counts pass.
inline Result<Sharding> parse_hlo_sharding(std::string_view text) {
  Sharding sharding = Sharding::replicated();
  const auto read = [&](detail::Scanner& in) {
    in.accept("sharding=");
    in.expect("{");
    sharding = in.sees("{") || in.sees("}") ? detail::read_hlo_tuple(in, text.size())
                                            : detail::HloClauses(in).read();
  };
  static constexpr std::string_view kParts[] = {"last_tile_dim", "shard_as", "shard_like",
                                                "unreduced=", "manual={"};
  const detail::Notation notation{"sharding", detail::starts_hlo_sharding,
                                  detail::starts_unlabelled_hlo, kParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return sharding;
}

SHARDMATH_NAMESPACE_END
