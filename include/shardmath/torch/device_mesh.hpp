// SPDX-License-Identifier: Apache-2.0
// PyTorch's DeviceMesh, read from its printed form.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A list of ranks that remembers whether it was only inferred from a printed mesh's strides.
// Assigning any other list makes the ranks known, and so does a copy into a plain vector.
class MeshRanks : public std::vector<std::int64_t> {
 public:
  using std::vector<std::int64_t>::vector;
  MeshRanks() = default;
  MeshRanks(std::vector<std::int64_t> known);

  // No dim is cut over ranks that are assumed: make_layout refuses it. Where nothing is cut they
  // are used as they are, even for a slice of a mesh that starts at another rank.
  static MeshRanks assumed(const IntegerList& ranks);
  bool is_assumed() const { return is_assumed_; }

  // The same ranks, as known. They are right for a whole mesh from init_device_mesh, whose ranks
  // ascend from 0.
  MeshRanks confirmed() const;

 private:
  bool is_assumed_ = false;
};

// `shape` and `ranks` are a DTensorSharding's mesh_shape and mesh_ranks.
struct DeviceMesh {
  std::vector<std::int64_t> shape;
  // Row-major. Where the text gives only strides, they count from rank 0, and are only assumed.
  MeshRanks ranks;
  // Empty if the dims have no names.
  std::vector<std::string> dim_names;
};

// Reads a mesh in either form, alone or in the text of a DTensor:
//
//   DeviceMesh('cpu', [[0, 1], [2, 3]])
//   DeviceMesh((dp=2, tp=2), 'cuda', stride=(2, 1))
//
// The second hides where a slice of a larger mesh starts, and any order of the caller's own, so its
// ranks are assumed. Refuses ranks, strides or names that do not fit the shape. A dim of several
// strides is kUnsupported, unless the text also lists the ranks, as it does under
// TORCH_DISTRIBUTED_DEBUG=DETAIL. Listed ranks are known.
//
// It also reads "DeviceMesh:([2, 3])", a list of ranks from releases older than those tested.
Result<DeviceMesh> parse_device_mesh(std::string_view text);

SHARDMATH_NAMESPACE_END
