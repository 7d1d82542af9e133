// SPDX-License-Identifier: Apache-2.0
// Reads PyTorch's DeviceMesh, as it prints.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/device_mesh.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

class DeviceMeshReader {
 public:
  explicit DeviceMeshReader(Scanner& in) : in_(in) {}

  // Meaningless if the scanner has failed.
  DeviceMesh read() && {
    const std::size_t start = in_.position();
    in_.expect("DeviceMesh");
    in_.accept(":");  // as older releases print it
    for (PythonItems items(in_, kMaxPythonNesting); items.next();) read_argument();
    if (in_.ok()) reject_if_failed(in_, start, build());
    return std::move(mesh_);
  }

 private:
  // As "name=" or "name:".
  bool accept_label(std::string_view name) {
    if (!in_.accept(name)) return false;
    if (!in_.accept("=")) in_.expect(":");
    return true;
  }

  void read_argument() {
    if (accept_label("device") || accept_label("device_type") || in_.sees_quote()) {
      in_.quoted("a device type in quotes");
    } else if (accept_label("mesh_dim_names")) {
      for (PythonItems names(in_, kMaxRank); names.next();)
        names_.push_back(in_.quoted("a dim's name"));
    } else if (accept_label("stride")) {
      read_strides();
    } else if (accept_label("Mesh") || accept_label("mesh") || in_.sees("[")) {
      if (!grid_.ids().empty()) in_.expected("the ranks only once");
      grid_.read(in_);
    } else if (in_.sees("(") && shape_.empty()) {
      for (PythonItems sizes(in_, kMaxRank); sizes.next();) read_size();
    } else {
      in_.expected("the sizes, the ranks, a device type, 'stride' or 'mesh_dim_names'");
    }
  }

  // "2" or "dp=2"
  void read_size() {
    if (!in_.sees_digit()) {
      names_.push_back(in_.word("a dim's name or size"));
      in_.expect("=");
    }
    shape_.push_back(in_.integer("a dim's size"));
  }

  void read_strides() {
    for (PythonItems strides(in_, kMaxRank); strides.next();) {
      const bool is_flattened = PythonItems::starts_at(in_);
      if (is_flattened) read_python_dims(in_, "a stride");
      strides_.push_back(is_flattened ? kSeveralStrides : in_.integer("a stride"));
    }
  }

  Result<void> build() {
    const DimsView listed = grid_.shape();
    if (shape_.empty()) shape_.append(listed);
    const DimsView shape = shape_;
    SHARDMATH_TRY(check_shape(shape, "mesh shape"));
    if (shape.empty() || element_count(shape) == 0) return invalid("the mesh has no ranks");
    SHARDMATH_TRY(check_shard_count(element_count(shape)));
    if (!names_.empty() && names_.size() != shape.size()) {
      return invalid(names_.size(), " names do not fit mesh shape ", shape);
    }
    mesh_.shape = std::vector<std::int64_t>(shape.begin(), shape.end());
    mesh_.dim_names = std::vector<std::string>(names_.begin(), names_.end());
    if (listed.empty()) return ranks_from_strides();
    if (listed != shape) {
      return invalid("ranks of shape ", listed, " do not fit mesh shape ", shape);
    }
    mesh_.ranks = MeshRanks(grid_.ids().begin(), grid_.ids().end());
    return {};
  }

  Result<void> ranks_from_strides() {
    const DimsView shape = shape_;
    if (strides_.size() != shape.size()) {
      return invalid("mesh shape ", shape, " needs ", shape.size(),
                     " strides or its ranks, but has ", strides_.size(), " strides");
    }
    std::int64_t highest = 0;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] == 1) strides_[dim] = 0;  // which may print as ()
      if (strides_[dim] == kSeveralStrides) {
        return fail(ErrorCode::kUnsupported, "mesh dim ", dim,
                    " joins several whose sizes are not printed; print the mesh with "
                    "TORCH_DISTRIBUTED_DEBUG=DETAIL, which lists its ranks");
      }
      highest = checked_add(highest, checked_multiply(shape[dim] - 1, strides_[dim]));
    }
    if (highest == kOverflow) return invalid("the strides ", strides_, " give ranks past 2^62");
    Dims index = zeros(shape.size());
    Vector<std::int64_t> ranks;
    do {
      ranks.push_back(dot(index, strides_));
    } while (advance_index(index, shape));
    mesh_.ranks = MeshRanks::assumed(ranks);
    return {};
  }

  static constexpr std::int64_t kSeveralStrides = -1;

  Scanner& in_;
  DeviceMesh mesh_;
  Vector<std::int64_t> shape_;
  Vector<std::string_view> names_;
  Vector<std::int64_t> strides_;
  IdGrid grid_{"the mesh", "a rank"};
};

inline bool starts_device_mesh(std::string_view, std::string_view rest) {
  return starts_call(rest, "DeviceMesh") || starts_call(rest, "DeviceMesh:");
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<DeviceMesh> parse_device_mesh(std::string_view text) {
  DeviceMesh mesh;
  const auto read = [&](detail::Scanner& in) { mesh = detail::DeviceMeshReader(in).read(); };
  SHARDMATH_TRY(detail::read_pasted(text, {"mesh", detail::starts_device_mesh}, read));
  return mesh;
}

SHARDMATH_NAMESPACE_END
