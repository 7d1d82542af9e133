// SPDX-License-Identifier: Apache-2.0
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "reshard/simulated_world.hpp"

namespace test {
namespace {

using Sharding = sm::EmbeddingSharding;
using Moves = std::vector<sm::TensorMove>;

sm::AllToAllOptions capped(std::int64_t bytes, sm::WireOrder order = sm::WireOrder::kRowMajor) {
  return {bytes, order, {}};
}

const sm::AllToAllOptions kTorchRec = capped(INT32_MAX, sm::WireOrder::kTorchRec);

sm::TensorMove table_move(sm::DimsView shape, const Sharding& from, const Sharding& to,
                          sm::Element element = kFloat) {
  return {table(from, shape), table(to, shape), element};
}

// Row-major shards of four rows of floats, side by side and then transposed, as TorchRec sends
// them.
std::vector<std::byte> column_major(const std::vector<sm::Bytes>& shards) {
  std::vector<std::byte> wire;
  for (const sm::Bytes shard : shards) {
    const std::size_t width = shard.size() / 16;
    for (std::size_t i = 0; i < 4 * width; ++i) {
      const std::byte* const value = shard.data() + (i % 4 * width + i / 4) * 4;
      wire.insert(wire.end(), value, value + 4);
    }
  }
  return wire;
}

Moves mixed_collection() {
  return {table_move({37, 16}, Sharding::row_wise(4), Sharding::column_wise({3, 1, 1, 0})),
          table_move({5, 24}, Sharding::column_wise({0, 1}), Sharding::column_wise({2, 0, 1}),
                     sm::Element::bytes(2)),
          table_move({9, 7}, Sharding::table_wise(2), Sharding::row_wise(3), sm::Element::bits(4)),
          table_move({6, 4}, Sharding::data_parallel(2), Sharding::data_parallel(4), kByte)};
}

TEST_CASE("a buffer is ordered by rank, then table, then shard") {
  const Moves moves = {
      {on_ranks(grid(1, 3, {1, 3}), {0, 0, 0}), on_ranks(grid(1, 3, {1, 3}), {2, 1, 2}), kByte},
      {on_ranks(grid(1, 1, {2, 3}), {0}), on_ranks(grid(1, 3, {2, 3}), {2, 0, 1}), kByte}};
  const sm::AllToAllPlan plan = sm::plan_all_to_all(moves, 0, 3).value();
  CHECK(plan.rounds()[0].send_offsets == Integers{0, 0, 3});
  CHECK(to_string(plan) ==
        "all-to-all: rank 0 sends 7 bytes, receives 0 and keeps 2, counted in units of 1 bytes\n"
        "  round 0 sends [0,3,4] and receives [0,0,0]\n");

  std::string send = "???????";
  std::string kept = "??";
  const sm::BoundAllToAll bound =
      plan.bind({{"a", 1}, {"b", 1}, {"c", 1}, {"123456", 6}}, {sm::Bytes(kept)}, send, {}).value();
  bound.pack(0);
  bound.unpack(0);
  CHECK(send == "b36ac14");
  CHECK(kept == "25");
}

TEST_CASE("tables of any size, element and shard count move together, in rounds under a cap") {
  Random random(0);
  SimulatedWorld at_once(mixed_collection(), 5, random);
  at_once.run();
  CHECK(at_once.plans[0].rounds().size() == 1);
  CHECK(at_once.plans[4].sources().empty());
  std::int64_t most_bytes = 0;
  for (const sm::AllToAllPlan& plan : at_once.plans) {
    CHECK(plan.send_buffer_bytes() == plan.traffic().sent_bytes);
    most_bytes = std::max({most_bytes, plan.send_buffer_bytes(), plan.receive_buffer_bytes()});
  }

  for (const std::int64_t cap : Integers{most_bytes, most_bytes - 1, 200, 40}) {
    Random same_data(0);
    SimulatedWorld world(mixed_collection(), 5, same_data, capped(cap));
    world.run();
    const auto rounds = static_cast<std::int64_t>(world.plans[0].rounds().size());
    CHECK((rounds == 1) == (cap == most_bytes));
    CHECK(rounds <= 2 * most_bytes / cap + 1);
    for (std::size_t pair = 0; pair < 25; ++pair) {
      CHECK(world.message(pair / 5, pair % 5) == at_once.message(pair / 5, pair % 5));
    }
  }
}

TEST_CASE("a tensor with too many overlaps to count exactly still keeps under the cap") {
  Random random(0);
  const auto on_four_ranks = [](const sm::Layout& layout) {
    Integers ranks;
    for (const sm::Shard& shard : layout.shards()) ranks.push_back(shard.device % 4);
    return on_ranks(layout, ranks);
  };
  const sm::Dims shape = {72, 216};
  for (const sm::Element element : {kByte, sm::Element::bits(1)}) {
    SimulatedWorld world(
        {{on_four_ranks(grid(72, 1, shape)), on_four_ranks(grid(1, 72, shape)), element}}, 4,
        random, capped(900));
    world.run();
    CHECK(world.plans[0].rounds().size() > 1);
  }
}

TEST_CASE("by default, counts and offsets stay within an int") {
  const Moves moves = {table_move({std::int64_t{1} << 28, 128}, Sharding::row_wise(4),
                                  Sharding::column_wise({0, 1, 2, 3}))};
  const sm::AllToAllPlan plan = sm::plan_all_to_all(moves, 1, 4).value();
  CHECK(plan.rounds().size() == 13);
  std::int64_t sent_bytes = 0;
  for (const sm::Round& round : plan.rounds()) {
    CHECK(round.send_offsets[3] + round.send_counts[3] <= INT32_MAX);
    sent_bytes += round.send_offsets[3] + round.send_counts[3];
  }
  CHECK(sent_bytes == std::int64_t{24} << 30);
}

TEST_CASE("copies of many tables are read from different replicas") {
  const Moves moves(4, table_move({2, 4}, Sharding::data_parallel(4), Sharding::table_wise(4)));
  CHECK(sm::plan_all_to_all(moves, 4, 5).value().rounds()[0].receive_counts ==
        Integers{32, 32, 32, 32, 0});
}

TEST_CASE("an exchange of nothing is one empty round") {
  for (const sm::AllToAllOptions& options : {sm::AllToAllOptions{}, kTorchRec}) {
    Random random(0);
    SimulatedWorld world({}, 2, random, options);
    world.run();
    CHECK(world.plans[1].rounds()[0].receive_counts == Integers{0, 0});
  }
}

TEST_CASE("TorchRec's wire order: A from ranks 0,1 to 1,0 and B from 0 to 1") {
  Random random(0);
  SimulatedWorld world(
      {table_move({4, 16}, Sharding::column_wise({0, 1}), Sharding::column_wise({1, 0})),
       table_move({4, 16}, Sharding::table_wise(0), Sharding::table_wise(1))},
      2, random, kTorchRec);
  world.run();
  CHECK(world.plans[0].unit_bytes() == 16);
  CHECK(world.plans[0].rounds()[0].send_counts == Integers{0, 24});
  CHECK(world.plans[0].rounds()[0].receive_counts == Integers{0, 8});
  CHECK(world.plans[1].rounds()[0].send_counts == Integers{8, 0});
  CHECK(world.plans[1].rounds()[0].receive_counts == Integers{24, 0});
  CHECK(world.message(0, 1) ==
        column_major({world.tensors[0].sources[0], world.tensors[1].sources[0]}));
  CHECK(world.message(1, 0) == column_major({world.tensors[0].sources[1]}));
}

TEST_CASE("two 4x16 tables, with every shard moved to the next rank") {
  const std::int64_t world_size = GENERATE(2, 3, 4);
  const std::int64_t cap = GENERATE(INT32_MAX, 128);
  const bool is_torchrec = GENERATE(false, true);
  const auto next = static_cast<std::size_t>(2 % world_size);
  Random random(0);
  SimulatedWorld world(
      {table_move({4, 16}, Sharding::column_wise({0, 1}),
                  Sharding::column_wise({1, 2 % world_size})),
       table_move({4, 16}, Sharding::table_wise(0), Sharding::table_wise(1))},
      world_size, random,
      capped(cap, is_torchrec ? sm::WireOrder::kTorchRec : sm::WireOrder::kRowMajor));
  world.run();
  for (std::size_t from = 0; from < world.plans.size(); ++from) {
    for (std::size_t to = 0; to < world.plans.size(); ++to) {
      const std::int64_t columns = from == 0 && to == 1 ? 24 : from == 1 && to == next ? 8 : 0;
      std::int64_t counted = 0;
      for (const sm::Round& round : world.plans[from].rounds()) counted += round.send_counts[to];
      CHECK(counted == (is_torchrec ? columns : columns * 16));
    }
  }
  if (is_torchrec) {
    CHECK(world.message(0, 1) ==
          column_major({world.tensors[0].sources[0], world.tensors[1].sources[0]}));
    CHECK(world.message(1, next) == column_major({world.tensors[0].sources[1]}));
  }
}

TEST_CASE("TorchRec's wire order sends a rank what stays on it") {
  Random random(0);
  SimulatedWorld world(
      {table_move({4, 24}, Sharding::column_wise({0, 1}), Sharding::column_wise({2, 0, 1}))}, 3,
      random, kTorchRec);
  world.run();
  CHECK(world.plans[0].rounds()[0].send_counts == Integers{4, 0, 8});
  CHECK(world.plans[1].rounds()[0].send_counts == Integers{4, 8, 0});
  CHECK(world.plans[1].traffic() == sm::RankTraffic{1, 64, 0, 128});
}

TEST_CASE("TorchRec's wire order refuses what columns cannot count") {
  const auto refuses = [](const Moves& moves, std::string_view why) {
    must_fail(sm::plan_all_to_all(moves, 0, 2, kTorchRec), sm::ErrorCode::kUnsupported, {why});
  };
  const Sharding whole = Sharding::table_wise(0);
  const sm::TensorMove plain = table_move({4, 8}, whole, whole);
  refuses({plain, table_move({5, 8}, whole, whole)}, "tensor 1: TorchRec's wire order counts");
  refuses({plain, table_move({4, 8}, whole, whole, kByte)}, "4 rows of 1 bytes");
  refuses({table_move({4, 8}, Sharding::row_wise(2), whole)}, "source shard 0 holds [0,2)x[0,8)");
  refuses({table_move({4, 8}, whole, Sharding::row_wise(2))}, "target shard 0");
  refuses({table_move({4, 8}, whole, whole, sm::Element::bits(4))}, "packed");
  refuses({{hlo("{replicated}", {}, 1), hlo("{replicated}", {}, 1), kByte}}, "shape []");
  must_fail(sm::plan_all_to_all({table_move({sm::kMaxBytes, 1}, whole, whole)}, 0, 2, kTorchRec),
            sm::ErrorCode::kLimitExceeded, {"a column"});
}

TEST_CASE("bad arguments to an all-to-all are refused, naming the tensor") {
  using Code = sm::ErrorCode;
  Moves moves = mixed_collection();
  must_fail(sm::plan_all_to_all(moves, 4, 4), Code::kInvalidArgument, {"rank 4", "size 4"});
  must_fail(sm::plan_all_to_all(moves, -1, 4), Code::kInvalidArgument, {"rank -1"});
  must_fail(sm::plan_all_to_all(moves, 0, INT64_MAX), Code::kLimitExceeded, {"4194304"});
  must_fail(sm::plan_all_to_all(moves, 0, 3), Code::kInvalidArgument,
            {"tensor 0: source shard 3 is on rank 3", "world size is 3"});
  must_fail(sm::plan_all_to_all(moves, 0, 4, capped(0)), Code::kInvalidArgument, {"is 0"});
  must_fail(sm::plan_all_to_all(moves, 0, 4, capped(31)), Code::kInvalidArgument,
            {"is 31", "element of 4 bytes", "at least 32"});

  moves[2].target_formats.formats = {{{}, {7}}};
  must_fail(sm::plan_all_to_all(moves, 0, 4), Code::kInvalidArgument, {"tensor 2: target shard 0"});
  moves[1].source = sm::layout_from_boxes({5, 24}, {{0, {{0, 0}, {5, 20}}}}, {true}).value();
  must_fail(sm::plan_all_to_all(moves, 1, 4), Code::kGap, {"tensor 1: ", "[0,5)x[20,24)"});
  moves[1].source = moves[0].source;
  must_fail(sm::plan_all_to_all(moves, 0, 4), Code::kInvalidArgument, {"tensor 1: ", "[37,16]"});

  const auto one_hop = [](std::int64_t rows) {
    return Moves{table_move({rows, 1}, Sharding::table_wise(0), Sharding::table_wise(1))};
  };
  must_fail(sm::plan_all_to_all(one_hop(1 << 30), 0, 2, capped(8)), Code::kLimitExceeded,
            {"1073741824 rounds", "65536"});
  must_fail(sm::plan_all_to_all(one_hop(sm::kMaxBytes), 0, 2), Code::kLimitExceeded, {"2^62"});
}

TEST_CASE("the limit on transfers counts all the tensors of a rank's part") {
  const sm::Dims shape = {2048, 2048};
  const sm::TensorMove at_limit{on_ranks(grid(2048, 1, shape), Integers(2048, 0)),
                                on_ranks(grid(1, 2048, shape), Integers(2048, 1)), kByte};
  must_fail(sm::plan_all_to_all({{grid(1, 1, shape), grid(1, 1, shape), kByte}, at_limit}, 0, 2),
            sm::ErrorCode::kLimitExceeded, {"tensor 1: ", "rank 0 past the limit of 4194304"});
}

TEST_CASE("binding checks every buffer") {
  const auto code = sm::ErrorCode::kBufferMismatch;
  const sm::AllToAllPlan plan =
      sm::plan_all_to_all({{grid(2, 1, {2, 2}), grid(1, 2, {2, 2}), kFloat}}, 1, 2).value();
  std::byte memory[8] = {};
  const sm::Bytes shard(memory, 8);
  const sm::Bytes wire(memory, 4);
  must_fail(plan.bind({shard, shard}, {shard}, wire, wire), code, {"2 buffers", "1 source shards"});
  must_fail(plan.bind({shard}, {wire}, wire, wire), code,
            {"target buffer 0 (tensor 0, shard 1) has 4 bytes but needs 8"});
  must_fail(plan.bind({shard}, {shard}, {memory, 3}, wire), code, {"send buffer has 3"});
  must_fail(plan.bind({shard}, {shard}, wire, {}), code, {"receive buffer has 0"});
}

TEST_CASE("small tables add up to work for several threads") {
  Random random(0);
  BackwardsExecutor executor;
  SimulatedWorld world(Moves(4, table_move({33, 16}, Sharding::table_wise(0),
                                           Sharding::column_wise({1, 0}), sm::Element::bytes(512))),
                       2, random);
  world.run({&executor});
  CHECK(executor.task_count > 1);
}

TEST_CASE("all-to-all options are keys of a plan cache") {
  const std::unordered_set<sm::AllToAllOptions> all = {
      {}, {}, capped(9), kTorchRec, {9, {}, {sm::InstructionSet::kPortable}}};
  CHECK(all.size() == 4);
  CHECK(capped(9) != capped(10));
}

}  // namespace
}  // namespace test
