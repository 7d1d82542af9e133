// SPDX-License-Identifier: Apache-2.0
// Between Python's values and the library's. Every file of the extension starts from this one.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <shardmath/values.hpp>
#include <vector>

namespace nb = nanobind;
namespace sm = shardmath;

namespace native {

using Integers = std::vector<std::int64_t>;

// Raises shardmath.Error, as Result::value() does. The message is formatted as by str.format.
template <class... Values>
[[noreturn]] void refuse(sm::ErrorCode code, const char* message, const Values&... values) {
  throw sm::Exception(sm::Error(code, nb::str(message).format(values...).c_str()));
}

inline nb::tuple to_tuple(sm::DimsView dims) {
  return nb::tuple(nb::cast(Integers(dims.begin(), dims.end())));
}

// The index that selects a box of an array.
inline nb::tuple to_slices(sm::DimsView offset, sm::DimsView extent) {
  nb::list slices;
  for (std::size_t dim = 0; dim < extent.size(); ++dim) {
    slices.append(nb::slice(offset[dim], offset[dim] + extent[dim]));
  }
  return nb::tuple(slices);
}

}  // namespace native
