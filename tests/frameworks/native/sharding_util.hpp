// SPDX-License-Identifier: Apache-2.0
// The example for PyTorch/XLA, bound so that it can be checked against the real one.
#pragma once

#include <cstddef>
#include <vector>

#include "../../../examples/torch_xla/sharding_util.hpp"
#include "convert.hpp"

namespace checks {

inline void bind_sharding_util(nb::module_& module) {
  using nb::arg;
  module.def("shard_shape", [](const nb::bytes& message, const Integers& shape) {
    return to_tuple(sharding_util::shard_shape({message.data(), message.size()}, shape).value());
  });
  module.def("local_layout", [](const nb::bytes& message, const Integers& shape,
                                const Integers& devices) {
    return sharding_util::local_layout({message.data(), message.size()}, shape, devices).value();
  });
  module.def(
      "shard_tensor",
      [](const sm::Layout& local, const Source& host, bool padded, const nb::callable& allocate) {
        const sm::Element element = element_of(host);
        std::vector<Target> shards;
        const auto next = [&](sm::DimsView shape) {
          shards.push_back(nb::cast<Target>(allocate(to_tuple(shape)), /*convert=*/false));
          return bytes_of(shards.back(), shape, element);
        };
        const sm::ConstBytes tensor = bytes_of(host, local.shape(), element);
        sharding_util::shard_tensor(local, element, tensor, padded, next).value();
      },
      arg("local"), arg("host").noconvert(), arg("padded"), arg("allocate"));
  module.def(
      "local_to_host",
      [](const sm::Layout& local, const std::vector<Source>& shards, const Target& host,
         const nb::callable& fall_back) {
        const sm::Element element = element_of(host);
        check_array_count(shards.size(), local.shards().size());
        std::vector<sm::ConstBytes> sources;
        sources.reserve(shards.size());
        for (std::size_t i = 0; i < shards.size(); ++i) {
          sources.push_back(bytes_of(shards[i], local.shards()[i].buffer_shape, element));
        }
        sharding_util::to_host(local, element, sources, bytes_of(host, local.shape(), element),
                               [&] {
                                 fall_back();
                                 return sm::Result<void>();
                               })
            .value();
      },
      arg("local"), arg("shards").noconvert(), arg("host").noconvert(), arg("fall_back"));
  module.def("hlo_text_of_layout", [](const sm::Layout& layout) {
    return to_string(sm::to_hlo_sharding(layout).value());
  });
}

}  // namespace checks
