// SPDX-License-Identifier: Apache-2.0
// Drives every kernel and traversal through the plans, which alone make bands of many buffers.

#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/thread_executor.hpp"
#include "support/plan_checks.hpp"

namespace {

// Column shards of the given widths, each padded to at least `buffer_width`.
sm::Layout columns(std::int64_t rows, const std::vector<std::int64_t>& widths,
                   std::int64_t buffer_width = 0) {
  std::vector<sm::ShardSpec> shards;
  std::int64_t column = 0;
  for (const std::int64_t width : widths) {
    shards.emplace_back(static_cast<std::int64_t>(shards.size()),
                        sm::Box({0, column}, {rows, width}),
                        sm::Dims{rows, std::max(width, buffer_width)});
    column += width;
  }
  return sm::layout_from_boxes({rows, column}, shards).value();
}

std::vector<std::int64_t> repeated(std::int64_t count, std::int64_t width) {
  return std::vector<std::int64_t>(static_cast<std::size_t>(count), width);
}

sm::HostOptions with_any_kernels(test::Random& random) {
  sm::HostOptions options;
  options.copy = random.pick(test::all_copy_options());
  return options;
}

// Every run counts as large enough for them.
sm::HostOptions with_spread_prefetches(std::int64_t task_bytes) {
  sm::Tuning tuning;
  tuning.streaming_bytes = 1;
  tuning.spreads_prefetches = true;
  tuning.task_bytes = task_bytes;
  sm::HostOptions options;
  options.copy.tuning = tuning;
  return options;
}

TEST_CASE("says which kernels this processor cannot test") {
  using Set = sm::InstructionSet;
  CHECK(sm::is_supported(Set::kBest));
  for (const Set set : {Set::kPortable, Set::kAvx2, Set::kNeon}) {
    if (sm::is_supported(set)) continue;
    WARN("skipped: the " << to_string(set) << " kernels cannot run here");
    sm::GatherOptions options;
    options.copy.instruction_set = set;
    test::must_fail(sm::plan_gather(columns(1, {1}), sm::Element::bytes(1), options),
                    sm::ErrorCode::kUnsupported, {to_string(set)});
  }
}

TEST_CASE("a processor takes the row of its model, family or vendor, or the default") {
  const sm::TuningRow rows[] = {{"default", {1}},
                                {"AuthenticAMD", {2}},
                                {"AuthenticAMD 25", {3}},
                                {"AuthenticAMD 25 017", {4}}};
  const auto row_of = [&](const char* name) {
    return sm::detail::find_tuning(rows, name).streaming_bytes;
  };
  CHECK(row_of("AuthenticAMD 25 017") == 4);
  CHECK(row_of("AuthenticAMD 25 001") == 3);
  CHECK(row_of("AuthenticAMD 23 017") == 2);
  CHECK(row_of("GenuineIntel 06 017") == 1);
  CHECK(row_of("") == 1);
}

TEST_CASE("every kernel copies every short run length") {
  test::Random random(1);
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    sm::HostOptions options;
    options.copy = copy;
    for (std::int64_t run_bytes = 1; run_bytes <= 136; ++run_bytes) {
      CAPTURE(run_bytes);
      test::check_both_ways(columns(random.between(33, 70), repeated(random.between(2, 5), 1)),
                            sm::Element::bytes(run_bytes), random, options);
    }
    for (std::int64_t shard_count = 2; shard_count <= 18; ++shard_count) {
      for (const std::int64_t run_bytes : {1, 2, 3, 4, 8}) {
        CAPTURE(shard_count, run_bytes);
        test::check_both_ways(columns(random.between(64, 130), repeated(shard_count, 1)),
                              sm::Element::bytes(run_bytes), random, options);
      }
    }
  }
}

TEST_CASE("ragged and padded columns match the reference") {
  test::for_each_seed(250, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.pick<std::int64_t>({1, 1, 1, 2, 4, 8, 13, 64, 700});
    const std::int64_t widest = random.pick<std::int64_t>({1, 2, 3, 5, 9, 20});
    std::vector<std::int64_t> widths =
        repeated(random.between(1, random.pick<std::int64_t>({4, 9, 20, 150})), widest);
    const bool all_differ = random.one_in(3);
    for (std::int64_t& width : widths) {
      if (all_differ || &width == &widths.back()) width = random.between(0, widest);
    }
    const std::int64_t row_elements = widest * static_cast<std::int64_t>(widths.size());
    const std::int64_t most_elements = std::min<std::int64_t>(20000, 200000 / element_bytes);
    const sm::Layout layout = columns(random.between(1, 2 + most_elements / row_elements), widths,
                                      random.one_in(2) ? widest : 0);
    sm::HostOptions options = with_any_kernels(random);
    if (random.one_in(4)) {
      const std::int64_t pitch_bytes = layout.shape()[1] * element_bytes + random.between(1, 70);
      options.host.byte_strides = {random.one_in(4) ? -pitch_bytes : pitch_bytes, element_bytes};
    }
    test::check_both_ways(layout, sm::Element::bytes(element_bytes), random, options);
  });
}

TEST_CASE("runs of whole lanes match the reference") {
  test::for_each_seed(150, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t widest = random.pick<std::int64_t>({1, 3, 4, 17});
    std::vector<std::int64_t> widths =
        repeated(random.pick<std::int64_t>({1, 2, 3, 8, 40}), widest);
    if (random.one_in(2)) widths.back() = random.between(1, widest);
    const std::int64_t row_lanes = widest * static_cast<std::int64_t>(widths.size());
    sm::HostOptions options = with_any_kernels(random);
    options.copy.streaming = sm::Streaming::kAlways;
    test::check_both_ways(
        columns(random.between(1, 20 + 4000 / row_lanes), widths, random.one_in(2) ? widest : 0),
        sm::Element::bytes(16), random, options);
  });
}

TEST_CASE("columns are streamed from registers to targets at each lane of a line") {
  constexpr std::size_t kShardCount = 8;
  constexpr std::size_t kLineWords = 16;
  sm::Tuning tuning;
  tuning.block_bytes = 64;
  tuning.task_bytes = 5000;
  tuning.streams_transposed_columns = true;
  sm::HostOptions options;
  options.copy.tuning = tuning;
  options.copy.streaming = sm::Streaming::kAlways;
  sm::ThreadExecutor executor(3);
  for (const std::size_t width : {1U, 16U, 48U, 1024U}) {
    const std::size_t row_count = 3 + 1024 / width;
    const sm::Layout layout = columns(static_cast<std::int64_t>(row_count),
                                      repeated(kShardCount, static_cast<std::int64_t>(width)));
    const sm::GatherPlan gather = sm::plan_gather(layout, sm::DType::kU32, {options}).value();
    const sm::ScatterPlan scatter =
        sm::plan_scatter(layout, sm::DType::kU32, {options, {}}).value();
    if (width > 1 && sm::is_supported(sm::InstructionSet::kAvx2)) {
      CHECK(to_string(gather).find("(columns)") != std::string::npos);
      CHECK(to_string(scatter).find("(columns)") != std::string::npos);
    }
    const std::size_t shard_words = row_count * width;
    for (std::size_t start = 0; start < kLineWords; ++start) {
      // Zeros lie around each buffer, and each shard starts a lane further into its line.
      const std::size_t pitch = (shard_words / kLineWords + 1) * kLineWords + 4;
      std::vector<std::uint32_t> host(kShardCount * shard_words + kLineWords);
      std::vector<std::uint32_t> memory(kShardCount * pitch + kLineWords);
      for (std::uint32_t i = 0; i < kShardCount * shard_words; ++i) {
        const std::size_t run = i / width;
        host[start + i] = i + 1;
        memory[start + run % kShardCount * pitch + run / kShardCount * width + i % width] = i + 1;
      }
      const auto shards_in = [&](std::vector<std::uint32_t>& words) {
        std::vector<sm::Bytes> shards(kShardCount);
        for (std::size_t i = 0; i < kShardCount; ++i)
          shards[i] = {words.data() + start + i * pitch, scatter.shard_bytes(i)};
        return shards;
      };
      const sm::RunOptions run{start % 3 == 0 ? &executor : nullptr};
      std::vector<std::uint32_t> gathered(host.size());
      gather.run(shards_in(memory), {gathered.data() + start, gather.host_bytes()}, run).value();
      CHECK(gathered == host);
      std::vector<std::uint32_t> scattered(memory.size());
      scatter.run({host.data() + start, gather.host_bytes()}, shards_in(scattered), run).value();
      CHECK(scattered == memory);
    }
  }
}

TEST_CASE("short runs are split from registers to targets at each byte of a line") {
  sm::Tuning tuning;
  tuning.streaming_bytes = 1;
  tuning.block_bytes = 64;
  tuning.task_bytes = 5000;
  tuning.spreads_prefetches = true;
  sm::ScatterOptions options;
  options.copy.tuning = tuning;
  sm::ThreadExecutor executor(3);
  test::Random random(1);
  for (const std::size_t run_bytes : {2U, 4U, 8U, 16U}) {
    for (std::size_t start = 0; start < 64; ++start) {
      const std::size_t shard_count = random.pick<std::size_t>({8, 16, 24});
      const std::size_t row_count = 17000 / (run_bytes * shard_count) + start;
      CAPTURE(run_bytes, start, shard_count);
      const sm::Layout layout = columns(
          static_cast<std::int64_t>(row_count),
          repeated(static_cast<std::int64_t>(shard_count), static_cast<std::int64_t>(run_bytes)));
      const sm::ScatterPlan plan = sm::plan_scatter(layout, sm::DType::kU8, options).value();
      if (sm::is_supported(sm::InstructionSet::kAvx2))
        CHECK(to_string(plan).find("(columns)") != std::string::npos);

      // Zeros lie around each shard. Mostly, all start at one place in their lines.
      const std::size_t pitch = (row_count * run_bytes / 64 + 2) * 64 + (random.one_in(5) ? 16 : 0);
      std::vector<std::uint8_t> host(row_count * shard_count * run_bytes);
      std::vector<std::uint8_t> expected(shard_count * pitch + 64);
      for (std::size_t i = 0; i < host.size(); ++i) {
        const std::size_t run = i / run_bytes;
        host[i] = static_cast<std::uint8_t>(1 + i % 251);
        expected[start + run % shard_count * pitch + run / shard_count * run_bytes +
                 i % run_bytes] = host[i];
      }
      std::vector<std::uint8_t> memory(expected.size());
      std::vector<sm::Bytes> shards(shard_count);
      for (std::size_t i = 0; i < shard_count; ++i)
        shards[i] = {memory.data() + start + i * pitch, plan.shard_bytes(i)};
      plan.run(host, shards, {random.one_in(3) ? &executor : nullptr}).value();
      CHECK(memory == expected);
    }
  }
}

TEST_CASE("a host whose rows are all the same bytes is split into columns") {
  sm::Tuning tuning;
  tuning.streaming_bytes = 1;
  tuning.block_bytes = 64;
  tuning.spreads_prefetches = true;
  sm::ScatterOptions options;
  options.copy.tuning = tuning;
  options.host.byte_strides = {0, 4};
  for (const std::int64_t width : {1, 4, 9, 16}) {
    const std::int64_t row_count = 1024;
    const sm::ScatterPlan plan =
        sm::plan_scatter(columns(row_count, repeated(8, width)), sm::DType::kU32, options).value();
    const auto row_words = static_cast<std::size_t>(width);
    const std::size_t shard_words = row_count * row_words;
    std::vector<std::uint32_t> host(8 * row_words);
    for (std::uint32_t i = 0; i < host.size(); ++i) host[i] = i + 1;
    std::vector<std::uint32_t> memory(8 * shard_words);
    std::vector<std::uint32_t> expected(memory.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = host[i / shard_words * row_words + i % row_words];
    std::vector<sm::Bytes> shards(8);
    for (std::size_t i = 0; i < 8; ++i)
      shards[i] = {memory.data() + i * shard_words, plan.shard_bytes(i)};
    plan.run(host, shards).value();
    CHECK(memory == expected);
  }
}

TEST_CASE("long column shards are streamed from registers or in rounds, also in tasks") {
  if (!sm::is_supported(sm::InstructionSet::kAvx2)) return;
  sm::ThreadExecutor executor(3);
  test::for_each_seed(160, [&](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.pick<std::int64_t>({2, 4, 4, 5, 12, 16, 16, 64});
    const std::int64_t widest = element_bytes <= 4 && random.one_in(2) ? 1 : random.between(3, 9);
    const std::int64_t count =
        widest == 1 ? random.pick<std::int64_t>({16, 32}) / element_bytes : random.between(2, 7);
    std::vector<std::int64_t> widths = repeated(count, widest);
    if (widest > 1 && random.one_in(2)) widths.back() = random.between(2, widest);
    const sm::Layout layout =
        columns(30000 / (element_bytes * widest * (count - 1)) + random.between(1, 70), widths,
                random.one_in(2) ? widest : 0);
    sm::Tuning tuning;
    tuning.block_bytes = 64;
    tuning.gather_round_bytes = random.pick<std::int64_t>({64, 1024, 4096});
    tuning.scatter_round_bytes = random.pick<std::int64_t>({64, 512});
    tuning.task_bytes = 5000;
    tuning.streams_transposed_columns = true;
    tuning.streaming_bytes = 1;
    tuning.spreads_prefetches = random.one_in(2);
    tuning.streams_words = random.one_in(2);
    sm::HostOptions options;
    options.copy.tuning = tuning;
    options.copy.streaming = sm::Streaming::kAlways;
    const sm::Element element = sm::Element::bytes(element_bytes);
    const sm::RunOptions run{random.one_in(2) ? &executor : nullptr};
    if (widths.back() == widest && (widest == 1 || widest * element_bytes > 8)) {
      CHECK(to_string(sm::plan_gather(layout, element, {options}).value()).find("(columns)") !=
            std::string::npos);
    }
    test::check_both_ways(layout, element, random, options, run);
  });
}

TEST_CASE("rounds copy every short run length") {
  test::Random random(1);
  sm::Tuning tuning;
  tuning.block_bytes = 64;
  sm::HostOptions options;
  options.copy.tuning = tuning;
  options.copy.streaming = sm::Streaming::kAlways;
  for (std::int64_t run_bytes = 9; run_bytes <= 136; ++run_bytes) {
    CAPTURE(run_bytes);
    test::check_both_ways(columns(6000 / run_bytes, {1, 1, 1}), sm::Element::bytes(run_bytes),
                          random, options);
  }
}

TEST_CASE("runs of a few lines are streamed with no scratch, also in bands that share rows") {
  if (!sm::is_supported(sm::InstructionSet::kAvx2)) return;
  test::for_each_seed(60, [&](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t width = 2 * random.between(270, 400) + 1;
    const std::int64_t count = random.pick<std::int64_t>({2, 5, 20});
    std::vector<std::int64_t> widths = repeated(count, width);
    widths.back() -= random.pick<std::int64_t>({0, 3, 70, width - 9});
    const sm::Layout layout = columns(random.between(32, 40), widths, random.one_in(2) ? width : 0);
    sm::Tuning tuning;
    tuning.streaming_bytes = 1;
    tuning.block_bytes = 64;
    tuning.task_bytes = 10'000;
    sm::HostOptions options;
    options.copy.tuning = tuning;
    if (random.one_in(3)) options.host.byte_strides = {layout.shape()[1] + 99, 1};
    CAPTURE(layout.shape(), widths);
    const sm::GatherPlan plan = sm::plan_gather(layout, sm::DType::kU8, {options}).value();
    CHECK(sm::detail::PlanAccess::member(plan).plan->program.bands[0].columns.rounds ==
          sm::detail::RoundKind::kWholeRuns);
    test::BackwardsExecutor executor;
    test::check_both_ways(layout, sm::Element::bytes(1), random, options,
                          {random.one_in(2) ? &executor : nullptr});
  });
}

TEST_CASE("columns of every number of words are streamed with no scratch, also in tasks") {
  using sm::detail::RoundKind;
  if (!sm::is_supported(sm::InstructionSet::kAvx2)) return;
  const auto rounds_of = [](const sm::Plan& plan) {
    return sm::detail::PlanAccess::member(plan).plan->program.bands[0].columns.rounds;
  };
  test::for_each_seed(130, [&](std::uint64_t seed) {
    test::Random random(seed);
    const auto width = static_cast<std::int64_t>(3 + seed % 13);
    std::vector<std::int64_t> widths = repeated(random.between(2, 8), width);
    if (!random.one_in(4)) widths.back() = random.between(1, width);
    const auto alike_count = static_cast<std::int64_t>(widths.size()) - 1;
    const sm::Layout layout = columns(4200 / (width * alike_count) + random.between(1, 40), widths,
                                      random.one_in(2) ? width : 0);
    sm::Tuning tuning;
    tuning.streaming_bytes = 1;
    tuning.block_bytes = 64;
    tuning.scatter_round_bytes = random.pick<std::int64_t>({64, 1024});
    tuning.task_bytes = 5000;
    tuning.streams_words = true;
    sm::HostOptions options;
    options.copy.tuning = tuning;
    CAPTURE(layout.shape(), widths);
    if (width % 4 != 0) {
      CHECK(rounds_of(sm::plan_gather(layout, sm::DType::kU32, {options}).value()) ==
            RoundKind::kJoinedWords);
      CHECK(rounds_of(sm::plan_scatter(layout, sm::DType::kU32, {options, {}}).value()) ==
            RoundKind::kSplitWords);
    }
    test::BackwardsExecutor executor;
    test::check_both_ways(layout, sm::Element::bytes(4), random, options,
                          {random.one_in(2) ? &executor : nullptr});
  });
}

TEST_CASE("runs of a line or more match the reference when streamed") {
  test::for_each_seed(150, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes =
        random.between(62, random.pick<std::int64_t>({70, 200, 2500}));
    std::vector<std::int64_t> widths = repeated(random.pick<std::int64_t>({1, 2, 3, 8, 20}), 0);
    for (std::int64_t& width : widths) width = random.between(1, 2);
    sm::HostOptions options = with_any_kernels(random);
    options.copy.streaming = sm::Streaming::kAlways;
    test::check_both_ways(
        columns(random.between(1, 6 + 8000 / element_bytes), widths, random.one_in(3) ? 2 : 0),
        sm::Element::bytes(element_bytes), random, options);
  });
}

TEST_CASE("long runs match the reference under every row's tuning") {
  test::Random random(1);
  for (const sm::TuningRow& row : sm::tuning_rows()) {
    sm::HostOptions options;
    sm::Tuning tuning = row.tuning;
    tuning.streaming_bytes = 1;
    options.copy.tuning = tuning;
    for (std::int64_t run_bytes = 2048; run_bytes <= 2048 + 64; ++run_bytes) {
      CAPTURE(row.name, run_bytes);
      test::check_both_ways(columns(3, {1, 2, 1}, 2), sm::Element::bytes(run_bytes), random,
                            options);
    }
  }
}

TEST_CASE(
    "moves that wait for spread prefetches match the reference, among fills and other sizes") {
  sm::ThreadExecutor executor(3);
  test::for_each_seed(40, [&](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.between(1000, 1100);
    const std::int64_t widest = random.pick<std::int64_t>({4, 5, 8, 17, 40});
    std::vector<std::int64_t> widths = repeated(random.between(1, 5), widest);
    for (std::int64_t& width : widths) width -= random.pick<std::int64_t>({0, 0, 1, 1, widest - 1});
    const sm::HostOptions options = with_spread_prefetches(/*task_bytes=*/100'000);
    test::check_both_ways(
        columns(random.between(1, 120 / widest), widths, random.one_in(2) ? widest + 1 : 0),
        sm::Element::bytes(element_bytes), random, options,
        {random.one_in(3) ? &executor : nullptr});
  });
}

TEST_CASE("a scatter streams the few bytes of padding between long rows, in groups of rows") {
  test::for_each_seed(64, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t width = random.between(4200, 4300);
    const auto padding_bytes = static_cast<std::int64_t>(1 + seed % 64);
    const sm::HostOptions options = with_spread_prefetches(/*task_bytes=*/80'000);
    test::BackwardsExecutor executor;
    test::check_both_ways(columns(random.between(8, 21), {width, width - padding_bytes}, width),
                          sm::Element::bytes(1), random, options,
                          {random.one_in(3) ? &executor : nullptr});
  });
}

TEST_CASE("a long run is copied wherever in a page its target lies from its source") {
  constexpr std::int64_t kRunBytes = 2100;
  test::Random random(1);
  std::vector<std::byte> memory(8192);
  std::vector<sm::CopyOptions> all_options = test::all_copy_options();
  sm::Tuning with_own_loop;
  with_own_loop.library_run_bytes = 2 * kRunBytes;
  all_options.emplace_back().tuning = with_own_loop;
  for (const sm::CopyOptions& copy : all_options) {
    const auto plan = sm::plan_copy({kRunBytes}, sm::Element::bytes(1), {}, {}, {{}, copy}).value();
    for (const std::size_t distance :
         {4095U, 4096U, 4097U, 4112U, 4127U, 4128U, 4224U, 4225U, 4353U}) {
      CAPTURE(distance);
      random.fill(memory);
      std::vector<std::byte> expected = memory;
      std::copy_n(memory.data(), kRunBytes, &expected[distance]);
      plan.run({memory.data(), kRunBytes}, {&memory[distance], kRunBytes}).value();
      CHECK((memory == expected));
    }
  }
}

TEST_CASE("batches of small transposes are copied by table, also in tasks") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    test::Random random(seed);
    const sm::Dims shape{random.between(8, 60), random.between(3, 7), random.between(3, 7)};
    const auto element = sm::Element::bytes(random.pick<std::int64_t>({1, 2, 3, 4, 8, 16}));
    const sm::Layout layout =
        sm::layout_from_boxes(shape, {{0, sm::Box({0, 0, 0}, shape)}}).value();
    sm::HostOptions options = with_any_kernels(random);
    options.shards.formats = {{{}, {1, 2, 0}}};
    sm::Tuning tuning;
    tuning.task_bytes = 1;
    options.copy.tuning = tuning;
    CAPTURE(shape);
    const std::string plan = to_string(sm::plan_gather(layout, element, {options}).value());
    CHECK(plan.find("(offset table)") != std::string::npos);
    test::BackwardsExecutor executor;
    test::check_both_ways(layout, element, random, options,
                          {random.one_in(2) ? &executor : nullptr});
  });
}

TEST_CASE("a tile may give a shard less than a line, or be too wide for whole lanes") {
  test::Random random(1);
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    sm::HostOptions options;
    options.copy = copy;
    test::check_both_ways(columns(100, {3, 700, 1, 333}), sm::Element::bytes(1), random, options);
    test::check_both_ways(columns(9, repeated(300, 1)), sm::Element::bytes(48), random, options);
  }
}

TEST_CASE("column-major shards match the reference") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t longest = random.pick<std::int64_t>({20, 150, 1500});
    const std::int64_t rows = random.between(1, longest);
    const std::int64_t width = random.between(1, 20000 / longest);
    sm::HostOptions options = with_any_kernels(random);
    options.shards.formats = {{{}, {0, 1}}};
    test::check_both_ways(columns(rows, {width, random.between(1, width)}, width),
                          sm::Element::bytes(random.pick<std::int64_t>({1, 2, 3, 4, 8, 16, 40})),
                          random, options);
  });
}

TEST_CASE("a large transpose may give its blocks longer ranges of the target") {
  test::for_each_seed(12, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.pick<std::int64_t>({2, 4, 8});
    const sm::Layout layout = columns(random.between(130, 150), {random.between(270, 300)});
    sm::Tuning tuning;
    tuning.streaming_bytes = 1;
    sm::GatherOptions options;
    options.shards.formats = {{{}, {0, 1}}};
    const auto range_bytes = [&](std::int64_t wanted_bytes) {
      tuning.swept_range_bytes = wanted_bytes;
      options.copy.tuning = tuning;
      const auto plan = sm::plan_gather(layout, sm::Element::bytes(element_bytes), options).value();
      return sm::detail::PlanAccess::member(plan).plan->program.bands[0].block.counts[0] *
             element_bytes;
    };
    CAPTURE(layout.shape(), element_bytes);
    const std::int64_t usual_bytes = range_bytes(0);
    CHECK(range_bytes(1024) >= usual_bytes * (element_bytes == 8 ? 1 : 2));
    test::check_gather(layout, sm::Element::bytes(element_bytes), random, options);
  });
}

TEST_CASE("rows that would crowd the cache go through scratch, and match the reference") {
  test::Random random(1);
  for (int turn = 0; turn < 60; ++turn) {
    const auto types = random.pick<test::sm::ElementOrConversion>(
        {sm::Element::bytes(1), sm::Element::bytes(2), sm::Element::bytes(4), sm::Element::bytes(8),
         sm::Conversion{sm::DType::kF32, sm::DType::kBF16}});
    const std::int64_t cell_bytes = types.target_element().size();
    const std::int64_t width = random.between(128, 400) / cell_bytes;
    const bool is_one_shard = types.conversion().has_value() || random.one_in(2);
    const sm::Layout layout =
        columns(random.between(130, 200), is_one_shard ? repeated(1, width) : repeated(width, 1));
    sm::GatherOptions options{with_any_kernels(random)};
    options.shards.formats = {{{}, {0, 1}}};
    options.host.byte_strides = {4096 + random.between(0, 1) * cell_bytes, cell_bytes};
    CAPTURE(turn, layout.shape(), cell_bytes, is_one_shard);
    const auto plan = test::gather_plan(layout, types, options, {}).value();
    const sm::detail::Program& program = sm::detail::PlanAccess::member(plan).plan->program;
    CHECK(program.workspace.has_crowded_band == (program.engine.kernels->transposes != nullptr));
    test::compare_gather(layout, types, random, options).value();
  }
}

TEST_CASE("packed elements cut inside a byte match the reference") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t widest = random.pick<std::int64_t>({3, 40, 300, 5000});
    std::vector<std::int64_t> widths = repeated(random.between(1, 4), 0);
    for (std::int64_t& width : widths) width = random.between(1, widest);
    sm::HostOptions options = with_any_kernels(random);
    options.host.one_element_per_byte = random.one_in(3);
    options.shards.formats = {{{}, {}, random.one_in(6)}};
    test::check_both_ways(
        columns(random.between(1, 2 + 6000 / widest), widths, random.one_in(2) ? widest : 0),
        sm::Element::bits(random.pick<std::int64_t>({1, 2, 4})), random, options);
  });
}

TEST_CASE("tasks share a large copy without a gap or an overlap") {
  test::for_each_seed(12, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.pick<std::int64_t>({37, 64, 200, 5000, 400000});
    const std::int64_t rows = 1 + random.between(1200000, 2800000) / (5 * element_bytes);
    test::BackwardsExecutor executor;
    test::check_both_ways(columns(rows, {2, 2, 1}, 2), sm::Element::bytes(element_bytes), random,
                          with_any_kernels(random), {&executor});
    CHECK(executor.task_count >= 4);
  });
}

// Too large for the reference: tasks must scatter as one thread does, and gather the bytes back.
TEST_CASE("tasks share packed elements without sharing a byte") {
  test::Random random(1);
  for (const std::int64_t width : {67, 4099}) {
    const sm::Layout layout = columns(8 * (230000 / width), {width, width + 2, width}, width + 2);
    const sm::HostOptions options = with_any_kernels(random);
    const auto scatter = sm::plan_scatter(layout, sm::Element::bits(4), {options, {}}).value();
    const auto gather = sm::plan_gather(layout, sm::Element::bits(4), {options}).value();
    test::PlanBuffers buffers(layout, sm::Element::bits(4), options, random);
    test::BackwardsExecutor executor;
    scatter.run(buffers.host.bytes(), buffers.expected_shard_bytes).value();
    scatter.run(buffers.host.bytes(), buffers.shard_bytes, {&executor}).value();
    random.fill(buffers.host.bytes());
    gather.run(buffers.shard_bytes, buffers.host.bytes(), {&executor}).value();
    buffers.check(gather).value();
    CHECK(executor.task_count == 10);
  }
}

}  // namespace
