// SPDX-License-Identifier: Apache-2.0
// Meshes and partition specs as JAX prints them and as its users type them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/notations/xla/axis_text.hpp"
#include "shardmath/detail/notations/xla/spec_cut.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// They point into the text.
using AxisNames = Vector<std::string_view>;

// In quotes or bare.
inline std::string_view read_axis_name(Scanner& in) {
  if (in.sees_quote()) return in.quoted("an axis name");
  if (in.sees_digit()) in.expected("an axis name");
  return in.word("an axis name");
}

// Appends one name, or several in brackets.
inline void read_axis_names(Scanner& in, AxisNames& names) {
  if (!PythonItems::starts_at(in)) return names.push_back(read_axis_name(in));
  for (PythonItems items(in, kMaxGridDims); items.next();) names.push_back(read_axis_name(in));
}

// The same, perhaps as frozenset({...}).
inline void read_axis_set(Scanner& in, AxisNames& names) {
  if (!in.accept("frozenset(") && !in.accept("set(")) return read_axis_names(in, names);
  if (!in.sees(")")) read_axis_names(in, names);
  in.expect(")");
}

inline std::vector<std::string> copy_names(Span<std::string_view> names) {
  std::vector<std::string> copies(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) copies[i].assign(names[i].data(), names[i].size());
  return copies;
}

inline void skip_jax_module(Scanner& in) {
  if (in.accept("jax")) in.expect(".");
  if (in.accept("sharding")) in.expect(".");
}

// What may come before the value of one of JAX's enums.
inline void skip_enum_name(Scanner& in, std::string_view name) {
  skip_jax_module(in);
  if (in.accept(name)) in.expect(".");
}

inline bool sees_partition_spec(const Scanner& in) {
  Scanner ahead = in;
  skip_jax_module(ahead);
  return (ahead.accept("PartitionSpec") || ahead.accept("P")) && ahead.sees("(");
}

inline void read_spec_dim(Scanner& in, AxisNames& names) {
  if (in.sees("UNCONSTRAINED") || in.sees("P.UNCONSTRAINED")) {
    in.reject(in.position(), ErrorCode::kUnsupported,
              "an UNCONSTRAINED dim has no layout until the compiler has chosen one");
  }
  if (!in.accept("None")) read_axis_names(in, names);
}

inline PartitionSpec read_partition_spec(Scanner& in) {
  skip_jax_module(in);
  if (!in.accept("PartitionSpec") && !in.accept("P") && !in.sees("(")) {
    in.expected("'PartitionSpec', 'P' or '('");
  }
  PartitionSpec spec;
  AxisNames cutting;
  std::size_t dim_starts[kMaxRank + 1] = {};  // in `cutting`, and one past the last
  std::size_t rank = 0;
  AxisNames unreduced;
  AxisNames reduced;  // laid out as replicated axes are
  for (PythonItems items(in, kMaxRank + 3); items.next();) {
    if (in.accept("unreduced=")) {
      read_axis_set(in, unreduced);
    } else if (in.accept("reduced=")) {
      read_axis_set(in, reduced);
    } else if (in.accept("unreduced_kind=")) {
      skip_enum_name(in, "UnreducedKind");
      if (!in.accept("None")) spec.reduction = accept_reduction(in);
    } else if (has_room(in, rank, kMaxRank)) {
      read_spec_dim(in, cutting);
      dim_starts[++rank] = cutting.size();
    }
  }
  spec.dims = std::vector<PartitionSpec::Dim>(rank);
  for (std::size_t dim = 0; dim < rank; ++dim) {
    spec.dims[dim].axes =
        copy_names({cutting.data() + dim_starts[dim], dim_starts[dim + 1] - dim_starts[dim]});
  }
  spec.unreduced = copy_names(unreduced);
  return spec;
}

class JaxMeshReader {
 public:
  explicit JaxMeshReader(Scanner& in) : in_(in), start_(in.position()) {}

  // Meaningless if the scanner has failed.
  Mesh read() {
    skip_jax_module(in_);
    bool is_printed = true;
    if (in_.accept("Mesh") || in_.accept("AbstractMesh") || in_.sees("{")) {
      read_items();
    } else if (in_.accept("OrderedDict(")) {
      read_items();
      in_.expect(")");
    } else {
      is_printed = false;
      do {
        read_item();
      } while (in_.accept(",") && !sees_partition_spec(in_));
    }
    const Result<Mesh> built = build();
    reject_if_failed(in_, start_, built);
    Mesh mesh = built.ok() ? *built : Mesh();
    if (is_printed && mesh.device_ids().empty()) MeshAccess::hide_device_ids(mesh);
    return mesh;
  }

 private:
  void read_items() {
    for (PythonItems items(in_, 2 * kMaxGridDims); items.next();) read_item();
  }

  void read_item() {
    if (in_.sees("(")) return read_tuple(0);
    if (in_.accept("device_ids=")) return read_device_ids();
    if (in_.accept("axis_types=")) return read_axis_types();
    if (in_.accept("device_kind=") || in_.accept("num_cores=") || in_.accept("platform=")) {
      return skip_description();
    }
    if (in_.accept("axis_names=")) {
      if (!names_.empty()) in_.reject(start_, ErrorCode::kParse, "the axes are named twice");
      return read_axis_names(in_, names_);
    }
    if (in_.accept("axis_sizes=")) {
      for (PythonItems items(in_, kMaxGridDims); items.next();) read_size();
      return;
    }
    names_.push_back(read_axis_name(in_));
    if (!in_.accept(":") && !in_.accept("=")) in_.expected("':' or '='");
    read_size();
  }

  // Sizes, names, or pairs of a name and a size: AbstractMesh((2, 4), ('x', 'y')).
  void read_tuple(std::size_t depth) {
    for (PythonItems items(in_, kMaxGridDims); items.next();) {
      if (in_.sees("(") && depth == 0) {
        read_tuple(1);
      } else if (in_.sees_digit()) {
        read_size();
      } else if (has_room(in_, names_.size(), kMaxGridDims)) {
        names_.push_back(read_axis_name(in_));
      }
    }
  }

  // JAX prints these bare, as in device_kind=NVIDIA A100-SXM4-80GB.
  void skip_description() {
    do {
      in_.word("a word");
    } while (in_.accept("-") || in_.accept(".") || !in_.next_word().empty());
  }

  void read_size() {
    if (has_room(in_, sizes_.size(), kMaxGridDims)) sizes_.push_back(in_.integer("an axis size"));
  }

  // (Auto, Explicit), or up to JAX 0.5.1 {Auto: ('x', 'y')}, where the types had other names too.
  void read_axis_types() {
    if (in_.accept("None")) return;
    for (PythonItems items(in_, kMaxGridDims); items.next();) {
      skip_enum_name(in_, "AxisType");
      if (in_.sees("Manual") || in_.sees("Collective")) {
        in_.reject(in_.position(), ErrorCode::kUnsupported,
                   "along a Manual axis there is no global tensor to lay out");
      }
      bool is_known = false;
      for (const char* type : {"Auto", "Explicit", "User", "Hidden", "Visible"}) {
        is_known = is_known || in_.accept(type);
      }
      if (!is_known) in_.expected("'Auto' or 'Explicit'");
      if (AxisNames ignored; in_.accept(":")) read_axis_names(in_, ignored);
    }
  }

  void read_device_ids() {
    if (!grid_.ids().empty()) in_.reject(start_, ErrorCode::kParse, "device_ids is given twice");
    const bool is_array = in_.accept("array(");
    grid_.read(in_);
    if (is_array) in_.expect(")");
  }

  // The nesting of the ids gives the sizes of axes that have only names.
  Result<Mesh> build() {
    const DimsView id_shape = grid_.shape();
    if (sizes_.empty()) sizes_.append(id_shape);
    if (sizes_.size() != names_.size()) {
      return invalid(names_.size(), " axis names do not fit the mesh sizes ", sizes_);
    }
    if (id_shape.size() > 1 && id_shape != sizes_) {
      return invalid("device_ids of shape ", id_shape, " do not fit the mesh sizes ", sizes_);
    }
    return checked_mesh({std::move(names_), std::move(sizes_)}, grid_.ids());
  }

  Scanner& in_;
  std::size_t start_;
  AxisNames names_;
  Vector<std::int64_t> sizes_;
  IdGrid grid_{"device_ids", "a device id"};
};

inline NamedSharding read_named_sharding(Scanner& in) {
  skip_jax_module(in);
  const bool is_wrapped = in.accept("NamedSharding(");
  if (is_wrapped) in.accept("mesh=");
  NamedSharding sharding{JaxMeshReader(in).read(), {}};
  if (!in.accept(",")) in.accept(";");
  if (!in.accept("spec=")) in.accept("partition_spec=");
  const std::size_t spec_position = in.position();
  sharding.spec = read_partition_spec(in);
  if (is_wrapped && in.accept(",") && in.accept("memory_kind=")) read_axis_name(in);
  if (is_wrapped) in.expect(")");
  reject_if_failed(in, spec_position, cut_mesh(sharding.mesh, sharding.spec, kMaxRank));
  return sharding;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
