// Natural first attempts that would give wrong data. Each is refused, and nothing is written.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "reshard/cases.hpp"
#include "shardmath/shardmath.hpp"
#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace misuse {
namespace {

using sm::DType;
using sm::ErrorCode;
using test::grid;
using test::kFloat;
using test::must;
using test::must_fail;
using Floats = std::vector<float>;
using Octets = std::vector<std::uint8_t>;

sm::Result<void> write_nowhere(const sm::WriteRequest& /*request*/) { return {}; }

// The padding that a scatter of one element leaves in a buffer of two, as a little-endian number.
template <class Types>
sm::Result<std::uint64_t> padding_of(const Types& types, const sm::Padding& padding) {
  const sm::Layout layout = must(sm::layout_from_boxes({1}, {{0, {{0}, {1}}, {2}}}));
  sm::ScatterOptions options;
  options.shards.formats.emplace_back().one_element_per_byte = true;
  options.padding = padding;
  const sm::Result<sm::ScatterPlan> plan = sm::plan_scatter(layout, types, options);
  if (!plan.ok()) return plan.error();
  const Octets host(static_cast<std::size_t>(plan->host_bytes()));
  Octets shard(static_cast<std::size_t>(plan->shard_bytes(0)));
  must(plan->run(host, {shard}));
  std::uint64_t bits = 0;
  std::memcpy(&bits, shard.data() + shard.size() / 2, shard.size() / 2);
  return bits;
}

TEST_CASE("padded shards under an unpadded plan are refused") {
  sm::GatherOptions options;
  options.shards.padded = false;
  const sm::GatherPlan plan = must(sm::plan_gather(grid(1, 2, {2, 3}), kFloat, options));
  const Floats left{1, 2, 4, 5};
  Floats host(6, -1);
  must_fail(plan.run({left, Floats{3, 0, 6, 0}}, host), ErrorCode::kBufferMismatch,
            {"shard 1", "has 16 bytes but needs exactly 8", "padded = true", "{pointer, 8}"});
  CHECK(host == Floats(6, -1));
  must(plan.run({left, Floats{3, 6}}, host));
  CHECK(host == Floats{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a buffer that is too large is refused, whatever made it so") {
  Floats source(8);
  Floats target(8);
  const auto copy = [&](sm::DimsView shape, sm::Element element) {
    return must(sm::plan_copy(shape, element, {}, {})).run(source, target);
  };
  must(copy({8}, kFloat));
  must_fail(copy({8}, sm::Element::bytes(2)), ErrorCode::kBufferMismatch, {"elements of 2 bytes"});
  must_fail(copy({32}, sm::Element::bits(4)), ErrorCode::kBufferMismatch, {"one_element_per_byte"});
  must_fail(copy({2, 3}, kFloat), ErrorCode::kBufferMismatch, {"shape [2,3]"});
  must_fail(copy({0, 4}, kFloat), ErrorCode::kBufferMismatch, {"needs exactly 0"});

  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/2};
  const auto to_pool = [&] {
    const sm::CopyPlan plan = must(sm::plan_copy({2}, kFloat, {}, pool));
    return must(plan.with_pages({{}, {1}, 2})).run({source.data(), 8}, target);
  };
  must_fail(to_pool(), ErrorCode::kBufferMismatch, {"2 pages of 2", "page_extent"});
  pool.paging->page_stride_bytes = 8;
  must(to_pool());

  sm::BufferFormat view;
  view.byte_strides = {4};
  must(must(sm::plan_copy({3}, kFloat, view, view)).run(source, target));
}

TEST_CASE("sizes are exact through callbacks, in batches and in an all-to-all too") {
  const sm::Layout layout = grid(1, 1, {1, 2});
  const sm::ScatterPlan scatter = must(sm::plan_scatter(layout, kFloat));
  const Floats right(2);
  Floats large(3);
  must_fail(scatter.run(large, write_nowhere), ErrorCode::kBufferMismatch, {"exactly 8"});
  const sm::PreparedRun prepared = must(scatter.prepare(sm::Reach::kBlocking));
  must_fail(prepared.run({large}, write_nowhere), ErrorCode::kBufferMismatch, {"exactly 8"});
  must_fail(must(sm::plan_batch({{scatter, 2}})).run({right, large}, write_nowhere),
            ErrorCode::kBufferMismatch, {"tensor 1", "exactly 8"});

  const sm::AllToAllPlan plan = must(sm::plan_all_to_all({{layout, layout, kFloat}}, 0, 1));
  Floats target(2);
  Octets send(100);
  const Octets receive(100);
  must_fail(plan.bind({right}, {large}, send, receive), ErrorCode::kBufferMismatch,
            {"target buffer 0", "exactly 8"});
  must(plan.bind({right}, {target}, send, receive));
}

TEST_CASE("targets that nothing would write are refused, unless they are empty") {
  const sm::Layout layout = grid(2, 1, {2, 1});
  const Floats host{1, 2};
  Floats first(1);
  Floats second(1);

  sm::ScatterOptions elsewhere;
  elsewhere.addressable_devices = {{2048}};
  const sm::ScatterPlan scatter = must(sm::plan_scatter(layout, kFloat, elsewhere));
  must_fail(scatter.run(host, {first, second}), ErrorCode::kInvalidArgument,
            {"nothing would be written", "[2048]", "with_device_assignment"});
  must_fail(scatter.run(host, write_nowhere), ErrorCode::kInvalidArgument, {"skip the run"});
  must(scatter.run(host, {{}, {}}));

  const sm::Layout decode = must(layout.with_device_assignment({4, 5}));
  const Floats source{7};
  const auto run_on = [&](std::int64_t rank, sm::Span<sm::Bytes> targets) {
    return must(sm::plan_reshard(layout, decode, kFloat, test::part_of(rank)))
        .run({source, source}, targets);
  };
  must_fail(run_on(9, {first, second}), ErrorCode::kInvalidArgument, {"rank 9 holds no shard"});
  must(run_on(9, {{}, {}}));
  // Rank 0 only sends. It is the first decode rank's number within its own deployment.
  must_fail(run_on(0, {first, {}}), ErrorCode::kInvalidArgument, {"rank 0 holds no shard"});
  must(run_on(0, {first, second}));
  CHECK(first == Floats{0});
  must(run_on(4, {first, {}}));
  CHECK(first == source);
}

TEST_CASE("a rank that only sends keeps its own part without unpacking") {
  const sm::AllToAllPlan plan =
      must(sm::plan_all_to_all({{grid(1, 1, {2, 1}), grid(2, 1, {2, 1}), kFloat}}, 0, 2));
  const Floats source{1, 2};
  Floats target(1);
  Floats send(1);
  must(plan.bind({source}, {target}, send, {})).pack(0);
  CHECK((target == Floats{1} && send == Floats{2}));
}

TEST_CASE("ranks follow a device assignment, whatever the device type") {
  sm::EmbeddingOptions options;
  options.device_type = sm::DeviceType::kCuda;
  const sm::Layout table =
      must(sm::make_layout(sm::EmbeddingSharding::row_wise(2), {2, 4}, options));
  const sm::Layout moved = must(table.with_device_assignment({4, 5}));
  CHECK(to_string(moved.shards()[0].placement) == "rank:4/cuda:0");
  CHECK(to_string(moved.shards()[1].placement) == "rank:5/cuda:1");

  const sm::Layout one_process = must(table.with_placements({{3}, {3}}));
  CHECK(must(one_process.with_device_assignment({4, 5})).shards()[1].placement.rank == 3);
}

TEST_CASE("a padding's number is converted to the target's type") {
  using sm::Padding;
  const auto to = [](DType type) { return sm::Conversion(type, type); };
  CHECK(must(padding_of(to(DType::kF32), Padding::of(-1))) == 0xbf800000);
  CHECK(must(padding_of(to(DType::kF32), Padding::of(0.1))) == 0x3dcccccd);
  CHECK(must(padding_of(to(DType::kF64), Padding::of(UINT32_MAX))) == 0x41efffffffe00000);
  CHECK(must(padding_of(sm::Conversion(DType::kF32, DType::kBF16), Padding::of(-1.0F))) == 0xbf80);
  CHECK(must(padding_of(to(DType::kF16), Padding::of(std::int16_t{-2}))) == 0xc000);
  CHECK(must(padding_of(to(DType::kF16), Padding::of(UINT64_MAX))) == 0x7c00);
  CHECK(must(padding_of(to(DType::kF16), Padding::of(true))) == 0x3c00);
  CHECK(must(padding_of(to(DType::kS8), Padding::of(-128))) == 0x80);
  CHECK(must(padding_of(to(DType::kS4), Padding::of(-1))) == 0xf);
  CHECK(must(padding_of(to(DType::kS64), Padding::of(-1))) == UINT64_MAX);
  CHECK(must(padding_of(to(DType::kS32), Padding::of(-2.0F))) == 0xfffffffe);
  CHECK(must(padding_of(to(DType::kBool), Padding::of(0.5))) == 1);

  must_fail(padding_of(to(DType::kS8), Padding::of(128)), ErrorCode::kInvalidArgument,
            {"128", "s8"});
  must_fail(padding_of(to(DType::kU16), Padding::of(-1)), ErrorCode::kInvalidArgument, {"u16"});
  must_fail(padding_of(to(DType::kS32), Padding::of(0.5)), ErrorCode::kInvalidArgument, {"0.5"});
  must_fail(padding_of(to(DType::kS32), Padding::of(1e300)), ErrorCode::kInvalidArgument);
  must_fail(padding_of(to(DType::kS32), Padding::of(UINT64_MAX)), ErrorCode::kInvalidArgument);
}

TEST_CASE("a padding's number is taken for bits only where nothing else can be meant") {
  using sm::Padding;
  const sm::Conversion to_bf16(DType::kF32, DType::kBF16);
  CHECK(must(padding_of(to_bf16, Padding::of(std::uint16_t{0x3f80}))) == 0x3f80);
  CHECK(must(padding_of(sm::Element::bytes(4), Padding::of(-1))) == 0xffffffff);
  CHECK(must(padding_of(sm::Element::of<unsigned>(), Padding::of(-1))) == 0xffffffff);
  CHECK(must(padding_of(kFloat, Padding::of(0))) == 0);

  must_fail(padding_of(kFloat, Padding::of(-1)), ErrorCode::kInvalidArgument,
            {"s32", "f32", "Padding::bytes"});
  must_fail(padding_of(sm::Element::of<int>(), Padding::of(1.0F)), ErrorCode::kInvalidArgument);
  must_fail(padding_of(sm::element_of(DType::kBF16), Padding::of(std::int16_t{1})),
            ErrorCode::kInvalidArgument);
  must_fail(padding_of(sm::Conversion(DType::kF64, DType::kF32), Padding::of(0x7fc00000U)),
            ErrorCode::kInvalidArgument);
  CHECK(Padding::of(1.0F) != Padding::of(0x3f800000));
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_CASE("what was moved from is still usable") {
  const auto moved_from = [](auto& value) -> auto& {
    const auto taken = std::move(value);
    return value;
  };
  sm::Layout layout = must(grid(2, 1, {2, 1}).with_device_assignment({4, 5}));
  CHECK(moved_from(layout).shards()[1].device == 5);

  const Floats first{1};
  const Floats second{2};
  Floats host(2);
  sm::GatherPlan gather = must(sm::plan_gather(layout, kFloat));
  must(moved_from(gather).run({first, second}, host));
  CHECK(host == Floats{1, 2});
  sm::BatchPlan batch = must(sm::plan_batch({{gather, 3}}));
  CHECK(moved_from(batch).source_count() == 6);
  sm::PreparedRun prepared = must(gather.prepare(sm::Reach::kBlocking));
  CHECK(moved_from(prepared).cost().read_bytes == 8);

  sm::Descriptors descriptors = must(must(sm::plan_gather(layout, kFloat)).descriptors());
  CHECK(moved_from(descriptors)[1].target_offset_bytes == 4);
  sm::Transfers transfers = must(sm::plan_reshard(layout, layout, kFloat)).transfers();
  CHECK(moved_from(transfers)[1].box == sm::Box({1, 0}, {1, 1}));

  sm::AllToAllPlan all = must(sm::plan_all_to_all({{layout, layout, kFloat}}, 4, 6));
  Floats target(1);
  sm::BoundAllToAll bound = must(moved_from(all).bind({first}, {target}, {}, {}));
  moved_from(bound).pack(0);
  bound.unpack(0);
  CHECK(target == first);

  sm::DeviceWriter writer([kept = Floats(9)](const sm::WriteRequest&) -> sm::Result<void> {
    return kept.size() == 9 ? sm::Result<void>() : sm::Error(ErrorCode::kDevice, "gone");
  });
  must(moved_from(writer).start({}));
}
// NOLINTEND(bugprone-use-after-move)

}  // namespace
}  // namespace misuse
