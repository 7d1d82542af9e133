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

// For a static: the object is never released, since that would be after the interpreter has ended.
inline nb::handle kept_forever(nb::object object) { return object.release(); }

inline nb::tuple to_tuple(sm::DimsView dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(dims.size())));
  if (!tuple.is_valid()) throw nb::python_error();
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(dim), nb::int_(dims[dim]).release().ptr());
  }
  return tuple;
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
