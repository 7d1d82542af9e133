// SPDX-License-Identifier: Apache-2.0
// The clauses of a sharding in HLO text, such as `devices=` and `shard_as`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/xla/canonical_form.hpp"
#include "shardmath/detail/notations/xla/hlo_metadata.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Reads the clauses of one sharding that is no tuple, in any order, up to its closing brace.
class HloClauses {
 public:
  HloClauses(Scanner& in, ShardingData& data) : in_(in), start_(in.position()), data_(data) {}

  // Fails if the clauses are well formed, but their values do not fit each other.
  Result<void> read() {
    while (in_.ok() && !(has(kKind) && in_.sees("}"))) read_clause();
    if (in_.ok()) check_clauses_fit();
    in_.expect("}");
    if (!in_.ok()) return {};
    Result<void> status = set_devices();
    if (status.ok() && has(kMetadata)) data_.set_reduction(reduction_);
    return status;
  }

 private:
  // Each may be given once.
  enum Clause : unsigned { kKind = 1, kDevice = 2, kSubgroups = 4, kGroup = 8, kMetadata = 16 };

  bool has(Clause clause) const { return (seen_ & clause) != 0; }

  void read_clause() {
    if (accept(kKind, "devices=")) return read_tiling();
    if (accept(kSubgroups, "last_tile_dim_replicate")) {
      return data_.subgroups.push_back(ShardingKind::kReplicated);
    }
    for (const ShardingKind kind :
         {ShardingKind::kReplicated, ShardingKind::kMaximal, ShardingKind::kManual,
          ShardingKind::kUnknown, ShardingKind::kUnreduced}) {
      if (!accept(kKind, name_of(kind))) continue;
      data_.kind = kind;
      return;
    }
    read_rare_clause();
  }

  SHARDMATH_DETAIL_COLD void read_rare_clause() {
    if (accept(kDevice, "device=")) return devices_.push_back(in_.integer("a device id"));
    if (accept(kSubgroups, "last_tile_dims=")) return read_subgroups();
    if (accept(kMetadata, "metadata=")) return read_metadata(in_, reduction_);
    const bool is_like = accept(kGroup, "shard_like");
    if (!is_like && !accept(kGroup, "shard_as")) return reject_clause();
    data_.group = ShardGroup{in_.integer("a shard group id"), is_like};
  }

  SHARDMATH_DETAIL_NOINLINE bool accept(Clause clause, std::string_view token) {
    const std::size_t position = in_.position();
    if (!in_.accept(token)) return false;
    if (has(clause)) {
      in_.reject(position, ErrorCode::kParse, "'", token,
                 "' repeats or contradicts an earlier clause");
    }
    seen_ |= clause;
    return true;
  }

  SHARDMATH_DETAIL_COLD void reject_clause() {
    in_.expected(
        has(kKind)
            ? "'}', 'last_tile_dim_replicate', 'last_tile_dims=', 'device=', "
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
    data_.kind = ShardingKind::kTiled;
    read_dims("[", "a tile count", "]", data_.tile_dims);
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
    Vector<ShardingKind>& subgroups = data_.subgroups;
    in_.expect("{");
    if (in_.accept("}")) return;
    do {
      const std::size_t count = subgroups.size();
      for (const ShardingKind kind : kSubgroupKinds) {
        if (subgroups.size() == count && in_.accept(name_of(kind))) subgroups.push_back(kind);
      }
      if (subgroups.size() == count) in_.expected("'replicated', 'manual' or 'unreduced'");
    } while (subgroups.size() < kMaxGridDims && in_.accept(","));
    in_.expect("}");
  }

  void check_clauses_fit() {
    if (data_.kind == ShardingKind::kMaximal && !has(kDevice)) in_.expected("'device='");
    if (data_.kind != ShardingKind::kMaximal && has(kDevice)) {
      in_.reject(start_, ErrorCode::kParse, "only a maximal sharding takes 'device='");
    }
    if (data_.kind != ShardingKind::kTiled && has(kSubgroups)) {
      in_.reject(start_, ErrorCode::kParse, "only a sharding with 'devices=' has last tile dims");
    }
  }

  Result<void> set_devices() {
    if (data_.kind == ShardingKind::kMaximal) return set_one_device(data_, devices_[0]);
    if (data_.kind != ShardingKind::kTiled) return {};
    if (reshape_dims_.empty()) return set_device_list(data_, devices_);
    return set_iota(data_, reshape_dims_, permutation_);
  }

  Scanner& in_;
  std::size_t start_;
  ShardingData& data_;
  unsigned seen_ = 0;
  Vector<std::int64_t> devices_;
  Vector<std::int64_t> reshape_dims_;
  Vector<std::int64_t> permutation_;
  Reduction reduction_ = Reduction::kSum;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
