// SPDX-License-Identifier: Apache-2.0
// Blocks that are dealt round the devices.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "support/plan_checks.hpp"

namespace block_cyclic_tests {
namespace {

namespace kit = sm::testing;
using sm::BlockCyclicSharding;
using Values = std::vector<std::int32_t>;
using Shards = std::vector<Values>;

constexpr std::int32_t kPadding = -1;

// Of a tensor whose elements count up from 0. A gather of the shards must give it back.
Shards scattered(const sm::Layout& layout) {
  constexpr sm::Element kValue = sm::Element::of<std::int32_t>();
  Values host(static_cast<std::size_t>(sm::element_count(layout.shape())));
  std::iota(host.begin(), host.end(), 0);
  sm::ScatterOptions options;
  options.padding = sm::Padding::of(kPadding);
  const sm::ScatterPlan plan = sm::plan_scatter(layout, kValue, options).value();
  Shards shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    shards.emplace_back(static_cast<std::size_t>(plan.shard_bytes(i) / kValue.size()), -2);
  }
  const std::vector<sm::Bytes> views(shards.begin(), shards.end());
  plan.run(host, views).value();
  Values gathered(host.size(), -2);
  sm::plan_gather(layout, kValue).value().run(views, gathered).value();
  REQUIRE(gathered == host);
  return shards;
}

Shards dealt_one_element_at_a_time(const BlockCyclicSharding& sharding, const sm::Dims& shape) {
  const std::int64_t devices = sharding.device_count;
  const std::int64_t block_size = sm::element_count(sharding.block);
  const auto blocks_in = [&](std::size_t dim) {
    return (shape[dim] + sharding.block[dim] - 1) / sharding.block[dim];
  };
  std::int64_t block_count = 1;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) block_count *= blocks_in(dim);
  const std::int64_t room = (block_count + devices - 1) / devices * block_size;
  Shards shards(static_cast<std::size_t>(devices),
                Values(static_cast<std::size_t>(room), kPadding));
  for (std::int32_t element = 0; element < sm::element_count(shape); ++element) {
    const sm::Dims index = sm::unflatten_index(element, shape);
    std::int64_t block = 0;
    std::int64_t in_block = 0;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      block = block * blocks_in(dim) + index[dim] / sharding.block[dim];
      in_block = in_block * sharding.block[dim] + index[dim] % sharding.block[dim];
    }
    shards[static_cast<std::size_t>(block % devices)]
          [static_cast<std::size_t>(block / devices * block_size + in_block)] = element;
  }
  return shards;
}

TEST_CASE("blocks are dealt in row-major order, and padded at the edges") {
  CHECK(scattered(sm::make_layout(BlockCyclicSharding{{2, 2}, 4}, {5, 3}).value()) ==
        Shards{{0, 1, 3, 4, 12, 13, -1, -1},
               {2, -1, 5, -1, 14, -1, -1, -1},
               {6, 7, 9, 10, -1, -1, -1, -1},
               {8, -1, 11, -1, -1, -1, -1, -1}});
}

TEST_CASE("dealt blocks are where a per-element rule puts them") {
  test::for_each_seed(600, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    kit::RandomOptions bounds;
    bounds.min_rank = 1;
    bounds.max_elements = 300;
    const sm::Dims shape = kit::random_shape(choices, bounds);
    BlockCyclicSharding sharding{{}, choices.size(1, 9)};
    while (sharding.block.size() < shape.size()) sharding.block.push_back(choices.size(1, 5));
    const sm::Layout layout = sm::make_layout(sharding, shape).value();
    INFO(sm::to_string(layout));
    kit::check_invariants(layout).value();
    REQUIRE(scattered(layout) == dealt_one_element_at_a_time(sharding, shape));
  });
}

TEST_CASE("blocks that cannot be dealt are refused with their values") {
  const auto refuses = [](const BlockCyclicSharding& sharding, const sm::Dims& shape,
                          std::string_view message,
                          sm::ErrorCode code = sm::ErrorCode::kInvalidArgument) {
    test::must_fail(sm::make_layout(sharding, shape), code, {message});
  };
  constexpr sm::ErrorCode kLimit = sm::ErrorCode::kLimitExceeded;
  refuses({{2}, 4}, {5, 3}, "rank 1 cannot cut shape [5,3]");
  refuses({{2, 0}, 4}, {5, 3}, "block [2,0]");
  refuses({{2, 2}, 0}, {5, 3}, "device count is 0");
  refuses({{}, 1}, {}, "scalar");
  refuses({{2}, 1}, {-5}, "-5");
  refuses({{1}, sm::kMaxShards + 1}, {5}, "4194305", kLimit);
  refuses({{1, 1}, 4}, {1 << 20, 1 << 20}, "1099511627776 blocks", kLimit);
  refuses({{1, sm::kMaxBytes}, 1}, {2, 1}, "2^62", kLimit);
}

}  // namespace
}  // namespace block_cyclic_tests
