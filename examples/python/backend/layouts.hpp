// SPDX-License-Identifier: Apache-2.0
// Each framework's notation, lowered to a Layout.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <shardmath/torch.hpp>
#include <shardmath/xla.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "convert.hpp"

namespace backend {

inline void bind_layout(nb::module_& module) {
  nb::class_<sm::Shard>(module, "Shard")
      .def_ro("device", &sm::Shard::device)
      .def_ro("replica", &sm::Shard::replica)
      .def_prop_ro("placement", [](const sm::Shard& shard) { return to_string(shard.placement); })
      .def_prop_ro("offset", [](const sm::Shard& shard) { return to_tuple(shard.box.offset); })
      .def_prop_ro("extent", [](const sm::Shard& shard) { return to_tuple(shard.box.extent); })
      .def_prop_ro("buffer_shape",
                   [](const sm::Shard& shard) { return to_tuple(shard.buffer_shape); });

  nb::class_<sm::Layout>(module, "Layout")
      .def_prop_ro("shape", [](const sm::Layout& layout) { return to_tuple(layout.shape()); })
      .def("with_device_assignment",
           [](const sm::Layout& layout, const Integers& devices) {
             return layout.with_device_assignment(devices).value();
           })
      .def_prop_ro("shards", [](nb::pointer_and_handle<sm::Layout> layout) {
        // A Shard points into its Layout, so each keeps that alive.
        nb::list shards;
        for (const sm::Shard& shard : layout.p->shards()) {
          shards.append(nb::cast(shard, nb::rv_policy::reference_internal, layout.h));
        }
        return shards;
      });
}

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
  module.def("hlo_layout", [](std::string_view text, const Integers& shape, std::int64_t devices) {
    return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, devices).value();
  });
  module.def("op_sharding_layout",
             [](const nb::bytes& message, const Integers& shape, std::int64_t devices) {
               const sm::ConstBytes bytes(message.data(), message.size());
               return sm::make_layout(sm::parse_op_sharding(bytes).value(), shape, devices).value();
             });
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

inline void route_rows(const sm::RowRouter& router, const Source& ids, const Target& ranks,
                       const Target& local_rows) {
  const bool is_int32 = ids.dtype() == nb::dtype<std::int32_t>();
  const auto fits = [&](const auto& array) {
    return array.dtype() == (is_int32 ? nb::dtype<std::int32_t>() : nb::dtype<std::int64_t>()) &&
           array.size() == ids.size();
  };
  if (!fits(ids) || !fits(ranks) || !fits(local_rows)) {
    throw nb::value_error("ids, ranks and local_rows must be int32 or int64 arrays of one size");
  }
  const nb::gil_scoped_release unlocked;
  const sm::Result<void> routed =
      is_int32 ? router.route_int32({static_cast<const std::int32_t*>(ids.data()), ids.size()},
                                    static_cast<std::int32_t*>(ranks.data()),
                                    static_cast<std::int32_t*>(local_rows.data()))
               : router.route({static_cast<const std::int64_t*>(ids.data()), ids.size()},
                              static_cast<std::int64_t*>(ranks.data()),
                              static_cast<std::int64_t*>(local_rows.data()));
  routed.value();
}

inline void bind_row_router(nb::module_& module) {
  using nb::arg;
  nb::enum_<sm::RowIds>(module, "RowIds")
      .value("BOUNDED", sm::RowIds::kBounded)
      .value("WRAPPED", sm::RowIds::kWrapped)
      .value("UNBOUNDED", sm::RowIds::kUnbounded);
  nb::class_<sm::RowRouter>(module, "RowRouter")
      .def_static("of_text",
                  [](std::string_view text, std::int64_t rows, sm::RowIds ids) {
                    const auto sharding = sm::parse_embedding_sharding(text).value();
                    return sm::make_row_router(sharding, rows, {ids}).value();
                  })
      .def_static("of_layout",
                  [](const sm::Layout& table, sm::RowIds ids, std::int64_t bucket_count) {
                    return sm::make_row_router(table, {ids, bucket_count}).value();
                  })
      .def("route", route_rows, arg("ids").noconvert(), arg("ranks").noconvert(),
           arg("local_rows").noconvert());
}

inline void bind_dtensor(nb::module_& module) {
  using nb::arg;
  nb::enum_<sm::StridedCut>(module, "StridedCut")
      .value("NESTED", sm::StridedCut::kNested)
      .value("FLAT", sm::StridedCut::kFlat)
      .value("FSDP", sm::StridedCut::kFsdp);
  nb::enum_<sm::MeshOrder>(module, "MeshOrder")
      .value("AS_LISTED", sm::MeshOrder::kAsListed)
      .value("ASCENDING_RANK", sm::MeshOrder::kAscendingRank);
  module.def("device_mesh", [](std::string_view text) {
    const sm::DeviceMesh mesh = sm::parse_device_mesh(text).value();
    return std::tuple<Integers, Integers, bool>(mesh.shape, mesh.ranks, mesh.ranks.is_assumed());
  });
  nb::class_<sm::DTensorSharding>(module, "DTensorSharding")
      .def("__init__",
           [](sm::DTensorSharding* self, const Integers& mesh_shape, const Integers& mesh_ranks,
              std::string_view placements) {
             new (self) sm::DTensorSharding(
                 mesh_shape, sm::parse_dtensor_placements(placements).value(), mesh_ranks);
           })
      .def(
          "layout",
          [](const sm::DTensorSharding& self, const Integers& shape,
             std::optional<sm::StridedCut> cut, std::optional<sm::MeshOrder> order) {
            return sm::make_layout(self, shape, {cut, order}).value();
          },
          arg("shape"), arg("cut") = nb::none(), arg("order") = nb::none())
      .def("fitted_layout", [](const sm::DTensorSharding& self, const Integers& shape,
                               const std::vector<Integers>& shapes_by_rank) {
        std::vector<sm::LocalShape> shapes;
        shapes.reserve(shapes_by_rank.size());
        for (const Integers& local : shapes_by_rank) {
          shapes.push_back({static_cast<std::int64_t>(shapes.size()), local});
        }
        return sm::layout_from_local_shapes(self, shape, shapes).value();
      });
}

inline void bind_torch_notations(nb::module_& module) {
  using nb::arg;
  bind_dtensor(module);
  bind_row_router(module);
  module.def("shard_metadata_layout", [](std::string_view text, const Integers& shape) {
    return sm::layout_from_boxes(shape, sm::parse_shard_metadata(text).value()).value();
  });
  module.def("embedding_layout", embedding_layout, arg("text"), arg("shape"),
             arg("ranks") = Integers(), arg("device_type") = "cpu", arg("local_size") = 0,
             arg("world_size") = 0);
  module.def("quantized_layout", [](const sm::Layout& table, std::int64_t bits) {
    return sm::make_quantized_layout(table, bits).value();
  });
  module.def("row_state_layout",
             [](const sm::Layout& table) { return sm::make_row_state_layout(table).value(); });
}

}  // namespace backend
