// SPDX-License-Identifier: Apache-2.0
// The cases of conformance/known_faults.tsv that are stated in XLA's or JAX's terms.

#include <cstring>
#include <numeric>

#include "shardmath/plans.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

using Values = std::vector<std::int32_t>;
using ShardValueLists = std::vector<Values>;

constexpr sm::Element kInt32 = sm::Element::of<std::int32_t>();

Values counting(std::size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

ShardValueLists scattered(const sm::Layout& layout, const Values& host,
                          const sm::ScatterOptions& options = {}) {
  const sm::ScatterPlan plan = plan_scatter(layout, kInt32, options).value();
  ShardValueLists shards(layout.shards().size());
  std::vector<sm::Bytes> buffers;
  for (Values& shard : shards) {
    shard.assign(static_cast<std::size_t>(plan.shard_bytes(buffers.size()) / 4), -1);
    buffers.emplace_back(shard);
  }
  plan.run(host, buffers).value();
  return shards;
}

// What is not written stays -1. A plan that reads a shard given as {} fails.
Values gathered(const sm::GatherPlan& plan, const ShardValueLists& shards) {
  Values host(static_cast<std::size_t>(plan.host_bytes() / 4), -1);
  plan.run(std::vector<sm::ConstBytes>(shards.begin(), shards.end()), host).value();
  return host;
}

TEST_CASE("known fault: the short last shard has a row stride of its own") {
  sm::ScatterOptions options;
  options.shards.padded = false;
  const sm::Layout layout = hlo_layout("{devices=[1,2]<=[2]}", {3, 9}, 2);
  CHECK(scattered(layout, counting(27), options) ==
        ShardValueLists{{0, 1, 2, 3, 4, 9, 10, 11, 12, 13, 18, 19, 20, 21, 22},
                        {5, 6, 7, 8, 14, 15, 16, 17, 23, 24, 25, 26}});
}

TEST_CASE("known fault: the global shape is not one shard's times the device count") {
  const sm::Sharding rows = hlo("{devices=[4,1]<=[4]}");
  sm::CpuShardOptions options;
  options.padded = false;
  const std::vector<Integers> shapes{{3, 2}, {3, 2}, {3, 2}, {1, 2}};
  CHECK(sm::to_string(layout_from_cpu_shards(rows, shapes, 4, options).value().shape()) ==
        "[10,2]");

  const sm::ShapeRange range =
      global_shape_range(rows, std::vector<Integers>(4, {3, 2}), 4).value();
  CHECK_FALSE(range.is_exact());
  CHECK(sm::to_string(range.smallest) == "[9,2]");
  CHECK(sm::to_string(range.largest) == "[12,2]");
}

TEST_CASE("known fault: a device order with a long cycle is not confused with its inverse") {
  const sm::Layout layout = hlo_layout("{devices=[1,4]3,1,0,2}", {2, 4}, 4);
  const ShardValueLists shards{{2, 6}, {1, 5}, {3, 7}, {0, 4}};
  CHECK(scattered(layout, counting(8)) == shards);
  CHECK(gathered(plan_gather(layout, kInt32).value(), shards) == counting(8));
}

TEST_CASE("known fault: two mesh axes on one dim both count") {
  const auto sharding = sm::parse_named_sharding("row=2,col=4 P(('row', 'col'))").value();
  const sm::Layout layout = make_layout(sharding, {8}).value();
  const ShardValueLists shards{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};
  CHECK(scattered(layout, counting(8)) == shards);
  CHECK(gathered(plan_gather(layout, kInt32).value(), shards) == counting(8));
}

TEST_CASE("known fault: on several hosts, local shards land in their own slots") {
  const sm::Layout layout = hlo_layout("{devices=[8]<=[8]}", {8}, 8);
  sm::GatherOptions options;
  options.addressable_devices = Integers{4, 5, 6, 7};
  CHECK(scattered(layout, counting(8), {options, {}}) ==
        ShardValueLists{{-1}, {-1}, {-1}, {-1}, {4}, {5}, {6}, {7}});
  must_fail(plan_gather(layout, kInt32, options), Code::kGap, {"[0,4)"});

  options.allow_missing = true;
  const sm::GatherPlan plan = plan_gather(layout, kInt32, options).value();
  CHECK(gathered(plan, {{}, {}, {}, {}, {4}, {5}, {6}, {7}}) == Values{-1, -1, -1, -1, 4, 5, 6, 7});
  Values times_missing(8);
  for (const sm::Box& box : plan.missing()) {
    for (auto i = box.offset[0]; i < box.end(0); ++i) ++times_missing[static_cast<std::size_t>(i)];
  }
  CHECK(times_missing == Values{1, 1, 1, 1, 0, 0, 0, 0});
}

TEST_CASE("known fault: a gather needs one replica of each tile and no all-gather") {
  const sm::Layout layout =
      hlo_layout("{devices=[1,4,2]<=[2,4]T(1,0) last_tile_dim_replicate}", {2, 4}, 8);
  Values bytes_read_from_pair(4);
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    const auto pair = static_cast<std::int32_t>(request.shard % 4);
    const Values column{pair, pair + 4};
    REQUIRE(request.byte_offset == 0);
    REQUIRE(request.destination.size() == 8);
    std::memcpy(request.destination.data(), column.data(), 8);
    bytes_read_from_pair[request.shard % 4] += 8;
    return {};
  };
  Values host(8, -1);
  plan_gather(layout, kInt32).value().run(read, host).value();
  CHECK(host == counting(8));
  CHECK(bytes_read_from_pair == Values(4, 8));
}

TEST_CASE("known fault: host strides are honoured") {
  sm::ScatterOptions options;
  options.host.byte_strides = {4, 8};
  CHECK(scattered(hlo_layout("{devices=[1,2]<=[2]}", {2, 4}, 2), counting(8), options) ==
        ShardValueLists{{0, 2, 1, 3}, {4, 6, 5, 7}});
}

TEST_CASE("known fault: a negative host stride stays inside the buffer") {
  sm::ScatterOptions options;
  options.host.byte_strides = {-4};
  CHECK(scattered(hlo_layout("{devices=[2]<=[2]}", {8}, 2), counting(8), options) ==
        ShardValueLists{{7, 6, 5, 4}, {3, 2, 1, 0}});
}

}  // namespace
}  // namespace xla_test
