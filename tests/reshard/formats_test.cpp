// SPDX-License-Identifier: Apache-2.0
// Tiles, conversions and gaps, where a plan has more to say than the bytes that it moves.
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "reshard/simulated_world.hpp"
#include "support/byte_runs.hpp"

namespace test {
namespace {

sm::ShardFormats tiled_by(std::vector<std::vector<std::int64_t>> tiles) {
  sm::ShardFormats shards;
  shards.formats.emplace_back().tiles = std::move(tiles);
  return shards;
}

TEST_CASE("tiles that cannot be honoured are refused by every plan, with their cause") {
  const auto refused = [](const sm::ShardFormats& bad, sm::ErrorCode code, const char* quote) {
    const sm::Layout layout = grid(1, 1, {8, 8});
    sm::HostOptions shards;
    shards.shards = bad;
    sm::HostOptions host;
    host.host = bad.formats[0];
    must_fail(sm::plan_copy({8, 8}, kFloat, {}, bad.formats[0]), code, {"the target", quote});
    must_fail(sm::plan_gather(layout, kFloat, {host}), code, {"the host buffer", quote});
    must_fail(sm::plan_scatter(layout, kFloat, {shards, {}}), code, {"shard 0", quote});
    must_fail(sm::plan_reshard(layout, layout, kFloat, {bad, {}, {}, {}, {}}), code, {quote});
    must_fail(sm::plan_all_to_all({{layout, layout, kFloat, {}, bad}}, 0, 1), code, {quote});
  };
  refused(tiled_by({{8, 0}}), sm::ErrorCode::kInvalidArgument, "0");
  refused(tiled_by({{4, 4}, {3, 1}}), sm::ErrorCode::kUnsupported, "divide");
  refused(tiled_by({{std::int64_t{1} << 31, std::int64_t{1} << 31}}), sm::ErrorCode::kLimitExceeded,
          "2^62");
  sm::ShardFormats strided = tiled_by({{4, 4}});
  strided.formats[0].byte_strides = {32, 4};
  refused(strided, sm::ErrorCode::kInvalidArgument, "byte_strides");
}

TEST_CASE("a tiled shard is a range of a host buffer with the same tiles, if it has no padding") {
  const auto range_of = [](const sm::Layout& layout, bool is_host_tiled) {
    sm::HostOptions options;
    options.shards = tiled_by({{4, 8}, {2, 1}});
    if (is_host_tiled) options.host = options.shards.formats[0];
    const auto range = sm::plan_gather(layout, kFloat, {options}).value().host_range(1);
    return range ? Integers{range->offset_bytes, range->size_bytes} : Integers{};
  };
  CHECK(range_of(grid(2, 1, {16, 16}), true) == Integers{512, 512});
  CHECK(range_of(grid(1, 2, {4, 16}), true) == Integers{128, 128});
  CHECK(range_of(grid(2, 1, {16, 16}), false).empty());
  CHECK(range_of(grid(1, 2, {16, 16}), true).empty());
  CHECK(range_of(grid(2, 1, {12, 16}), true).empty());
}

TEST_CASE("a transfer into tiles has descriptors, which leave out the padding") {
  const auto runs_for = [](std::int64_t columns) {
    const sm::Layout layout = grid(1, 1, {2, columns});
    const sm::ReshardPlan plan =
        sm::plan_reshard(layout, layout, kByte, {{}, tiled_by({{2, 4}}), {}, {}, {}}).value();
    CHECK(plan.descriptors(plan.transfers()[0])->padding().empty());
    return runs_of(plan, plan.transfers()[0]);
  };
  CHECK(runs_for(8) == ByteRuns{{0, 0, 4}, {8, 4, 4}, {4, 8, 4}, {12, 12, 4}});
  CHECK(runs_for(7) == ByteRuns{{0, 0, 4}, {7, 4, 4}, {4, 8, 3}, {11, 12, 3}});
}

TEST_CASE("a transfer between pools has the descriptors of its pages") {
  sm::ReshardOptions options;
  options.source.formats.emplace_back().paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/4};
  options.target.formats.emplace_back().paging = sm::Paging{0, /*page_extent=*/1, /*page_count=*/8};
  const sm::ReshardPlan plan =
      sm::plan_reshard(grid(1, 1, {4, 6}), grid(1, 2, {4, 6}), kByte, options).value();
  must_fail(plan.descriptors(plan.transfers()[1]), sm::ErrorCode::kInvalidArgument, {"with_pages"});

  // Rows 0 and 1 are in source page 3, and row 2 in page 0. Columns [3,6) of each move.
  const sm::ReshardPlan request = plan.with_pages({{3, 0}, {7, 1, 4}, /*extent=*/3}).value();
  CHECK(runs_of(request, request.transfers()[1]) == ByteRuns{{45, 3, 3}, {3, 12, 3}, {39, 21, 3}});
}

TEST_CASE("replicas are compared before a conversion can hide their difference") {
  sm::GatherOptions options;
  options.check_replicas = true;
  options.shards.formats.emplace_back().paging = sm::Paging{0, 2, 2};
  const sm::Conversion narrows{sm::DType::kU16, sm::DType::kU8};
  const sm::GatherPlan plan = sm::plan_gather(hlo("{replicated}", {4}, 2), narrows, options)
                                  .value()
                                  .with_pages({{1, 0}, {}, 3})
                                  .value();
  const std::vector<std::uint16_t> first = {3, 99, 1, 2};
  std::vector<std::uint16_t> second = {3, 77, 1, 2};
  std::vector<std::uint8_t> host(4);
  plan.run({first, second}, host).value();
  CHECK(host == std::vector<std::uint8_t>{1, 2, 3, 0});
  second[0] += 256;
  must_fail(plan.run({first, second}, host), sm::ErrorCode::kReplicaMismatch, {"index [2]"});
}

TEST_CASE("the narrower type travels, and two such elements for each peer are buffer enough") {
  using sm::DType;
  const sm::Dims shape{12, 12};
  Random random(1);
  for (const auto& [conversion, wire_bytes] :
       {std::pair{sm::Conversion{DType::kF32, DType::kBF16}, 2},
        {{DType::kF16, DType::kF64}, 2},
        {{DType::kS64, DType::kU64}, 8}}) {
    const sm::TensorMove move = move_of(grid(3, 1, shape), grid(1, 3, shape), conversion);
    const sm::RankTraffic traffic{1, 32 * wire_bytes, 32 * wire_bytes, 16 * wire_bytes};
    CHECK(plan_of(move, {}).traffic()[1] == traffic);
    const std::int64_t least_bytes = 2 * 2 * wire_bytes;
    SimulatedWorld world({move}, 3, random, {least_bytes, {}, {}});
    world.run();
    CHECK(world.plans[1].traffic() == traffic);
    CHECK(static_cast<std::int64_t>(world.message(1, 2).size()) == 16 * wire_bytes);
    must_fail(sm::plan_all_to_all({move}, 0, 3, {least_bytes - 1, {}, {}}),
              sm::ErrorCode::kInvalidArgument, {"at least " + std::to_string(least_bytes)});
  }
  sm::TensorMove wrong =
      move_of(grid(1, 1, shape), grid(1, 1, shape), sm::Conversion{DType::kF32, DType::kF16});
  wrong.element = kByte;
  must_fail(sm::plan_all_to_all({wrong}, 0, 1), sm::ErrorCode::kInvalidArgument,
            {"8 bits", "has 32"});
}

TEST_CASE("a caller's converter gets runs, in any format, and padding is of the target's type") {
  std::size_t call_count = 0;
  const sm::Conversion repeats = sm::Conversion::custom(
      kByte, sm::Element::bytes(3), [&](sm::ConstBytes source, sm::Bytes target) {
        ++call_count;
        for (std::size_t i = 0; i < target.size(); ++i) target.data()[i] = source.data()[i / 3];
      });
  std::string source(3 * 50, ' ');
  Random(1).fill(source);
  for (const bool is_tiled : {false, true}) {
    sm::BufferFormat format =
        is_tiled ? tiled_by({{2, 32}}).formats[0] : sm::BufferFormat{{}, {0, 1}};
    const sm::Padding padding = sm::Padding::bytes(std::string("xyz"));
    std::string tripled;
    for (const char value : source) tripled.append(3, value);
    std::string expected(kit::reference_buffer_bytes({3, 50}, sm::Element::bytes(3), format), '?');
    std::string target = expected;
    kit::reference_copy({3, 50}, sm::Element::bytes(3), {}, format, tripled, expected, padding);
    call_count = 0;
    sm::plan_copy({3, 50}, repeats, {}, format, {padding, {}}).value().run(source, target).value();
    CHECK(target == expected);
    CHECK(call_count <= 6);
  }
  must_fail(sm::plan_copy({3}, repeats, {}, {}, {sm::Padding::of('x'), {}}),
            sm::ErrorCode::kInvalidArgument, {"has 1 bytes", "of the target takes 3"});
}

TEST_CASE("allow_missing lists a layout's gaps, and leaves them alone") {
  const sm::Layout sparse =
      sm::layout_from_boxes({8}, {{0, {{1}, {2}}}, {1, {{5}, {3}}}}, {/*allow_gaps=*/true}).value();
  const std::string low = "bc";
  const std::string high = "fgh";
  // How often each index is listed.
  const auto listed = [](sm::Span<sm::Box> boxes) {
    std::string counts(8, '0');
    for (const sm::Box& box : boxes) {
      for (std::int64_t i = box.offset[0]; i < box.end(0); ++i)
        ++counts[static_cast<std::size_t>(i)];
    }
    return counts;
  };
  sm::GatherOptions gather;
  gather.allow_missing = true;
  std::string host(8, '.');
  const sm::GatherPlan gathers = sm::plan_gather(sparse, kByte, gather).value();
  gathers.run({low, high}, host).value();
  CHECK(host == ".bc..fgh");
  CHECK(listed(gathers.missing()) == "10011000");

  sm::ReshardOptions options;
  const sm::Layout halves = hlo("{devices=[2]<=[2]}", {8}, 2);
  must_fail(sm::plan_reshard(sparse, halves, kByte, options), sm::ErrorCode::kGap);
  options.allow_missing = true;
  std::string first(4, '.');
  std::string second(4, '.');
  const sm::ReshardPlan reshards = sm::plan_reshard(sparse, halves, kByte, options).value();
  reshards.run({low, high}, {first, second}).value();
  CHECK(first + second == ".bc..fgh");
  CHECK(listed(reshards.missing()) == "10011000");
  options.rank = 1;
  CHECK(listed(sm::plan_reshard(sparse, halves, kByte, options).value().missing()) == "00001000");
}

TEST_CASE("a reshard refuses a gap of one element") {
  const sm::Layout source = sm::layout_from_boxes({4}, {{0, {{0}, {3}}}}, {true}).value();
  must_fail(sm::plan_reshard(source, hlo("{replicated}", {4}, 1), kByte), sm::ErrorCode::kGap);
}

TEST_CASE("a rank with no part gets a plan that does nothing") {
  const sm::TensorMove move{grid(2, 1, {4, 4}), grid(1, 2, {4, 4}), kFloat};
  const sm::ReshardPlan plan = plan_of(move, part_of(7));
  Random random(1);
  const ReshardBuffers buffers(move, random);
  must_fail(plan.run(buffers.sources, buffers.targets), sm::ErrorCode::kInvalidArgument,
            {"rank 7"});
  plan.run(buffers.sources, {{}, {}}).value();
  buffers.verify_untouched();
  CHECK(plan.transfers().empty());
  CHECK(plan.descriptors().value().empty());
  CHECK(plan.traffic()[0] == sm::RankTraffic{7, 0, 0, 0});
}

}  // namespace
}  // namespace test
