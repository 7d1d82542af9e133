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
  refuses({sm::kMaxShards, std::vector<sm::FusedPart>(5)}, "5 parts on 4194304 ranks", kLimit);
  must_fail(sm::make_layout(sm::FusedSharding::gate_up(2, 6), {12, -1}), kInvalid, {"-1"});
}
