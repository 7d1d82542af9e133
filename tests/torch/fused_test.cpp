// SPDX-License-Identifier: Apache-2.0
#include "helpers.hpp"

TEST_CASE("each rank holds its share of every fused part") {
  CHECK(round_trip(sm::make_layout(sm::FusedSharding::gate_up(2, 2, -1), {2, 4})) ==
        Buffers{{0, 2, 4, 6}, {1, 3, 5, 7}});
  CHECK(holdings(sm::make_layout(sm::FusedSharding::qkv(4, 4, 2, 3), {24})) ==
        "0:[0,3)+[12,15)+[18,21) 1:[3,6)+[12,15)+[18,21) "
        "2:[6,9)+[15,18)+[21,24) 3:[9,12)+[15,18)+[21,24)");
  CHECK(holdings(sm::make_layout(sm::FusedSharding{2, {{0}, {2}}}, {2})) == "0:[0,1) 1:[1,2)");
}

TEST_CASE("ranks that repeat a whole head are replicas") {
  const sm::Layout cache =
      sm::make_layout(sm::FusedSharding{4, {{2, 1, true}}, 1}, {5, 2, 3}).value();
  Integers replicas;
  for (const sm::Shard& shard : cache.shards()) replicas.push_back(shard.replica);
  CHECK(replicas == Integers{0, 1, 0, 1});
}

TEST_CASE("fused layouts move the right bytes") {
  test::for_each_seed(40, [](std::uint64_t seed) {
    test::Random random(seed);
    const auto ranks = random.pick<std::int64_t>({1, 2, 4, 8});
    const auto kv_heads = random.pick<std::int64_t>({1, 2, 8});
    const std::int64_t head_size = random.between(1, 3);
    const std::int64_t dim = random.between(0, 1);
    sm::Dims shape = sm::Dims::filled(2, random.between(0, 5));
    shape[static_cast<std::size_t>(dim)] = (8 + 2 * kv_heads) * head_size;
    check_against_reference(
        sm::make_layout(sm::FusedSharding::qkv(ranks, 8, kv_heads, head_size, dim), shape).value(),
        random);
  });
}

TEST_CASE("a rank may hold any number of whole heads, or none") {
  const sm::FusedSharding sharding{3, {{3, 2, false, {2, 0, 1}}, {3}}};
  CHECK(holdings(sm::make_layout(sharding, {9})) == "0:[0,4)+[6,7) 1:[7,8) 2:[4,6)+[8,9)");
}

TEST_CASE("the ranks' shares of grouped QKV, end to end, are the groups") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t groups = random.between(1, 4);
    const std::int64_t queries = random.between(1, 4);
    const std::int64_t head_size = random.between(1, 4);
    std::vector<std::uint8_t> stored;
    const auto store_head = [&](std::int64_t head) {
      for (std::int64_t i = 0; i < 2 * head_size; ++i) {
        stored.push_back(static_cast<std::uint8_t>(2 * head * head_size + i));
      }
    };
    for (std::int64_t group = 0; group < groups; ++group) {
      for (std::int64_t query = 0; query < queries; ++query) store_head(group * queries + query);
      store_head(groups * queries + group);
      store_head(groups * queries + groups + group);
    }
    const std::int64_t rows = groups * (queries + 2) * head_size;
    std::int64_t ranks = random.between(1, rows);
    while (rows % ranks != 0) --ranks;
    const sm::GroupedQkvSharding sharding{ranks, groups * queries, groups, head_size, -2};
    std::vector<std::uint8_t> joined;
    for (const auto& shard : round_trip(sm::make_layout(sharding, {rows, 2}))) {
      CHECK(shard.size() * static_cast<std::size_t>(ranks) == stored.size());
      joined.insert(joined.end(), shard.begin(), shard.end());
    }
    CHECK(joined == stored);
  });
}

TEST_CASE("groups of QKV that do not fit are refused with their values") {
  const auto refuses = [](const sm::GroupedQkvSharding& sharding, std::string_view message) {
    must_fail(sm::make_layout(sharding, {8}), kInvalid, {message});
  };
  refuses({2, 4, 3, 1}, "4 query heads and 3 KV heads of size 1 do not make equal groups");
  refuses({2, 4, 0, 1}, "0 KV heads");
  refuses({2, 4, 2, 2}, "do not add up to the extent 8");
  refuses({2, INT64_MAX, 1, 2}, "do not add up");
  refuses({3, 4, 2, 1}, "equally among 3 ranks");
  refuses({0, 4, 2, 1}, "world size is 0");
  refuses({2, 4, 2, 1, 1}, "no dim 1");
  must_fail(sm::make_layout(sm::GroupedQkvSharding{1, 1 << 30, 1 << 30}, {std::int64_t{3} << 30}),
            kLimit, {"boxes"});
}

TEST_CASE("fused parts that do not fit are refused with their values") {
  const auto refuses = [](const sm::FusedSharding& sharding, std::string_view message,
                          ErrorCode code = kInvalid) {
    must_fail(sm::make_layout(sharding, {12}), code, {message});
  };
  refuses(sm::FusedSharding::qkv(4, 2, 2, 2), "2 heads of part 0 cannot be shared equally among 4");
  refuses(sm::FusedSharding::qkv(4, 4, 3, 1), "3 heads of part 1 cannot be shared or repeated");
  refuses(sm::FusedSharding::gate_up(2, 4), "add up to 8, but dim 0 has extent 12");
  refuses(sm::FusedSharding::gate_up(2, 6, 1), "no dim 1");
  refuses(sm::FusedSharding::gate_up(0, 6), "world size is 0");
  refuses(sm::FusedSharding::gate_up(9, 1536), "the 1536 indices of part 0 cannot be shared");
  refuses({2, {{-6, -2}}}, "-6 heads of size -2");
  refuses({2, {}}, "0 parts");
  refuses({2, {{12, 1, false, {12}}}}, "part 0 has 1 counts of heads for 2 ranks");
  refuses({2, {{12, 1, false, {7, 4}}}}, "hold 11 of the 12 heads");
  refuses({2, {{12, 1, false, {7, 6}}}}, "rank 1 cannot hold 6 heads");
  refuses({2, {{12, 1, false, {-1, 13}}}}, "rank 0 cannot hold -1 heads");
  refuses({sm::kMaxShards, std::vector<sm::FusedPart>(5)}, "5 parts on 4194304 ranks", kLimit);
  must_fail(sm::make_layout(sm::FusedSharding::gate_up(2, 6), {12, -1}), kInvalid, {"-1"});
}
