// SPDX-License-Identifier: Apache-2.0
// Reads and writes a Sharding as the bytes of XLA's OpSharding message.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "shardmath/detail/notations/xla/op_sharding_fields.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A message of more than a few bytes has lengths or small numbers, which are not printable.
inline bool looks_like_text(ConstBytes bytes) {
  constexpr std::size_t kFewest = 4;
  const std::string_view text =
      trim_spaces({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  for (const char c : text) {
    if ((c < ' ' || c > '~') && !is_ascii_space(c)) return false;
  }
  return text.size() >= kFewest;
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Sharding> parse_op_sharding(ConstBytes bytes) {
  Result<void> status;
  detail::TupleBuilder tuple(bytes.size());
  Sharding sharding = detail::OpShardingFields::read(detail::WireReader(bytes, status), &tuple);
  if (!status.ok() && detail::looks_like_text(bytes)) {
    return detail::fail(ErrorCode::kParse,
                        "position 0: expected a serialized message, found text, such as protobuf's "
                        "text format; give what SerializeAsString() returns");
  }
  SHARDMATH_TRY(status);
  return sharding;
}

SHARDMATH_DETAIL_API std::string to_op_sharding(const Sharding& sharding) {
  using Fields = detail::OpShardingFields;
  std::string out;
  detail::write_number(out, Fields::kType, static_cast<int>(sharding.kind()));
  detail::write_packed(out, Fields::kTileDims, sharding.tile_dims());
  detail::write_packed(out, Fields::kDevices, detail::listed_devices(sharding));
  for (const Sharding& element : sharding.elements()) {
    detail::write_message(out, Fields::kTupleElements, to_op_sharding(element));
  }
  const bool only_replicates = detail::replicates_on_last_dim_only(sharding);
  detail::write_number(out, Fields::kReplicateOnLastDim, only_replicates ? 1 : 0);
  if (sharding.reduction() != Reduction::kSum) {
    std::string metadata;
    detail::write_message(metadata, detail::kOpType, std::string(detail::kReductionOpType));
    detail::write_message(metadata, detail::kOpName, detail::op_name_of(sharding.reduction()));
    detail::write_message(out, Fields::kMetadata, metadata);
  }
  if (!only_replicates) {
    Dims types;
    for (const ShardingKind kind : sharding.subgroups()) types.push_back(static_cast<int>(kind));
    detail::write_packed(out, Fields::kLastTileDims, types);
  }
  if (sharding.kind() == ShardingKind::kTiled && detail::listed_devices(sharding).empty()) {
    const detail::IotaSpelling iota =
        detail::spell_iota(detail::ShardingAccess::data(sharding).order.axes());
    detail::write_packed(out, Fields::kReshapeDims, iota.reshape_dims);
    detail::write_packed(out, Fields::kPermutation, iota.permutation);
  }
  if (const std::optional<ShardGroup> group = sharding.group()) {
    detail::write_number(out, Fields::kIsShardGroup, 1);
    detail::write_number(out, Fields::kShardGroupId, group->id);
    detail::write_number(out, Fields::kShardGroupType, group->is_like ? 1 : 0);
  }
  return out;
}

SHARDMATH_NAMESPACE_END
