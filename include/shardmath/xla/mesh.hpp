// SPDX-License-Identifier: Apache-2.0
// A grid of devices with named axes, as JAX and Shardy have it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct MeshAxis {
  std::string name;
  std::int64_t size = 1;
};

namespace detail {
struct MeshData;
struct MeshAccess;
}  // namespace detail

// It is immutable, cheap to copy, and safe to share between threads. One that was moved from keeps
// its value.
class Mesh {
 public:
  // No axes, and device 0 alone.
  Mesh() = default;

  // `device_ids` fill the axes row-major. They may be any distinct ids; by default 0..n-1.
  //
  //   Mesh::make({{"x", 2}, {"y", 2}}, {3, 1, 0, 2})
  //
  // Refuses two axes of one name, a size that is not positive, a negative or repeated id, and
  // another number of ids than the axes have places. More than kMaxShards are kLimitExceeded.
  static Result<Mesh> make(const std::vector<MeshAxis>& axes, const IntegerList& device_ids = {});

  Span<MeshAxis> axes() const SHARDMATH_DETAIL_BORROWED { return axes_; }
  std::int64_t device_count() const { return device_count_; }
  // Empty if none were given.
  Span<std::int64_t> device_ids() const SHARDMATH_DETAIL_BORROWED { return device_ids_; }

  // True for a mesh as JAX prints it, which shows no devices. No tensor is cut over such a mesh
  // until one of the next two functions has said what they are.
  bool hides_device_ids() const { return hides_device_ids_; }

  // The same axes, filled with JAX's mesh.device_ids.flatten(). Refuses an empty list, and the ids
  // that make() does.
  Result<Mesh> with_device_ids(const IntegerList& ids) const;
  // The same axes, filled with 0..n-1.
  Mesh with_ascending_ids() const;

 private:
  friend struct detail::MeshAccess;

  Span<MeshAxis> axes_;
  Span<std::int64_t> device_ids_;
  std::int64_t device_count_ = 1;
  bool hides_device_ids_ = false;
  detail::Kept<const detail::MeshData> data_;
};

// Reads "x=2,y=4" or what JAX prints, such as "Mesh('x': 2, 'y': 4)", an AbstractMesh, or a
// mesh.shape like "{'x': 2, 'y': 4}". Either may have one more item that gives the device order,
// flat or nested, such as "device_ids=[3,1,0,2]". Without it, the first has the devices 0..n-1, and
// the second hides_device_ids().
//
// Malformed text is kParse, and a Manual axis kUnsupported. It also refuses what Mesh::make does.
Result<Mesh> parse_mesh(std::string_view text);

SHARDMATH_NAMESPACE_END
