// SPDX-License-Identifier: Apache-2.0
// The cases of conformance/known_faults.tsv that need tiles, holes, flat ranges or cut overlaps.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "reshard/cases.hpp"

namespace test {
namespace checkpoint_faults {
namespace {

using Values = std::vector<std::int32_t>;
using Shards = std::vector<Values>;

constexpr sm::Element kValue = sm::Element::of<std::int32_t>();
constexpr std::int32_t kUnwritten = -1;

Shards scattered(const sm::Layout& layout, const Values& host,
                 const sm::ScatterOptions& options = {}) {
  const sm::ScatterPlan plan = sm::plan_scatter(layout, kValue, options).value();
  Shards shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    shards.emplace_back(static_cast<std::size_t>(plan.shard_bytes(i) / kValue.size()), kUnwritten);
  }
  plan.run(host, std::vector<sm::Bytes>(shards.begin(), shards.end())).value();
  return shards;
}

Shards resharded(const sm::Layout& source, const sm::Layout& target, const Shards& sources) {
  const sm::ReshardPlan plan = sm::plan_reshard(source, target, kValue).value();
  Shards shards;
  for (std::size_t i = 0; i < target.shards().size(); ++i) {
    shards.emplace_back(static_cast<std::size_t>(plan.target_bytes(i) / kValue.size()), kUnwritten);
  }
  plan.run(std::vector<sm::ConstBytes>(sources.begin(), sources.end()),
           std::vector<sm::Bytes>(shards.begin(), shards.end()))
      .value();
  return shards;
}

TEST_CASE("known fault: a tiled buffer's size includes its tile padding") {
  Values host(18);
  std::iota(host.begin(), host.end(), 1);
  sm::ScatterOptions options;
  options.shards.formats.emplace_back().tiles = {{2, 2}};
  const sm::Layout layout = grid(1, 2, {3, 6});
  CHECK(scattered(layout, host, options) ==
        Shards{{1, 2, 7, 8, 3, 0, 9, 0, 13, 14, 0, 0, 15, 0, 0, 0},
               {4, 5, 10, 11, 6, 0, 12, 0, 16, 17, 0, 0, 18, 0, 0, 0}});

  Values enough(16, kUnwritten);
  Values short_by_one(15, kUnwritten);
  must_fail(sm::plan_scatter(layout, kValue, options).value().run(host, {enough, short_by_one}),
            sm::ErrorCode::kBufferMismatch, {"shard 1", "64"});
  CHECK(enough == Values(16, kUnwritten));
}

TEST_CASE("known fault: padded rows keep their values when flattened and cut again") {
  const sm::Layout rows =
      sm::layout_from_boxes({9}, {{0, {{0}, {3}}, {4}}, {1, {{3}, {3}}, {4}}, {2, {{6}, {3}}, {4}}})
          .value();
  std::vector<sm::ShardSpec> specs = {{0, {}, {6}}, {1, {}, {6}}};
  specs[0].pieces = {{{{0}, {3}}, {0}}, {{{3}, {2}}, {4}}};
  specs[1].pieces = {{{{5}, {1}}, {0}}, {{{6}, {3}}, {2}}};
  const sm::Layout halves = sm::layout_from_boxes({9}, specs).value();

  const Shards by_row = {{1, 2, 3, 0}, {4, 5, 6, 0}, {7, 8, 9, 0}};
  const Shards by_half = {{1, 2, 3, 0, 4, 5}, {6, 0, 7, 8, 9, 0}};
  CHECK(resharded(rows, halves, by_row) == by_half);
  CHECK(resharded(halves, rows, by_half) == by_row);
}

TEST_CASE("known fault: flat slices meet a weight's parts in the weight's own indices") {
  const sm::Layout slices =
      sm::layout_from_flat_ranges({4, 3}, {{0, {0, 4}}, {1, {4, 4}}, {2, {8, 4}}}).value();
  const Shards by_slice = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  const Shards by_half = {{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, 11}};
  CHECK(resharded(slices, grid(2, 1, {4, 3}), by_slice) == by_half);
  CHECK(resharded(grid(2, 1, {4, 3}), slices, by_half) == by_slice);
}

TEST_CASE("known fault: two ranks that share a block both get its scale") {
  const std::vector<sm::ShardSpec> specs = {{0, {{0}, {2}}}, {1, {{1}, {2}}}};
  must_fail(sm::layout_from_boxes({3}, specs), sm::ErrorCode::kOverlap, {"[1,2)"});
  sm::BoxLayoutOptions options;
  options.cut_overlaps = true;
  const sm::Layout layout = sm::layout_from_boxes({3}, specs, options).value();
  CHECK(scattered(layout, {10, 11, 12}) == Shards{{10, 11}, {11, 12}});
}

}  // namespace
}  // namespace checkpoint_faults
}  // namespace test
