// SPDX-License-Identifier: Apache-2.0
// PyTorch's text: placement strings, meshes, DTensor placements, box lists and embedding shardings.
// Whatever is accepted goes on to be laid out, routed, quantized and drawn, with the input as the
// title.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/detail/notations/torch/embedding_recipe.hpp"
#include "shardmath/draw.hpp"
#include "shardmath/torch.hpp"

namespace {

namespace sm = shardmath;

// Larger layouts would only slow the search.
constexpr std::int64_t kMostRanks = 256;

void require(bool condition, const char* claim) {
  if (condition) return;
  std::fprintf(stderr, "does not hold: %s\n", claim);
  std::abort();
}

void check_refusal(const sm::Error& error, std::string_view text) {
  const std::string prefix = "position ";
  require(error.message().rfind(prefix, 0) == 0, "an error starts with a position");
  require(std::stoull(error.message().substr(prefix.size())) <= text.size(),
          "the position lies in the input");
}

std::size_t count_markup(std::string_view svg) {
  std::size_t count = 0;
  for (const char c : svg) count += c == '<' || c == '>' ? 1 : 0;
  return count;
}

void check_drawings(const sm::Layout& layout, std::string_view text) {
  sm::DrawOptions options;
  options.max_cells_per_dim = 4;
  options.max_slices = 2;
  options.max_table_rows = 2;
  options.title = "title";
  const std::size_t markup = count_markup(sm::draw_svg(layout, options));
  options.title = text;
  require(count_markup(sm::draw_svg(layout, options)) == markup, "a title adds no markup");
  for (const char c : sm::draw_grid(layout, options) + sm::draw_table(layout, options)) {
    require(c == '\n' || static_cast<unsigned char>(c) >= ' ', "text has no control characters");
  }
}

void check_placement(std::string_view text) {
  const sm::PlacementTextOptions options{7, {"trainer", "ps-0"}};
  const auto placement = sm::parse_placement(text, options);
  if (!placement.ok()) return check_refusal(placement.error(), text);
  const auto again = sm::parse_placement(sm::to_string(*placement));
  require(again.ok() && *again == *placement, "a placement survives printing");
}

void check_dtensor(std::string_view text) {
  const auto placements = sm::parse_dtensor_placements(text);
  if (!placements.ok()) return check_refusal(placements.error(), text);
  const auto again = sm::parse_dtensor_placements(sm::to_string(*placements));
  require(again.ok() && *again == *placements, "placements survive printing");

  const auto seed = static_cast<std::int64_t>(text.size());
  const sm::Dims shape{seed % 13, 5, 3};
  sm::Dims mesh;
  bool is_valid = true;
  bool may_clash = false;
  for (const sm::DTensorPlacement& placement : *placements) {
    mesh.push_back(mesh.size() < 3 ? 2 + seed % 2 : 1);
    // Only make_layout knows that S(-1) and S(2) cut one dim.
    if (placement.cut_order >= 0) may_clash = true;
    is_valid = is_valid && placement.dim >= -3 && placement.dim < 3 && placement.split_factor > 0;
  }
  const auto layout =
      sm::make_layout(sm::DTensorSharding(mesh, *placements), shape, {sm::StridedCut::kNested});
  require(layout.ok() == is_valid || (may_clash && is_valid),
          "only a bad dim, split factor or cut order has no layout");
  if (!layout.ok()) return;
  check_drawings(*layout, text);
  const auto unnamed = sm::make_layout(sm::DTensorSharding(mesh, *placements), shape);
  require(!unnamed.ok() || *unnamed == *layout, "a rule that is not asked for changes nothing");

  std::vector<sm::LocalShape> local_shapes;
  for (const sm::Shard& shard : layout->shards()) {
    local_shapes.push_back({shard.device, {shard.buffer_shape.begin(), shard.buffer_shape.end()}});
  }
  const auto fitted = sm::layout_from_local_shapes({mesh, *placements}, shape, local_shapes);
  require(fitted.ok() ? *fitted == *layout
                      : fitted.error().message().find("ambiguous") != std::string::npos,
          "local shapes give their own layout, or are ambiguous");
}

void check_device_mesh(std::string_view text) {
  const auto mesh = sm::parse_device_mesh(text);
  if (!mesh.ok()) return check_refusal(mesh.error(), text);
  require(static_cast<std::int64_t>(mesh->ranks.size()) == sm::element_count(mesh->shape),
          "a mesh has a rank for each position");
}

void check_shard_metadata(std::string_view text) {
  const auto shards = sm::parse_shard_metadata(text);
  if (!shards.ok()) return check_refusal(shards.error(), text);
  const auto shape = sm::bounding_shape(*shards);
  if (!shape.ok()) return;
  const auto layout = sm::layout_from_boxes(*shape, *shards, {/*allow_gaps=*/true});
  require(!layout.ok() || layout->shards().size() == shards->size(), "each entry is a shard");
}

void check_routes(const sm::EmbeddingSharding& sharding, const sm::Layout& table) {
  const auto router = sm::make_row_router(sharding, table.shape()[0]);
  if (!router.ok()) return;
  require(!router->route(table.shape()[0]).has_row(), "an id past the table reaches no row");
  for (const sm::Shard& shard : table.shards()) {
    if (shard.box.empty() || shard.box.offset[1] > 0) continue;
    require(router->route(shard.box.end(0) - 1) ==
                sm::RowLocation{shard.device, shard.box.extent[0] - 1},
            "a row is routed to its shard");
  }
}

void check_embedding(std::string_view text) {
  const auto sharding = sm::parse_embedding_sharding(text, {/*world_size=*/4, /*local_size=*/2});
  if (!sharding.ok()) return check_refusal(sharding.error(), text);
  const std::int64_t ranks = sm::detail::EmbeddingAccess::recipe(*sharding).group_size;
  if (ranks > kMostRanks && ranks <= sm::kMaxShards) return;

  for (const sm::Dims& shape : {sm::Dims{12, 16}, sm::Dims{std::int64_t{1} << 53, 256}}) {
    const auto table = sm::make_layout(*sharding, shape);
    if (!table.ok()) continue;
    require(sm::unused_ranks(*sharding, shape).ok(), "what has a layout has unused ranks");
    check_routes(*sharding, *table);
    require(sm::make_quantized_layout(*table, 8).ok(), "any table can have 8-bit codes");
    check_drawings(*table, text);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  check_placement(text);
  check_dtensor(text);
  check_device_mesh(text);
  check_shard_metadata(text);
  check_embedding(text);
  return 0;
}
