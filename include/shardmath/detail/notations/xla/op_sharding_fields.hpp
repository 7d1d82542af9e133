// SPDX-License-Identifier: Apache-2.0
// The fields of XLA's OpSharding protobuf message, and the Sharding that they make.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/xla/named_form_wire.hpp"
#include "shardmath/detail/notations/xla/tuple_builder.hpp"
#include "shardmath/detail/notations/xla/wire_format.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One OpSharding message, field by field.
class OpShardingFields {
 public:
  enum Field : std::uint64_t {
    kType = 1,
    kTileDims = 3,
    kDevices = 4,
    kTupleElements = 5,
    kReplicateOnLastDim = 6,
    kMetadata = 7,
    kLastTileDims = 8,
    kReshapeDims = 9,
    kPermutation = 10,
    kIsShardGroup = 11,
    kShardGroupId = 12,
    kShardGroupType = 13,
    kNamedSharding = 14,
  };

  // Meaningless if the reader has failed. Without `tuple`, tuple elements are refused, so that
  // calls nest only once.
  static Sharding read(WireReader in, TupleBuilder* tuple) {
    const std::size_t start = in.position();
    OpShardingFields fields;
    while (in.next_field()) {
      if (in.field() == kTupleElements) {
        read_element(in, tuple);
      } else {
        fields.read_field(in);
      }
    }
    if (tuple != nullptr && fields.scalars_[kType] == static_cast<int>(ShardingKind::kTuple)) {
      return std::move(*tuple).build();
    }
    if (in.ok()) reject_if_failed(in, start, fields.build());
    return ShardingAccess::wrap(std::move(fields.data_));
  }

 private:
  static Error nested_tuple_error() { return invalid("a tuple holds a tuple; tuples are flat"); }

  static void read_element(WireReader& in, TupleBuilder* tuple) {
    const Result<void> added =
        tuple != nullptr ? tuple->add(read(in.message(), nullptr)) : nested_tuple_error();
    reject_if_failed(in, in.field_position(), added);
  }

  void read_field(WireReader& in) {
    switch (in.field()) {
      case kTileDims:
        return in.numbers(kMaxGridDims, tile_dims_);
      case kDevices:
        return in.numbers(to_size(kMaxShards), devices_);
      case kLastTileDims:
        return in.numbers(kMaxGridDims, last_tile_dims_);
      case kReshapeDims:
        return in.numbers(kMaxGridDims, reshape_dims_);
      case kPermutation:
        return in.numbers(kMaxGridDims, permutation_);
      case kType:
      case kReplicateOnLastDim:
      case kIsShardGroup:
      case kShardGroupId:
      case kShardGroupType:
        scalars_[in.field()] = in.number();
        return;
      case kMetadata:
        return read_metadata(in.message(), reduction_);
      case kNamedSharding:
        // Protobuf would merge the two, and each could expand an iota.
        if (is_named_) {
          return in.reject(in.field_position(), ErrorCode::kParse, "named_sharding is given twice");
        }
        is_named_ = true;
        return reject_if_failed(in, in.field_position(),
                                NamedShardingFields::read(in.message(), *data_));
      default:
        return in.skip_field();
    }
  }

  static Result<ShardingKind> kind_of(std::int64_t type) {
    if (type >= 0 && type <= static_cast<int>(ShardingKind::kUnreduced)) {
      return static_cast<ShardingKind>(type);
    }
    return invalid(type, " is not an OpSharding type");
  }

  Result<void> build() {
    SHARDMATH_ASSIGN_OR_RETURN(const ShardingKind kind, kind_of(scalars_[kType]));
    if (kind == ShardingKind::kTuple) return nested_tuple_error();
    if (!is_named_) SHARDMATH_TRY(build_single(kind));
    if (reduction_ != Reduction::kSum) data_->set_reduction(reduction_);
    if (scalars_[kIsShardGroup] == 0) return {};
    return data_->set_group({scalars_[kShardGroupId], scalars_[kShardGroupType] != 0});
  }

  Result<void> build_single(ShardingKind kind) {
    data_->kind = kind;
    if (kind == ShardingKind::kTiled) return build_tiled();
    if (kind != ShardingKind::kMaximal) return {};
    if (devices_.size() == 1) return set_one_device(*data_, devices_[0]);
    return invalid("a maximal sharding needs one device, but ", devices_.size(), " were given");
  }

  Result<void> build_tiled() {
    data_->tile_dims = std::move(tile_dims_);
    Vector<ShardingKind>& subgroups = data_->subgroups;
    for (const std::int64_t type : last_tile_dims_) {
      SHARDMATH_ASSIGN_OR_RETURN(const ShardingKind kind, kind_of(type));
      subgroups.push_back(kind);
    }
    if (scalars_[kReplicateOnLastDim] != 0) {
      if (!subgroups.empty()) {
        return invalid("replicate_on_last_tile_dim and last_tile_dims are both set");
      }
      subgroups.push_back(ShardingKind::kReplicated);
    }
    if (reshape_dims_.size() != permutation_.size()) {
      return invalid("iota_transpose_perm ", permutation_, " does not fit iota_reshape_dims ",
                     reshape_dims_);
    }
    if (!reshape_dims_.empty()) {
      if (!devices_.empty()) return invalid("both an iota and a list of devices are set");
      return set_iota(*data_, reshape_dims_, permutation_);
    }
    SHARDMATH_TRY(set_device_list(*data_, devices_));
    // XLA reads a list of one device as replicated.
    if (devices_.size() == 1) drop_grid(*data_, ShardingKind::kReplicated);
    return {};
  }

  std::int64_t scalars_[kShardGroupType + 1] = {};  // by field number
  Vector<std::int64_t> tile_dims_;
  Vector<std::int64_t> devices_;
  Vector<std::int64_t> last_tile_dims_;
  Vector<std::int64_t> reshape_dims_;
  Vector<std::int64_t> permutation_;
  Reduction reduction_ = Reduction::kSum;
  bool is_named_ = false;
  Shared<ShardingData> data_ = new_sharding_data();
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
