// SPDX-License-Identifier: Apache-2.0
// Copies between the caller's arrays, in place and with the GIL released.
#pragma once

#include <cstddef>
#include <shardmath/plans.hpp>
#include <vector>

#include "convert.hpp"

namespace backend {

template <class Bytes, class Array>
std::vector<Bytes> shard_buffers(const sm::Layout& layout, const std::vector<Array>& arrays,
                                 sm::Element element) {
  check_array_count(arrays.size(), layout.shards().size());
  std::vector<Bytes> buffers;
  buffers.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    buffers.push_back(bytes_of(arrays[i], layout.shards()[i].buffer_shape, element));
  }
  return buffers;
}

inline void gather(const sm::Layout& layout, const std::vector<Source>& shards,
                   const Target& host) {
  const sm::Element element = element_of(host);
  const auto sources = shard_buffers<sm::ConstBytes>(layout, shards, element);
  const sm::Bytes target = bytes_of(host, layout.shape(), element);
  const nb::gil_scoped_release unlocked;
  sm::plan_gather(layout, element).value().run(sources, target).value();
}

inline void scatter(const sm::Layout& layout, const Source& host,
                    const std::vector<Target>& shards) {
  const sm::Element element = element_of(host);
  const sm::ConstBytes source = bytes_of(host, layout.shape(), element);
  const auto targets = shard_buffers<sm::Bytes>(layout, shards, element);
  const nb::gil_scoped_release unlocked;
  sm::plan_scatter(layout, element).value().run(source, targets).value();
}

inline void bind_transfers(nb::module_& module) {
  using nb::arg;
  module.def("gather", gather, arg("layout"), arg("shards").noconvert(), arg("host").noconvert());
  module.def("scatter", scatter, arg("layout"), arg("host").noconvert(), arg("shards").noconvert());
}

}  // namespace backend
