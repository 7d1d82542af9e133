// SPDX-License-Identifier: Apache-2.0
// Which replica is read, and the resharding cases of known_faults.tsv.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "reshard/cases.hpp"

namespace test {
namespace {

Integers counting(std::int64_t first, std::int64_t count, std::int64_t step = 1) {
  Integers values;
  for (std::int64_t i = 0; i < count; ++i) values.push_back(first + i * step);
  return values;
}

Integers shards_read(const sm::Layout& source, const sm::Layout& target) {
  const sm::ReshardPlan plan = sm::plan_reshard(source, target, kByte).value();
  Integers shards;
  for (const sm::Transfer transfer : plan.transfers()) {
    shards.push_back(static_cast<std::int64_t>(transfer.source_shard));
  }
  return shards;
}

// Of those ranks that send anything.
Integers bytes_sent(const sm::Layout& source, const sm::Layout& target) {
  const sm::ReshardPlan plan = sm::plan_reshard(source, target, kByte).value();
  Integers sent;
  for (const sm::RankTraffic& rank : plan.traffic()) {
    if (rank.sent_bytes > 0) sent.push_back(rank.sent_bytes);
  }
  return sent;
}

// One character is one element.
std::vector<std::string> resharded(const sm::Layout& source, const sm::Layout& target,
                                   const std::vector<std::string>& shards) {
  const sm::ReshardPlan plan = sm::plan_reshard(source, target, kByte).value();
  std::vector<std::string> results;
  for (std::size_t i = 0; i < target.shards().size(); ++i) {
    results.emplace_back(static_cast<std::size_t>(plan.target_bytes(i)), '?');
  }
  plan.run(std::vector<sm::ConstBytes>(shards.begin(), shards.end()),
           std::vector<sm::Bytes>(results.begin(), results.end()))
      .value();
  return results;
}

TEST_CASE("a replica on the target's own device is read before one on its rank") {
  const sm::Layout copies = on_ranks(hlo("{replicated}", {4, 1}, 4), {0, 0, 1, 1});
  const sm::Layout reversed = sm::layout_from_boxes({4, 1}, {{3, {{0, 0}, {1, 1}}},
                                                             {2, {{1, 0}, {1, 1}}},
                                                             {1, {{2, 0}, {1, 1}}},
                                                             {9, {{3, 0}, {1, 1}}}})
                                  .value();
  const Integers read = shards_read(copies, on_ranks(reversed, {1, 1, 0, 0}));
  CHECK(Integers(read.begin(), read.end() - 1) == Integers{3, 2, 1});
  CHECK(read[3] < 2);

  // In PyTorch's notations, only the placement tells a rank's devices apart.
  const sm::Placement cpu{0, sm::DeviceType::kCpu};
  const sm::Placement gpu0{0, sm::DeviceType::kCuda, 0};
  const sm::Placement gpu1{0, sm::DeviceType::kCuda, 1};
  const sm::ShardSpec whole{0, {{0}, {4}}};
  const sm::Layout thrice = sm::layout_from_boxes({4}, {whole, whole, whole}).value();
  CHECK(shards_read(thrice.with_placements({cpu, gpu0, gpu1}).value(),
                    thrice.with_placements({gpu1, cpu, gpu0}).value()) == Integers{2, 0, 1});
}

TEST_CASE("remote reads are spread evenly over the replicas") {
  const sm::Dims shape = {8, 8};
  const sm::Layout copies = hlo("{replicated}", shape, 4);
  SECTION("to other ranks") {
    CHECK(bytes_sent(copies, on_ranks(grid(8, 1, shape), counting(4, 8))) == Integers(4, 16));
  }
  SECTION("when the world grows") {
    CHECK(bytes_sent(copies, hlo("{replicated}", shape, 8)) == Integers(4, 64));
  }
  SECTION("when every second reader has a copy") {
    CHECK(bytes_sent(on_ranks(copies, counting(0, 4, 2)), grid(8, 1, shape)) == Integers(4, 8));
  }
  SECTION("when a tile's readers are a column of a grid") {
    CHECK(bytes_sent(hlo("{devices=[1,4,2]<=[8] last_tile_dim_replicate}", shape, 8),
                     on_ranks(grid(4, 4, shape), counting(8, 16))) == Integers(8, 8));
  }
  SECTION("by bytes, not by transfers") {
    const sm::Layout uneven = table(sm::EmbeddingSharding::row_wise_sizes({4, 1, 1, 2}), shape);
    CHECK(bytes_sent(hlo("{replicated}", shape, 2), on_ranks(uneven, counting(2, 4))) ==
          Integers(2, 32));
  }
  SECTION("when the same ranks hold several tiles, each with one reader") {
    const sm::Layout far = on_ranks(grid(1, 1, shape), {2});
    CHECK(bytes_sent(on_ranks(hlo("{devices=[4,1,2]<=[8] last_tile_dim_replicate}", shape, 8),
                              {0, 1, 0, 1, 0, 1, 0, 1}),
                     far) == Integers(2, 32));
    CHECK(
        bytes_sent(on_ranks(hlo("{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}", shape, 8),
                            {0, 0, 0, 0, 1, 1, 1, 1}),
                   far) == Integers(2, 32));
  }
}

TEST_CASE("a tile with too many readers to list is still spread, the same way on every rank") {
  const sm::Dims shape = {200, 4};
  const sm::Layout source = hlo("{devices=[1,4,4]<=[16] last_tile_dim_replicate}", shape, 16);
  const sm::Layout target = on_ranks(grid(200, 4, shape), counting(16, 800));
  const Integers sent = bytes_sent(source, target);
  REQUIRE(sent.size() == 16);
  CHECK(*std::max_element(sent.begin(), sent.end()) <= 53);
  for (const std::int64_t rank : counting(0, 16)) {
    CHECK(sm::plan_reshard(source, target, kByte, part_of(rank)).value().traffic()[0].sent_bytes ==
          sent[static_cast<std::size_t>(rank)]);
  }
}

TEST_CASE("equal layouts give the same choice, however they were built") {
  const sm::Layout source = hlo("{devices=[2,1,3]5,0,3,2,4,1 last_tile_dim_replicate}", {6, 6}, 6);
  const sm::Layout target = hlo("{devices=[3,2]<=[2,3]T(1,0)}", {6, 6}, 6);
  const auto from_boxes = [](const sm::Layout& layout) {
    std::vector<sm::ShardSpec> shards;
    for (const sm::Shard& shard : layout.shards()) shards.emplace_back(shard.device, shard.box);
    return sm::layout_from_boxes(layout.shape(), shards).value();
  };
  CHECK(shards_read(source, on_ranks(target, counting(6, 6))) ==
        shards_read(from_boxes(source), on_ranks(from_boxes(target), counting(6, 6))));
}

TEST_CASE("many replicas on both sides are matched without comparing all pairs") {
  const sm::Layout copies = hlo("{replicated}", {4}, 10000);
  CHECK(bytes_sent(copies, on_ranks(copies, counting(5000, 10000))) == Integers(5000, 4));
}

TEST_CASE("known fault reshard-replicas: ranks that each repeat one head are not full copies") {
  const sm::Layout tp8 = hlo("{devices=[4,2]<=[8] last_tile_dim_replicate}", {4}, 8);
  const sm::Layout tp1 = hlo("{replicated}", {4}, 1);
  const Integers read = shards_read(tp8, tp1);
  REQUIRE(read.size() == 4);
  for (std::size_t head = 0; head < 4; ++head) CHECK(read[head] / 2 == static_cast<int>(head));
  CHECK(resharded(tp8, tp1, {"0", "0", "1", "1", "2", "2", "3", "3"})[0] == "0123");

  const sm::Layout rank0 = sm::layout_from_boxes({4}, {{0, tp8.shards()[0].box}}, {true}).value();
  must_fail(sm::plan_reshard(rank0, tp1, kByte), sm::ErrorCode::kGap, {"[1,4)"});
}

TEST_CASE("known fault reshard-replicas,fused-axis: more ranks than heads, and a fused axis") {
  using Texts = std::vector<std::string>;
  const sm::Layout tp4 = sm::make_layout(sm::FusedSharding{4, {{2, 1, true}}}, {2}).value();
  CHECK(resharded(hlo("{replicated}", {2}, 1), tp4, {"01"}) == Texts{"0", "0", "1", "1"});

  const sm::Layout tp1 = hlo("{replicated}", {8}, 1);
  const sm::Layout tp2 = sm::make_layout(sm::FusedSharding{2, {{2}, {2}, {4}}}, {8}).value();
  CHECK(resharded(tp1, tp2, {"01234567"}) == Texts{"0245", "1367"});
  CHECK(resharded(tp2, tp1, {"0245", "1367"}) == Texts{"01234567"});
}

}  // namespace
}  // namespace test
