// XLA's OpSharding protobuf message, as bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "shardmath/detail/notations/xla/named_form_wire.hpp"
#include "shardmath/detail/notations/xla/reading.hpp"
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
    if (!in.ok()) return Sharding::replicated();
    return value_or_reject(in, start, fields.build(tuple), Sharding::replicated());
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
        if (named_.has_value()) {
          return in.reject(in.field_position(), ErrorCode::kParse, "named_sharding is given twice");
        }
        named_ = value_or_reject(in, in.field_position(), NamedShardingFields::read(in.message()),
                                 Sharding::replicated());
        return;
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

  Result<Sharding> build(TupleBuilder* tuple) const {
    const Result<ShardingKind> kind = kind_of(scalars_[kType]);
    SHARDMATH_TRY(kind);
    if (*kind == ShardingKind::kTuple) {
      return tuple != nullptr ? std::move(*tuple).build() : nested_tuple_error();
    }
    Result<Sharding> sharding = named_.has_value() ? *named_ : build_single(*kind);
    if (sharding.ok() && reduction_ != Reduction::kSum) {
      ShardingAccess::set_reduction(*sharding, reduction_);
    }
    if (!sharding.ok() || scalars_[kIsShardGroup] == 0) return sharding;
    return sharding->with_group({scalars_[kShardGroupId], scalars_[kShardGroupType] != 0});
  }

  Result<Sharding> build_single(ShardingKind kind) const {
    if (kind == ShardingKind::kTiled) return build_tiled();
    if (kind != ShardingKind::kMaximal) return ShardingAccess::of_kind(kind);
    if (devices_.size() == 1) return Sharding::maximal(devices_[0]);
    return invalid("a maximal sharding needs one device, but ", devices_.size(), " were given");
  }

  Result<Sharding> build_tiled() const {
    Vector<ShardingKind> subgroups;
    for (const std::int64_t type : last_tile_dims_) {
      const Result<ShardingKind> kind = kind_of(type);
      SHARDMATH_TRY(kind);
      subgroups.push_back(*kind);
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
      return Sharding::iota(tile_dims_, reshape_dims_, permutation_, subgroups);
    }
    Result<Sharding> listed = Sharding::tiled(tile_dims_, devices_, subgroups);
    // XLA reads a list of one device as replicated.
    return listed.ok() && devices_.size() == 1 ? Sharding::replicated() : std::move(listed);
  }

  std::int64_t scalars_[kShardGroupType + 1] = {};  // by field number
  Vector<std::int64_t> tile_dims_;
  Vector<std::int64_t> devices_;
  Vector<std::int64_t> last_tile_dims_;
  Vector<std::int64_t> reshape_dims_;
  Vector<std::int64_t> permutation_;
  Reduction reduction_ = Reduction::kSum;
  std::optional<Sharding> named_;
};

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

// Reads what OpSharding::SerializeAsString() gives. No bytes at all mean replicated. Unknown fields
// are skipped, as is metadata but for a reduction. The named form is read as its tile grid.
inline Result<Sharding> parse_op_sharding(ConstBytes bytes) {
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

// The bytes that XLA writes for this sharding, for OpSharding::ParseFromString().
inline std::string to_op_sharding(const Sharding& sharding) {
  using Fields = detail::OpShardingFields;
  const detail::DeviceOrder& order = detail::ShardingAccess::order(sharding);
  std::string out;
  detail::write_number(out, Fields::kType, static_cast<int>(sharding.kind()));
  detail::write_packed(out, Fields::kTileDims, sharding.tile_dims());
  detail::write_packed(out, Fields::kDevices, order.list());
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
  if (sharding.kind() == ShardingKind::kTiled && order.is_iota()) {
    const detail::IotaSpelling iota = detail::spell_iota(order.axes());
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
