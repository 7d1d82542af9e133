// SPDX-License-Identifier: Apache-2.0
// A mesh's axes as borrowed names and sizes, and the checks of a mesh.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/notations/xla/device_checks.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A name from the input, short enough for a message.
SHARDMATH_DETAIL_COLD inline std::string quote_name(std::string_view name) {
  constexpr std::size_t kLongest = 64;
  return concat("'", name.substr(0, kLongest), name.size() > kLongest ? "...'" : "'");
}

// A mesh's axes. The names are borrowed.
struct MeshAxes {
  Vector<std::string_view> names;
  Vector<std::int64_t> sizes;

  void add(std::string_view name, std::int64_t size) {
    names.push_back(name);
    sizes.push_back(size);
  }

  // names.size() if there is none.
  std::size_t find(std::string_view name) const {
    std::size_t axis = 0;
    while (axis < names.size() && names[axis] != name) ++axis;
    return axis;
  }

  SHARDMATH_DETAIL_COLD Error missing_axis_error(std::string_view name) const {
    std::string list;
    for (const std::string_view known : names) {
      list += concat(list.empty() ? "" : ", ", quote_name(known));
    }
    return invalid("the mesh has no axis ", quote_name(name), "; its axes are (", list, ")");
  }

  // No `device_ids` mean 0..n-1.
  SHARDMATH_DETAIL_COLD Result<void> check(Span<std::int64_t> device_ids) const {
    SHARDMATH_TRY(check_grid_dims(sizes, "mesh sizes"));
    const std::int64_t count = element_count(sizes);
    SHARDMATH_TRY(check_shard_count(count));
    if (!device_ids.empty() && to_int64(device_ids.size()) != count) {
      return invalid("mesh sizes ", sizes, " need ", count, " devices, but ", device_ids.size(),
                     " were given");
    }
    for (std::size_t axis = 0; axis < names.size(); ++axis) {
      if (find(names[axis]) == axis) continue;
      return invalid("two mesh axes are named ", quote_name(names[axis]));
    }
    return check_device_ids(device_ids);
  }

  // In Shardy and the named form, only a mesh of no axes may name a device past its size.
  SHARDMATH_DETAIL_COLD Result<void> check_as_permutation(Span<std::int64_t> device_ids) const {
    SHARDMATH_TRY(check(device_ids));
    const std::int64_t count = element_count(sizes);
    for (const std::int64_t id : device_ids) {
      if (id < count || sizes.empty()) continue;
      return invalid("device_ids must be a permutation of 0..", count - 1, ", but holds ", id);
    }
    return {};
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
