// SPDX-License-Identifier: Apache-2.0
// Layout, its shards, and each notation that gives one.
#include <nanobind/stl/map.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <shardmath/draw.hpp>
#include <shardmath/layout.hpp>
#include <shardmath/torch.hpp>
#include <shardmath/xla.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "bindings.hpp"

namespace native {
namespace {

using nb::arg;
using OptionalName = std::optional<std::string_view>;

// A Shard and a Piece point into their Layout, so each holds that too.
struct HeldShard {
  sm::Layout layout;
  std::size_t position;

  const sm::Shard* operator->() const { return &layout.shards()[position]; }
};

struct HeldPiece {
  sm::Layout layout;
  sm::Piece piece;
};

template <class Enum>
std::optional<Enum> choice_named(OptionalName name, const char* argument,
                                 std::initializer_list<Enum> choices) {
  if (!name) return std::nullopt;
  nb::list names;
  for (const Enum choice : choices) {
    if (*name == to_string(choice)) return choice;
    names.append(to_string(choice));
  }
  refuse(sm::ErrorCode::kInvalidArgument, "{} is {!r}, but must be one of {}", argument, *name,
         names);
}

sm::Layout xla_layout(const sm::Sharding& sharding, const Integers& shape,
                      std::optional<std::int64_t> device_count,
                      const sm::HloLayoutOptions& options) {
  if (device_count) return sm::make_layout(sharding, shape, *device_count, options).value();
  return sm::make_layout(sharding, shape, options).value();
}

sm::Layout from_hlo(std::string_view text, const Integers& shape,
                    std::optional<std::int64_t> device_count,
                    const std::optional<Integers>& local_devices, bool allow_short_grid) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(text).value();
  return xla_layout(sharding, shape, device_count, {local_devices, allow_short_grid});
}

sm::Layout from_op_sharding(const nb::bytes& message, const Integers& shape,
                            std::optional<std::int64_t> device_count,
                            const std::optional<Integers>& local_devices, bool allow_short_grid) {
  const sm::Sharding sharding = sm::parse_op_sharding({message.data(), message.size()}).value();
  return xla_layout(sharding, shape, device_count, {local_devices, allow_short_grid});
}

sm::Layout from_boxes(const Integers& shape,
                      const std::vector<std::tuple<std::int64_t, Integers, Integers>>& boxes,
                      bool allow_gaps) {
  std::vector<sm::ShardSpec> shards;
  shards.reserve(boxes.size());
  for (const auto& [device, offset, extent] : boxes) {
    shards.emplace_back(device, sm::Box(offset, extent));
  }
  return sm::layout_from_boxes(shape, shards, {allow_gaps}).value();
}

sm::DTensorPlacement to_placement(nb::handle given) {
  using Placement = sm::DTensorPlacement;
  std::tuple<std::string> plain;
  std::tuple<std::string, std::int64_t> cut;
  std::tuple<std::string, std::int64_t, std::int64_t> strided;
  if (nb::try_cast(given, plain)) {
    if (std::get<0>(plain) == "replicate") return Placement::replicate();
    if (std::get<0>(plain) == "partial") return Placement::partial();
  } else if (nb::try_cast(given, cut) && std::get<0>(cut) == "shard") {
    return Placement::shard(std::get<1>(cut));
  } else if (nb::try_cast(given, strided)) {
    const auto& [kind, dim, number] = strided;
    if (kind == "strided_shard") return Placement::strided_shard(dim, number);
    if (kind == "shard") {
      Placement placement = Placement::shard(dim);
      placement.cut_order = number;
      return placement;
    }
  }
  refuse(sm::ErrorCode::kInvalidArgument,
         "the placement {!r} is none of ('shard', dim), ('shard', dim, cut_order), "
         "('strided_shard', dim, split_factor), ('replicate',) and ('partial',)",
         given);
}

sm::Layout from_dtensor(const Integers& shape, const Integers& mesh_shape,
                        const Integers& mesh_ranks, const std::vector<nb::object>& placements,
                        OptionalName strided_cut, OptionalName mesh_order,
                        const std::optional<std::map<std::int64_t, Integers>>& local_shapes) {
  sm::DTensorSharding sharding(mesh_shape, {}, mesh_ranks);
  for (const nb::object& placement : placements) {
    sharding.placements.push_back(to_placement(placement));
  }
  const sm::DTensorOptions options{
      choice_named(strided_cut, "strided_cut",
                   {sm::StridedCut::kNested, sm::StridedCut::kFlat, sm::StridedCut::kFsdp}),
      choice_named(mesh_order, "mesh_order",
                   {sm::MeshOrder::kAsListed, sm::MeshOrder::kAscendingRank})};
  if (!local_shapes) return sm::make_layout(sharding, shape, options).value();
  std::vector<sm::LocalShape> shapes;
  for (const auto& [rank, local] : *local_shapes) shapes.push_back({rank, local});
  return sm::layout_from_local_shapes(sharding, shape, shapes, options).value();
}

sm::Layout from_fused(const Integers& shape, std::int64_t world_size, const Integers& parts,
                      std::int64_t dim) {
  sm::FusedSharding sharding{world_size, {}, dim};
  for (const std::int64_t length : parts) sharding.parts.push_back({length});
  return sm::make_layout(sharding, shape).value();
}

sm::Layout from_qkv(const Integers& shape, std::int64_t world_size, std::int64_t query_heads,
                    std::int64_t kv_heads, std::int64_t head_size, std::int64_t dim, bool grouped) {
  if (grouped) {
    const sm::GroupedQkvSharding sharding{world_size, query_heads, kv_heads, head_size, dim};
    return sm::make_layout(sharding, shape).value();
  }
  const auto sharding = sm::FusedSharding::qkv(world_size, query_heads, kv_heads, head_size, dim);
  return sm::make_layout(sharding, shape).value();
}

sm::Layout from_embedding(std::string_view text, const Integers& shape, const Integers& ranks,
                          std::int64_t world_size, std::int64_t local_size) {
  const auto sharding = sm::parse_embedding_sharding(text, {world_size, local_size}).value();
  return sm::make_layout(sharding, shape, {ranks, sm::DeviceType::kUnspecified, local_size})
      .value();
}

sm::Layout quantized(const sm::Layout& table, std::int64_t bits, std::int64_t scale_bias_bytes,
                     std::int64_t alignment_bytes, bool compare_scales) {
  sm::QuantizedOptions options;
  options.scale_bias_bytes = scale_bias_bytes;
  options.shard_formats = {{sm::ScaleBias::kBeforeCodes, alignment_bytes}};
  options.compare_scales = compare_scales;
  return sm::make_quantized_layout(table, bits, options).value();
}

sm::Layout with_ranks(const sm::Layout& layout, const Integers& ranks) {
  std::vector<sm::Placement> placements;
  placements.reserve(ranks.size());
  for (const std::int64_t rank : ranks) placements.push_back({rank});
  return layout.with_placements(placements).value();
}

nb::tuple shards_of(const sm::Layout& layout) {
  nb::list shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) shards.append(HeldShard{layout, i});
  return nb::tuple(shards);
}

nb::tuple pieces_of(const HeldShard& shard) {
  nb::list pieces;
  for (std::size_t i = 0; i < shard->piece_count(); ++i) {
    pieces.append(HeldPiece{shard.layout, shard->piece(i)});
  }
  return nb::tuple(pieces);
}

nb::tuple slices_of(const HeldShard& shard) {
  if (shard->piece_count() > 1) {
    refuse(sm::ErrorCode::kUnsupported, "shard {} holds {} boxes, not one; use its pieces",
           shard.position, shard->piece_count());
  }
  return to_slices(shard->box.offset, shard->box.extent);
}

void bind_piece(nb::module_& module) {
  using Self = const HeldPiece&;
  nb::class_<HeldPiece>(module, "Piece")
      .def_prop_ro("offset", [](Self self) { return to_tuple(self.piece.box.offset); })
      .def_prop_ro("extent", [](Self self) { return to_tuple(self.piece.box.extent); })
      .def_prop_ro("buffer_offset", [](Self self) { return to_tuple(self.piece.buffer_offset); })
      .def_prop_ro(
          "slices",
          [](Self self) { return to_slices(self.piece.box.offset, self.piece.box.extent); })
      .def_prop_ro(
          "buffer_slices",
          [](Self self) { return to_slices(self.piece.buffer_offset, self.piece.box.extent); })
      .def("__repr__", [](nb::handle self) {
        const char* const text =
            "Piece(offset={0.offset}, extent={0.extent}, buffer_offset={0.buffer_offset})";
        return nb::str(text).format(self);
      });
}

void bind_shard(nb::module_& module) {
  using Self = const HeldShard&;
  nb::class_<HeldShard>(module, "Shard")
      .def_prop_ro("device", [](Self self) { return self->device; })
      .def_prop_ro("replica", [](Self self) { return self->replica; })
      .def_prop_ro("rank", [](Self self) { return self->placement.rank; })
      .def_prop_ro("offset", [](Self self) { return to_tuple(self->box.offset); })
      .def_prop_ro("extent", [](Self self) { return to_tuple(self->box.extent); })
      .def_prop_ro("buffer_shape", [](Self self) { return to_tuple(self->buffer_shape); })
      .def_prop_ro("data_shape", [](Self self) { return to_tuple(self->data_shape()); })
      .def_prop_ro("pieces", pieces_of)
      .def_prop_ro("slices", slices_of)
      .def("__repr__", [](nb::handle self) {
        return nb::str("Shard(device={0.device}, offset={0.offset}, extent={0.extent})")
            .format(self);
      });
}

void bind_notations(nb::class_<sm::Layout>& layout) {
  layout
      .def_static("from_hlo", from_hlo, arg("text"), arg("shape"), arg("device_count") = nb::none(),
                  nb::kw_only(), arg("local_devices") = nb::none(), arg("allow_short_grid") = false)
      .def_static("from_op_sharding", from_op_sharding, arg("message"), arg("shape"),
                  arg("device_count") = nb::none(), nb::kw_only(),
                  arg("local_devices") = nb::none(), arg("allow_short_grid") = false)
      .def_static("from_boxes", from_boxes, arg("shape"), arg("boxes"), nb::kw_only(),
                  arg("allow_gaps") = false)
      .def_static("from_dtensor", from_dtensor, arg("shape"), arg("mesh_shape"), arg("mesh_ranks"),
                  arg("placements"), nb::kw_only(), arg("strided_cut") = nb::none(),
                  arg("mesh_order") = nb::none(), arg("local_shapes") = nb::none())
      .def_static("from_fused", from_fused, arg("shape"), arg("world_size"), arg("parts"),
                  nb::kw_only(), arg("dim") = 0)
      .def_static("from_qkv", from_qkv, arg("shape"), arg("world_size"), arg("query_heads"),
                  arg("kv_heads"), arg("head_size"), nb::kw_only(), arg("dim") = 0,
                  arg("grouped") = false)
      .def_static("from_embedding", from_embedding, arg("text"), arg("shape"), nb::kw_only(),
                  arg("ranks") = nb::tuple(), arg("world_size") = 0, arg("local_size") = 0);
}

void bind_layout(nb::module_& module) {
  using Self = const sm::Layout&;
  nb::class_<sm::Layout> layout(module, "Layout");
  bind_notations(layout);
  layout.def_prop_ro("shape", [](Self self) { return to_tuple(self.shape()); })
      .def_prop_ro("shards", shards_of)
      .def("quantized", quantized, arg("bits"), nb::kw_only(), arg("scale_bias_bytes") = 4,
           arg("alignment_bytes") = 1, arg("compare_scales") = true)
      .def("row_state", [](Self self) { return sm::make_row_state_layout(self).value(); })
      .def(
          "on_devices",
          [](Self self, const Integers& devices) { return self.on_devices(devices).value(); },
          arg("devices"))
      .def(
          "with_device_assignment",
          [](Self self, const Integers& devices) {
            return self.with_device_assignment(devices).value();
          },
          arg("devices"))
      .def("with_ranks", with_ranks, arg("ranks"))
      .def(
          "__eq__", [](Self self, Self other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Self self) { return self.hash(); })
      .def("__str__", [](Self self) { return sm::draw_table(self); })
      .def("__repr__",
           [](Self self) {
             return nb::str("<shardmath.Layout of {} in {} shards>")
                 .format(to_tuple(self.shape()), self.shards().size());
           })
      .def("_repr_svg_", [](Self self) { return sm::draw_svg(self); });
}

}  // namespace

void bind_layouts(nb::module_& module) {
  using Layouts = const std::vector<sm::Layout>&;
  bind_piece(module);
  bind_shard(module);
  bind_layout(module);
  module.def(
      "concatenate",
      [](Layouts layouts, std::int64_t dim) { return sm::concatenate(layouts, dim).value(); },
      arg("layouts"), arg("dim") = 0);
  module.def(
      "stack", [](Layouts layouts, std::int64_t dim) { return sm::stack(layouts, dim).value(); },
      arg("layouts"), arg("dim") = 0);
}

}  // namespace native
