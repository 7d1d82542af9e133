// SPDX-License-Identifier: Apache-2.0
// Every public name, as a user's program spells it, so it uses nothing but the public headers. An
// edit that changes a spelling or a result breaks users, and needs its entry in CHANGELOG.md.
// mpi.hpp needs several processes, and implementation.hpp a build of its own: tests/mpi and
// tests/consumer use those.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <shardmath/copy/strided_copy.hpp>
#include <shardmath/pages.hpp>
#include <shardmath/plan_copy.hpp>
#include <shardmath/shardmath.hpp>
#include <shardmath/testing.hpp>
#include <shardmath/thread_executor.hpp>
#include <shardmath/tiling.hpp>
#include <shardmath/unstable/tuning.hpp>
#include <string>
#include <utility>
#include <vector>

#if __has_include(<dlpack/dlpack.h>)
#include <shardmath/dlpack.hpp>
#endif

namespace api {
namespace {

namespace sm = shardmath;
namespace kit = shardmath::testing;

using sm::DType;
using Integers = std::vector<std::int64_t>;
using Tiles = std::vector<Integers>;

constexpr sm::Element kChar = sm::Element::of<char>();

sm::Layout hlo(const char* text, sm::DimsView shape, std::int64_t device_count = 2) {
  return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, device_count).value();
}

sm::Layout whole() { return hlo("{replicated}", {2, 2}, 1); }
sm::Layout rows() { return hlo("{devices=[2,1]<=[2]}", {2, 2}); }
sm::Layout columns() { return hlo("{devices=[1,2]<=[2]}", {2, 2}); }

// "device:box device:box"
std::string held(const sm::Result<sm::Layout>& layout) {
  if (!layout.ok()) return layout.error().message();
  std::string text;
  for (const sm::Shard& shard : layout->shards()) {
    text += (text.empty() ? "" : " ") + std::to_string(shard.device) + ":" + to_string(shard.box);
  }
  return text;
}

bool contains(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

template <class T>
bool compare(const T& a, const T& b) {
  const T copy = a;  // NOLINT(performance-unnecessary-copy-initialization)
  return a == copy && a != b;
}

template <class T>
bool compare_and_hash(const T& a, const T& b) {
  return compare(a, b) && std::hash<T>()(a) == std::hash<T>()(T(a));
}

template <class Enum>
bool are_distinct(std::initializer_list<Enum> values) {
  std::size_t equal_pairs = 0;
  for (const Enum a : values) {
    for (const Enum b : values) equal_pairs += a == b ? 1 : 0;
  }
  return equal_pairs == values.size();
}

TEST_CASE("API: the pinned spellings") {
  sm::Result<sm::Sharding> sharding =
      sm::parse_hlo_sharding("{devices=[2,2,2]<=[8] last_tile_dim_replicate}");
  if (!sharding.ok()) FAIL(sharding.error().message());

  sm::Result<sm::Layout> large = sm::make_layout(*sharding, {8191, 8189}, /*device_count=*/8);
  Integers last;
  for (const auto& shard : large->shards()) {
    last = {shard.device, shard.replica, shard.box.offset[0], shard.box.extent[0],
            shard.buffer_shape[0]};
  }
  CHECK(last == Integers{7, 1, 4096, 4095, 4096});

  sm::Result<sm::Layout> layout = sm::make_layout(*sharding, Integers{2, 2}, 8);
  sm::Result<sm::Layout> other_layout =
      sm::make_layout(*sm::parse_hlo_sharding("{replicated}"), {2, 2}, 1);
  auto gather = sm::plan_gather(*layout, sm::Element::bytes(4));
  auto scatter = sm::plan_scatter(*layout, sm::Element::of<float>());
  auto reshard = sm::plan_reshard(*layout, *other_layout, sm::Element::bytes(4));
  CHECK(sm::plan_gather(*layout, sm::Element::bits(4)).ok());

  const std::vector<float> tensor = {1, 2, 3, 4};
  std::vector<float> devices(8);
  std::vector<sm::ConstBytes> sources;
  std::vector<sm::Bytes> targets;
  for (float& device : devices) {
    sources.push_back({&device, sizeof(float)});
    targets.push_back({&device, sizeof(float)});
  }
  sm::Result<void> done = scatter->run(sm::ConstBytes{tensor.data(), 16}, targets);
  CHECK((done.ok() && devices == std::vector<float>{1, 1, 2, 2, 3, 3, 4, 4}));

  std::vector<float> host(4);
  done = gather->run(sources, sm::Bytes{host.data(), 16});
  CHECK((done.ok() && host == tensor));

  host.assign(4, 0);
  targets = {sm::Bytes{host.data(), 16}};
  done = reshard->run(sources, targets);
  CHECK((done.ok() && host == tensor));

  host.assign(4, 0);
  done = gather->run(
      [&](const sm::ReadRequest& r) -> sm::Result<void> {
        std::memcpy(r.destination.data(), sources[r.shard].data() + r.byte_offset,
                    r.destination.size());
        return {};
      },
      sm::Bytes{host.data(), 16});
  CHECK((done.ok() && host == tensor));
}

SHARDMATH_HOST_DEVICE constexpr std::int64_t first_extent(sm::DimsView shape) {
  SHARDMATH_ASSERT(!shape.empty());
  return shape[0];
}

TEST_CASE("API: macros and limits") {
  CHECK(Integers{SHARDMATH_VERSION_MAJOR, SHARDMATH_VERSION_MINOR, SHARDMATH_VERSION_PATCH} >=
        Integers{2, 0, 0});
  static_assert(
      std::is_same_v<sm::SHARDMATH_ABI_NAMESPACE::SHARDMATH_ISA_NAMESPACE::Layout, sm::Layout>);
  static_assert(sm::kMaxRank >= 16 && sm::kMaxShards >= 1 << 22 && sm::kMaxBoxes >= 1 << 24);
  static_assert(sm::kMaxTransfers >= 1 << 22 && sm::kMaxRounds >= 1 << 16);
  static_assert(sm::kMaxTupleElements >= 1 << 18 && sm::kMaxBytes >= std::int64_t{1} << 62);
  static_assert(sm::kMaxLoopNests >= 1 << 25 && sm::kMaxDescriptors >= 1 << 24);
  static_assert(sm::kMaxBatchBuffers >= 1 << 26 && sm::kMaxPreparedSteps >= 1 << 20);
  static_assert(sm::kMaxBuffersWithoutHeap >= 256);
  CHECK(first_extent({3, 4}) == 3);
}

TEST_CASE("API: results, views and elements") {
  using Code = sm::ErrorCode;
  CHECK(are_distinct({Code::kInvalidArgument, Code::kParse, Code::kLimitExceeded, Code::kGap,
                      Code::kOverlap, Code::kBufferMismatch, Code::kUnsupported,
                      Code::kReplicaMismatch, Code::kDevice, Code::kCancelled}));
  const sm::Result<int> failed = sm::Error(Code::kDevice, "lost");
  const sm::Result<void> passed_on = failed.error();
  CHECK((!passed_on.ok() && passed_on.error().code() == Code::kDevice &&
         failed.error().message() == "lost"));
  CHECK(*sm::Result<int>(3) == 3);

  const std::int64_t array[] = {2, 3, 4};
  const sm::Span<std::int64_t> span = array;
  CHECK((span.data() == array && span.size() == 3 && !span.empty() && sm::DimsView().empty()));
  CHECK(Integers{span.front(), span[1], span.back()} == Integers(span.begin(), span.end()));
  CHECK((span.subspan(1, 2) == sm::DimsView(array + 1, 2) && span != sm::DimsView{2}));
  static_assert(std::is_same_v<sm::DimsView::value_type, sm::Dims::value_type>);
  static_assert(std::is_same_v<sm::DimsView::iterator, sm::DimsView::const_iterator>);

  sm::Dims dims = sm::Dims::filled(2, 2);
  dims[1] = 3;
  dims.push_back(4);
  CHECK((dims == sm::BasicDims<3>{2, 3, 4} && dims != sm::Dims() && dims == sm::Dims(span)));
  CHECK((dims.size() == 3 && !dims.empty() && dims.data() == dims.begin() && dims.end()[-1] == 4));
  CHECK((sm::element_count(dims) == 24 && sm::flatten_index({1, 0, 1}, dims) == 13));
  CHECK(sm::to_string(sm::unflatten_index(13, dims)) == "[1,0,1]");

  const sm::Box box({1, 0}, {2, 4});
  const sm::BoxView view = box;
  const sm::BasicBox<2> small(view);
  CHECK((view.rank() == 2 && view.end(0) == 3 && !view.empty() && view.offset[0] == 1 &&
         view.extent[1] == 4));
  CHECK((small.rank() == 2 && small.end(0) == 3 && !small.empty() && small.offset[0] == 1 &&
         small.extent[1] == 4));
  CHECK((small == box && box != sm::Box() && sm::overlaps(box, small)));
  CHECK(sm::to_string(sm::intersect(box, sm::Box({2, 2}, {9, 9}))) == "[2,3)x[2,4)");

  std::vector<float> floats(3);
  const sm::BasicBytes<std::byte> bytes = floats;
  const sm::ConstBytes read_only = bytes;
  CHECK((read_only.size() == 12 && read_only.data() == bytes.data() && sm::Bytes().size() == 0));
  const std::vector<sm::Bytes> list = {bytes};
  const sm::SourceBuffers buffers = list;
  CHECK((buffers.size() == 1 && buffers[0].size() == 12 && sm::SourceBuffers().size() == 0));

  constexpr sm::Element kNibble = sm::Element::bits(4);
  static_assert(kNibble.is_packed() && kNibble.size() == 4 && kNibble.bytes_for(3) == 2);
  CHECK(compare_and_hash(kNibble, sm::Element::bytes(4)));

  const auto twice = [](int number) { return 2 * number; };
  CHECK(sm::FunctionRef<int(int)>(twice)(4) == 8);
}

// Size, count, longest part; the second part; where index 5 lies.
template <class Split>
Integers facts_of(const Split& split) {
  const sm::Interval part = split.part(1);
  const sm::PartLocation location = split.locate(5);
  return {split.size(), split.part_count(), split.padded_extent(), part.offset,
          part.extent,  location.part,      location.local_index};
}

TEST_CASE("API: tiling") {
  const Integers extents = {4, 0, 6};
  CHECK(facts_of(sm::CeilSplit(10, 4)) == Integers{10, 4, 3, 3, 3, 1, 2});
  CHECK(facts_of(sm::BalancedSplit(10, 5)) == Integers{10, 5, 2, 2, 2, 2, 1});
  CHECK(facts_of(sm::NestedCeilSplit(10, {2, 2})) == Integers{10, 4, 3, 3, 2, 2, 0});
  CHECK(facts_of(sm::ExplicitSplit(extents)) == Integers{10, 3, 6, 4, 0, 2, 1});
  CHECK(compare(sm::Interval{1, 2}, sm::Interval()));

  using Grid = sm::TileGrid<sm::CeilSplit, 2>;
  constexpr Grid kGrid({10, 7}, {4, 2});
  static_assert(kGrid.rank() == 2 && kGrid.tile_count() == 8 && kGrid.split(1).size() == 7);
  static_assert(kGrid.shape() == Grid::Index{10, 7} && kGrid.tiles_per_dim() == sm::Dims{4, 2});
  static_assert(kGrid.coordinates(7) == sm::Dims{3, 1} && kGrid.tile_at({3, 1}) == 7);
  static_assert(kGrid.box(7) == sm::Box({9, 4}, {1, 3}) && kGrid.padding(7) == sm::Dims{2, 1});
  static_assert(kGrid.padded_shape() == sm::Dims{3, 4});
  constexpr Grid::Location kLocation = kGrid.locate({9, 3});
  static_assert(kLocation.tile == 6 && kLocation.local_index == sm::Dims{0, 3});
  const std::vector<sm::BalancedSplit> splits = {{10, 4}, {7, 2}};
  CHECK(sm::TileGrid<sm::BalancedSplit>(splits).tile_count() == 8);

  constexpr sm::IotaOrder<> kOrder({2, 4}, {1, 0});
  static_assert(kOrder.size() == 8 && kOrder.device_at(1) == 4 && kOrder.position_of(4) == 1);
}

TEST_CASE("API: layouts from boxes, and drawing") {
  using Type = sm::DeviceType;
  CHECK(are_distinct({Type::kUnspecified, Type::kCpu, Type::kCuda, Type::kMtia, Type::kMeta,
                      Type::kXla, Type::kXpu, Type::kHip, Type::kHpu, Type::kMps, Type::kTpu,
                      Type::kIpu, Type::kMaia, Type::kLazy, Type::kVulkan, Type::kFpga, Type::kVe,
                      Type::kPrivateUse1}));
  CHECK(are_distinct(
      {sm::ShardValues::kReplicas, sm::ShardValues::kPartialSums, sm::ShardValues::kManual}));
  const sm::Placement cuda{1, Type::kCuda, 0};
  CHECK((cuda.rank == 1 && cuda.device_type == Type::kCuda && cuda.device_index == 0));
  CHECK((sm::to_string(cuda) == "rank:1/cuda:0" && compare(cuda, sm::Placement())));

  std::vector<sm::ShardSpec> specs = {{0, {{1}, {2}}, {3}}, {}};
  specs[1].device = 4;
  specs[1].placement = cuda;
  specs[1].pieces = {sm::PieceSpec{{{0}, {1}}, {0}}, sm::PieceSpec{{{3}, {1}}, {1}}};
  CHECK((specs[0].box.extent[0] == 2 && specs[0].buffer_shape[0] == 3));
  CHECK((specs[1].pieces[1].box.offset[0] == 3 && specs[1].pieces[1].buffer_offset[0] == 1));
  CHECK(sm::bounding_shape(specs).value() == sm::Dims{4});
  sm::BoxLayoutOptions options;
  options.allow_gaps = true;
  options.values = sm::ShardValues::kManual;
  const sm::Layout layout = sm::layout_from_boxes({5}, specs, options).value();
  CHECK((layout.rank() == 1 && layout.shape()[0] == 5 && layout.values() == options.values));
  const sm::Span<sm::Shard> shards = layout.shards();
  const sm::Piece piece = shards[1].piece(1);
  CHECK((shards[1].placement == cuda && shards[1].piece_count() == 2 &&
         shards[1].data_shape()[0] == 2));
  CHECK((piece.box.offset[0] == 3 && piece.buffer_offset[0] == 1));
  CHECK(compare_and_hash(layout, layout.with_placements({cuda, cuda}).value()));
  CHECK(layout.hash() == std::hash<sm::Layout>()(layout));
  for (const sm::Shard& shard : sm::layout_from_boxes({4}, specs)->shards())
    CHECK(shard.replica == 0);

  sm::DrawOptions drawing;
  drawing.title = "Heading";
  drawing.max_cells_per_dim = drawing.max_slices = drawing.max_table_rows = 4;
  CHECK(contains(sm::draw_grid(layout, drawing), "Heading"));
  CHECK(contains(sm::draw_table(layout), "rank:1/cuda:0"));
  CHECK(contains(sm::draw_svg(layout), "<svg"));
}

TEST_CASE("API: HLO and OpSharding") {
  using Kind = sm::ShardingKind;
  using sm::Sharding;
  CHECK((Sharding::replicated().kind() == Kind::kReplicated &&
         Sharding::unknown().kind() == Kind::kUnknown));
  CHECK((Sharding::manual().kind() == Kind::kManual &&
         Sharding::unreduced().kind() == Kind::kUnreduced));
  CHECK(Sharding::maximal(3).value().kind() == Kind::kMaximal);

  const Sharding tiled = Sharding::tiled({2, 2}, {0, 2, 1, 3}, {Kind::kReplicated}).value();
  CHECK(tiled == Sharding::iota({2, 2}, {2, 2}, {1, 0}, {Kind::kReplicated}).value());
  CHECK((tiled.kind() == Kind::kTiled && tiled.device_count() == 4 && tiled.device_at(1) == 2));
  CHECK((tiled.tile_dims().size() == 2 && tiled.tiles_per_dim().size() == 1 &&
         tiled.subgroups()[0] == Kind::kReplicated));
  CHECK(sm::to_string(Sharding::iota({2}).value()) == "{devices=[2]<=[2]}");
  CHECK(sm::parse_op_sharding(sm::to_op_sharding(tiled)).value() == tiled);

  const Sharding tuple = Sharding::tuple({tiled}).value();
  CHECK((tuple.kind() == Kind::kTuple && tuple.elements()[0] == tiled));
  CHECK((compare_and_hash(tiled, tuple) && tiled.hash() == std::hash<Sharding>()(tiled)));
  const std::optional<sm::ShardGroup> group = tiled.with_group({7, true}).value().group();
  CHECK((group && group->id == 7 && group->is_like && compare(*group, sm::ShardGroup())));
}

TEST_CASE("API: meshes and Shardy") {
  const sm::Mesh mesh = sm::Mesh::make({sm::MeshAxis{"x", 2}, {"y", 1}}, {1, 0}).value();
  CHECK((mesh.axes()[0].name == "x" && mesh.axes()[0].size == 2 && mesh.device_ids()[0] == 1));
  CHECK((sm::Mesh().device_count() == 1 && sm::parse_mesh("x=2,y=4").value().device_count() == 8));

  sm::NamedSharding named{mesh, sm::PartitionSpec{{"x", "y"}, {}}};
  CHECK(held(sm::make_layout(named, {2, 1})) == "0:[1,2)x[0,1) 1:[0,1)x[0,1)");
  sm::HloShardingOptions options;
  options.use_device_ids = true;
  CHECK(to_string(sm::to_hlo_sharding(named, 2, options).value()) == "{devices=[2,1]1,0}");
  named.spec = {sm::PartitionSpec::Dim(std::string("y"))};
  named.spec.unreduced = {"x"};
  CHECK(sm::make_layout(named, {2}).value().values() == sm::ShardValues::kPartialSums);
  CHECK(sm::parse_partition_spec("P(None, 'x')").value().dims[1].axes[0] == "x");
  CHECK(sm::parse_named_sharding("x=2 P('x')").value().mesh.device_count() == 2);

  const sm::ShardySharding shardy =
      sm::parse_shardy_sharding(R"(#sdy.sharding<mesh<["x"=2]>, [{"x"}]>)").value();
  CHECK(shardy.mesh().device_count() == 2);
  CHECK(held(sm::make_layout(shardy, {4})) == "0:[0,2) 1:[2,4)");
  CHECK(to_string(sm::to_hlo_sharding(shardy).value()) == "{devices=[2]<=[2]}");
}

TEST_CASE("API: PyTorch/XLA") {
  const sm::Sharding halves = sm::Sharding::iota({2}).value();
  const std::vector<Integers> list = {{3}, {3}};
  const sm::ShardShapes shapes = list;
  const sm::ShapeRange range = sm::global_shape_range(halves, shapes, 2).value();
  CHECK((range.smallest[0] == 5 && range.largest[0] == 6 && !range.is_exact()));
  sm::CpuShardOptions options;
  options.local_devices = {1, 0};
  options.global_shape = Integers{5};
  options.padded = true;
  CHECK(held(sm::layout_from_cpu_shards(halves, shapes, 2, options)) == "0:[0,3) 1:[3,5)");

  CHECK(sm::check_replacement(sm::default_sharding(/*auto_sharding=*/true), halves).ok());
  sm::ReplaceOptions replace;
  replace.force = true;
  CHECK(sm::check_replacement(halves, sm::Sharding::replicated(), replace).ok());
  const sm::Minibatch batch = sm::make_minibatch({4}, {2, 3}, 4).value();
  CHECK((batch.global_shape[0] == 8 && held(batch.local_layout) == "2:[0,2) 3:[2,4)"));
}

TEST_CASE("API: embedding tables") {
  using Table = sm::EmbeddingSharding;
  const auto cut = [](const Table& table) { return held(sm::make_layout(table, {2, 8})); };
  CHECK(cut(Table::table_wise(3)) == "3:[0,2)x[0,8)");
  CHECK(cut(Table::data_parallel(2)) == "0:[0,2)x[0,8) 1:[0,2)x[0,8)");
  for (const Table& table :
       {Table::row_wise(2), Table::row_wise_sizes({1, 1}), Table::row_wise_buckets(2, 2),
        Table::row_wise_memory({5, 5}), Table::row_wise_memory({5, 5}, 2),
        Table::table_row_wise(0, 2), sm::parse_embedding_sharding("row_wise(2)").value()}) {
    CHECK(cut(table) == "0:[0,1)x[0,8) 1:[1,2)x[0,8)");
  }
  for (const Table& table : {Table::column_wise({0, 1}), Table::column_wise_blocks(2, 4),
                             Table::column_wise_sizes({4, 4}), Table::table_column_wise(0, 2, 4),
                             Table::grid({0, 1}, 1, 4)}) {
    CHECK(cut(table) == "0:[0,2)x[0,4) 1:[0,2)x[4,8)");
  }
  CHECK((sm::column_block_width(256).value() == 128 && sm::column_block_width(8, 2).value() == 4));
  CHECK(sm::unused_ranks(Table::column_wise({0, 1}), {2, 4}).value() == Integers{1});

  sm::EmbeddingOptions options;
  options.ranks = {3, 2};
  options.device_type = sm::DeviceType::kCuda;
  options.local_size = 2;
  const sm::Layout table = sm::make_layout(Table::row_wise(2), {2, 8}, options).value();
  sm::PlacementTextOptions names;
  names.current_rank = 3;
  names.worker_names = {"trainer"};
  CHECK(table.shards()[0].placement == sm::parse_placement("cuda:1", names).value());

  const sm::RowRouter router = sm::make_row_router(Table::row_wise(2), 10).value();
  sm::RowLocation location;
  CHECK(router.route({7}, &location.rank, &location.local_row).ok());
  CHECK((location == router.route(7) && location == sm::RowLocation{1, 2} &&
         location != router.route(0)));

  sm::QuantizedRowFormat row;
  row.scale_bias = sm::ScaleBias::kBeforeCodes;
  row.alignment_bytes = 16;
  sm::QuantizedOptions quantized;
  quantized.scale_bias_bytes = 8;
  quantized.host_scale_bias = sm::ScaleBias::kAfterCodes;
  quantized.shard_formats = {row};
  const sm::Layout bytes = sm::make_quantized_layout(table, 4, quantized).value();
  CHECK((bytes.shape()[1] == 12 && bytes.shards()[0].buffer_shape[1] == 16));
}

TEST_CASE("API: DTensor, fused weights and stacks") {
  using Cut = sm::DTensorPlacement;
  const std::vector<Cut> cuts = {Cut::replicate(), Cut::shard(1), Cut::strided_shard(0, 2),
                                 Cut::partial("max")};
  CHECK((cuts[0].kind == Cut::Kind::kReplicate && cuts[1].kind == Cut::Kind::kShard &&
         cuts[2].kind == Cut::Kind::kStridedShard && cuts[3].kind == Cut::Kind::kPartial));
  CHECK((cuts[1].dim == 1 && cuts[2].split_factor == 2 && cuts[3].reduce_op == "max"));
  CHECK((sm::to_string(Cut::partial()) == "Partial(sum)" && compare(cuts[0], cuts[1])));
  CHECK(sm::parse_dtensor_placements(sm::to_string(cuts)).value() == cuts);
  CHECK(held(sm::make_layout(sm::DTensorSharding({2}, {Cut::shard(0)}, {1, 0}), {3})) ==
        "0:[2,3) 1:[0,2)");
  sm::DTensorSharding dtensor;
  dtensor.mesh_shape = {2};
  dtensor.placements = {Cut::replicate()};
  dtensor.mesh_ranks = {4, 5};
  sm::DTensorOptions options;
  options.strided_cut = sm::StridedCut::kNested;
  CHECK(are_distinct({sm::StridedCut::kNested, sm::StridedCut::kFlat}));
  CHECK(held(sm::make_layout(dtensor, {3}, options)) == "4:[0,3) 5:[0,3)");

  const sm::FusedSharding qkv = sm::FusedSharding::qkv(2, 2, 1, 4);
  const sm::FusedPart key = qkv.parts[1];
  CHECK((qkv.world_size == 2 && qkv.dim == 0 && key.head_count == 1 && key.head_size == 4 &&
         key.may_repeat));
  CHECK(held(sm::make_layout(sm::FusedSharding::gate_up(2, 2, -1), {4})) == "0:[0,3) 1:[1,4)");
  CHECK(held(sm::make_layout(sm::FusedSharding{2, {{2, 1, false}}, 0}, {2})) == "0:[0,1) 1:[1,2)");

  const sm::LocalShape local{1, {2}};
  CHECK((local.rank == 1 && local.shape[0] == 2));
  sm::StackOptions stack;
  stack.dim = 0;
  stack.extent = 3;
  stack.padded = true;
  CHECK(held(sm::layout_from_stack({local, {0, {2}}}, stack)) == "1:[2,3) 0:[0,2)");
}

class InOrder : public sm::Executor {
 public:
  std::size_t concurrency() const override { return 1; }
  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    for (std::size_t i = 0; i < count; ++i) task(i);
  }
};

TEST_CASE("API: gather, scatter and strided copy") {
  using Set = sm::InstructionSet;
  CHECK(are_distinct({Set::kBest, Set::kPortable, Set::kAvx2, Set::kNeon}));
  CHECK(are_distinct({sm::Streaming::kBySize, sm::Streaming::kAlways, sm::Streaming::kNever}));
  CHECK((sm::is_supported(Set::kPortable) && std::string(sm::to_string(Set::kNeon)) == "neon"));
  CHECK((sm::Padding::keep().is_kept() && sm::Padding::bytes({"ab", 2}).value().size() == 2));

  sm::HostOptions shared;
  shared.host.byte_strides = {-1};
  shared.shards.padded = true;
  sm::BufferFormat& format = shared.shards.formats.emplace_back();
  format.minor_to_major = {0};
  format.one_element_per_byte = false;
  shared.window = sm::Box({0}, {3});
  shared.addressable_devices = Integers{0, 1};
  shared.copy.instruction_set = Set::kPortable;
  shared.copy.streaming = sm::Streaming::kNever;
  CHECK((compare(format, shared.host) && compare(shared.shards, sm::ShardFormats()) &&
         compare(shared.copy, sm::CopyOptions())));

  InOrder executor;
  sm::RunOptions run;
  run.executor = &executor;
  const sm::Layout layout = hlo("{devices=[2]<=[2]}", {3});
  sm::ScatterOptions scatter_options;
  static_cast<sm::HostOptions&>(scatter_options) = shared;
  scatter_options.padding = sm::Padding::of('.');
  CHECK((compare_and_hash(scatter_options, sm::ScatterOptions()) &&
         compare(scatter_options.padding, sm::Padding::zero())));
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kChar, scatter_options).value();
  CHECK((scatter.host_bytes() == 3 && scatter.host_origin_bytes() == 2 &&
         scatter.shard_bytes(1) == 2));
  CHECK((!scatter.host_range(0) && contains(sm::to_string(scatter), "scatter")));
  std::string first = "--";
  std::string second = "--";
  CHECK(scatter.run({"cba", 3}, {first, second}, run).ok());
  CHECK(first + second == "abc.");

  sm::GatherOptions options;
  options.preferred_replica = 1;
  options.spread_over_replicas = options.allow_missing = options.check_replicas = true;
  options.addressable_devices = Integers{0};
  CHECK(compare_and_hash(options, sm::GatherOptions()));
  const sm::GatherPlan gather = sm::plan_gather(layout, kChar, options).value();
  CHECK(
      (gather.host_bytes() == 3 && gather.host_origin_bytes() == 0 && gather.shard_bytes(0) == 2));
  const sm::ByteRange range = gather.host_range(0).value_or(sm::ByteRange());
  CHECK((range.offset_bytes == 0 && range.size_bytes == 2 && compare(range, sm::ByteRange())));
  const sm::Span<sm::Box> missing = gather.missing();
  CHECK((sm::to_string(missing[0]) == "[2,3)" && contains(sm::to_string(gather), "gather")));
  std::string host = "---";
  CHECK(gather.run({first, {}}, host, run).ok());
  CHECK(host == "ab-");

  const sm::Dims forwards{1};
  const sm::Dims backwards{-1};
  const sm::ConstStridedArray source{"xyz", forwards};
  const sm::StridedArray target = sm::BasicStridedArray<void>{&host[2], backwards};
  CHECK((target.data == &host[2] && target.byte_strides[0] == -1));
  sm::StridedCopyOptions strided;
  strided.copy = shared.copy;
  strided.run = run;
  CHECK(sm::strided_copy({3}, kChar, source, target, strided).ok());
  CHECK(host == "zyx");
}

TEST_CASE("API: device callbacks and threads") {
  CHECK(are_distinct(
      {sm::RequestKind::kByteRange, sm::RequestKind::kPitched, sm::RequestKind::kWholeBuffer}));
  std::string devices[2] = {"--", "--"};
  sm::DeviceRequest last;
  const auto read = [&](const sm::ReadRequest& r) -> sm::Result<void> {
    std::memcpy(r.destination.data(), devices[r.shard].data() + r.byte_offset,
                r.destination.size());
    return {};
  };
  const auto write = [&](const sm::WriteRequest& r) -> sm::Result<void> {
    std::memcpy(devices[r.shard].data() + r.byte_offset, r.source.data(), r.source.size());
    if (r.shard == 1) last = r;
    return {};
  };
  const auto wait = [](const sm::DeviceRequest&) { return sm::Result<void>(); };
  const sm::DeviceReader reader = read;
  const sm::DeviceWriter writer = sm::DeviceCallbacks<sm::WriteRequest>(write, wait);
  CHECK((!reader.is_asynchronous() && writer.is_asynchronous()));
  CHECK((sm::DeviceReader(wait).start({}).ok() && writer.wait({}).ok()));

  sm::ThreadExecutor threads(2);
  std::vector<int> ran(3);
  threads.parallel_for(3, [&](std::size_t task) { ++ran[task]; });
  CHECK((threads.concurrency() == 2 && ran == std::vector<int>(3, 1)));

  std::vector<std::byte> staging(1 << 16);
  sm::Progress progress;
  sm::DeviceOptions options;
  options.executor = &threads;
  options.reads = options.writes = sm::RequestKind::kByteRange;
  options.max_staging_bytes = 1 << 20;
  options.staging = staging;
  options.alignment_bytes = 64;
  options.stage_everything = true;
  options.request_bytes = 1 << 10;
  options.max_gap_bytes = 0;
  options.max_in_flight = 1;
  options.read_back = read;
  options.progress = [&](const sm::Progress& now) {
    progress = now;
    return true;
  };
  CHECK(sm::plan_scatter(columns(), kChar).value().run({"abcd", 4}, writer, options).ok());
  CHECK(
      (devices[0] + devices[1] == "acbd" && progress.done_bytes == 4 && progress.total_bytes == 4));
  CHECK((last.device == 1 && last.placement.rank == 1 && last.ticket == 0 && last.rows == 1));
  CHECK((last.row_bytes == 2 && last.shard_pitch_bytes >= 2 && last.host_pitch_bytes >= 2));

  std::string host = "----";
  CHECK(sm::plan_gather(columns(), kChar).value().run(reader, host, options).ok());
  CHECK(host == "abcd");
  const sm::Layout whole = hlo("{maximal device=0}", {2, 2});
  const auto write_host = [&](const sm::WriteRequest& r) -> sm::Result<void> {
    std::memcpy(host.data() + r.byte_offset, r.source.data(), r.source.size());
    return {};
  };
  CHECK(sm::plan_reshard(rows(), whole, kChar).value().run(read, write_host, options).ok());
  CHECK(host == "acbd");
}

TEST_CASE("API: resharding") {
  sm::ReshardOptions options;
  options.source = options.target = sm::ShardFormats();
  options.padding = sm::Padding::keep();
  options.rank = 1;
  options.copy = sm::CopyOptions();
  CHECK(compare_and_hash(options, sm::ReshardOptions()));
  const sm::ReshardPlan plan = sm::plan_reshard(rows(), columns(), kChar, options).value();
  CHECK((plan.source_bytes(0) == 2 && plan.target_bytes(1) == 2 &&
         contains(sm::to_string(plan), "reshard")));
  std::string column = "--";
  CHECK(plan.run({{"ab", 2}, {"cd", 2}}, {sm::Bytes(), column}, sm::RunOptions()).ok());
  CHECK(column == "bd");

  const sm::Transfers transfers = plan.transfers();
  const sm::Transfers::iterator first = transfers.begin();
  const sm::Transfer transfer = transfers[0];
  CHECK(
      (!transfers.empty() && transfers.size() == 3 && std::distance(first, transfers.end()) == 3));
  CHECK((transfer.source_shard == 0 && transfer.target_shard == 1 && transfer.box == (*first).box));
  CHECK((transfer.source_offset[1] == 1 && transfer.target_offset[1] == 0));
  const sm::Descriptors runs = plan.descriptors(transfer).value();
  CHECK((runs.size() == 1 && runs[0].source_offset_bytes == 1 && runs[0].size_bytes == 1));
  const sm::Span<sm::RankTraffic> all_traffic = plan.traffic();
  const sm::RankTraffic traffic = all_traffic[0];
  CHECK(Integers{traffic.rank, traffic.sent_bytes, traffic.received_bytes, traffic.kept_bytes} ==
        Integers(4, 1));
  CHECK(compare(traffic, sm::RankTraffic()));
}

TEST_CASE("API: all-to-all") {
  CHECK(are_distinct({sm::WireOrder::kRowMajor, sm::WireOrder::kTorchRec}));
  sm::TensorMove move{rows(), columns(), kChar};
  move.source_formats = move.target_formats = sm::ShardFormats();
  move.padding = sm::Padding::zero();
  CHECK((move.source != move.target && move.element == kChar));
  sm::AllToAllOptions options;
  options.max_buffer_bytes = 64;
  options.wire_order = sm::WireOrder::kRowMajor;
  options.copy = sm::CopyOptions();
  CHECK(compare_and_hash(options, sm::AllToAllOptions()));

  const sm::AllToAllPlan plan = sm::plan_all_to_all({move}, 1, 2, options).value();
  const sm::Span<sm::LocalShard> sources = plan.sources();
  const sm::Span<sm::Round> rounds = plan.rounds();
  CHECK((sources[0].tensor == 0 && sources[0].shard == 1 && plan.targets()[0].size_bytes == 2));
  CHECK((rounds.size() == 1 && rounds[0].send_counts[0] == 1 && rounds[0].send_offsets[0] == 0));
  CHECK((rounds[0].receive_counts[0] == 1 && rounds[0].receive_offsets[0] == 0));
  CHECK((plan.unit_bytes() == 1 && plan.send_buffer_bytes() == 1 &&
         plan.receive_buffer_bytes() == 1));
  CHECK((plan.traffic().kept_bytes == 1 && contains(sm::to_string(plan), "all-to-all")));

  std::string column = "--";
  std::string send = "-";
  const sm::BoundAllToAll bound = plan.bind({{"cd", 2}}, {column}, send, {"b", 1}).value();
  bound.pack(0);
  bound.unpack(0, sm::RunOptions());
  CHECK((send == "c" && column == "bd"));
}

TEST_CASE("API: the testing kit's choices and search") {
  kit::Choices choices(7);
  const std::int64_t number = choices.integer(3, 9);
  CHECK((number >= 3 && choices.size(1, 4) <= 4 && choices.chance(100) && choices.index(1) == 0));
  CHECK((choices.pick({5}) == 5 && choices.distinct(2, 4).size() == 2 &&
         choices.noise(3).size() == 3));
  choices.note("a note");
  CHECK(contains(choices.description(), "a note"));
  CHECK(kit::Choices::replay(choices.record()).integer(3, 9) == number);
  CHECK(kit::Choices::resume(choices.record(), 1).integer(3, 9) == number);
  CHECK(kit::Choices::from_bytes({}).integer(3, 9) == 3);

  const kit::Property is_small = [](kit::Choices& source) -> sm::Result<void> {
    if (source.integer(0, 100) < 5) return {};
    return sm::Error(sm::ErrorCode::kInvalidArgument, "large");
  };
  kit::SearchOptions search;
  search.first_seed = 1;
  search.seed_count = 20;
  search.max_shrink_runs = 100;
  const std::optional<kit::Failure> failure = kit::find_failure(is_small, search);
  CHECK((failure && failure->record == Integers{5} && failure->description.empty() &&
         failure->error.message() == "large" && contains(kit::to_string(*failure), "large")));
  CHECK_FALSE(kit::shrink(is_small, kit::Choices::replay({4}), search).has_value());
}

TEST_CASE("API: the testing kit's generators") {
  using kit::Notation;
  kit::Choices choices(1);
  kit::RandomOptions options;
  options.min_rank = options.max_rank = 2;
  options.max_elements = 64;
  options.max_shards = 4;
  options.notations = {Notation::kHlo,       Notation::kOpSharding, Notation::kCpuShards,
                       Notation::kMesh,      Notation::kShardy,     Notation::kDTensor,
                       Notation::kBoxes,     Notation::kFused,      Notation::kStack,
                       Notation::kEmbedding, Notation::kQuantized};
  options.allow_non_replicas = true;
  const sm::Dims shape = kit::random_shape(choices, options);
  CHECK_FALSE(kit::random_element(choices, /*allow_packed=*/false).is_packed());
  CHECK(sm::make_layout(kit::random_hlo_sharding(choices, 2, options), shape, 4).ok());
  CHECK(sm::make_layout(kit::random_named_sharding(choices, 2, options), shape).ok());
  CHECK(sm::parse_shardy_sharding(kit::random_shardy_text(choices, 2, options)).ok());
  CHECK(sm::make_layout(kit::random_dtensor_sharding(choices, 2, options), shape,
                        {sm::StridedCut::kNested, sm::MeshOrder::kAsListed})
            .ok());
  CHECK(sm::make_layout(kit::random_embedding_sharding(choices, shape, options), shape).ok());
  CHECK(sm::make_layout(kit::random_fused_sharding(choices, shape, options), shape).ok());
  CHECK(sm::layout_from_boxes(shape, kit::random_boxes(choices, shape, options)).ok());
  CHECK(kit::check_invariants(kit::random_layout(choices, options)).ok());
  const std::pair<sm::Layout, sm::Layout> pair = kit::random_layout_pair(choices, options);
  CHECK(pair.first.shape() == pair.second.shape());

  const sm::Layout layout = kit::random_layout_of(choices, shape, options);
  kit::InvariantOptions invariants;
  invariants.allow_gaps = false;
  CHECK(kit::check_invariants(shape, layout.shards(), layout.values(), invariants).ok());
}

TEST_CASE("API: the testing kit's reference and fake device") {
  const sm::Layout layout = columns();
  kit::Choices choices(1);
  kit::Buffers shards = kit::random_shard_buffers(choices, layout, kChar, sm::ShardFormats());
  CHECK(kit::reference_host_bytes(layout, kChar, sm::HostOptions()) == 4);
  CHECK(kit::reference_shard_bytes(layout, kChar, 1, sm::ShardFormats()) == 2);
  kit::reference_scatter(layout, kChar, {"abcd", 4}, kit::views_of(shards), sm::ScatterOptions());
  CHECK(kit::check_same_bytes("shard 1", shards[1], {"bd", 2}).ok());
  std::string host = "----";
  kit::reference_gather(layout, kChar, kit::views_of(shards), host, sm::GatherOptions());
  CHECK(host == "abcd");

  kit::FakeDeviceOptions options;
  options.kind = sm::RequestKind::kByteRange;
  options.seed = 1;
  options.failing_transfer = 6;
  options.fails_at_start = true;
  kit::FakeDevice device(kit::views_of(shards), options);
  const sm::GatherPlan gather = sm::plan_gather(layout, kChar).value();
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kChar).value();
  CHECK(scatter.run(host, device.writer()).ok());
  CHECK(scatter.run(host, device.asynchronous_writer()).ok());
  CHECK(gather.run(device.asynchronous_reader(), host).ok());
  CHECK(gather.run(device.reader(), host).error().code() == sm::ErrorCode::kDevice);
  const kit::FakeTransfer first = device.transfers()[0];
  CHECK((first.is_write && first.request.row_bytes == 2 && first.host.size() == 2 &&
         first.finished_after == 0U));
  CHECK((device.in_flight() == 0 && device.most_in_flight() >= 1));
}

TEST_CASE("API: DLPack") {
#if __has_include(<dlpack/dlpack.h>)
  std::string data = "abcd";
  std::int64_t shape[] = {2, 2};
  const DLTensor tensor{data.data(), {kDLCPU, 0}, 2, {kDLUInt, 8, 1}, shape, nullptr, 0};
  sm::DLPackOptions options;
  options.one_element_per_byte = false;
  const sm::DLPackBuffer buffer =
      sm::dlpack_buffer(tensor, shape, sm::dlpack_element(tensor.dtype), options).value();
  CHECK((buffer.format == sm::BufferFormat() && buffer.bytes.size() == 4));
  const sm::DLPackShards shards =
      sm::dlpack_shards({&tensor, nullptr}, hlo("{replicated}", shape), kChar, options).value();
  CHECK((shards.formats.padded && shards.buffers[0].size() == 4));
#else
  WARN("Skipped: dlpack/dlpack.h is not installed");
#endif
}

// Three pages, each of one index of dim 0.
sm::BufferFormat paged() {
  sm::BufferFormat format;
  format.paging = sm::Paging{/*dim=*/0, /*page_extent=*/1, /*page_count=*/3};
  return format;
}

TEST_CASE("API: tiles, XLA's shapes and plan_copy") {
  const sm::XlaShape shape = sm::parse_xla_shape("u8[<=2,3]{1,0:T(2,2)L(3)S(1)}").value();
  CHECK((shape.dims == sm::Dims{2, 3} && shape.element == kChar && shape.dtype == DType::kU8));
  CHECK((shape.type_name == "u8" && shape.dynamic_dims == Integers{0} && shape.memory_space == 1));
  CHECK((shape.format.tiles == Tiles{{2, 2}} && shape.format.tail_multiple == 3));
  CHECK(sm::parse_xla_shape(sm::to_string(shape)).value() == shape);
  CHECK(compare_and_hash(shape, sm::XlaShape()));
  CHECK(sm::tenstorrent_tiles().value() == Tiles{{32, 32}, {16, 16}});
  CHECK(sm::tenstorrent_tiles(/*height=*/16, /*width=*/32, /*transposed=*/true).ok());

  sm::CopyPlanOptions options;
  options.padding = sm::Padding::of('.');
  options.copy = sm::CopyOptions();
  CHECK(compare_and_hash(options, sm::CopyPlanOptions()));
  const sm::CopyPlan plan =
      sm::plan_copy(shape.dims, shape.element, sm::BufferFormat{}, shape.format, options).value();
  CHECK(Integers{plan.source_bytes(), plan.target_bytes(), plan.source_origin_bytes(),
                 plan.target_origin_bytes()} == Integers{6, 9, 0, 0});
  std::string tiled(9, '-');
  CHECK(plan.run({"abcdef", 6}, tiled, sm::RunOptions()).ok());
  CHECK((tiled == "abdec.f.." && contains(sm::to_string(plan), "copy")));
  CHECK_FALSE(plan.descriptors().value().padding().empty());
}

TEST_CASE("API: conversions") {
  CHECK(
      are_distinct({DType::kF64, DType::kF32, DType::kF16, DType::kBF16, DType::kF8E4M3FN,
                    DType::kF8E5M2, DType::kS4, DType::kS8, DType::kS16, DType::kS32, DType::kS64,
                    DType::kU4, DType::kU8, DType::kU16, DType::kU32, DType::kU64, DType::kBool}));
  static_assert(sm::element_of(DType::kS4) == sm::Element::bits(4));
  CHECK(sm::to_string(DType::kBF16) == std::string("bf16"));

  const sm::Conversion narrow{DType::kF32, DType::kBF16};
  const sm::Conversion widen{DType::kBF16, DType::kF32};
  CHECK((narrow.source_type() == DType::kF32 && narrow.target_type() == DType::kBF16));
  CHECK((narrow.source_element().size() == 4 && narrow.target_element().size() == 2));
  CHECK(compare_and_hash(narrow, widen));

  const std::vector<float> tensor = {1, 2, -1, 0};
  std::vector<std::uint16_t> shard(4);
  std::vector<float> host(4);
  CHECK(sm::plan_scatter(whole(), narrow, sm::ScatterOptions()).value().run(tensor, {shard}).ok());
  CHECK(sm::plan_gather(whole(), widen, sm::GatherOptions()).value().run({shard}, host).ok());
  CHECK((shard == std::vector<std::uint16_t>{0x3f80, 0x4000, 0xbf80, 0} && host == tensor));
  CHECK(sm::plan_reshard(whole(), columns(), narrow, {}).value().target_bytes(0) == 4);
  sm::TensorMove move{whole(), columns(), narrow.source_element()};
  move.conversion = narrow;
  CHECK(sm::plan_all_to_all({move}, 0, 2).value().traffic().sent_bytes == 4);

  const sm::Conversion upper =
      sm::Conversion::custom(kChar, kChar, [](sm::ConstBytes source, sm::Bytes target) {
        for (std::size_t i = 0; i < source.size(); ++i) {
          target.data()[i] = source.data()[i] ^ std::byte{0x20};
        }
      });
  std::string text = "--";
  CHECK(sm::plan_copy({2}, upper, {}, {}, {}).value().run({"ab", 2}, text).ok());
  CHECK((text == "AB" && !upper.source_type()));
}

TEST_CASE("API: pages and descriptors") {
  const sm::Paging paging = paged().paging.value_or(sm::Paging());
  CHECK(Integers{paging.dim, paging.page_extent, paging.page_count, paging.page_stride_bytes} ==
        Integers{0, 1, 3, 0});
  CHECK(compare(paging, sm::Paging()));
  const std::vector<std::int32_t> pages = {2, 0};
  const std::int64_t array[] = {2, 0};
  const sm::PageTable table = pages;
  CHECK((table.size() == 2 && table[0] == 2 && sm::PageTable(array)[1] == 0));
  sm::PageTables tables;
  tables.source = sm::PageTable();
  tables.target = table;
  tables.extent = 2;

  sm::ReshardOptions options;
  options.target.formats = {paged()};
  const sm::ReshardPlan plan = sm::plan_reshard(whole(), whole(), kChar, options).value();
  std::string pool = "------";
  CHECK(plan.with_pages(tables).value().run({{"abcd", 4}}, {pool}).ok());
  CHECK(pool == "cd--ab");

  const sm::Descriptors list =
      plan.with_pages({{}, {2}, /*extent=*/1}).value().descriptors().value();
  const sm::Descriptors::iterator first = list.begin();
  const sm::Descriptor d = list[0];
  CHECK((list.size() == 1 && first != list.end() && sm::Descriptors().empty()));
  CHECK((d.source_shard == 0 && d.target_shard == 0 && d.tensor == 0));
  CHECK(Integers{d.source_offset_bytes, d.source_stride_bytes, d.target_offset_bytes,
                 d.target_stride_bytes, d.size_bytes, d.count} == Integers{0, 2, 4, 2, 2, 1});

  sm::FlattenOptions bytewise;
  bytewise.max_size_bytes = 1;
  std::uint64_t from[2] = {};
  std::uint64_t to[2] = {};
  std::uint64_t sizes[2] = {};
  sm::DescriptorArrays flat;
  flat.source_addresses = from;
  flat.target_addresses = to;
  flat.sizes_bytes = sizes;
  flat.capacity = list.flat_size(bytewise).value();
  REQUIRE(flat.capacity == 2);
  CHECK(list.flatten({100}, {200}, flat, bytewise).value() == 2);
  CHECK((from[1] == 101 && to[1] == 205 && sizes[1] == 1));

  sm::GatherOptions gather;
  sm::ScatterOptions scatter;
  gather.shards = scatter.shards = options.target;
  const sm::PageTables reading{table, {}, 2};
  CHECK(sm::plan_gather(whole(), kChar, gather)
            .value()
            .with_pages(reading)
            .value()
            .descriptors()
            .ok());
  CHECK(sm::plan_scatter(whole(), kChar, scatter)
            .value()
            .with_pages(tables)
            .value()
            .descriptors()
            .ok());
  CHECK(sm::plan_copy({2, 2}, kChar, {}, paged()).value().with_pages(tables).ok());
  CHECK(sm::plan_batch({{plan, 2}}).value().with_pages(tables).ok());
}

TEST_CASE("API: batches, files and prepared runs") {
  using sm::Reach;
  CHECK(are_distinct({Reach::kMemory, Reach::kBlocking, Reach::kAsynchronous}));
  const sm::CopyPlan copy = sm::plan_copy({2}, kChar, {}, {}).value();
  const sm::GatherPlan gather = sm::plan_gather(columns(), kChar).value();
  const sm::ScatterPlan scatter = sm::plan_scatter(columns(), kChar).value();
  const sm::ReshardPlan reshard = sm::plan_reshard(whole(), whole(), kChar).value();
  const sm::BatchPlan mixed = sm::plan_batch({copy, gather, scatter, reshard}).value();
  CHECK((mixed.tensor_count() == 4 && mixed.source_count() == 5 && mixed.target_count() == 5));
  CHECK((gather.prepare(Reach::kBlocking).ok() && scatter.prepare(Reach::kBlocking, {}).ok() &&
         reshard.prepare(Reach::kMemory, Reach::kAsynchronous, {}).ok()));

  const sm::BatchPlan batch = sm::plan_batch({sm::BatchEntry(copy, /*entry_count=*/2)}).value();
  CHECK((batch.descriptors().value()[1].tensor == 1 && contains(sm::to_string(batch), "batch")));
  std::string a = "--";
  std::string b = "--";
  CHECK(batch.run({{"ab", 2}, {"cd", 2}}, {a, b}, sm::RunOptions()).ok());
  CHECK(a + b == "abcd");

  std::string file = "wxyz----";
  kit::FakeDeviceOptions files;
  files.holds_files = true;
  files.read_block_bytes = 2;
  kit::FakeDevice disk({file}, files);
  sm::FilePlace place;
  place.file = 0;
  place.offset_bytes = 2;
  sm::DeviceOptions options;
  options.source_places = {place, {0, 0}};
  options.read_block_bytes = 2;
  CHECK(batch.run(disk.reader(), {a, b}, options).ok());
  CHECK(a + b == "yzwx");
  options.target_places = {{0, 4}, {0, 6}};
  options.mark_last_writes = true;
  CHECK(batch.run(disk.reader(), disk.writer(), options).ok());
  const kit::FakeTransfer last = disk.transfers().back();
  CHECK((file == "wxyzyzwx" && last.is_last && last.request.file == 0 && last.request.tensor < 2));
  CHECK_FALSE(sm::WriteRequest().is_last);

  kit::FakeDeviceOptions tensors;
  tensors.first_buffers = {0, 1};
  kit::FakeDevice device({a, b}, tensors);
  CHECK(batch.run({{"ef", 2}, {"gh", 2}}, device.writer(), sm::DeviceOptions()).ok());
  CHECK(a + b == "efgh");

  const sm::PreparedRun upload = batch.prepare(Reach::kMemory, Reach::kBlocking, {}).value();
  const sm::RunCost cost = upload.cost();
  CHECK(Integers{cost.read_calls, cost.read_bytes, cost.write_calls, cost.write_bytes} ==
        Integers{0, 0, 2, 4});
  std::vector<char> staging(static_cast<std::size_t>(cost.staging_bytes) + 64);
  sm::PreparedRunOptions each_run;
  each_run.executor = nullptr;
  each_run.staging = staging;
  each_run.read_back = nullptr;
  each_run.progress = [](const sm::Progress&) { return true; };
  CHECK(upload.run({{"ij", 2}, {"kl", 2}}, device.writer(), each_run).ok());
  std::string c = "--";
  std::string d = "--";
  CHECK(batch.prepare(Reach::kBlocking, Reach::kMemory).value().run(device.reader(), {c, d}).ok());
  CHECK(c + d == "ijkl");
  CHECK_FALSE(upload.run(device.reader(), device.writer()).ok());

  std::string host = "----";
  kit::FakeDevice source({c, d});
  const sm::ReshardPlan join = sm::plan_reshard(columns(), whole(), kChar).value();
  CHECK(join.run(source.reader(), {host}, sm::DeviceOptions()).ok());
  CHECK(host == "ikjl");
  CHECK(join.run({{"ab", 2}, {"cd", 2}}, kit::FakeDevice({host}).writer(), {}).ok());
  CHECK(host == "acbd");
}

TEST_CASE("API: tuning and fresh memory") {
  using sm::Prefetch;
  CHECK(are_distinct(
      {Prefetch::kNone, Prefetch::kAllLevels, Prefetch::kSecondLevel, Prefetch::kNonTemporal}));
  const sm::TuningRow row = sm::tuning_rows()[0];
  CHECK((row.name != nullptr && row.tuning == sm::Tuning()));
  sm::Tuning tuning;
  tuning.prefetch = Prefetch::kNone;
  tuning.streaming_bytes = tuning.task_bytes = 1 << 20;
  tuning.long_run_bytes = tuning.ahead_bytes = tuning.block_bytes = 2048;
  tuning.source_range_bytes = tuning.target_range_bytes = 64;
  tuning.streams_in_order = false;
  CHECK(compare(tuning, sm::Tuning()));
  sm::CopyPlanOptions options;
  options.copy.tuning = tuning;

  sm::PageBuffer buffer = sm::PageBuffer::allocate(2).value();
  CHECK(sm::plan_copy({2}, kChar, {}, {}, options).value().run({"ab", 2}, buffer).ok());
  sm::prepare_pages(sm::Bytes{buffer.data(), buffer.size()});
  const sm::PageBuffer moved = std::move(buffer);
  CHECK((std::memcmp(moved.data(), "ab", 2) == 0 && sm::PageBuffer().size() == 0));
}

TEST_CASE("API: layouts") {
  CHECK(held(columns().with_device_assignment({7, 5})) == "7:[0,2)x[0,1) 5:[0,2)x[1,2)");
  sm::BoxLayoutOptions boxes;
  boxes.cut_overlaps = true;
  CHECK(held(sm::layout_from_boxes({3}, {{0, {{0}, {2}}}, {1, {{1}, {2}}}}, boxes)) ==
        "0:[0,2) 1:[1,3)");

  sm::FlatShardSpec spec;
  spec.device = 1;
  spec.range.offset = 0;
  spec.range.extent = 2;
  spec.range.padded_extent = 3;
  spec.placement = sm::Placement();
  sm::FlatLayoutOptions options;
  options.allow_gaps = true;
  options.values = sm::ShardValues::kReplicas;
  const sm::Layout flat = sm::layout_from_flat_ranges({2, 2}, {spec}, options).value();
  CHECK(flat.shards()[0].flat_range() == sm::FlatRange{0, 2, 3});
  CHECK(compare(spec.range, sm::FlatRange()));

  sm::ReshardOptions partial;
  partial.allow_missing = true;
  const sm::ReshardPlan plan = sm::plan_reshard(flat, whole(), kChar, partial).value();
  const sm::Span<sm::Box> missing = plan.missing();
  CHECK((missing.size() == 1 && sm::to_string(missing[0]) == "[1,2)x[0,2)"));
}

TEST_CASE("API: notations") {
  using sm::Reduction;
  CHECK(are_distinct({Reduction::kSum, Reduction::kMax, Reduction::kMin}));
  CHECK(sm::Sharding::unreduced().with_reduction(Reduction::kMax).value().reduction() ==
        Reduction::kMax);
  CHECK(sm::PartitionSpec().reduction == Reduction::kSum);

  const sm::DeviceMesh mesh =
      sm::parse_device_mesh("DeviceMesh((dp=2), 'cuda', stride=(1,))").value();
  CHECK((mesh.shape == Integers{2} && mesh.ranks == Integers{0, 1} && mesh.dim_names[0] == "dp"));
  const sm::DTensorSharding reversed(mesh.shape, {sm::DTensorPlacement::shard(0)}, {1, 0});
  CHECK(reversed.placements[0].cut_order == -1);
  sm::DTensorOptions options;
  options.strided_cut = sm::StridedCut::kFsdp;
  options.mesh_order = sm::MeshOrder::kAsListed;
  CHECK(held(sm::make_layout(reversed, {3}, options)) == "0:[2,3) 1:[0,2)");
  sm::DTensorFitOptions known;
  known.strided_cut = sm::StridedCut::kFsdp;
  known.mesh_order = sm::MeshOrder::kAscendingRank;
  CHECK(held(sm::layout_from_local_shapes(reversed, {4}, {{0, {2}}, {1, {2}}}, known)) ==
        "0:[0,2) 1:[2,4)");

  sm::PlacementTextOptions names;
  names.backend_name = "mine";
  const std::vector<sm::ShardSpec> shards =
      sm::parse_shard_metadata(
          "[ShardMetadata(shard_offsets=[0], shard_sizes=[4], placement=rank:1/mine:0)]", names)
          .value();
  CHECK(held(sm::layout_from_boxes({4}, shards)) == "1:[0,4)");

  sm::EmbeddingTextOptions world;
  world.world_size = world.local_size = 2;
  const sm::RowRouter router =
      sm::make_row_router(sm::parse_embedding_sharding("row_wise()", world).value(), 10).value();
  std::int32_t rank = 0;
  std::int32_t local_row = 0;
  CHECK(router.route_int32({7}, &rank, &local_row).ok());
  CHECK((rank == 1 && local_row == 2));
}

TEST_CASE("API: the testing kit's generators of formats") {
  kit::Choices choices(1);
  kit::RandomOptions options;
  options.allow_holes = options.allow_flat_ranges = options.allow_cut_overlaps = true;
  const sm::Dims shape = {4, 6};
  sm::BoxLayoutOptions overlapping;
  overlapping.cut_overlaps = true;
  CHECK(sm::layout_from_boxes(shape, kit::random_boxes_with_holes(choices, shape, options)).ok());
  CHECK(sm::layout_from_boxes(shape, kit::random_overlapping_boxes(choices, shape, options),
                              overlapping)
            .ok());
  CHECK(sm::layout_from_flat_ranges(shape, kit::random_flat_ranges(choices, shape, options)).ok());
  CHECK(kit::random_pageable_layout(choices, shape, /*dim=*/0, options).shape() == shape);

  const sm::Paging paging = kit::random_paging(choices, /*dim=*/0, /*longest_extent=*/4);
  const sm::BufferFormat pool = kit::random_paged_format(choices, {shape}, kChar, paging);
  const Integers table = kit::random_page_table(choices, paging, /*extent=*/4, /*is_read=*/true);
  const sm::BufferFormat tiled = kit::random_tiled_format(choices, {shape});
  CHECK(sm::plan_copy(shape, kChar, pool, tiled).value().with_pages({table, {}, 4}).ok());
  CHECK(sm::plan_copy(shape, kit::random_conversion(choices), {}, {}).ok());
}

TEST_CASE("API: the testing kit's reference") {
  static_assert(kit::is_convertible(DType::kF32, DType::kBF16));
  static_assert(kit::reference_convert(DType::kBF16, DType::kF32, 0x3f80) == 0x3f800000);
  static_assert(kit::is_right_conversion(DType::kBF16, DType::kF32, 0x7fc1, 0x7fc00000));
  std::vector<std::uint16_t> noise = {0x7fc1};
  CHECK(kit::is_nan(DType::kBF16, noise[0]));
  kit::remove_nans(DType::kBF16, noise);
  CHECK_FALSE(kit::is_nan(DType::kBF16, noise[0]));

  const kit::ElementOrConversion plain = kChar;
  const kit::ElementOrConversion types = sm::Conversion{DType::kU8, DType::kS8};
  CHECK((types.conversion() && !plain.conversion() && types.source_element() == kChar &&
         types.target_element() == kChar));
  kit::ReferencePages pages;
  pages.source_table = {};
  pages.target_table = {2, 0};
  pages.extent = 2;
  std::string pool(kit::reference_buffer_bytes({2, 2}, kChar, paged()), '-');
  kit::reference_copy({2, 2}, types, {}, paged(), {"abcd", 4}, pool, sm::Padding(), pages);
  CHECK(pool == "cd--ab");

  std::string left = "--";
  std::string right = "--";
  std::string host = "----";
  kit::reference_scatter(columns(), types, {"abcd", 4}, {left, right}, {}, kit::ReferencePages());
  kit::reference_gather(columns(), types, {right, left}, host, {}, kit::ReferencePages());
  CHECK(host == "badc");
  kit::reference_reshard(columns(), whole(), types, {left, right}, {host}, {}, {});
  CHECK(host == "abcd");
}

TEST_CASE("API: notations ask where they cannot tell") {
  const sm::DeviceMesh printed =
      sm::parse_device_mesh("DeviceMesh((2,), 'cpu', stride=(1,))").value();
  const sm::MeshRanks ranks = printed.ranks.confirmed();
  CHECK((printed.ranks.is_assumed() && !ranks.is_assumed()));

  const sm::Mesh mesh = sm::parse_mesh("Mesh('x': 2)").value();
  CHECK((mesh.hides_device_ids() && !mesh.with_ascending_ids().hides_device_ids()));
  CHECK(mesh.with_device_ids({1, 0}).value().device_ids()[0] == 1);

  sm::CpuShardOptions shards;
  shards.shards_are_all_data = true;
  CHECK(sm::layout_from_cpu_shards(sm::Sharding::iota({2}).value(), {{3}, {3}}, 2, shards).ok());

  const sm::Layout table = sm::make_layout(sm::EmbeddingSharding::row_wise(2), {4, 4}).value();
  const sm::RowLocation outside = sm::make_row_router(table).value().route(4);
  CHECK((!outside.has_row() && outside.rank == sm::kNoRow));
  sm::RowRouterOptions routing;
  routing.ids = sm::RowIds::kWrapped;  // also kBounded and kUnbounded
  routing.bucket_count = 0;
  routing.column = 1;
  routing.by_shard = true;
  CHECK(sm::make_row_router(table, routing).value().route(5) == sm::RowLocation{1, 2});
}

TEST_CASE("API: overflow in f8e4m3fn") {
  const sm::Conversion as_in_xla{DType::kF32, DType::kF8E4M3FN,
                                 sm::ConversionOptions{sm::Overflow::kNan}};
  CHECK(as_in_xla.options().f8e4m3fn_overflow == sm::Overflow::kNan);
  CHECK(sm::ConversionOptions().f8e4m3fn_overflow == sm::Overflow::kSaturate);
  CHECK(kit::reference_convert(DType::kF32, DType::kF8E4M3FN, 0x447a0000) == 0x7e);
  CHECK(kit::reference_convert(DType::kF32, DType::kF8E4M3FN, 0x447a0000, {sm::Overflow::kNan}) ==
        0x7f);
}

TEST_CASE("API: the types of numbers, fill sources and owners") {
  CHECK(sm::Element::of<float>().type() == DType::kF32);
  CHECK(sm::Element::of<float>() == sm::Element::bytes(4));
  CHECK(sm::Padding::of(-1).type() == DType::kS32);
  CHECK(sm::assertion_message(sm::FailedCondition{"why"}) == std::string("why"));
  CHECK(sm::QuantizedOptions().compare_scales);

  const sm::Descriptors list =
      sm::plan_scatter(hlo("{devices=[2]<=[2]}", {1}), kChar).value().descriptors().value();
  sm::FlattenOptions options;
  options.fill = sm::FillSource{/*address=*/900, /*size_bytes=*/16};
  std::uint64_t from[2], to[2], sizes[2];
  std::size_t sources[2], targets[2];
  sm::DescriptorArrays flat{from, to, sizes, 2};
  flat.source_shards = sources;
  flat.target_shards = targets;
  CHECK(list.flatten({100}, {200, 300}, flat, options).value() == 2);
  CHECK((from[1] == 900 && sources[1] == sm::kFillShard && targets[1] == 1));
}

TEST_CASE("API: a backend's own devices and threads") {
  const sm::Sharding sharding = sm::parse_hlo_sharding("{devices=[2,4]<=[8]}").value();
  const sm::Layout layout = sm::make_layout(sharding, {4, 8}).value();
  sm::HloLayoutOptions options;
  options.local_devices = std::vector<std::int64_t>{6, 4};
  CHECK(layout.on_devices({6, 4}).value() == sm::make_layout(sharding, {4, 8}, 8, options).value());
  CHECK(layout.shards_on(6) == std::vector<std::size_t>{6});
  CHECK(sm::to_hlo_sharding(layout).value() == sharding);
  options.allow_short_grid = true;
  CHECK(sm::shard_shape(sharding, {4, 8, 3}, options).value() == sm::Dims{2, 2, 3});

  sm::LoopExecutor threads(2, [](std::int64_t count, sm::LoopBody body) { body(0, count); });
  std::size_t sum = 0;
  threads.parallel_for(4, [&](std::size_t task) { sum += task; });
  CHECK(sum == 6);
}

TEST_CASE("API: joined tensors") {
  const sm::Layout cores = sm::make_layout(sm::BlockCyclicSharding{{2, 2}, 4}, {5, 3}).value();
  CHECK(cores.shards()[0].buffer_shape == sm::DimsView{4, 2});
  CHECK(sm::concatenate({cores, cores}, 0).value().shape() == sm::DimsView{10, 3});
  CHECK(sm::stack({cores, cores}, 0).value().shape() == sm::DimsView{2, 5, 3});
  const sm::GroupedQkvSharding qkv{/*world_size=*/2, /*query_heads=*/4, /*kv_heads=*/2};
  CHECK(sm::make_layout(qkv, {8, 1}).value().shards()[0].piece_count() == 3);
  CHECK(sm::FusedPart().heads_per_rank.empty());
  CHECK(sm::PageTables{{}, {}, /*extent=*/4, /*skip=*/1}.skip == 1);
}

TEST_CASE("API: rows by id, and their optimizer state") {
  const sm::Layout table = sm::make_layout(sm::EmbeddingSharding::row_wise(2), {4, 1}).value();
  CHECK(sm::make_row_state_layout(table).value().shape() == sm::DimsView{4});
  const sm::RowPlan plan = sm::plan_rows(table, sm::DType::kF32, sm::RowPlanOptions{}).value();
  CHECK((plan.row_bytes() == 4 && plan.shard_bytes(0) == 8));
  std::vector<float> top(2), bottom(2), host = {7};
  const std::vector<std::int32_t> narrow = {3};
  const sm::IdList ids = narrow;
  CHECK(plan.scatter(ids, host, {top, bottom}).ok());
  CHECK(plan.gather({2}, {top, bottom}, host).ok());
  CHECK((bottom[1] == 7 && host[0] == 0));
  const sm::ShardRows rows = plan.route_gather(ids).value()[0];
  CHECK((rows.shard == 1 && rows.piece == 0 && rows.local_rows[0] == 1 && rows.positions[0] == 0));
  CHECK(plan.route_scatter(ids).value().size() == 1);
}

TEST_CASE("API: the testing kit's whole cases") {
  kit::Choices choices(1);
  const kit::RandomReshard job = kit::random_reshard(choices);
  CHECK(job.source.shape() == job.target.shape());
  const kit::Backend backend = kit::random_backend(choices, /*reads=*/true, /*writes=*/false);
  CHECK((backend.sources != sm::Reach::kMemory && backend.targets == sm::Reach::kMemory));

  const sm::Element element = kit::random_types(choices).target_element();
  sm::ScatterOptions options;
  options.host = kit::random_format(choices, {2, 2}, element, "the host");
  options.shards = kit::random_shard_formats(choices, rows(), element);
  options.padding = kit::random_padding(choices, element);
  CHECK(sm::plan_scatter(rows(), element, options).ok());

  const kit::PagedTensor tensor = kit::random_paged_tensor(choices);
  const sm::Layout layout = kit::random_pageable_layout(choices, tensor.shape, tensor.dim);
  sm::GatherOptions paged_options;
  paged_options.shards = kit::random_pool_formats(choices, layout, element, tensor.source);
  paged_options.host = kit::random_pool_format(choices, tensor.shape, element, tensor.target);
  const kit::ReferencePages pages = kit::random_request(choices, tensor);
  const sm::GatherPlan plan = sm::plan_gather(layout, element, paged_options).value();
  CHECK(plan.with_pages({pages.source_table, pages.target_table, pages.extent}).ok());
}

}  // namespace
}  // namespace api

// A forward declaration, as a user's own header would make it.
SHARDMATH_NAMESPACE_BEGIN
class Layout;  // NOLINT(bugprone-forward-declaration-namespace)
SHARDMATH_NAMESPACE_END
