// SPDX-License-Identifier: Apache-2.0
// Layout construction in every notation, from valid numbers and from hostile ones. Whatever is
// accepted must keep the invariants, and goes on to be planned.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kit_case.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/shardmath.hpp"
#include "shardmath/testing.hpp"

namespace layout_fuzz {
namespace {

namespace sm = shardmath;
namespace kit = shardmath::testing;
using Integers = std::vector<std::int64_t>;

// More would only slow the search.
constexpr std::size_t kMostPieces = 300;

// Makes calls with small numbers, and with those at which arithmetic overflows. There are none in
// between, where a count would be valid and merely slow.
class HostileCaller {
 public:
  explicit HostileCaller(kit::Choices& choices) : choices_(choices) {}

  sm::Result<sm::Layout> layout() {
    switch (choices_.index(13)) {
      case 0:
        return hlo();
      case 1:
        return mesh();
      case 2:
        return dtensor();
      case 3:
        return embedding();
      case 4:
        return quantized();
      case 5:
        return fused();
      case 6:
        return stack();
      case 7:
        return minibatch();
      case 8:
        return boxes();
      case 9:
        return grouped_qkv();
      case 10:
        return block_cyclic();
      case 11:
        return joined();
      default:
        return flat_ranges();
    }
  }

  std::int64_t number() {
    if (!choices_.chance(20)) return choices_.pick({1, 2, 0, 3, 4, 6, 8, -1});
    const std::int64_t power = std::int64_t{1} << choices_.pick({31, 32, 53, 59, 60, 61, 62});
    return choices_.pick({power, power - 1, power + 1, -power, INT64_MAX, INT64_MIN});
  }

  // Only the first few are drawn, which keeps a product of small numbers small.
  Integers numbers(std::size_t count) {
    Integers list(count, 1);
    for (std::size_t i = 0; i < count && i < 3; ++i) list[i] = number();
    choices_.note(sm::to_string(list));
    return list;
  }

  Integers numbers() { return numbers(choices_.pick<std::size_t>({0, 1, 2, 2, 3, 4, 16, 17})); }

  // Usually as many as are needed.
  Integers about(std::size_t count) { return choices_.chance(10) ? numbers() : numbers(count); }

 private:
  sm::Result<sm::Sharding> sharding(const Integers& tile_dims) {
    std::vector<sm::ShardingKind> subgroups(choices_.index(3));
    for (sm::ShardingKind& kind : subgroups)
      kind = static_cast<sm::ShardingKind>(choices_.index(7));
    if (choices_.chance(10)) return sm::Sharding::maximal(number());
    if (choices_.chance(20)) return sm::Sharding::tiled(tile_dims, numbers(), subgroups);
    const Integers reshape_dims = numbers();
    return sm::Sharding::iota(tile_dims, reshape_dims, numbers(), subgroups);
  }

  sm::Result<sm::Layout> hlo() {
    const auto tiled = choices_.chance(10) ? sm::Sharding::replicated() : sharding(numbers());
    SHARDMATH_TRY(tiled);
    const Integers shape = about(tiled->tiles_per_dim().size());
    const std::int64_t device_count = number();
    if (!choices_.chance(50)) return sm::make_layout(*tiled, shape, device_count);

    std::vector<Integers> shard_shapes(choices_.index(5), shape);
    if (!shard_shapes.empty() && choices_.chance(50)) shard_shapes.back() = about(shape.size());
    sm::CpuShardOptions options;
    if (choices_.chance(30)) options.local_devices = about(shard_shapes.size());
    if (choices_.chance(50)) options.global_shape = about(shape.size());
    options.padded = choices_.chance(50);
    return sm::layout_from_cpu_shards(*tiled, shard_shapes, device_count, options);
  }

  sm::Result<sm::Layout> mesh() {
    const auto name = [&] { return choices_.pick({"x", "y", "z"}); };
    std::vector<sm::MeshAxis> axes;
    for (const std::int64_t size : numbers(choices_.index(4))) axes.push_back({name(), size});
    const auto made = sm::Mesh::make(axes, numbers());
    SHARDMATH_TRY(made);
    sm::PartitionSpec spec;
    spec.dims.resize(choices_.index(4));
    for (sm::PartitionSpec::Dim& dim : spec.dims) {
      while (choices_.chance(40)) dim.axes.emplace_back(name());
    }
    if (choices_.chance(20)) spec.unreduced.emplace_back(name());
    return sm::make_layout(sm::NamedSharding{*made, spec}, about(spec.dims.size()));
  }

  sm::Result<sm::Layout> dtensor() {
    sm::DTensorSharding sharding(numbers(), {});
    for (std::size_t left = about(sharding.mesh_shape.size()).size(); left > 0; --left) {
      sharding.placements.push_back(
          {static_cast<sm::DTensorPlacement::Kind>(choices_.index(4)), number(), number(), {}});
    }
    sharding.mesh_ranks = numbers();
    return sm::make_layout(sharding, numbers());
  }

  sm::EmbeddingSharding table() {
    using Table = sm::EmbeddingSharding;
    const Integers list = numbers();
    const Integers n = numbers(3);
    return choices_.pick({Table::table_wise(n[0]), Table::data_parallel(n[0]),
                          Table::row_wise(n[0]), Table::row_wise_sizes(list),
                          Table::row_wise_buckets(n[0], n[1]), Table::row_wise_memory(list, n[0]),
                          Table::column_wise(list), Table::column_wise_blocks(n[0], n[1]),
                          Table::column_wise_sizes(list), Table::table_row_wise(n[0], n[1]),
                          Table::table_column_wise(n[0], n[1], n[2]),
                          Table::grid(list, n[0], n[1])});
  }

  sm::Result<sm::Layout> embedding() {
    const sm::EmbeddingSharding sharding = table();
    sm::EmbeddingOptions options;
    options.ranks = numbers();
    options.device_type = choices_.pick({sm::DeviceType::kUnspecified, sm::DeviceType::kCuda});
    options.local_size = number();
    return sm::make_layout(sharding, about(2), options);
  }

  sm::Result<sm::Layout> quantized() {
    const auto values = choices_.chance(20) ? boxes() : embedding();
    SHARDMATH_TRY(values);
    const auto side = [&] { return static_cast<sm::ScaleBias>(choices_.index(2)); };
    sm::QuantizedOptions options{number(), side(), {}};
    for (const std::int64_t alignment : numbers())
      options.shard_formats.push_back({side(), alignment});
    return sm::make_quantized_layout(*values, number(), options);
  }

  sm::Result<sm::Layout> fused() {
    sm::FusedSharding sharding{number(), {}, number()};
    sharding.parts.resize(choices_.index(4));
    for (sm::FusedPart& part : sharding.parts) {
      part = {number(), number(), choices_.chance(50)};
      if (choices_.chance(30)) part.heads_per_rank = numbers();
    }
    return sm::make_layout(sharding, numbers());
  }

  sm::Result<sm::Layout> grouped_qkv() {
    const sm::GroupedQkvSharding sharding{number(), number(), number(), number(), number()};
    return sm::make_layout(sharding, numbers());
  }

  sm::Result<sm::Layout> block_cyclic() {
    const sm::BlockCyclicSharding sharding{numbers(), number()};
    return sm::make_layout(sharding, about(sharding.block.size()));
  }

  // Shapes seldom fit by chance, so a part often comes again.
  sm::Result<sm::Layout> joined() {
    std::vector<sm::Layout> parts;
    for (std::size_t left = choices_.index(4); left > 0; --left) {
      const auto part = !parts.empty() && choices_.chance(70) ? parts.back() : layout();
      SHARDMATH_TRY(part);
      parts.push_back(*part);
    }
    const std::int64_t dim = number();
    return choices_.chance(50) ? sm::stack(parts, dim) : sm::concatenate(parts, dim);
  }

  sm::Result<sm::Layout> stack() {
    const std::size_t rank = numbers().size();
    std::vector<sm::LocalShape> shards(choices_.index(4));
    for (sm::LocalShape& shard : shards) shard = {number(), about(rank)};
    sm::StackOptions options{number(), {}, choices_.chance(50)};
    if (choices_.chance(50)) options.extent = number();
    return sm::layout_from_stack(shards, options);
  }

  sm::Result<sm::Layout> minibatch() {
    const Integers shape = numbers();
    const Integers devices = numbers();
    const auto batch = sm::make_minibatch(shape, devices, number());
    SHARDMATH_TRY(batch);
    return batch->local_layout;
  }

  sm::Result<sm::Layout> boxes() {
    const Integers shape = numbers(choices_.index(4));
    const auto dims = [&] {
      return numbers(choices_.chance(5) ? choices_.index(4) : shape.size());
    };
    std::vector<sm::ShardSpec> shards(choices_.index(4));
    for (sm::ShardSpec& shard : shards) {
      shard = {number(), sm::Box{dims(), dims()}};
      if (choices_.chance(30)) shard.buffer_shape = sm::DimsView(dims());
      shard.pieces.resize(choices_.index(3));
      for (sm::PieceSpec& piece : shard.pieces)
        piece = {sm::Box{dims(), dims()}, sm::DimsView(dims())};
    }
    const auto bounds = sm::bounding_shape(shards);
    const bool infers = bounds.ok() && choices_.chance(50);
    sm::BoxLayoutOptions options;
    options.allow_gaps = true;
    options.cut_overlaps = choices_.chance(50);
    return sm::layout_from_boxes(infers ? sm::DimsView(*bounds) : sm::DimsView(shape), shards,
                                 options);
  }

  sm::Result<sm::Layout> flat_ranges() {
    std::vector<sm::FlatShardSpec> shards(choices_.index(4));
    for (sm::FlatShardSpec& shard : shards) {
      shard = {number(), {number(), number(), choices_.chance(30) ? number() : 0}};
    }
    return sm::layout_from_flat_ranges(numbers(), shards, {/*allow_gaps=*/true});
  }

  kit::Choices& choices_;
};

// Planning may fail, but must not overflow; a plan must refuse buffers that are not there.
sm::Result<void> check_hostile_plans(kit::Choices& choices, const sm::Layout& layout) {
  HostileCaller hostile(choices);
  const sm::Element element = choices.chance(20) ? sm::Element::bits(hostile.number())
                                                 : sm::Element::bytes(hostile.number());
  const auto rank = static_cast<std::int64_t>(layout.rank());
  const auto format = [&] {
    sm::BufferFormat made;
    if (choices.chance(25)) made.byte_strides = hostile.about(layout.rank());
    if (choices.chance(5)) made.minor_to_major = hostile.about(layout.rank());
    if (choices.chance(25)) made.minor_to_major = choices.distinct(rank, rank);
    made.one_element_per_byte = choices.chance(30);
    return made;
  };
  sm::HostOptions options;
  options.host = format();
  options.shards = {choices.chance(70), {format()}};
  options.copy.streaming = static_cast<sm::Streaming>(choices.index(3));
  if (choices.chance(20)) {
    options.window = sm::Box{hostile.numbers(layout.rank()), hostile.numbers(layout.rank())};
  }
  const std::vector<sm::Bytes> none(layout.shards().size());
  if (const auto scatter = sm::plan_scatter(layout, element, {options, {}}); scatter.ok()) {
    static_cast<void>(scatter->run({}, none));
    for (std::size_t shard = 0; shard < none.size(); ++shard) scatter->host_range(shard);
  }
  const auto gather = sm::plan_gather(layout, element, {options});
  if (!gather.ok() || gather->run(none, {}).ok() == (gather->host_bytes() == 0)) return {};
  return sm::detail::invalid("a gather of ", gather->host_bytes(), " bytes with no buffers");
}

sm::Result<void> check_layout(kit::Choices& choices, const sm::Layout& layout, bool allow_gaps) {
  std::size_t piece_count = 0;
  for (const sm::Shard& shard : layout.shards()) piece_count += shard.piece_count();
  if (piece_count > kMostPieces) return {};
  SHARDMATH_TRY(kit::check_invariants(layout, {allow_gaps}));
  return check_hostile_plans(choices, layout);
}

// Moves one edge of a valid list by one. The library must accept it just where brute force does.
sm::Result<void> check_nudged_boxes(kit::Choices& choices) {
  kit::RandomOptions bounds;
  bounds.min_rank = 1;
  bounds.max_shards = 60;
  const sm::Dims shape = kit::random_shape(choices, bounds);
  std::vector<sm::ShardSpec> specs = kit::random_boxes(choices, shape, bounds);
  sm::Box& box = specs[choices.index(specs.size())].box;
  sm::Dims& edge = choices.chance(50) ? box.offset : box.extent;
  const std::size_t dim = choices.index(shape.size());
  edge[dim] += choices.integer(-1, 1);
  choices.note(sm::detail::concat("first boxes only, one of them moved to ", box));

  std::vector<sm::Shard> shards;
  for (sm::ShardSpec& spec : specs) {
    spec = {spec.device, spec.box};
    shards.push_back(sm::detail::ShardAccess::make(spec.device, {}, spec.box, spec.box.extent));
  }
  const auto layout = sm::layout_from_boxes(shape, specs);
  const auto verdict = kit::check_invariants(shape, shards, sm::ShardValues::kManual);
  if (layout.ok() && verdict.ok()) return {};
  if (!layout.ok() && !verdict.ok() && layout.error().code() == verdict.error().code()) return {};
  return layout.ok() ? verdict.error() : layout.error();
}

// Valid, with one dim so long that buffers come close to the limit on bytes, or pass it.
sm::Result<void> check_nearly_too_large(kit::Choices& choices) {
  kit::RandomOptions bounds;
  bounds.min_rank = 1;
  bounds.max_elements = 40;
  sm::Dims shape = kit::random_shape(choices, bounds);
  if (sm::element_count(shape) == 0) return {};
  std::int64_t& longest = shape[choices.index(shape.size())];
  longest = (sm::kMaxBytes >> choices.integer(0, 3)) / (sm::element_count(shape) / longest);
  longest -= choices.integer(0, 2);
  choices.note(sm::detail::concat("stretched to ", sm::DimsView(shape)));
  const auto layout =
      choices.chance(70)
          ? sm::make_layout(kit::random_named_sharding(choices, shape.size()), shape)
          : sm::make_layout(kit::random_dtensor_sharding(choices, shape.size()), shape,
                            {sm::StridedCut::kNested, sm::MeshOrder::kAsListed});
  SHARDMATH_TRY(layout);
  return check_layout(choices, *layout, /*allow_gaps=*/false);
}

sm::Result<void> check_any_layout(kit::Choices& choices) {
  if (choices.chance(10)) return check_nudged_boxes(choices);
  if (choices.chance(20)) return check_nearly_too_large(choices);
  if (choices.chance(70)) {
    const sm::Result<sm::Layout> layout = HostileCaller(choices).layout();
    return layout.ok() ? check_layout(choices, *layout, /*allow_gaps=*/true) : sm::Result<void>();
  }
  kit::RandomOptions bounds;
  bounds.max_rank = choices.pick<std::size_t>({2, 4, sm::kMaxRank});
  bounds.max_elements = std::int64_t{1} << choices.pick({6, 12, 34});
  bounds.max_shards = choices.pick({4, 16, 64});
  bounds.allow_non_replicas = choices.chance(30);
  bounds.allow_holes = bounds.allow_flat_ranges = bounds.allow_cut_overlaps = true;
  return check_layout(choices, kit::random_layout(choices, bounds), /*allow_gaps=*/false);
}

}  // namespace
}  // namespace layout_fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::run_case(layout_fuzz::check_any_layout, {data, size});
}
