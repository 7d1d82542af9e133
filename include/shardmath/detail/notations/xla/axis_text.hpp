// SPDX-License-Identifier: Apache-2.0
// The text that Shardy and XLA's named form share: a mesh's axes, and what each does for a tensor.
#pragma once

#include <cstddef>
#include <string_view>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/xla/axis_rules.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// ["x"=2, "y"=4]
SHARDMATH_DETAIL_COLD inline void read_mesh_axes(Scanner& in, MeshAxes& axes) {
  in.expect("[");
  for (bool more = !in.sees("]"); more && has_room(in, axes.sizes.size(), kMaxGridDims);
       more = in.accept(",")) {
    const std::string_view name = in.quoted("an axis name in quotes");
    in.expect("=");
    axes.add(name, in.integer("an axis size"));
  }
  close_list(in, "]");
}

// Steps over "sum", "max" or "min", if one comes next.
SHARDMATH_DETAIL_COLD inline Reduction accept_reduction(Scanner& in) {
  if (in.accept("max")) return Reduction::kMax;
  if (in.accept("min")) return Reduction::kMin;
  in.accept("sum");
  return Reduction::kSum;
}

// Reads into `cut`, which is meaningless if the scanner has failed.
class AxisReader {
 public:
  AxisReader(Scanner& in, const MeshAxes& axes, MeshCut& cut) : in_(in), axes_(axes), cut_(cut) {}

  // [{"x", ?}p1, {}]
  SHARDMATH_DETAIL_COLD void read_dims() {
    in_.expect("[");
    for (bool more = !in_.sees("]"); more && has_room(in_, cut_.tiles_per_dim().size(), kMaxRank);
         more = in_.accept(",")) {
      read_dim();
    }
    close_list(in_, "]");
  }

  // Reads a list such as unreduced=max{"z"}, if the one for this role comes next, and for the first
  // time.
  SHARDMATH_DETAIL_COLD bool accept_list(AxisRole role) {
    if (cut_.count_of(role) > 0 || !in_.accept(name_of(MeshCut::kind_of(role)))) return false;
    in_.expect("=");
    if (role == AxisRole::kUnreduced) cut_.set_reduction(accept_reduction(in_));
    read_list(role);
    return true;
  }

  // {"y", "z"}
  SHARDMATH_DETAIL_COLD void read_list(AxisRole role) {
    in_.expect("{");
    do {
      read_part(role, cut_.count_of(role) > 0);
    } while (in_.accept(","));
    close_list(in_, "}");
  }

 private:
  SHARDMATH_DETAIL_COLD void read_dim() {
    cut_.start_dim();
    in_.expect("{");
    const bool is_closed_and_empty = in_.sees("}");
    const std::size_t first = cut_.uses().size();
    for (bool more = !is_closed_and_empty; more && !in_.accept("?"); more = in_.accept(",")) {
      read_part(AxisRole::kCuts, cut_.uses().size() > first);
    }
    in_.expect("}");
    if (!starts_with(in_.next_word(), "p")) return;
    const std::string_view number = in_.next_word().substr(1);
    if (is_closed_and_empty) {
      in_.reject(in_.position(), ErrorCode::kInvalidArgument,
                 "a closed dim with no axes takes no priority");
    }
    if (number.empty() || number.find_first_not_of("0123456789") != std::string_view::npos ||
        (number[0] == '0' && number.size() > 1)) {
      in_.expected("a priority such as 'p1'");
    }
    in_.word("a priority");
  }

  // "y" or "y":(2)4
  SHARDMATH_DETAIL_COLD void read_part(AxisRole role, bool follows_another) {
    const std::size_t position = in_.position();
    const std::string_view name = in_.quoted("an axis name in quotes");
    const std::size_t axis = axes_.find(name);
    if (axis == axes_.sizes.size()) {
      return reject_with(in_, position, axes_.missing_axis_error(name));
    }
    AxisPart part{axis, 1, axes_.sizes[axis]};
    if (in_.accept(":")) {
      in_.expect("(");
      part.pre_size = in_.integer("the sub-axis' pre-size");
      in_.expect(")");
      part.size = in_.integer("the sub-axis' size");
      reject_if_failed(in_, position, check_sub_axis(axes_, part));
    }
    if (!in_.ok()) return;
    reject_if_failed(in_, position, add_checked(axes_, {part, role}, follows_another, cut_));
  }

  Scanner& in_;
  const MeshAxes& axes_;
  MeshCut& cut_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
