// SPDX-License-Identifier: Apache-2.0
// The rules that Shardy's verifier and XLA's named form enforce on a sharding's axes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/notations/xla/mesh_axes.hpp"
#include "shardmath/detail/notations/xla/mesh_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline std::string text_of(const MeshAxes& axes, AxisPart part) {
  std::string name = quote_name(axes.names[part.axis]);
  if (part.size == axes.sizes[part.axis]) return name;
  return concat(name, ":(", part.pre_size, ")", part.size);
}

SHARDMATH_DETAIL_COLD inline Result<void> check_sub_axis(const MeshAxes& axes, AxisPart part) {
  const std::int64_t axis_size = axes.sizes[part.axis];
  const std::int64_t end = checked_multiply(part.pre_size, part.size);
  if (end > 0 && axis_size % end == 0 && part.size != 1 && part.size != axis_size) return {};
  return invalid("(", part.pre_size, ")", part.size, " is no sub-axis of an axis of size ",
                 axis_size, ": in (m)k, m*k must divide the size, and 1 < k < size");
}

SHARDMATH_DETAIL_COLD inline Error clash_error(const MeshAxes& axes, AxisPart first,
                                               const char* between, AxisPart second,
                                               const char* after) {
  return invalid(text_of(axes, first), between, text_of(axes, second), after);
}

// Adds `use` to the cut if it fits those before it. `follows_another` if it is not the first of its
// dim or list.
SHARDMATH_DETAIL_COLD inline Result<void> add_checked(const MeshAxes& axes, AxisUse use,
                                                      bool follows_another, MeshCut& cut) {
  const AxisPart part = use.part;
  for (const AxisUse& other : cut.uses()) {
    if (other.part.axis != part.axis) continue;
    const bool is_later = part.pre_size > other.part.pre_size;
    const AxisPart outer = is_later ? other.part : part;
    const AxisPart inner = is_later ? part : other.part;
    const std::int64_t outer_end = outer.pre_size * outer.size;
    if (outer_end > inner.pre_size || outer.pre_size == inner.pre_size) {
      return clash_error(axes, part, " overlaps ", other.part, "");
    }
    const bool moves_data =
        use.role != AxisRole::kReplicated && other.role != AxisRole::kReplicated;
    if (moves_data && inner.pre_size % outer_end != 0) {
      return clash_error(axes, part, " and ", other.part,
                         " do not cut their axis into whole factors");
    }
  }
  if (follows_another) {
    const AxisPart previous = cut.uses().back().part;
    const bool is_same_axis = previous.axis == part.axis;
    if (is_same_axis && previous.pre_size * previous.size == part.pre_size) {
      return clash_error(axes, previous, " and ", part, " must be written as one");
    }
    const bool is_in_mesh_order =
        is_same_axis ? previous.pre_size < part.pre_size : previous.axis < part.axis;
    if (use.role != AxisRole::kCuts && !is_in_mesh_order) {
      return clash_error(axes, part, " must come before ", previous, ", as it does in the mesh");
    }
  }
  cut.add(use);
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
