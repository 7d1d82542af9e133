// SPDX-License-Identifier: Apache-2.0
// JAX's NamedSharding: a mesh and a partition spec.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/xla/mesh.hpp"
#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Which axes of a mesh cut each dim of a tensor. The axes that it does not name replicate.
//
//   {"x", {}, {"a", "b"}} is JAX's P('x', None, ('a', 'b'))
struct PartitionSpec {
  // The mesh axes that cut one dim, major first. A null pointer names none.
  struct Dim {
    Dim() = default;
    Dim(const char* axis);
    Dim(std::string axis);
    Dim(std::initializer_list<std::string> names);

    std::vector<std::string> axes;
  };

  PartitionSpec() = default;
  PartitionSpec(std::initializer_list<Dim> list);

  // Dims of the tensor past the last of these are not cut.
  std::vector<Dim> dims;
  // The mesh axes along which devices hold the terms of a reduction, and which that is.
  std::vector<std::string> unreduced;
  Reduction reduction = Reduction::kSum;
};

struct NamedSharding {
  Mesh mesh;
  PartitionSpec spec;
};

// One shard for each device of the mesh, in ascending device id. Replicas are numbered in mesh
// order, as in JAX. Sizes that do not divide are padded as XLA pads them.
//
// Refuses a spec that has more dims than the shape, names an axis that the mesh lacks, or names one
// twice. It refuses a mesh that hides_device_ids(), unless all devices hold copies or all hold
// terms of one reduction.
Result<Layout> make_layout(const NamedSharding& sharding, const IntegerList& shape);

struct HloShardingOptions {
  // Write a list of the mesh's device ids, as PyTorch/XLA does. JAX writes positions in the mesh.
  bool use_device_ids = false;
};

// What JAX lowers the sharding to for a tensor of rank `rank`. Refuses what make_layout does, but
// needs the mesh's device ids only to write them.
Result<Sharding> to_hlo_sharding(const NamedSharding& sharding, std::size_t rank,
                                 const HloShardingOptions& options = {});

// Reads "PartitionSpec('x', None, ('a', 'b'))", "P(...)" or a bare tuple. The spec may have the
// arguments `unreduced=`, `unreduced_kind=` and `reduced=`. Malformed text is kParse, and an
// UNCONSTRAINED dim kUnsupported.
Result<PartitionSpec> parse_partition_spec(std::string_view text);

// Reads a mesh and then a spec, as in "x=2,y=4 P('x', None)", or what JAX prints for an array's
// sharding: "NamedSharding(mesh=Mesh(...), spec=PartitionSpec(...), memory_kind=device)". Refuses
// what parse_mesh and parse_partition_spec do, and a spec that does not fit the mesh.
Result<NamedSharding> parse_named_sharding(std::string_view text);

SHARDMATH_NAMESPACE_END
