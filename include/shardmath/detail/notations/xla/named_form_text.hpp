// SPDX-License-Identifier: Apache-2.0
// XLA's named form as HLO text.
#pragma once

#include <cstddef>
#include <string_view>

#include "shardmath/detail/notations/xla/axis_text.hpp"
#include "shardmath/detail/notations/xla/hlo_metadata.hpp"
#include "shardmath/detail/notations/xla/named_form.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline bool opens_named_form(std::string_view word) {
  return word == "mesh" || word == "single_device" || word == "maximal_mesh";
}

// (0,2,1,3) or ([2,2]T(1,0))
SHARDMATH_DETAIL_COLD inline void read_named_device_ids(Scanner& in, NamedForm& form) {
  in.expect("(");
  if (in.accept("[")) {
    read_integers(in, "an iota dim", kMaxGridDims, form.iota_dims);
    close_list(in, "]");
    if (in.accept("T(")) {
      read_integers(in, "a dim number", kMaxGridDims, form.iota_permutation);
      close_list(in, ")");
    }
  } else {
    read_integers(in, "a device id", to_size(kMaxShards), form.device_ids);
  }
  close_list(in, ")");
}

// The dims, or one role for the whole mesh.
SHARDMATH_DETAIL_COLD inline void read_named_dims(Scanner& in, NamedForm& form) {
  if (in.sees("[")) return AxisReader(in, form.axes, form.cut).read_dims();
  if (in.accept("replicated")) return;
  const AxisRole role = in.accept("manual") ? AxisRole::kManual : AxisRole::kUnreduced;
  if (role == AxisRole::kUnreduced) {
    if (!in.accept("unreduced")) in.expected("'[', 'replicated', 'manual' or 'unreduced'");
    if (in.accept("=")) form.cut.set_reduction(accept_reduction(in));
  }
  // XLA lists the axes if it leaves out one of size 1.
  if (in.sees("{")) return AxisReader(in, form.axes, form.cut).read_list(role);
  for (std::size_t axis = 0; axis < form.axes.sizes.size(); ++axis) {
    form.cut.add({{axis, 1, form.axes.sizes[axis]}, role});
  }
}

// From a word that opens_named_form(), up to the closing brace. Fails if the text is well formed,
// but has no grid.
SHARDMATH_DETAIL_COLD inline Result<void> read_named_form(Scanner& in, ShardingData& data) {
  const std::size_t start = in.position();
  NamedForm form;
  const bool has_dims = in.word("a mesh") == "mesh";
  if (has_dims) {
    read_mesh_axes(in, form.axes);
    in.expect(",");
    if (in.accept("device_ids=")) {
      read_named_device_ids(in, form);
      in.expect(",");
    }
  } else {
    in.expect("[");
    in.expect("device_id=");
    form.device_ids.push_back(in.integer("a device id"));
    in.expect("]");
  }
  reject_if_failed(in, start, form.finish_mesh());
  if (has_dims && in.ok()) read_named_dims(in, form);

  AxisReader lists(in, form.axes, form.cut);
  while (in.accept(",")) {
    if (in.accept("metadata=")) {
      Reduction reduction = form.cut.reduction();
      read_metadata(in, reduction);
      form.cut.set_reduction(reduction);
    } else if (!lists.accept_list(AxisRole::kReplicated) &&
               !lists.accept_list(AxisRole::kUnreduced) && !lists.accept_list(AxisRole::kManual)) {
      in.expected("'metadata=', or 'replicated', 'unreduced' or 'manual', each at most once");
    }
  }
  close_list(in, "}");
  if (!in.ok()) return {};
  return form.lower(data);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
