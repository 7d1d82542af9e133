// SPDX-License-Identifier: Apache-2.0
// What gather and scatter plans promise besides the right bytes.

#include <array>
#include <unordered_set>

#include "shardmath/layout.hpp"
#include "shardmath/xla.hpp"
#include "support/plan_checks.hpp"

namespace {

constexpr sm::Element kInt = sm::Element::of<std::int32_t>();

sm::Layout lay_out(std::string_view text, sm::DimsView shape) {
  return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, 8).value();
}

TEST_CASE("padding that crosses devices is filled with the caller's value") {
  sm::ScatterOptions options;
  options.padding = sm::Padding::of<std::int32_t>(-1);
  const auto plan =
      sm::plan_scatter(lay_out("{devices=[1,4]<=[4]}", {1, 2}), kInt, options).value();
  const std::array<std::int32_t, 2> host = {10, 20};
  std::array<std::int32_t, 4> held = {};
  plan.run(host, {{&held[0], 4}, {&held[1], 4}, {&held[2], 4}, {&held[3], 4}}).value();
  CHECK(held == std::array<std::int32_t, 4>{10, 20, -1, -1});
  CHECK(to_string(plan).find("padding only to shard 3 (device 3)") != std::string::npos);
}

TEST_CASE("a tensor with no elements takes null pointers") {
  const sm::Layout layout = lay_out("{devices=[2,1]<=[2]}", {6, 0});
  const std::vector<sm::Bytes> nothing(2);
  sm::plan_gather(layout, kInt).value().run(nothing, {}).value();
  sm::plan_scatter(layout, kInt).value().run({}, nothing).value();
}

TEST_CASE("a plan says which shards are ranges of the host buffer") {
  const auto range = [](std::string_view text, std::size_t shard,
                        const sm::HostOptions& options = {}) {
    return sm::plan_scatter(lay_out(text, {7, 6}), kInt, {options, {}}).value().host_range(shard);
  };
  CHECK(range("{devices=[2,1]<=[2]}", 0) == sm::ByteRange{0, 96});
  CHECK_FALSE(range("{devices=[2,1]<=[2]}", 1));
  CHECK_FALSE(range("{devices=[1,2]<=[2]}", 0));
  CHECK(range("{replicated}", 5) == sm::ByteRange{0, 168});

  sm::HostOptions options;
  options.shards.padded = false;
  CHECK(range("{devices=[2,1]<=[2]}", 1, options) == sm::ByteRange{96, 72});
  options.window = sm::Box({2, 0}, {5, 6});
  CHECK(range("{devices=[2,1]<=[2]}", 1, options) == sm::ByteRange{48, 72});
  CHECK_FALSE(range("{devices=[2,1]<=[2]}", 0, options));

  options = {};
  options.host.minor_to_major = {0, 1};
  CHECK_FALSE(range("{devices=[1,2]<=[2]}", 1, options));
  options.shards.formats = {options.host};
  CHECK(range("{devices=[1,2]<=[2]}", 1, options) == sm::ByteRange{84, 84});
}

TEST_CASE("a negative stride puts index 0 inside the host buffer") {
  sm::GatherOptions options;
  options.host.byte_strides = {-24, 4};
  const auto plan = sm::plan_gather(lay_out("{replicated}", {7, 6}), kInt, options).value();
  CHECK(plan.host_origin_bytes() == 144);
  CHECK(plan.host_bytes() == 168);
}

TEST_CASE("a gather refuses a gap of one element") {
  const sm::Layout layout =
      sm::layout_from_boxes({5}, {{0, {{0}, {4}}}}, {/*allow_gaps=*/true}).value();
  test::must_fail(sm::plan_gather(layout, kInt), sm::ErrorCode::kGap, {"[4,5)", "1 of 5"});
}

TEST_CASE("a gather names what no addressable shard holds") {
  const sm::Layout layout = lay_out("{devices=[2,2]<=[4] last_tile_dim_replicate}", {6});
  sm::GatherOptions options;
  options.addressable_devices = {{1}};
  test::must_fail(sm::plan_gather(layout, kInt, options), sm::ErrorCode::kGap,
                  {"addressable", "[3,6)"});
  options.allow_missing = true;
  const auto plan = sm::plan_gather(layout, kInt, options).value();
  REQUIRE(plan.missing().size() == 1);
  CHECK(plan.missing()[0] == sm::Box({3}, {3}));
}

TEST_CASE("a gather can spread its reads over the replicas") {
  sm::GatherOptions options;
  options.spread_over_replicas = true;
  const sm::Layout layout = lay_out("{devices=[2,2]<=[4] last_tile_dim_replicate}", {2});
  const std::int32_t held[] = {10, 11, 20, 21};
  std::array<std::int32_t, 2> host = {};
  sm::plan_gather(layout, kInt, options)
      .value()
      .run({{&held[0], 4}, {}, {}, {&held[3], 4}}, host)
      .value();
  CHECK(host == std::array<std::int32_t, 2>{10, 21});
}

TEST_CASE("options that differ are different keys") {
  std::vector<sm::HostOptions> variants(10);
  variants[1].host.byte_strides = {4};
  variants[2].host.minor_to_major = {0};
  variants[3].host.one_element_per_byte = true;
  variants[4].shards.padded = false;
  variants[5].shards.formats = {variants[1].host};
  variants[6].window = sm::Box({0}, {1});
  variants[7].addressable_devices = {{1}};
  variants[8].copy.instruction_set = sm::InstructionSet::kPortable;
  variants[9].copy.streaming = sm::Streaming::kNever;
  std::unordered_set<sm::GatherOptions> gathers;
  std::unordered_set<sm::ScatterOptions> scatters;
  for (int repeat = 0; repeat < 2; ++repeat) {
    for (const sm::HostOptions& host : variants) {
      gathers.insert({{host},
                      {host, 1},
                      {host, 0, true},
                      {host, 0, false, true},
                      {host, 0, false, false, true}});
      scatters.insert({{host, {}}, {host, sm::Padding::keep()}, {host, sm::Padding::of(1)}});
    }
  }
  CHECK(gathers.size() == 50);
  CHECK(scatters.size() == 30);
  CHECK(std::hash<sm::Element>()(sm::Element::bits(4)) != std::hash<sm::Element>()(kInt));
}

TEST_CASE("planning refuses bad input and quotes it") {
  constexpr auto kInvalid = sm::ErrorCode::kInvalidArgument;
  const sm::Layout layout = lay_out("{devices=[2,1]<=[2]}", {4, 3});
  const auto refuses = [&](auto change, std::initializer_list<std::string_view> quotes) {
    sm::HostOptions options;
    change(options);
    test::must_fail(sm::plan_gather(layout, kInt, {options}), kInvalid, quotes);
    test::must_fail(sm::plan_scatter(layout, kInt, {options, {}}), kInvalid, quotes);
  };
  using Options = sm::HostOptions;
  refuses([](Options& o) { o.host.byte_strides = {4}; }, {"the host buffer", "1 byte strides"});
  refuses([](Options& o) { o.host.minor_to_major = {1, 1}; }, {"[1,1]"});
  refuses([](Options& o) { o.host = {{12, 4}, {1, 0}}; }, {"both"});
  refuses([](Options& o) { o.shards.formats.resize(3); }, {"3 buffer formats", "2 shards"});
  refuses(
      [](Options& o) {
        o.shards.formats = {{}, {{}, {2, 0}}};
      },
      {"shard 1 (device 1)", "[2,0]"});
  refuses([](Options& o) { o.window = sm::Box({3, 0}, {2, 3}); }, {"window", "[4,3]"});

  sm::ScatterOptions options;
  options.padding = sm::Padding::of<std::int16_t>(1);
  test::must_fail(sm::plan_scatter(layout, kInt, options), kInvalid, {"2 bytes", "takes 4"});
  options = {};
  options.host.byte_strides = {3, 1};
  test::must_fail(sm::plan_scatter(layout, sm::Element::bits(4), options), kInvalid, {"packed"});
  test::must_fail(sm::plan_gather(layout, sm::Element::bits(3)), kInvalid, {"3"});
  test::must_fail(sm::plan_gather(layout, sm::Element::bytes(-4)), kInvalid, {"-4"});
  test::must_fail(sm::plan_gather(lay_out("{unreduced}", {4}), kInt), sm::ErrorCode::kUnsupported,
                  {"partial sums"});
  test::must_fail(sm::plan_scatter(lay_out("{manual}", {4}), kInt), sm::ErrorCode::kUnsupported,
                  {"manual"});
}

TEST_CASE("a run refuses bad buffers before it writes") {
  constexpr auto kMismatch = sm::ErrorCode::kBufferMismatch;
  const sm::Layout layout = lay_out("{devices=[2]<=[2]}", {4});
  const auto gather = sm::plan_gather(layout, kInt).value();
  const auto scatter = sm::plan_scatter(layout, kInt).value();
  const std::int32_t source[] = {1, 2, 3, 4};
  std::array<std::int32_t, 4> target = {};
  test::must_fail(gather.run({{source, 8}}, target), kMismatch, {"1 buffers", "2 shards"});
  test::must_fail(gather.run({{source, 8}, {source, 7}}, target), kMismatch,
                  {"shard 1", "7 bytes", "needs 8"});
  test::must_fail(gather.run({{source, 8}, {nullptr, 8}}, target), kMismatch, {"shard 1"});
  test::must_fail(gather.run({{source, 8}, {source, 8}}, {target.data(), 15}), kMismatch,
                  {"the host buffer", "15", "16"});
  test::must_fail(scatter.run({source, 16}, {{&target[0], 8}, {&target[2], 4}}), kMismatch,
                  {"shard 1", "4 bytes"});
  test::must_fail(scatter.run({source, 12}, {{&target[0], 8}, {&target[2], 8}}), kMismatch,
                  {"the host buffer", "12"});
  CHECK(target == std::array<std::int32_t, 4>{});
}

// Address space alone: only the pages that are touched take memory.
std::shared_ptr<std::byte> reserve_bytes(std::size_t size_bytes) {
  void* const start = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(start != MAP_FAILED);
  return {static_cast<std::byte*>(start), [=](std::byte* bytes) { munmap(bytes, size_bytes); }};
}

TEST_CASE("offsets past 4 GiB reach the right bytes") {
  // A window of the last rows of a 10 GiB tensor, into a host buffer whose rows lie far apart.
  constexpr std::int64_t kRows = std::int64_t{5} << 28;
  constexpr std::size_t kShardBytes = kRows * 4;
  constexpr std::size_t kPitchBytes = (std::size_t{1} << 26) + 12;
  constexpr std::size_t kWindowRows = 100;
  const sm::Layout layout = lay_out("{devices=[1,2]<=[2]}", {kRows, 2});
  sm::HostOptions options;
  options.window = sm::Box({kRows - std::int64_t{kWindowRows}, 0}, {kWindowRows, 2});
  options.host.byte_strides = {kPitchBytes, 4};
  const auto left = reserve_bytes(kShardBytes);
  const auto right = reserve_bytes(kShardBytes);
  const auto host = reserve_bytes(kWindowRows * kPitchBytes);
  const std::vector<sm::Bytes> shards = {{left.get(), kShardBytes}, {right.get(), kShardBytes}};
  const auto in_host = [&](std::size_t row, std::size_t column) -> std::byte& {
    return host.get()[row * kPitchBytes + column * 4];
  };
  const auto value = [](std::size_t row, std::size_t column) {
    return static_cast<std::byte>(1 + 2 * row + column);
  };

  for (std::size_t i = 0; i < 2 * kWindowRows; ++i) in_host(i / 2, i % 2) = value(i / 2, i % 2);
  sm::plan_scatter(layout, kInt, {options, {}})
      .value()
      .run({host.get(), kWindowRows * kPitchBytes}, shards)
      .value();
  for (std::size_t i = 0; i < 2 * kWindowRows; ++i) {
    CHECK(shards[i % 2].data()[kShardBytes - (kWindowRows - i / 2) * 4] == value(i / 2, i % 2));
    in_host(i / 2, i % 2) = {};
  }
  sm::plan_gather(layout, kInt, {options})
      .value()
      .run(shards, {host.get(), kWindowRows * kPitchBytes})
      .value();
  for (std::size_t i = 0; i < 2 * kWindowRows; ++i)
    CHECK(in_host(i / 2, i % 2) == value(i / 2, i % 2));
}

}  // namespace

// Or a run with its arguments the wrong way round would compile.
static_assert(!std::is_convertible_v<std::vector<sm::Bytes>&, sm::ConstBytes>);
static_assert(std::is_convertible_v<std::vector<float>&, sm::ConstBytes>);
