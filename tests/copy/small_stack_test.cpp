// SPDX-License-Identifier: Apache-2.0
// A copy of under 16 KiB runs on a stack of 32 KiB, as a fiber may have.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "shardmath/copy/strided_copy.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/layout.hpp"
#include "support/memory_cap.hpp"
#include "support/plan_checks.hpp"

#if !defined(__GLIBC__) || defined(TEST_IS_SANITIZED)
TEST_CASE("a small copy runs on a small stack") {
  WARN("skipped: it needs glibc's makecontext, and frames that no sanitizer has enlarged");
}
#else
#include <ucontext.h>

namespace {

// From the lowest address up: a neighbour full of canaries, a guard page, and the stack. Touching
// the guard page ends the program; a frame that jumps over it changes the canaries.
sm::Result<void> on_small_stack(const std::function<sm::Result<void>()>& work) {
  constexpr std::size_t kStackBytes = 32 << 10;
  constexpr std::size_t kNeighbourBytes = 128 << 10;
  constexpr char kCanary = 0x5a;
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t size_bytes = kNeighbourBytes + page_bytes + kStackBytes;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(static_cast<void*>(memory) != MAP_FAILED);
  std::fill_n(memory, size_bytes, kCanary);
  REQUIRE(mprotect(memory + kNeighbourBytes, page_bytes, PROT_NONE) == 0);

  static const std::function<sm::Result<void>()>* current = nullptr;
  static sm::Result<void> result;
  current = &work;
  result = sm::Error(sm::ErrorCode::kCancelled, "the fiber did not run");
  static ucontext_t caller;
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {};
  fiber.uc_stack.ss_sp = memory + kNeighbourBytes + page_bytes;
  fiber.uc_stack.ss_size = kStackBytes;
  fiber.uc_link = &caller;
  makecontext(
      &fiber, [] { result = (*current)(); }, 0);
  swapcontext(&caller, &fiber);
  CHECK(std::count(memory, memory + kNeighbourBytes, kCanary) == std::ptrdiff_t{kNeighbourBytes});
  munmap(memory, size_bytes);
  return result;
}

TEST_CASE("a small strided copy runs on a small stack") {
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    for (const std::int64_t rows : {4, 960}) {
      std::vector<std::int32_t> source(static_cast<std::size_t>(4 * rows));
      test::Random(1).fill(source);
      for (const bool transposes : {false, true}) {
        std::vector<std::int32_t> target(source.size());
        const sm::Dims strides = transposes ? sm::Dims{4, 4 * rows} : sm::Dims{16, 4};
        on_small_stack([&] {
          return sm::strided_copy({rows, 4}, sm::Element::bytes(4), {source.data(), {16, 4}},
                                  {target.data(), strides}, {copy, {}});
        }).value();
        std::vector<std::int32_t> expected(source.size());
        for (std::size_t i = 0; i < source.size(); ++i) {
          expected[transposes ? i % 4 * (source.size() / 4) + i / 4 : i] = source[i];
        }
        CHECK(target == expected);
      }
    }
  }
}

TEST_CASE("a small tiled copy is also planned on a small stack") {
  sm::BufferFormat tiled;
  tiled.tiles = {{4, 8}, {2, 1}};
  const sm::Conversion narrows{sm::DType::kF32, sm::DType::kBF16};
  const std::vector<float> source(3 * 13 * 21, 1.0F);
  std::vector<std::uint16_t> target(3 * 16 * 24, 7);
  on_small_stack([&]() -> sm::Result<void> {
    const sm::Result<sm::CopyPlan> plan = sm::plan_copy({3, 13, 21}, narrows, {}, tiled);
    return plan.ok() ? plan->run(source, target) : plan.error();
  }).value();
  CHECK(std::count(target.begin(), target.end(), 0x3f80) == 3 * 13 * 21);
}

TEST_CASE("a small plan takes no more stack for counting as large") {
  const auto in_columns = [](std::int64_t width) {
    std::vector<sm::ShardSpec> shards;
    for (std::int64_t i = 0; i * width < 247; ++i) {
      shards.emplace_back(i, sm::Box({0, i * width}, {23, std::min(width, 247 - i * width)}));
    }
    return sm::layout_from_boxes({23, 247}, shards).value();
  };
  sm::Tuning tuning;
  tuning.block_bytes = 64;
  tuning.streaming_bytes = 1;
  sm::ScatterOptions options;
  options.copy.tuning = tuning;
  options.shards.formats.emplace_back().tiles = {{8, 8}, {2, 1}};
  const sm::ScatterPlan plan =
      sm::plan_scatter(in_columns(62), sm::Conversion{sm::DType::kF32, sm::DType::kBF16}, options)
          .value();
  CHECK(sm::detail::PlanAccess::member(plan).plan->program.workspace.recipe_count == 2);
}

TEST_CASE("a small plan runs on a small stack: transposed, tiled, converted or packed") {
  using sm::DType;
  const test::sm::ElementOrConversion all_types[] = {sm::Element::bytes(4),
                                                     sm::Element::bytes(1),
                                                     sm::Element::bits(4),
                                                     sm::Conversion{DType::kF32, DType::kBF16},
                                                     sm::Conversion{DType::kF16, DType::kF64},
                                                     sm::Conversion{DType::kS4, DType::kU4}};
  std::vector<sm::BufferFormat> formats(3);
  formats[1].minor_to_major = {0, 1};
  formats[2].tiles = {{4, 8}, {2, 1}};
  test::Random random(1);
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    for (const test::sm::ElementOrConversion& types : all_types) {
      for (const std::int64_t size_bytes : {64, 15 << 10}) {
        const std::int64_t row_bytes =
            std::max(types.source_element().bytes_for(64), types.target_element().bytes_for(64));
        const std::int64_t rows = std::max<std::int64_t>(size_bytes / row_bytes, 1);
        const std::int64_t columns = std::min<std::int64_t>(64 * size_bytes / row_bytes, 64);
        // With a shard for each column, a block has the most strips and seams.
        std::vector<sm::ShardSpec> shards;
        const bool is_fine = random.one_in(2);
        shards.reserve(static_cast<std::size_t>(columns));
        for (std::int64_t i = 0; i < (is_fine ? columns : 1); ++i) {
          shards.emplace_back(i, sm::Box({0, i}, {rows, is_fine ? 1 : columns}));
        }
        sm::ScatterOptions options;
        options.copy = copy;
        options.shards.formats = {
            formats[static_cast<std::size_t>(random.between(0, is_fine ? 1 : 2))]};
        test::compare_scatter(sm::layout_from_boxes({rows, columns}, shards).value(), types, random,
                              options, {}, {},
                              [](const test::PlanRun& run) {
                                return on_small_stack([&] {
                                  return static_cast<const sm::ScatterPlan&>(run.plan).run(
                                      run.sources[0], run.targets);
                                });
                              })
            .value();
      }
    }
  }
}

}  // namespace
#endif
