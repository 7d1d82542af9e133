// SPDX-License-Identifier: Apache-2.0
// The passes of a run through callbacks: those that choose boxes, and those that derive bytes.

#include "passes/text.hpp"
#include "reshard/cases.hpp"
#include "shardmath/detail/device/schedule.hpp"
#include "shardmath/detail/layout/one_shard_layout.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/thread_executor.hpp"

namespace passes {
namespace {

namespace io = detail::io;
using detail::Access;

struct Staged {
  std::string requests;
  std::string copies;
  bool is_owned;
};

Staged stage(const detail::Addressing& buffer, const std::vector<sm::Box>& boxes, Access side,
             const io::RegionRules& rules = {}, std::int64_t file_offset_bytes = 0) {
  detail::ListBuilder builder;
  for (const sm::Box& box : boxes) add_box(builder, {1, buffer}, box, side);
  const auto describe = [&](std::size_t) {
    return io::BufferFacts{buffer.size_bytes, file_offset_bytes, true};
  };
  const io::StagedSide staged(builder.list(), side, rules, describe, 1, 0);
  io::RequestList requests;
  const detail::CopyList copies = staged.stage(requests);
  return {requests.text(), to_text(copies), staged.find_unowned() == nullptr};
}

TEST_CASE("StagedSide squeezes long gaps out, and keeps short ones") {
  const detail::Addressing buffer = buffer_of({3, 10}, kByte);
  const std::vector<sm::Box> boxes = {{{0, 2}, {3, 2}}, {{0, 4}, {3, 2}}};
  const Staged exact = stage(buffer, boxes, Access::kRead);
  CHECK(exact.requests == "4 of buffer 1 at 2, staged at 0, 3 x (4,10)\n");
  CHECK(exact.copies ==
        "move 2 from 0 at 0 to 0 at 0, 3 x (4,2)\nmove 2 from 0 at 2 to 0 at 0, 3 x (4,2)\n");

  const Staged crossed = stage(buffer, boxes, Access::kRead, {6, 6});
  CHECK(crossed.requests == "24 of buffer 1 at 2, staged at 0\n");
  CHECK(crossed.copies ==
        "move 2 from 0 at 0 to 0 at 0, 3 x (10,2)\nmove 2 from 0 at 2 to 0 at 0, 3 x (10,2)\n");
  CHECK(stage(buffer, boxes, Access::kRead, {5, 5}).requests == exact.requests);
}

TEST_CASE("RegionFinder takes each stretch of rows in which no trace starts or ends") {
  const std::vector<sm::Box> boxes = {{{0, 0}, {5, 2}}, {{2, 2}, {2, 3}}};
  CHECK(stage(buffer_of({5, 10}, kByte), boxes, Access::kWrite).requests ==
        "2 of buffer 1 at 0, staged at 0, 2 x (2,10)\n"
        "5 of buffer 1 at 20, staged at 4, 2 x (5,10)\n"
        "2 of buffer 1 at 40, staged at 14\n");
}

TEST_CASE("RegionFinder knows by counting that unlike copies fill a range") {
  const detail::Addressing tiled = buffer_of({4, 16}, kByte, in_tiles({{2, 8}}));
  const Staged staged =
      stage(tiled, {{{0, 0}, {4, 5}}, {{0, 5}, {3, 11}}, {{3, 5}, {1, 11}}}, Access::kWrite);
  CHECK(staged.requests == "64 of buffer 1 at 0, staged at 0\n");
  CHECK(staged.is_owned);
}

TEST_CASE("a region is owned only if its copies write every bit of its bytes") {
  const detail::Addressing buffer = buffer_of({2, 8}, kNibble);
  CHECK_FALSE(stage(buffer, {{{0, 1}, {2, 3}}}, Access::kWrite).is_owned);
  CHECK_FALSE(stage(buffer, {{{0, 0}, {2, 3}}, {{0, 4}, {2, 4}}}, Access::kWrite).is_owned);
  const Staged both = stage(buffer, {{{0, 1}, {2, 3}}, {{0, 0}, {2, 1}}}, Access::kWrite);
  CHECK(both.is_owned);
  CHECK(both.requests == "2 of buffer 1 at 0, staged at 0, 2 x (2,4)\n");
}

TEST_CASE("a read of whole blocks keeps each run's place in its block") {
  io::RegionRules rules;
  rules.block_bytes = 8;
  const Staged staged =
      stage(buffer_of({2, 30}, kByte), {{{0, 0}, {2, 4}}}, Access::kRead, rules, 3);
  CHECK(staged.requests == "8 of buffer 1 at -3, staged at 0\n8 of buffer 1 at 29, staged at 8\n");
  CHECK(staged.copies == "move 4 from 0 at 3 to 0 at 0\nmove 4 from 0 at 9 to 0 at 4\n");
}

TEST_CASE("halve_copies parts the sources, and then one copy's slowest loop") {
  detail::CopyList halves[2];
  REQUIRE(io::halve_copies(gather_columns(5, {2, 3}), /*keeps_buffers_whole=*/true, halves));
  const detail::CopyList second = halves[1];
  CHECK(to_text(second) == "move 3 from 1 at 0 to 0 at 2, 5 x (3,5)\n");
  CHECK_FALSE(io::halve_copies(second, /*keeps_buffers_whole=*/true, halves));
  REQUIRE(io::halve_copies(second, /*keeps_buffers_whole=*/false, halves));
  CHECK(to_text(halves[0]) + to_text(halves[1]) ==
        "move 3 from 1 at 0 to 0 at 2, 2 x (3,5)\nmove 3 from 1 at 6 to 0 at 12, 3 x (3,5)\n");
}

std::string boxes_text(const io::Chunk& chunk) {
  std::string text;
  for (std::size_t i = 0; i < chunk.size(); ++i) {
    text += concat(i > 0 ? " " : "", chunk.items[i].buffer, ":", chunk.boxes[i]);
  }
  return text;
}

TEST_CASE("ChunkCutter cuts the slowest dim, between tiles, and never inside a byte") {
  const auto halves = [](sm::DimsView shape, sm::Element element, const sm::BufferFormat& format) {
    detail::Side side(detail::one_shard_layout(shape, detail::whole_box(shape)), element,
                      Access::kWrite, {"it"});
    side.set_formats({&format, 1}, true).value();
    io::Chunk whole(shape.size());
    whole.add({0, 0}, detail::whole_box(shape));
    io::Chunk before;
    io::Chunk after;
    if (!io::ChunkCutter(side, {}, /*is_written=*/true).halve(whole, false, before, after))
      return std::string();
    return boxes_text(before) + " | " + boxes_text(after);
  };
  CHECK(halves({6, 5}, kByte, {}) == "0:[0,3)x[0,5) | 0:[3,6)x[0,5)");
  CHECK(halves({6, 5}, kByte, {{}, {0, 1}}) == "0:[0,6)x[0,2) | 0:[0,6)x[2,5)");
  CHECK(halves({6, 4}, kByte, in_tiles({{2, 2}})) == "0:[0,2)x[0,4) | 0:[2,6)x[0,4)");
  CHECK(halves({6, 5}, kNibble, {}) == "0:[0,2)x[0,5) | 0:[2,6)x[0,5)");
  CHECK(halves({2, 5}, kNibble, {}) == "0:[0,1)x[0,4) | 0:[1,2)x[0,5) 0:[0,1)x[4,5)");
  CHECK(halves({1, 2}, kNibble, {}).empty());
}

TEST_CASE("choose_shape grows a box until both sides have their runs, or it is full") {
  const detail::Addressing shard = buffer_of({4096, 16}, kFloat);
  const detail::Addressing host = buffer_of({4096, 64}, kFloat);
  const io::RunGoal lead(shard, {4096, 16}, 16 << 10, 0);
  const io::RunGoal other(host, {4096, 64}, 1 << 10, 0);
  const auto shape = [&](std::int64_t most_elements) {
    return sm::to_string(
        io::choose_shape({&lead, &other}, {{0, 0}, {4096, 64}, most_elements}).extent);
  };
  CHECK(shape(1 << 20) == "[256,64]");
  CHECK(sm::to_string(io::choose_shape({&lead}, {{0, 0}, {4096, 64}, 1 << 20}).extent) ==
        "[256,16]");
  CHECK(shape(1 << 10) == "[32,32]");
}

// Each step's requests, in order.
std::string steps_text(const sm::Plan& plan, sm::Reach sources, sm::Reach targets,
                       const sm::DeviceOptions& options) {
  io::Schedule schedule(detail::PlanAccess::members(plan).list,
                        io::make_setup(sources, targets, options, 0));
  io::plan_schedule(schedule, /*keeps_steps=*/true).value();
  std::string text;
  for (const io::Step& step : schedule.phases[io::kCopyPhase].steps) {
    text += "step\n";
    for (const io::Pass& pass : step.passes) text += pass.reads.text();
    text += step.writes.text();
  }
  return text;
}

TEST_CASE("SeriesFinder sends long runs direct, and stages the padding beside them") {
  const sm::Plan plan = sm::plan_scatter(test::grid(2, 1, {3, 8}), kByte).value();
  CHECK(steps_text(plan, sm::Reach::kMemory, sm::Reach::kBlocking, {}) ==
        "step\n16 of buffer 0 at 0, direct at 0\n"
        "step\n8 of buffer 1 at 0, direct at 16\n"
        "step\n8 of buffer 1 at 8, staged at 0\n");
}

TEST_CASE("GroupFinder lets column shards share their steps, and a small plan takes one") {
  const sm::Plan plan = sm::plan_gather(test::grid(1, 2, {16, 16}), kByte).value();
  sm::DeviceOptions options;
  CHECK(steps_text(plan, sm::Reach::kBlocking, sm::Reach::kMemory, options) ==
        "step\n128 of buffer 0 at 0, staged at 0\n128 of buffer 1 at 0, staged at 128\n");
  options.request_bytes = 64;
  CHECK(steps_text(plan, sm::Reach::kBlocking, sm::Reach::kMemory, options) ==
        "step\n64 of buffer 0 at 0, staged at 0\n64 of buffer 1 at 0, staged at 64\n"
        "step\n64 of buffer 0 at 64, staged at 0\n64 of buffer 1 at 64, staged at 64\n");
}

TEST_CASE("SeriesFinder takes the wide columns of a small plan one source at a time") {
  const sm::Layout layout = test::grid(1, 2, {128, 256});
  const sm::GatherPlan plan = sm::plan_gather(layout, kByte).value();
  CHECK(steps_text(plan, sm::Reach::kBlocking, sm::Reach::kMemory, {}) ==
        "step\n16384 of buffer 0 at 0, staged at 0\n16384 of buffer 1 at 0, staged at 0\n");
  sm::ThreadExecutor threads(2);
  sm::DeviceOptions shared;
  shared.executor = &threads;
  CHECK(steps_text(plan, sm::Reach::kBlocking, sm::Reach::kMemory, shared) ==
        "step\n16384 of buffer 0 at 0, staged at 0\nstep\n16384 of buffer 1 at 0, staged at 0\n");
  CHECK(steps_text(plan, sm::Reach::kAsynchronous, sm::Reach::kMemory, {}) ==
        "step\n16384 of buffer 0 at 0, staged at 0\n16384 of buffer 1 at 0, staged at 16384\n");

  const auto value_at = [](std::size_t row, std::size_t column) {
    return static_cast<std::byte>((row * 256 + column) % 251);
  };
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    for (std::size_t i = 0; i < request.destination.size(); ++i) {
      request.destination.data()[i] = value_at(i / 128, request.shard * 128 + i % 128);
    }
    return {};
  };
  std::vector<std::byte> expected(std::size_t{128} * 256);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = value_at(i / 256, i % 256);
  const auto at_once = [](const sm::ReadRequest&) { return sm::Result<void>(); };
  for (const sm::DeviceReader& reader : {sm::DeviceReader(read), sm::DeviceReader(read, at_once)}) {
    std::vector<std::byte> host(expected.size());
    plan.run(reader, host).value();
    CHECK(host == expected);
  }
}

TEST_CASE("StepBuilder reads whole sources in turns beside one target") {
  const sm::Plan plan =
      sm::plan_reshard(test::grid(1, 2, {8, 16}), test::grid(1, 1, {8, 16}), kByte).value();
  sm::DeviceOptions options;
  options.reads = options.writes = sm::RequestKind::kWholeBuffer;
  options.max_staging_bytes = 192;
  CHECK(steps_text(plan, sm::Reach::kBlocking, sm::Reach::kBlocking, options) ==
        "step\n64 of buffer 0 at 0, staged at 128\n64 of buffer 1 at 0, staged at 128\n"
        "128 of buffer 0 at 0, staged at 0\n");
}

}  // namespace
}  // namespace passes
