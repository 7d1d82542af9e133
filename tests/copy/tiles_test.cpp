// SPDX-License-Identifier: Apache-2.0
// The engine's routes for large tiled and converted shards, on small ones.

#include <algorithm>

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
  if (!random.one_in(4)) tuning.tile_ahead_bytes = 2048;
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

bool streams_tiles(const sm::Plan& plan) {
  const auto& bands = sm::detail::PlanAccess::member(plan).plan->program.bands;
  return std::any_of(bands.begin(), bands.end(), [](const sm::detail::Band& band) {
    return band.past_cache == sm::detail::Strategy::kTiles;
  });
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
    bool has_gather_kernel = true;
    bool has_scatter_kernel = true;
  };
  const Tiles faces = {{32, 32}, {16, 16}};
  const Case cases[] = {{DType::kF32, DType::kF32, {{8, 32}}},
                        {DType::kF32, DType::kF32, {{32, 32}}},
                        {DType::kF32, DType::kF32, {{8, 128}}},
                        {DType::kF32, DType::kF32, {{3, 80}}},
                        {DType::kBF16, DType::kBF16, {{8, 128}, {2, 1}}},
                        {DType::kBF16, DType::kBF16, {{2, 128}, {2, 1}}, false},
                        {DType::kS8, DType::kS8, {{32, 128}, {4, 1}}},
                        {DType::kS8, DType::kS8, {{4, 128}, {4, 1}}, false},
                        {DType::kS8, DType::kS8, {{8, 64}, {2, 1}, {2, 1}}, false, false},
                        {DType::kS4, DType::kS4, {{8, 128}, {8, 1}}},
                        {DType::kS4, DType::kS4, {{16, 128}, {8, 1}}, false},
                        {DType::kBF16, DType::kBF16, faces},
                        {DType::kF32, DType::kBF16, faces},
                        {DType::kF32, DType::kF16, faces},
                        {DType::kF16, DType::kF32, faces},
                        {DType::kBF16, DType::kF32, {{4, 48}}, false}};
  test::for_each_seed(280, [&](std::uint64_t seed) {
    test::Random random(seed);
    const Case& drawn = cases[seed % std::size(cases)];
    const std::int64_t tile_rows = drawn.tiles[0][0];
    const std::int64_t shard_count = random.between(1, 2);
    const std::int64_t whole_width = drawn.tiles[0][1] * random.between(4, 9);
    const std::int64_t width = whole_width + random.pick<std::int64_t>({0, 1, 19, 100});
    const std::int64_t least_rows = 1 + 34'000 / sm::element_of(drawn.shard).bytes_for(whole_width);
    const sm::Layout layout = test::grid(
        1, shard_count,
        {(least_rows / tile_rows + 1) * tile_rows + random.between(0, 1), shard_count * width});
    sm::Tuning tuning;
    tuning.streaming_bytes = 1;
    tuning.block_bytes = 64;
    tuning.target_range_bytes = random.pick<std::int64_t>({64, 256, 512});
    tuning.task_bytes = 5000;
    tuning.tile_ahead_bytes = 2048;
    tuning.spreads_prefetches = true;
    sm::HostOptions options;
    options.copy.tuning = tuning;
    options.shards.formats.emplace_back().tiles = drawn.tiles;
    options.host.one_element_per_byte = random.one_in(3);
    CAPTURE(layout.shape(), drawn.tiles, drawn.host, drawn.shard);
    const sm::Conversion to_host{drawn.shard, drawn.host};
    const sm::Conversion to_shards{drawn.host, drawn.shard};
    if (sm::is_supported(sm::InstructionSet::kAvx2)) {
      const bool unpacks = drawn.host == DType::kS4 && options.host.one_element_per_byte;
      if (drawn.has_gather_kernel && !unpacks)
        CHECK(streams_tiles(sm::plan_gather(layout, to_host, {options}).value()));
      if (drawn.has_scatter_kernel)
        CHECK(streams_tiles(sm::plan_scatter(layout, to_shards, {options, {}}).value()));
    }
    test::BackwardsExecutor executor;
    const sm::RunOptions run{random.one_in(3) ? &executor : nullptr};
    test::compare_gather(layout, to_host, random, {options}, run).value();
    test::compare_scatter(layout, to_shards, random, {options, {}}, run).value();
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

// Runs each task on a target of zeros, and counts the bytes that several of them change.
class SharedByteCounter : public sm::Executor {
 public:
  explicit SharedByteCounter(std::vector<std::uint8_t>& target) : target_(target) {}

  std::size_t concurrency() const override { return 3; }
  void parallel_for(std::size_t count, sm::FunctionRef<void(std::size_t)> task) override {
    std::vector<int> writer_counts(target_.size());
    for (task_count = 0; task_count < count; ++task_count) {
      std::fill(target_.begin(), target_.end(), std::uint8_t{0});
      task(task_count);
      for (std::size_t i = 0; i < target_.size(); ++i) {
        if (target_[i] != 0 && ++writer_counts[i] == 2) ++shared_count;
      }
    }
  }

  std::size_t task_count = 0;
  std::size_t shared_count = 0;

 private:
  std::vector<std::uint8_t>& target_;
};

TEST_CASE("no two tasks write one byte of the packed rows that 4-bit tiles hold") {
  sm::BufferFormat tiled;
  tiled.tiles = {{8, 128}, {8, 1}};
  sm::Tuning tuning;
  tuning.streaming_bytes = 1;
  tuning.block_bytes = 64;
  tuning.task_bytes = 3000;
  sm::CopyPlanOptions options;
  options.copy.tuning = tuning;
  for (const std::int64_t width : {509, 510, 512, 1023, 2049}) {
    CAPTURE(width);
    const auto plan = sm::plan_copy({84, width}, sm::Element::bits(4), tiled, {}, options).value();
    const std::vector<std::uint8_t> source(static_cast<std::size_t>(plan.source_bytes()), 0xff);
    std::vector<std::uint8_t> target(static_cast<std::size_t>(plan.target_bytes()));
    SharedByteCounter counter(target);
    plan.run(source, target, {&counter}).value();
    CHECK(counter.task_count > 1);
    CHECK(counter.shared_count == 0);
  }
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
