// SPDX-License-Identifier: Apache-2.0
// The frameworks' printed notations, which the package has no need to read.
#pragma once

#include <nanobind/stl/tuple.h>

#include <cstddef>
#include <cstdint>
#include <shardmath/torch.hpp>
#include <shardmath/xla.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "convert.hpp"

namespace checks {

inline nb::bytes to_bytes(const sm::Sharding& sharding) {
  const std::string message = sm::to_op_sharding(sharding);
  return nb::bytes(message.data(), message.size());
}

inline sm::Layout named_layout(std::string_view text, const Integers& shape,
                               const Integers& device_ids) {
  sm::NamedSharding sharding = sm::parse_named_sharding(text).value();
  if (!device_ids.empty()) sharding.mesh = sharding.mesh.with_device_ids(device_ids).value();
  return sm::make_layout(sharding, shape).value();
}

inline sm::Layout cpu_shards_layout(std::string_view text, const std::vector<Integers>& shapes,
                                    bool shards_are_all_data) {
  sm::CpuShardOptions options;
  options.shards_are_all_data = shards_are_all_data;
  const sm::Sharding sharding = sm::parse_hlo_sharding(text).value();
  const auto device_count = static_cast<std::int64_t>(shapes.size());
  return sm::layout_from_cpu_shards(sharding, shapes, device_count, options).value();
}

inline void bind_xla_notations(nb::module_& module) {
  using nb::arg;
  module.def("op_sharding_of_text",
             [](std::string_view text) { return to_bytes(sm::parse_hlo_sharding(text).value()); });
  module.def("rewritten_op_sharding", [](const nb::bytes& message) {
    return to_bytes(sm::parse_op_sharding({message.data(), message.size()}).value());
  });
  module.def("op_sharding_of_named", [](std::string_view text, std::size_t rank) {
    return to_bytes(sm::to_hlo_sharding(sm::parse_named_sharding(text).value(), rank).value());
  });
  module.def("named_layout", named_layout, arg("text"), arg("shape"),
             arg("device_ids") = Integers());
  module.def("shardy_layout", [](std::string_view text, const Integers& shape) {
    return sm::make_layout(sm::parse_shardy_sharding(text).value(), shape).value();
  });
  module.def("cpu_shards_layout", cpu_shards_layout, arg("hlo_text"), arg("shard_shapes"),
             arg("shards_are_all_data") = false);
}

inline sm::Layout embedding_layout(std::string_view text, const Integers& shape,
                                   const Integers& ranks, std::string_view device_type,
                                   std::int64_t local_size, std::int64_t world_size) {
  const sm::EmbeddingOptions options{ranks, sm::parse_placement(device_type).value().device_type,
                                     local_size};
  const auto sharding = sm::parse_embedding_sharding(text, {world_size, local_size}).value();
  return sm::make_layout(sharding, shape, options).value();
}

// Each placement in the form that Layout.from_dtensor takes.
inline nb::list dtensor_placements(std::string_view text) {
  using Kind = sm::DTensorPlacement::Kind;
  nb::list tuples;
  const auto placements = sm::parse_dtensor_placements(text).value();
  for (const sm::DTensorPlacement& placement : placements) {
    const char* const kind = to_string(placement.kind);
    if (placement.kind == Kind::kStridedShard) {
      tuples.append(nb::make_tuple(kind, placement.dim, placement.split_factor));
    } else if (placement.kind == Kind::kShard) {
      tuples.append(nb::make_tuple(kind, placement.dim, placement.cut_order));
    } else {
      tuples.append(nb::make_tuple(kind));
    }
  }
  return tuples;
}

inline void bind_torch_notations(nb::module_& module) {
  using nb::arg;
  module.def("dtensor_placements", dtensor_placements);
  module.def("device_mesh", [](std::string_view text) {
    const sm::DeviceMesh mesh = sm::parse_device_mesh(text).value();
    return std::tuple<Integers, Integers, bool>(mesh.shape, mesh.ranks, mesh.ranks.is_assumed());
  });
  module.def("shard_metadata_layout", [](std::string_view text, const Integers& shape) {
    return sm::layout_from_boxes(shape, sm::parse_shard_metadata(text).value()).value();
  });
  module.def("embedding_layout", embedding_layout, arg("text"), arg("shape"),
             arg("ranks") = Integers(), arg("device_type") = "cpu", arg("local_size") = 0,
             arg("world_size") = 0);
  module.def("placements", [](const sm::Layout& layout) {
    std::vector<std::string> texts;
    texts.reserve(layout.shards().size());
    for (const sm::Shard& shard : layout.shards()) texts.push_back(to_string(shard.placement));
    return texts;
  });
}

}  // namespace checks
