// SPDX-License-Identifier: Apache-2.0
// Between Python's values and shardmath's.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <shardmath/values.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace nb = nanobind;
namespace sm = shardmath;

namespace checks {

using Integers = std::vector<std::int64_t>;

// A NumPy, PyTorch or JAX array, borrowed. Arguments of these types are marked noconvert(), so an
// array that would have to be copied is refused.
using Source = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Target = nb::ndarray<nb::c_contig, nb::device::cpu>;

inline nb::tuple to_tuple(sm::DimsView dims) {
  return nb::tuple(nb::cast(Integers(dims.begin(), dims.end())));
}

template <class Array>
sm::Element element_of(const Array& array) {
  return sm::Element::bytes(static_cast<std::int64_t>(array.itemsize()));
}

inline void check_array_count(std::size_t array_count, std::size_t shard_count) {
  if (array_count == shard_count) return;
  throw std::invalid_argument(std::to_string(array_count) + " arrays were given for " +
                              std::to_string(shard_count) + " shards");
}

// A plan sees only bytes, so an array's shape and element size are checked here.
template <class Array>
auto bytes_of(const Array& array, sm::DimsView shape, sm::Element element) {
  const sm::DimsView given(array.shape_ptr(), array.ndim());
  if (given != shape || element_of(array) != element) {
    const nb::str message("expected shape {} of {}-byte elements, not {} of {}-byte elements");
    throw std::invalid_argument(
        message.format(to_tuple(shape), element.size(), to_tuple(given), array.itemsize()).c_str());
  }
  using Bytes = std::conditional_t<Array::ReadOnly, sm::ConstBytes, sm::Bytes>;
  return Bytes(array.data(), array.nbytes());
}

}  // namespace checks
