// SPDX-License-Identifier: Apache-2.0
// XLA's named form as bytes: NamedShardingProto, which is field 14 of an OpSharding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/xla/axis_rules.hpp"
#include "shardmath/detail/notations/xla/named_form.hpp"
#include "shardmath/detail/notations/xla/reduction_metadata.hpp"
#include "shardmath/detail/notations/xla/wire_format.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

enum OpMetadataField : std::uint64_t { kOpType = 1, kOpName = 2 };

// Of one OpMetadata message, only a reduction is kept.
inline void read_metadata(WireReader in, Reduction& reduction) {
  std::string_view op_type;
  std::string_view op_name;
  while (in.next_field()) {
    if (in.field() == kOpType || in.field() == kOpName) {
      (in.field() == kOpType ? op_type : op_name) = in.text();
    } else {
      in.skip_field();
    }
  }
  note_reduction(op_type, op_name, reduction);
}

class NamedShardingFields {
 public:
  // Fills `data`, which is new. Fields may come in any order, so each kind has a pass of its own.
  static Result<void> read(const WireReader& in, ShardingData& data) {
    if (WireReader pass = in; pass.next_field(kOldTuple)) {
      return fail(ErrorCode::kUnsupported,
                  "the named sharding has field 1, in which an older XLA kept a tuple; give each "
                  "element's own sharding, or an OpSharding of type TUPLE");
    }
    NamedShardingFields fields;
    NamedForm& form = fields.form_;
    for (WireReader pass = in; pass.next_field(kMesh);) fields.read_mesh(pass.message());
    SHARDMATH_TRY(form.finish_mesh());

    for (WireReader pass = in; pass.next_field(kDims);) {
      if (form.cut.tiles_per_dim().size() == kMaxRank) return too_many_dims_error("the sharding");
      form.cut.start_dim();
      fields.read_axes(pass.message(), kDimAxes, AxisRole::kCuts);
    }
    fields.read_axes(in, kReplicatedAxes, AxisRole::kReplicated);
    fields.read_axes(in, kUnreducedAxes, AxisRole::kUnreduced);
    fields.read_axes(in, kManualAxes, AxisRole::kManual);

    const std::int64_t number = last_number(in, kReduction);
    if (number < 0 || number > static_cast<int>(Reduction::kMin)) {
      return invalid(number, " is not a reduction");
    }
    auto reduction = static_cast<Reduction>(number);
    for (WireReader pass = in; pass.next_field(kMetadata);) {
      read_metadata(pass.message(), reduction);
    }
    form.cut.set_reduction(reduction);
    return form.lower(data);
  }

 private:
  enum Field : std::uint64_t {
    kOldTuple = 1,
    kMesh = 2,
    kDims = 3,
    kReplicatedAxes = 4,
    kUnreducedAxes = 5,
    kMetadata = 6,
    kManualAxes = 7,
    kReduction = 8,
  };
  // Those of the messages within.
  enum MeshField : std::uint64_t { kMeshAxes = 1, kDeviceIds = 2, kIota = 3 };
  enum MeshAxisField : std::uint64_t { kAxisName = 1, kAxisSize = 2 };
  enum IotaField : std::uint64_t { kIotaDims = 1, kIotaPermutation = 2 };
  enum DimField : std::uint64_t { kDimAxes = 1 };
  enum AxisField : std::uint64_t { kAxisIndex = 1, kSubAxis = 2 };
  enum SubAxisField : std::uint64_t { kPreSize = 1, kSubAxisSize = 2 };

  static std::int64_t last_number(WireReader in, std::uint64_t field) {
    std::int64_t number = 0;
    while (in.next_field(field)) number = in.number();
    return number;
  }

  static void append_numbers(WireReader in, std::uint64_t field, std::size_t limit,
                             Vector<std::int64_t>& numbers) {
    while (in.next_field(field)) in.numbers(limit, numbers);
  }

  // One axis past the limit is enough for finish_mesh() to refuse.
  void read_mesh(const WireReader& in) {
    for (WireReader pass = in;
         form_.axes.sizes.size() <= kMaxGridDims && pass.next_field(kMeshAxes);) {
      WireReader axis = pass.message();
      const std::int64_t size = last_number(axis, kAxisSize);
      std::string_view name;
      while (axis.next_field(kAxisName)) name = axis.text();
      form_.axes.add(name, size);
    }
    append_numbers(in, kDeviceIds, to_size(kMaxShards), form_.device_ids);
    for (WireReader pass = in; pass.next_field(kIota);) {
      const WireReader iota = pass.message();
      append_numbers(iota, kIotaDims, kMaxGridDims, form_.iota_dims);
      append_numbers(iota, kIotaPermutation, kMaxGridDims, form_.iota_permutation);
    }
  }

  void read_axes(WireReader in, std::uint64_t field, AxisRole role) {
    for (bool follows_another = false; in.next_field(field); follows_another = true) {
      reject_if_failed(in, in.field_position(), add_axis(in.message(), role, follows_another));
    }
  }

  Result<void> add_axis(WireReader in, AxisRole role, bool follows_another) {
    const MeshAxes& axes = form_.axes;
    const std::int64_t index = last_number(in, kAxisIndex);
    if (index < 0 || index >= to_int64(axes.sizes.size())) {
      return invalid("a mesh of ", axes.sizes.size(), " axes has no axis ", index);
    }
    AxisPart part{to_size(index), 1, axes.sizes[to_size(index)]};
    while (in.next_field(kSubAxis)) {
      const WireReader sub_axis = in.message();
      part.pre_size = last_number(sub_axis, kPreSize);
      part.size = last_number(sub_axis, kSubAxisSize);
      SHARDMATH_TRY(check_sub_axis(axes, part));
    }
    return add_checked(axes, {part, role}, follows_another, form_.cut);
  }

  NamedForm form_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
