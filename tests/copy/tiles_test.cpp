// SPDX-License-Identifier: Apache-2.0
// The engine's routes for large tiled and converted shards, on small ones.

#include "reshard/cases.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "support/plan_checks.hpp"

namespace {

using Tiles = std::vector<std::vector<std::int64_t>>;

// Every run counts as large, and has small blocks and tasks.
sm::HostOptions as_if_large(test::Random& random, const Tiles& tiles,
                            std::int64_t range_bytes = 256) {
  sm::Tuning tuning;
  tuning.streaming_bytes = 1;
  tuning.block_bytes = random.pick<std::int64_t>({64, 256});
  tuning.source_range_bytes = tuning.target_range_bytes = range_bytes;
  tuning.task_bytes = 3000;
  if (random.one_in(3)) tuning.prefetch = sm::Prefetch::kNone;
  tuning.streams_transposed_columns = !random.one_in(4);
  sm::HostOptions options;
  options.copy = random.pick(test::all_copy_options());
  options.copy.tuning = tuning;
  options.shards.formats.emplace_back().tiles = tiles;
  return options;
}

bool has_a_panel(const sm::Plan& plan) {
  const sm::detail::Program& program = sm::detail::PlanAccess::member(plan).plan->program;
  return program.bands[0].panel.band_count > 1;
}

TEST_CASE("tiled shards with edges take turns in panels, also in tasks") {
  test::for_each_seed(120, [](std::uint64_t seed) {
    test::Random random(seed);
    const auto [element_bytes, tiles] =
        random.pick<std::pair<std::int64_t, Tiles>>({{4, {{4, 32}}},
                                                     {2, {{4, 64}, {2, 1}}},
                                                     {1, {{8, 64}, {4, 1}}},
                                                     {1, {{4, 80}, {2, 1}}},
                                                     {2, {{8, 32}, {4, 16}}}});
    const std::int64_t shard_count = random.between(2, 3);
    const std::int64_t width = tiles[0][1] * random.between(4, 6) + random.between(0, 30);
    const sm::Layout layout = test::grid(
        1, shard_count,
        {tiles[0][0] * random.between(8, 10) + random.between(0, 3), shard_count * width});
    const sm::Element element = sm::Element::bytes(element_bytes);
    const sm::HostOptions options = as_if_large(random, tiles);
    CAPTURE(layout.shape(), element_bytes, tiles);
    CHECK(has_a_panel(sm::plan_gather(layout, element, {options}).value()));
    test::BackwardsExecutor executor;
    test::check_both_ways(layout, element, random, options,
                          {random.one_in(2) ? &executor : nullptr});
  });
}

TEST_CASE("rows of whole tiles are streamed by one kernel, also converted and in tasks") {
  using sm::DType;
  struct Case {
    DType host;
    DType shard;
    Tiles tiles;
  };
  const Tiles faces = {{32, 32}, {16, 16}};
  const Case cases[] = {{DType::kF32, DType::kF32, {{8, 32}}},
                        {DType::kBF16, DType::kBF16, {{8, 128}, {2, 1}}},
                        {DType::kS8, DType::kS8, {{32, 128}, {4, 1}}},
                        {DType::kS8, DType::kS8, {{8, 64}, {2, 1}, {2, 1}}},
                        {DType::kBF16, DType::kBF16, faces},
                        {DType::kF32, DType::kBF16, faces},
                        {DType::kF32, DType::kF16, faces},
                        {DType::kF16, DType::kF32, faces},
                        {DType::kBF16, DType::kF32, {{4, 48}}}};
  test::for_each_seed(90, [&](std::uint64_t seed) {
    test::Random random(seed);
    const Case& drawn = cases[seed % std::size(cases)];
    const std::int64_t tile_rows = drawn.tiles[0][0];
    const std::int64_t shard_count = random.between(1, 2);
    const std::int64_t width =
        drawn.tiles[0][1] * random.between(4, 9) + random.pick<std::int64_t>({0, 1, 19});
    const sm::Layout layout = test::grid(
        1, shard_count,
        {tile_rows * (tile_rows > 8 ? 2 : 5) + random.between(0, 1), shard_count * width});
    sm::Tuning tuning;
    tuning.streaming_bytes = 1;
    tuning.block_bytes = random.pick<std::int64_t>({1024, 4096});
    tuning.task_bytes = 20'000;
    tuning.face_ahead_bytes = 128;
    sm::HostOptions options;
    options.copy.tuning = tuning;
    options.shards.formats.emplace_back().tiles = drawn.tiles;
    CAPTURE(layout.shape(), drawn.tiles, drawn.host, drawn.shard);
    test::BackwardsExecutor executor;
    const sm::RunOptions run{random.one_in(3) ? &executor : nullptr};
    test::compare_gather(layout, sm::Conversion{drawn.shard, drawn.host}, random, {options}, run)
        .value();
    test::compare_scatter(layout, sm::Conversion{drawn.host, drawn.shard}, random, {options, {}},
                          run)
        .value();
  });
}

TEST_CASE("each row of tiled shards is a panel") {
  const sm::Layout layout = test::grid(3, 4, {3072, 4400});
  sm::GatherOptions options;
  options.shards.formats.emplace_back().tiles = {{8, 128}};
  const sm::GatherPlan plan = sm::plan_gather(layout, sm::DType::kF32, options).value();
  const auto& bands = sm::detail::PlanAccess::member(plan).plan->program.bands;
  CHECK(bands.size() == 24);
  for (const sm::detail::Band& band : bands) CHECK(band.panel.band_count == 8);
}

TEST_CASE("4-bit tiles match the reference wherever in a byte the host's rows start") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    test::Random random(seed);
    const Tiles tiles = {{random.pick<std::int64_t>({8, 8, 16}), 128}, {8, 1}};
    const std::int64_t columns = random.between(130, 500) * random.pick<std::int64_t>({1, 3, 4});
    const sm::Layout layout = test::grid(1, 2, {random.between(16, 34), columns});
    sm::HostOptions options = as_if_large(random, tiles, random.pick<std::int64_t>({64, 128, 512}));
    if (random.one_in(4)) options.copy.tuning = {};
    CAPTURE(layout.shape(), tiles);
    test::BackwardsExecutor executor;
    test::check_both_ways(layout, sm::Element::bits(4), random, options,
                          {random.one_in(2) ? &executor : nullptr});
  });
}

TEST_CASE("long runs are converted and streamed from registers, also in tasks") {
  using sm::DType;
  test::for_each_seed(120, [](std::uint64_t seed) {
    test::Random random(seed);
    const DType half = random.pick<DType>({DType::kBF16, DType::kF16});
    const sm::Conversion conversion =
        random.one_in(2) ? sm::Conversion{DType::kF32, half} : sm::Conversion{half, DType::kF32};
    const sm::Layout layout = test::grid(1, 2, {random.between(1, 4), random.between(40, 3000)});
    sm::Tuning tuning;
    tuning.long_run_bytes = 64;
    tuning.task_bytes = 3000;
    sm::HostOptions options;
    options.copy.streaming = sm::Streaming::kAlways;
    options.copy.tuning = tuning;
    CAPTURE(layout.shape());
    test::BackwardsExecutor executor;
    const sm::RunOptions run{random.one_in(2) ? &executor : nullptr};
    test::compare_gather(layout, conversion, random, {options}, run).value();
    test::compare_scatter(layout, conversion, random, {options, {}}, run).value();
  });
}

}  // namespace
