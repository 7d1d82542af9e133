// SPDX-License-Identifier: Apache-2.0
// Shardings from plain fields: validation, the canonical form, equality and hashing.

#include <unordered_set>

#include "shardmath/testing.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

Integers devices_of(const sm::Sharding& sharding) {
  Integers devices;
  for (std::int64_t i = 0; i < sharding.device_count(); ++i) {
    devices.push_back(sharding.device_at(i));
  }
  return devices;
}

TEST_CASE("fields give the sharding that the text gives") {
  CHECK(sm::Sharding::replicated() == hlo("{replicated}"));
  CHECK(sm::Sharding::unknown() == hlo("{unknown}"));
  CHECK(sm::Sharding::manual() == hlo("{manual}"));
  CHECK(sm::Sharding::unreduced() == hlo("{unreduced}"));
  CHECK(sm::Sharding::maximal(3).value() == hlo("{maximal device=3}"));
  CHECK(sm::Sharding::tiled({1, 1}, {3}).value() == hlo("{maximal device=3}"));
  CHECK(sm::Sharding::iota({2, 4}).value() == hlo("{devices=[2,4]<=[8]}"));
  CHECK(sm::Sharding::tuple({sm::Sharding::manual()}).value() == hlo("{{manual}}"));
  CHECK(sm::Sharding::manual().with_group({7, true}).value() == hlo("{manual shard_like 7}"));

  const auto tiled = sm::Sharding::iota({2, 1, 2}, {2, 2}, {1, 0}, {Kind::kReplicated}).value();
  CHECK(tiled == hlo("{devices=[2,1,2]0,2,1,3 last_tile_dim_replicate}"));
  CHECK(tiled.kind() == Kind::kTiled);
  CHECK(sm::to_string(tiled.tile_dims()) == "[2,1,2]");
  CHECK(sm::to_string(tiled.tiles_per_dim()) == "[2,1]");
  CHECK(devices_of(tiled) == Integers{0, 2, 1, 3});
}

TEST_CASE("fields that do not fit each other are refused with their values") {
  const Code invalid = Code::kInvalidArgument;
  must_fail(sm::Sharding::maximal(-2), invalid, {"-2", "negative"});
  must_fail(sm::Sharding::tiled({2}, {}), invalid, {"at least one device"});
  must_fail(sm::Sharding::tiled({}, {0}), invalid, {"at least one tile dim"});
  must_fail(sm::Sharding::tiled({3}, {5, 1, 5}), invalid, {"device 5", "twice"});
  must_fail(sm::Sharding::tiled({2, 2}, {0, 1, 2}), invalid, {"[2,2]", "4", "3"});
  must_fail(sm::Sharding::tiled({-1, -2}, {0, 1}), invalid, {"[-1,-2]", "positive"});
  must_fail(sm::Sharding::tiled({2}, {0, 1}, {Kind::kManual, Kind::kManual}), invalid,
            {"2 subgroups", "[2]"});
  must_fail(sm::Sharding::tiled({1, 2}, {0, 1}, {Kind::kMaximal}), invalid, {"subgroup"});
  must_fail(sm::Sharding::iota({4}, {2, 2}, {0}), invalid, {"1 dims", "[2,2]"});
  must_fail(sm::Sharding::iota({4}, {2, 2}, {1, 1}), invalid, {"[1,1]"});
  must_fail(sm::Sharding::iota({4}, {2, 2}, {-1, 0}), invalid, {"[-1,0]"});
  must_fail(sm::Sharding::tuple({hlo("{manual}"), hlo("{}")}), invalid, {"element 1", "flat"});
  must_fail(hlo("{}").with_group({1}), invalid, {"tuple"});
  must_fail(hlo("{manual}").with_group({-4}), invalid, {"-4"});

  must_fail(sm::Sharding::iota(Integers(17, 1)), Code::kLimitExceeded, {"rank 17"});
  must_fail(sm::Sharding::iota(Integers(65, 1)), Code::kLimitExceeded, {"65", "64"});
  must_fail(sm::Sharding::iota({INT64_MAX, 2}), Code::kLimitExceeded, {"2^62"});
}

TEST_CASE("kinds and reductions have names") {
  std::string names;
  for (int kind = -1; kind <= 7; ++kind)
    names += to_string(static_cast<Kind>(kind)) + std::string(" ");
  CHECK(names == "unknown replicated maximal tuple tiled manual unknown unreduced unknown ");
  names.clear();
  for (int reduction = -1; reduction <= 3; ++reduction) {
    names += to_string(static_cast<sm::Reduction>(reduction)) + std::string(" ");
  }
  CHECK(names == "unknown sum max min unknown ");
}

TEST_CASE("a sharding that is derived from another leaves it and its copies as they were") {
  const sm::Sharding sums = hlo("{devices=[2,2]3,2,1,0 last_tile_dims={unreduced}}");
  const sm::Sharding tuple = sm::Sharding::tuple({sums}).value();
  CHECK(sums.with_group({1}).value().group() == sm::ShardGroup{1});
  CHECK(sums.with_reduction(sm::Reduction::kMax).value().reduction() == sm::Reduction::kMax);
  CHECK(to_string(tuple) == "{{devices=[2,2]3,2,1,0 last_tile_dims={unreduced}}}");
  CHECK(tuple.elements()[0] == sums);
}

TEST_CASE("the empty tuple is one value, however it was made") {
  const sm::Sharding made = sm::Sharding::tuple({}).value();
  for (const sm::Sharding& empty :
       {made, hlo("{}"), sm::parse_op_sharding(to_op_sharding(made)).value()}) {
    CHECK((empty == made && empty.hash() == made.hash() && empty.kind() == Kind::kTuple));
    CHECK((empty.elements().empty() && empty.device_count() == 0 && !empty.group()));
    CHECK(
        (empty.tile_dims().empty() && empty.tiles_per_dim().empty() && empty.subgroups().empty()));
    CHECK((empty.reduction() == sm::Reduction::kSum && to_string(empty) == "{}"));
    must_fail(empty.with_reduction(sm::Reduction::kMax), Code::kInvalidArgument, {"tuple"});
  }
}

// The right-hand sides are what jaxlib prints.
TEST_CASE("a sharding prints in XLA's canonical form") {
  const char* const pairs[][2] = {
      {"{devices=[60]<=[3,4,5]T(1,2,0)}", "{devices=[60]<=[3,20]T(1,0)}"},
      {"{devices=[4]<=[1,2,2]T(1,0,2)}", "{devices=[4]<=[4]}"},
      {"{devices=[4]0,1,2,3}", "{devices=[4]0,1,2,3}"},
      {"{devices=[1,1]<=[1]}", "{devices=[1,1]<=[1]}"},
      {"{devices=[2,1]<=[2] last_tile_dim_replicate}", "{devices=[2]<=[2]}"},
      {"{devices=[1,4]<=[4] last_tile_dim_replicate}", "{replicated}"},
      {"{devices=[2,2]<=[4] last_tile_dims={}}", "{devices=[2,2]<=[4]}"},
      {"{devices=[1,1,4]<=[4] last_tile_dims={replicated, manual}}", "{manual}"},
      {"{devices=[1,1,4]<=[4] last_tile_dims={manual, unreduced}}",
       "{devices=[1,4]<=[4] last_tile_dims={unreduced}}"},
      {"{devices=[2,2]3,1,2,0 last_tile_dim_replicate}",
       "{devices=[2,2]1,3,0,2 last_tile_dim_replicate}"},
      {"{devices=[2,3]<=[2,3]T(1,0) last_tile_dim_replicate}",
       "{devices=[2,3]0,1,3,2,4,5 last_tile_dim_replicate}"},
      {"{devices=[2,4]<=[2,2,2]T(2,1,0) last_tile_dim_replicate}",
       "{devices=[2,4]<=[4,2]T(1,0) last_tile_dim_replicate}"},
      {"{devices=[2,2,2]<=[8] last_tile_dims={replicated, manual}}",
       "{devices=[2,2,2]<=[2,2,2]T(0,2,1) last_tile_dims={manual, replicated}}"},
      {"{devices=[1,2,3]<=[2,3]T(1,0) last_tile_dims={unreduced, manual}}",
       "{devices=[1,3,2]0,4,3,2,1,5 last_tile_dims={manual, unreduced}}"},
      {"{shard_as 3 device=01 maximal}", "{maximal device=1 shard_as 3}"},
      {"{{manual},{manual},{manual},{manual},{manual},{unknown}}",
       "{{manual}, {manual}, {manual}, {manual}, {manual}, /*index=5*/{unknown}}"},
  };
  for (const auto& [given, printed] : pairs) CHECK(to_string(hlo(given)) == printed);
}

TEST_CASE("equality and hashing tell apart what XLA tells apart") {
  const char* const texts[] = {"{replicated}",
                               "{unknown}",
                               "{replicated shard_as 1}",
                               "{replicated shard_like 1}",
                               "{replicated shard_as 2}",
                               "{maximal device=0}",
                               "{maximal device=1}",
                               "{devices=[1]<=[1]}",
                               "{devices=[2]<=[2]}",
                               "{devices=[2]1,0}",
                               "{devices=[2,1]<=[2]}",
                               "{devices=[2,2]<=[4]}",
                               "{devices=[2,2]<=[2,2]T(1,0)}",
                               "{devices=[2,2]<=[4] last_tile_dim_replicate}",
                               "{devices=[2,2]<=[4] last_tile_dims={manual}}",
                               "{}",
                               "{{replicated}}",
                               "{{unknown}}"};
  std::unordered_set<std::size_t> hashes;
  for (const auto& a : texts) {
    hashes.insert(std::hash<sm::Sharding>()(hlo(a)));
    for (const auto& b : texts) CHECK((hlo(a) != hlo(b)) == (&a != &b));
  }
  CHECK(hashes.size() == std::size(texts));
}

TEST_CASE("an iota equals the list of its devices, and hashes and lays out alike") {
  test::for_each_seed(300, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    const Integers dims{choices.integer(2, 6), choices.integer(1, 6), choices.integer(1, 4)};
    const Integers permutation = choices.distinct(3, 3);
    const Integers strides{dims[1] * dims[2], dims[2], 1};
    Integers listed{0};
    for (const std::int64_t axis : permutation) {
      const auto dim = static_cast<std::size_t>(axis);
      Integers longer;
      for (const std::int64_t id : listed) {
        for (std::int64_t i = 0; i < dims[dim]; ++i) longer.push_back(id + i * strides[dim]);
      }
      listed = longer;
    }
    std::vector<Kind> subgroups(choices.index(3));
    for (Kind& kind : subgroups) {
      kind = choices.pick({Kind::kReplicated, Kind::kManual, Kind::kUnreduced});
    }

    const auto iota = sm::Sharding::iota(dims, dims, permutation, subgroups).value();
    const auto list = sm::Sharding::tiled(dims, listed, subgroups).value();
    CHECK(iota == list);
    CHECK(iota.hash() == list.hash());
    CHECK(devices_of(iota) == devices_of(list));
    const Integers shape(3 - subgroups.size(), 7);
    CHECK(holdings(make_layout(iota, shape, 144).value()) ==
          holdings(make_layout(list, shape, 144).value()));
  });
}

TEST_CASE("an iota of a billion devices is never expanded") {
  const std::string text = "{devices=[1000000000]<=[1000,1000000]T(1,0)}";
  const sm::Sharding huge = hlo(text);
  CHECK(to_string(huge) == text);
  CHECK(huge.device_at(1001) == 1000001);
  CHECK(sm::parse_op_sharding(to_op_sharding(huge)).value().hash() == huge.hash());
  must_fail(make_layout(huge, {8}, 1000000000), Code::kLimitExceeded, {"1000000000", "4194304"});
}

TEST_CASE("an HLO layout clamps its tiles and pads its buffers") {
  const sm::Layout uneven = hlo_layout("{devices=[4]3,1,0,2}", {5}, 4);
  CHECK(holdings(uneven) == "0/0 [4,5); 1/0 [2,4); 2/0 [5,5); 3/0 [0,2)");
  for (const sm::Shard& shard : uneven.shards()) CHECK(sm::to_string(shard.buffer_shape) == "[2]");

  CHECK(holdings(hlo_layout("{devices=[1,4]<=[4]}", {1, 2}, 4)) ==
        "0/0 [0,1)x[0,1); 1/0 [0,1)x[1,2); 2/0 [0,1)x[2,2); 3/0 [0,1)x[2,2)");
  CHECK(holdings(hlo_layout("{devices=[2,2]3,1,2,0 last_tile_dim_replicate}", {4}, 4)) ==
        "0/0 [2,4); 1/0 [0,2); 2/1 [2,4); 3/1 [0,2)");
  CHECK(holdings(hlo_layout("{devices=[2]9,5}", {4}, 10)) == "5/0 [2,4); 9/0 [0,2)");
  CHECK(holdings(hlo_layout("{maximal device=2}", {3}, 4)) == "2/0 [0,3)");
  CHECK(holdings(hlo_layout("{replicated}", {}, 2)) == "0/0 []; 1/1 []");
  CHECK(holdings(hlo_layout("{devices=[2]<=[2]}", {0}, 2)) == "0/0 [0,0); 1/0 [0,0)");
  CHECK(holdings(hlo_layout("{devices=[2]<=[2]}", {10000000001}, 2)) ==
        "0/0 [0,5000000001); 1/0 [5000000001,10000000001)");
}

TEST_CASE("manual values and partial sums have boxes but are not replicas") {
  const sm::Layout sums =
      hlo_layout("{devices=[1,2,2]<=[4] last_tile_dims={unreduced, replicated}}", {3}, 4);
  CHECK(sums.values() == sm::ShardValues::kPartialSums);
  CHECK(holdings(sums) == "0/0 [0,3); 1/1 [0,3); 2/0 [0,3); 3/1 [0,3)");
  CHECK(holdings(hlo_layout("{manual}", {3}, 2)) == "0/0 [0,3); 1/0 [0,3)");
  CHECK(hlo_layout("{manual}", {3}, 2).values() == sm::ShardValues::kManual);
  CHECK(hlo_layout("{unreduced}", {3}, 2).values() == sm::ShardValues::kPartialSums);
}

TEST_CASE("a layout that cannot be made is refused with the values") {
  const sm::Sharding grid = hlo("{devices=[2,2]<=[4]}");
  const Code invalid = Code::kInvalidArgument;
  must_fail(make_layout(grid, {8}, 4), invalid, {"[8]", "[2,2]", "rank 2", "rank 1"});
  must_fail(make_layout(grid, {8, -1}, 4), invalid, {"[8,-1]"});
  must_fail(make_layout(grid, {8, 8}, 3), invalid, {"device 3", "count is 3"});
  must_fail(make_layout(grid, {8, 8}, 0), invalid, {"count 0"});
  must_fail(make_layout(hlo("{maximal device=9}"), {8}, 9), invalid, {"device 9"});
  must_fail(make_layout(hlo("{{manual}}"), {8}, 4), invalid, {"tuple", "elements()"});
  must_fail(make_layout(grid, {INT64_MAX, 2}, 4), Code::kLimitExceeded, {"2^62"});
  must_fail(make_layout(hlo("{replicated}"), {8}, INT64_MAX), Code::kLimitExceeded);
}

}  // namespace
}  // namespace xla_test
