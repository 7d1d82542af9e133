// Every public name that release 1.1 added, as a user's program spells it. Later releases must
// compile and pass this file unchanged, so it uses nothing of ours but the public headers.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <shardmath/pages.hpp>
#include <shardmath/plan_copy.hpp>
#include <shardmath/shardmath.hpp>
#include <shardmath/testing.hpp>
#include <string>
#include <utility>
#include <vector>

namespace release_1_1 {
namespace {

namespace sm = shardmath;
namespace kit = shardmath::testing;

using sm::DType;
using Integers = std::vector<std::int64_t>;
using Tiles = std::vector<Integers>;

constexpr sm::Element kChar = sm::Element::of<char>();

template <class T>
T value(sm::Result<T> result) {
  if (!result.ok()) FAIL(result.error().message());
  return *std::move(result);
}

sm::Layout hlo(const char* text, sm::DimsView shape, std::int64_t device_count = 2) {
  return value(sm::make_layout(value(sm::parse_hlo_sharding(text)), shape, device_count));
}

sm::Layout whole() { return hlo("{replicated}", {2, 2}, 1); }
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

// Three pages, each of one index of dim 0.
sm::BufferFormat paged() {
  sm::BufferFormat format;
  format.paging = sm::Paging{/*dim=*/0, /*page_extent=*/1, /*page_count=*/3};
  return format;
}

TEST_CASE("1.1: the version and limits") {
  CHECK(Integers{SHARDMATH_VERSION_MAJOR, SHARDMATH_VERSION_MINOR} >= Integers{1, 1});
  static_assert(sm::kMaxLoopNests >= 1 << 25 && sm::kMaxDescriptors >= 1 << 24);
  static_assert(sm::kMaxBatchBuffers >= 1 << 26 && sm::kMaxPreparedSteps >= 1 << 20);
}

TEST_CASE("1.1: tiles, XLA's shapes and plan_copy") {
  const sm::XlaShape shape = value(sm::parse_xla_shape("u8[<=2,3]{1,0:T(2,2)L(3)S(1)}"));
  CHECK((shape.dims == sm::Dims{2, 3} && shape.element == kChar && shape.dtype == DType::kU8));
  CHECK((shape.type_name == "u8" && shape.dynamic_dims == Integers{0} && shape.memory_space == 1));
  CHECK((shape.format.tiles == Tiles{{2, 2}} && shape.format.tail_multiple == 3));
  CHECK(value(sm::parse_xla_shape(sm::to_string(shape))) == shape);
  CHECK(compare_and_hash(shape, sm::XlaShape()));
  CHECK(value(sm::tenstorrent_tiles()) == Tiles{{32, 32}, {16, 16}});
  CHECK(sm::tenstorrent_tiles(/*height=*/16, /*width=*/32, /*transposed=*/true).ok());

  sm::CopyPlanOptions options;
  options.padding = sm::Padding::of('.');
  options.copy = sm::CopyOptions();
  CHECK(compare_and_hash(options, sm::CopyPlanOptions()));
  const sm::CopyPlan plan =
      value(sm::plan_copy(shape.dims, shape.element, sm::BufferFormat{}, shape.format, options));
  CHECK(Integers{plan.source_bytes(), plan.target_bytes(), plan.source_origin_bytes(),
                 plan.target_origin_bytes()} == Integers{6, 9, 0, 0});
  std::string tiled(9, '-');
  CHECK(plan.run({"abcdef", 6}, tiled, sm::RunOptions()).ok());
  CHECK((tiled == "abdec.f.." && contains(sm::to_string(plan), "copy")));
  CHECK_FALSE(value(plan.descriptors()).padding().empty());
}

TEST_CASE("1.1: conversions") {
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
  CHECK(value(sm::plan_scatter(whole(), narrow, sm::ScatterOptions())).run(tensor, {shard}).ok());
  CHECK(value(sm::plan_gather(whole(), widen, sm::GatherOptions())).run({shard}, host).ok());
  CHECK((shard == std::vector<std::uint16_t>{0x3f80, 0x4000, 0xbf80, 0} && host == tensor));
  CHECK(value(sm::plan_reshard(whole(), columns(), narrow, {})).target_bytes(0) == 4);
  sm::TensorMove move{whole(), columns(), narrow.source_element()};
  move.conversion = narrow;
  CHECK(value(sm::plan_all_to_all({move}, 0, 2)).traffic().sent_bytes == 4);

  const sm::Conversion upper =
      sm::Conversion::custom(kChar, kChar, [](sm::ConstBytes source, sm::Bytes target) {
        for (std::size_t i = 0; i < source.size(); ++i) {
          target.data()[i] = source.data()[i] ^ std::byte{0x20};
        }
      });
  std::string text = "--";
  CHECK(value(sm::plan_copy({2}, upper, {}, {}, {})).run({"ab", 2}, text).ok());
  CHECK((text == "AB" && !upper.source_type()));
}

TEST_CASE("1.1: pages and descriptors") {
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
  const sm::ReshardPlan plan = value(sm::plan_reshard(whole(), whole(), kChar, options));
  std::string pool = "------";
  CHECK(value(plan.with_pages(tables)).run({{"abcd", 4}}, {pool}).ok());
  CHECK(pool == "cd--ab");

  const sm::Descriptors list = value(value(plan.with_pages({{}, {2}, /*extent=*/1})).descriptors());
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
  flat.capacity = value(list.flat_size(bytewise));
  REQUIRE(flat.capacity == 2);
  CHECK(value(list.flatten({100}, {200}, flat, bytewise)) == 2);
  CHECK((from[1] == 101 && to[1] == 205 && sizes[1] == 1));

  sm::GatherOptions gather;
  sm::ScatterOptions scatter;
  gather.shards = scatter.shards = options.target;
  const sm::PageTables reading{table, {}, 2};
  CHECK(
      value(value(sm::plan_gather(whole(), kChar, gather)).with_pages(reading)).descriptors().ok());
  CHECK(value(value(sm::plan_scatter(whole(), kChar, scatter)).with_pages(tables))
            .descriptors()
            .ok());
  CHECK(value(sm::plan_copy({2, 2}, kChar, {}, paged())).with_pages(tables).ok());
  CHECK(value(sm::plan_batch({{plan, 2}})).with_pages(tables).ok());
}

TEST_CASE("1.1: batches, files and prepared runs") {
  using sm::Reach;
  CHECK(are_distinct({Reach::kMemory, Reach::kBlocking, Reach::kAsynchronous}));
  const sm::CopyPlan copy = value(sm::plan_copy({2}, kChar, {}, {}));
  const sm::GatherPlan gather = value(sm::plan_gather(columns(), kChar));
  const sm::ScatterPlan scatter = value(sm::plan_scatter(columns(), kChar));
  const sm::ReshardPlan reshard = value(sm::plan_reshard(whole(), whole(), kChar));
  const sm::BatchPlan mixed = value(sm::plan_batch({copy, gather, scatter, reshard}));
  CHECK((mixed.tensor_count() == 4 && mixed.source_count() == 5 && mixed.target_count() == 5));
  CHECK((gather.prepare(Reach::kBlocking).ok() && scatter.prepare(Reach::kBlocking, {}).ok() &&
         reshard.prepare(Reach::kMemory, Reach::kAsynchronous, {}).ok()));

  const sm::BatchPlan batch = value(sm::plan_batch({sm::BatchEntry(copy, /*count=*/2)}));
  CHECK((value(batch.descriptors())[1].tensor == 1 && contains(sm::to_string(batch), "batch")));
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

  const sm::PreparedRun upload = value(batch.prepare(Reach::kMemory, Reach::kBlocking, {}));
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
  CHECK(value(batch.prepare(Reach::kBlocking, Reach::kMemory)).run(device.reader(), {c, d}).ok());
  CHECK(c + d == "ijkl");
  CHECK_FALSE(upload.run(device.reader(), device.writer()).ok());

  std::string host = "----";
  kit::FakeDevice source({c, d});
  const sm::ReshardPlan join = value(sm::plan_reshard(columns(), whole(), kChar));
  CHECK(join.run(source.reader(), {host}, sm::DeviceOptions()).ok());
  CHECK(host == "ikjl");
  CHECK(join.run({{"ab", 2}, {"cd", 2}}, kit::FakeDevice({host}).writer(), {}).ok());
  CHECK(host == "acbd");
}

TEST_CASE("1.1: tuning and fresh memory") {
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

  sm::PageBuffer buffer = value(sm::PageBuffer::allocate(2));
  CHECK(value(sm::plan_copy({2}, kChar, {}, {}, options)).run({"ab", 2}, buffer).ok());
  sm::prepare_pages(sm::Bytes{buffer.data(), buffer.size()});
  const sm::PageBuffer moved = std::move(buffer);
  CHECK((std::memcmp(moved.data(), "ab", 2) == 0 && sm::PageBuffer().size() == 0));
}

TEST_CASE("1.1: layouts") {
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
  const sm::Layout flat = value(sm::layout_from_flat_ranges({2, 2}, {spec}, options));
  CHECK(flat.shards()[0].flat_range() == sm::FlatRange{0, 2, 3});
  CHECK(compare(spec.range, sm::FlatRange()));

  sm::ReshardOptions partial;
  partial.allow_missing = true;
  const sm::ReshardPlan plan = value(sm::plan_reshard(flat, whole(), kChar, partial));
  const sm::Span<sm::Box> missing = plan.missing();
  CHECK((missing.size() == 1 && sm::to_string(missing[0]) == "[1,2)x[0,2)"));
}

TEST_CASE("1.1: notations") {
  using sm::Reduction;
  CHECK(are_distinct({Reduction::kSum, Reduction::kMax, Reduction::kMin}));
  CHECK(value(sm::Sharding::unreduced().with_reduction(Reduction::kMax)).reduction() ==
        Reduction::kMax);
  CHECK(sm::PartitionSpec().reduction == Reduction::kSum);

  const sm::DeviceMesh mesh =
      value(sm::parse_device_mesh("DeviceMesh((dp=2), 'cuda', stride=(1,))"));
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
  const std::vector<sm::ShardSpec> shards = value(sm::parse_shard_metadata(
      "[ShardMetadata(shard_offsets=[0], shard_sizes=[4], placement=rank:1/mine:0)]", names));
  CHECK(held(sm::layout_from_boxes({4}, shards)) == "1:[0,4)");

  sm::EmbeddingTextOptions world;
  world.world_size = world.local_size = 2;
  const sm::RowRouter router =
      value(sm::make_row_router(value(sm::parse_embedding_sharding("row_wise()", world)), 10));
  std::int32_t rank = 0;
  std::int32_t local_row = 0;
  CHECK(router.route_int32({7}, &rank, &local_row).ok());
  CHECK((rank == 1 && local_row == 2));
}

TEST_CASE("1.1: the testing kit's generators") {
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
  CHECK(value(sm::plan_copy(shape, kChar, pool, tiled)).with_pages({table, {}, 4}).ok());
  CHECK(sm::plan_copy(shape, kit::random_conversion(choices), {}, {}).ok());
}

TEST_CASE("1.1: the testing kit's reference") {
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

}  // namespace
}  // namespace release_1_1
