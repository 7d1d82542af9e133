// SPDX-License-Identifier: Apache-2.0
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
using test::must_fail;
using Floats = std::vector<float>;
using Octets = std::vector<std::uint8_t>;

sm::Result<void> write_nowhere(const sm::WriteRequest& /*request*/) { return {}; }

// The padding that a scatter of one element leaves in a buffer of two, as a little-endian number.
template <class Types>
sm::Result<std::uint64_t> padding_of(const Types& types, const sm::Padding& padding) {
  const sm::Layout layout = sm::layout_from_boxes({1}, {{0, {{0}, {1}}, {2}}}).value();
  sm::ScatterOptions options;
  options.shards.formats.emplace_back().one_element_per_byte = true;
  options.padding = padding;
  const sm::Result<sm::ScatterPlan> plan = sm::plan_scatter(layout, types, options);
  if (!plan.ok()) return plan.error();
  const Octets host(static_cast<std::size_t>(plan->host_bytes()));
  Octets shard(static_cast<std::size_t>(plan->shard_bytes(0)));
  plan->run(host, {shard}).value();
  std::uint64_t bits = 0;
  std::memcpy(&bits, shard.data() + shard.size() / 2, shard.size() / 2);
  return bits;
}

TEST_CASE("padded shards under an unpadded plan are refused") {
  sm::GatherOptions options;
  options.shards.padded = false;
  const sm::GatherPlan plan = sm::plan_gather(grid(1, 2, {2, 3}), kFloat, options).value();
  const Floats left{1, 2, 4, 5};
  Floats host(6, -1);
  must_fail(plan.run({left, Floats{3, 0, 6, 0}}, host), ErrorCode::kBufferMismatch,
            {"shard 1", "has 16 bytes but needs exactly 8", "padded = true", "{pointer, 8}"});
  CHECK(host == Floats(6, -1));
  plan.run({left, Floats{3, 6}}, host).value();
  CHECK(host == Floats{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a buffer that is too large is refused, whatever made it so") {
  Floats source(8);
  Floats target(8);
  const auto copy = [&](sm::DimsView shape, sm::Element element) {
    return sm::plan_copy(shape, element, {}, {}).value().run(source, target);
  };
  copy({8}, kFloat).value();
  must_fail(copy({8}, sm::Element::bytes(2)), ErrorCode::kBufferMismatch, {"elements of 2 bytes"});
  must_fail(copy({32}, sm::Element::bits(4)), ErrorCode::kBufferMismatch, {"one_element_per_byte"});
  must_fail(copy({2, 3}, kFloat), ErrorCode::kBufferMismatch, {"shape [2,3]"});
  must_fail(copy({0, 4}, kFloat), ErrorCode::kBufferMismatch, {"needs exactly 0"});

  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/2};
  const auto to_pool = [&] {
    const sm::CopyPlan plan = sm::plan_copy({2}, kFloat, {}, pool).value();
    return plan.with_pages({{}, {1}, 2}).value().run({source.data(), 8}, target);
  };
  must_fail(to_pool(), ErrorCode::kBufferMismatch, {"2 pages of 2", "page_extent"});
  pool.paging->page_stride_bytes = 8;
  to_pool().value();

  sm::BufferFormat view;
  view.byte_strides = {4};
  sm::plan_copy({3}, kFloat, view, view).value().run(source, target).value();
}

TEST_CASE("sizes are exact through callbacks, in batches and in an all-to-all too") {
  const sm::Layout layout = grid(1, 1, {1, 2});
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kFloat).value();
  const Floats right(2);
  Floats large(3);
  must_fail(scatter.run(large, write_nowhere), ErrorCode::kBufferMismatch, {"exactly 8"});
  const sm::PreparedRun prepared = scatter.prepare(sm::Reach::kBlocking).value();
  must_fail(prepared.run({large}, write_nowhere), ErrorCode::kBufferMismatch, {"exactly 8"});
  must_fail(sm::plan_batch({{scatter, 2}}).value().run({right, large}, write_nowhere),
            ErrorCode::kBufferMismatch, {"tensor 1", "exactly 8"});

  const sm::AllToAllPlan plan = sm::plan_all_to_all({{layout, layout, kFloat}}, 0, 1).value();
  Floats target(2);
  Octets send(100);
  const Octets receive(100);
  must_fail(plan.bind({right}, {large}, send, receive), ErrorCode::kBufferMismatch,
            {"target buffer 0", "exactly 8"});
  plan.bind({right}, {target}, send, receive).value();
}

TEST_CASE("targets that nothing would write are refused, unless they are empty") {
  const sm::Layout layout = grid(2, 1, {2, 1});
  const Floats host{1, 2};
  Floats first(1);
  Floats second(1);

  sm::ScatterOptions elsewhere;
  elsewhere.addressable_devices = {{2048}};
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kFloat, elsewhere).value();
  must_fail(scatter.run(host, {first, second}), ErrorCode::kInvalidArgument,
            {"nothing would be written", "[2048]", "with_device_assignment"});
  must_fail(scatter.run(host, write_nowhere), ErrorCode::kInvalidArgument, {"skip the run"});
  scatter.run(host, {{}, {}}).value();

  const sm::Layout decode = layout.with_device_assignment({4, 5}).value();
  const Floats source{7};
  const auto run_on = [&](std::int64_t rank, sm::Span<sm::Bytes> targets) {
    return sm::plan_reshard(layout, decode, kFloat, test::part_of(rank))
        .value()
        .run({source, source}, targets);
  };
  must_fail(run_on(9, {first, second}), ErrorCode::kInvalidArgument, {"rank 9 holds no shard"});
  run_on(9, {{}, {}}).value();
  // Rank 0 only sends. It is the first decode rank's number within its own deployment.
  must_fail(run_on(0, {first, {}}), ErrorCode::kInvalidArgument, {"rank 0 holds no shard"});
  run_on(0, {first, second}).value();
  CHECK(first == Floats{0});
  run_on(4, {first, {}}).value();
  CHECK(first == source);
}

TEST_CASE("a rank that only sends keeps its own part without unpacking") {
  const sm::AllToAllPlan plan =
      sm::plan_all_to_all({{grid(1, 1, {2, 1}), grid(2, 1, {2, 1}), kFloat}}, 0, 2).value();
  const Floats source{1, 2};
  Floats target(1);
  Floats send(1);
  plan.bind({source}, {target}, send, {}).value().pack(0);
  CHECK((target == Floats{1} && send == Floats{2}));
}

TEST_CASE("ranks follow a device assignment, whatever the device type") {
  sm::EmbeddingOptions options;
  options.device_type = sm::DeviceType::kCuda;
  const sm::Layout table =
      sm::make_layout(sm::EmbeddingSharding::row_wise(2), {2, 4}, options).value();
  const sm::Layout moved = table.with_device_assignment({4, 5}).value();
  CHECK(to_string(moved.shards()[0].placement) == "rank:4/cuda:0");
  CHECK(to_string(moved.shards()[1].placement) == "rank:5/cuda:1");

  const sm::Layout one_process = table.with_placements({{3}, {3}}).value();
  CHECK(one_process.with_device_assignment({4, 5}).value().shards()[1].placement.rank == 3);
}

TEST_CASE("a padding's number is converted to the target's type") {
  using sm::Padding;
  const auto to = [](DType type) { return sm::Conversion(type, type); };
  CHECK(padding_of(to(DType::kF32), Padding::of(-1)).value() == 0xbf800000);
  CHECK(padding_of(to(DType::kF32), Padding::of(0.1)).value() == 0x3dcccccd);
  CHECK(padding_of(to(DType::kF64), Padding::of(UINT32_MAX)).value() == 0x41efffffffe00000);
  CHECK(padding_of(sm::Conversion(DType::kF32, DType::kBF16), Padding::of(-1.0F)).value() ==
        0xbf80);
  CHECK(padding_of(to(DType::kF16), Padding::of(std::int16_t{-2})).value() == 0xc000);
  CHECK(padding_of(to(DType::kF16), Padding::of(UINT64_MAX)).value() == 0x7c00);
  CHECK(padding_of(to(DType::kF16), Padding::of(true)).value() == 0x3c00);
  CHECK(padding_of(to(DType::kS8), Padding::of(-128)).value() == 0x80);
  CHECK(padding_of(to(DType::kS4), Padding::of(-1)).value() == 0xf);
  CHECK(padding_of(to(DType::kS64), Padding::of(-1)).value() == UINT64_MAX);
  CHECK(padding_of(to(DType::kS32), Padding::of(-2.0F)).value() == 0xfffffffe);
  CHECK(padding_of(to(DType::kBool), Padding::of(0.5)).value() == 1);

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
  CHECK(padding_of(to_bf16, Padding::of(std::uint16_t{0x3f80})).value() == 0x3f80);
  CHECK(padding_of(sm::Element::bytes(4), Padding::of(-1)).value() == 0xffffffff);
  CHECK(padding_of(sm::Element::of<unsigned>(), Padding::of(-1)).value() == 0xffffffff);
  CHECK(padding_of(kFloat, Padding::of(0)).value() == 0);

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
  sm::Layout layout = grid(2, 1, {2, 1}).with_device_assignment({4, 5}).value();
  CHECK(moved_from(layout).shards()[1].device == 5);

  const Floats first{1};
  const Floats second{2};
  Floats host(2);
  sm::GatherPlan gather = sm::plan_gather(layout, kFloat).value();
  moved_from(gather).run({first, second}, host).value();
  CHECK(host == Floats{1, 2});
  sm::BatchPlan batch = sm::plan_batch({{gather, 3}}).value();
  CHECK(moved_from(batch).source_count() == 6);
  sm::PreparedRun prepared = gather.prepare(sm::Reach::kBlocking).value();
  CHECK(moved_from(prepared).cost().read_bytes == 8);

  sm::Descriptors descriptors = sm::plan_gather(layout, kFloat).value().descriptors().value();
  CHECK(moved_from(descriptors)[1].target_offset_bytes == 4);
  sm::Transfers transfers = sm::plan_reshard(layout, layout, kFloat).value().transfers();
  CHECK(moved_from(transfers)[1].box == sm::Box({1, 0}, {1, 1}));

  sm::AllToAllPlan all = sm::plan_all_to_all({{layout, layout, kFloat}}, 4, 6).value();
  Floats target(1);
  sm::BoundAllToAll bound = moved_from(all).bind({first}, {target}, {}, {}).value();
  moved_from(bound).pack(0);
  bound.unpack(0);
  CHECK(target == first);

  sm::DeviceWriter writer([kept = Floats(9)](const sm::WriteRequest&) -> sm::Result<void> {
    return kept.size() == 9 ? sm::Result<void>() : sm::Error(ErrorCode::kDevice, "gone");
  });
  moved_from(writer).start({}).value();
}
// NOLINTEND(bugprone-use-after-move)

}  // namespace
}  // namespace misuse
