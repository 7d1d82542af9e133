// SPDX-License-Identifier: Apache-2.0
// The cases of conformance/known_faults.tsv that arise in PyTorch's notations.

#include "helpers.hpp"

TEST_CASE("known fault: the global shape is not one shard times the device count") {
  std::vector<sm::LocalShape> shards = {{0, {3, 2}}, {1, {3, 2}}, {2, {3, 2}}, {3, {1, 2}}};
  CHECK(sm::layout_from_stack(shards).value().shape() == sm::Dims{10, 2});
  shards[3].shape = {3, 2};
  sm::StackOptions options;
  options.padded = true;
  must_fail(sm::layout_from_stack(shards, options), kInvalid, {"ambiguous", "9 to 12"});
}

TEST_CASE("known fault: a declared shape keeps the tail that no shard covers") {
  const std::vector<sm::ShardSpec> shards = {{0, {{0}, {2}}}, {1, {{2}, {2}}}};
  must_fail(sm::layout_from_boxes({6}, shards), ErrorCode::kGap, {"[4,6)"});
  CHECK(sm::bounding_shape(shards).value() == sm::Dims{4});
  const sm::Layout partial = sm::layout_from_boxes({6}, shards, {/*allow_gaps=*/true}).value();
  CHECK(partial.shape() == sm::Dims{6});
  must_fail(sm::plan_gather(partial, sm::Element::bytes(1)), ErrorCode::kGap, {"[4,6)"});
}

TEST_CASE("known fault: an empty shard does not displace a real one") {
  const auto layout = dtensor_layout({2, 2}, "[Shard(0), Shard(0)]", {2});
  CHECK(holdings(layout) == "0:[0,1) 1:[2,2) 2:[1,2) 3:[2,2)");
  for (const sm::Shard& shard : layout->shards()) CHECK(shard.replica == 0);
  CHECK(round_trip(layout) == Buffers{{0}, {}, {1}, {}});
}

TEST_CASE("known fault: trailing empty shards lie at the end of the table") {
  CHECK(holdings(sm::make_layout(Embedding::row_wise(7), {10, 2})) ==
        "0:[0,2)x[0,2) 1:[2,4)x[0,2) 2:[4,6)x[0,2) 3:[6,8)x[0,2) 4:[8,10)x[0,2) "
        "5:[10,10)x[0,2) 6:[10,10)x[0,2)");
}

TEST_CASE("known fault: two mesh dims cut one uneven dim one after the other") {
  CHECK(round_trip(dtensor_layout({2, 4}, "[Shard(0), Shard(0)]", {2})) ==
        Buffers{{0}, {}, {}, {}, {1}, {}, {}, {}});
  CHECK(holdings(dtensor_layout({2, 2}, "[Shard(0), Shard(0)]", {10})) ==
        "0:[0,3) 1:[3,5) 2:[5,8) 3:[8,10)");
}

TEST_CASE("known fault: a strided shard whose second cut is uneven") {
  CHECK(round_trip(dtensor_layout({2, 2}, "[_StridedShard(0, split_factor=2), Shard(0)]", {6})) ==
        Buffers{{0, 1}, {3, 4}, {2}, {5}});
}

TEST_CASE("known fault: column shards on a permutation of the ranks") {
  sm::EmbeddingOptions options;
  options.ranks = {3, 1, 0, 2};
  const auto layout = sm::make_layout(Embedding::column_wise_sizes({1, 1, 1, 1}), {2, 4}, options);
  CHECK(holdings(layout) == "3:[0,2)x[0,1) 1:[0,2)x[1,2) 0:[0,2)x[2,3) 2:[0,2)x[3,4)");
  CHECK(round_trip(layout) == Buffers{{0, 4}, {1, 5}, {2, 6}, {3, 7}});
}

TEST_CASE("known fault: table-row-wise shards that the runtime dropped") {
  const auto plan = sm::make_layout(Embedding::table_row_wise(0, 4), {8, 4});
  REQUIRE(holdings(plan) == "0:[0,2)x[0,4) 1:[2,4)x[0,4) 2:[4,6)x[0,4) 3:[6,8)x[0,4)");
  must_fail(sm::layout_from_boxes({8, 4}, {{0, plan->shards()[0].box}, {1, plan->shards()[1].box}}),
            ErrorCode::kGap, {"[4,8)x[0,4)", "16 of 32"});
}

static Buffers resharded(const sm::Layout& source, const sm::Layout& target, const Buffers& held) {
  const sm::ReshardPlan plan = sm::plan_reshard(source, target, sm::Element::bytes(1)).value();
  Buffers shards;
  for (std::size_t i = 0; i < target.shards().size(); ++i) {
    shards.emplace_back(static_cast<std::size_t>(plan.target_bytes(i)), std::uint8_t{0xee});
  }
  plan.run(std::vector<sm::ConstBytes>(held.begin(), held.end()),
           std::vector<sm::Bytes>(shards.begin(), shards.end()))
      .value();
  return shards;
}

TEST_CASE("known fault: fused parts that are cut unevenly") {
  const sm::FusedPart kv{3, 1, false, {2, 1}};
  const sm::Layout uneven =
      sm::make_layout(sm::FusedSharding{2, {{6, 1, false, {4, 2}}, kv, kv}}, {12}).value();
  const sm::Layout even = sm::make_layout(sm::FusedSharding::qkv(3, 6, 3, 1), {12}).value();
  const Buffers sources = {{0, 1, 2, 3, 6, 7, 9, 10}, {4, 5, 8, 11}};
  const Buffers targets = {{0, 1, 6, 9}, {2, 3, 7, 10}, {4, 5, 8, 11}};
  CHECK(round_trip(uneven) == sources);
  CHECK(resharded(uneven, even, sources) == targets);
  CHECK(resharded(even, uneven, targets) == sources);
}

TEST_CASE("known fault: QKV by group, with fewer KV heads than ranks") {
  const sm::Layout grouped = sm::make_layout(sm::GroupedQkvSharding{4, 4, 2, 1}, {8}).value();
  const sm::Layout in_turn = sm::make_layout(sm::FusedSharding::qkv(4, 4, 2, 1), {8}).value();
  const Buffers sources = {{0, 1}, {10, 20}, {2, 3}, {11, 21}};
  const Buffers targets = {{0, 10, 20}, {1, 10, 20}, {2, 11, 21}, {3, 11, 21}};
  CHECK(resharded(grouped, in_turn, sources) == targets);
  CHECK(resharded(in_turn, grouped, targets) == sources);
}

TEST_CASE("known fault: the sizes of a 4-bit table's shards") {
  const auto table = sm::make_layout(Embedding::column_wise({0, 1}), {4, 16});
  REQUIRE(holdings(table) == "0:[0,4)x[0,8) 1:[0,4)x[8,16)");
  sm::QuantizedOptions options;
  options.scale_bias_bytes = 0;
  const auto stored = sm::make_quantized_layout(*table, 4, options);
  CHECK(holdings(stored) == "0:[0,4)x[0,4) 1:[0,4)x[4,8)");
  const Buffers expected = {{0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27},
                            {4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31}};
  CHECK(round_trip(stored) == expected);
  CHECK(round_trip(*table, counting_bytes(32), sm::Element::bits(4)) == expected);
}

TEST_CASE("known fault: a 4-bit array with no strides is dense, and may be cut inside a byte") {
  const sm::Layout layout = dtensor_layout({2}, "Shard(0)", {6}).value();
  const Buffers packed = {{0xe1, 0x03}, {0x5c, 0x0a}};
  CHECK(round_trip(layout, {0xe1, 0xc3, 0xa5}, sm::Element::bits(4)) == packed);
  sm::HostOptions options;
  options.host.one_element_per_byte = true;
  CHECK(round_trip(layout, {0x1, 0xe, 0x3, 0xc, 0x5, 0xa}, sm::Element::bits(4), options) ==
        packed);
}
