// SPDX-License-Identifier: Apache-2.0
#include <set>

#include "helpers.hpp"

namespace {

constexpr ErrorCode kNoRowState = ErrorCode::kUnsupported;

sm::Result<sm::Layout> row_state_of(const Embedding& sharding, const Integers& shape) {
  return sm::make_row_state_layout(sm::make_layout(sharding, shape).value());
}

sm::Result<sm::Layout> row_state_of_boxes(const Integers& shape,
                                          const std::vector<sm::ShardSpec>& shards,
                                          const sm::BoxLayoutOptions& options = {}) {
  return sm::make_row_state_layout(sm::layout_from_boxes(shape, shards, options).value());
}

// Each block has row cuts of its own. Some shards are empty or replicas, and they are shuffled.
sm::Layout random_table_of_blocks(std::int64_t rows, const Integers& widths, test::Random& random) {
  std::vector<sm::ShardSpec> shards;
  std::int64_t column = 0;
  for (const std::int64_t width : widths) {
    for (std::int64_t row = 0; row < rows;) {
      const sm::Box box({row, column}, {random.between(0, rows - row), width});
      shards.emplace_back(random.between(0, 3), box);
      if (random.one_in(4)) shards.emplace_back(random.between(0, 3), box);
      row += box.extent[0];
    }
    column += width;
  }
  std::vector<sm::ShardSpec> shuffled;
  for (const std::int64_t index : random.permutation(shards.size())) {
    shuffled.push_back(shards[static_cast<std::size_t>(index)]);
  }
  return sm::layout_from_boxes({rows, column}, shuffled).value();
}

// Each row of each shard, with its place in the whole state as its value.
Buffers naive_row_state(const sm::Layout& table) {
  std::set<std::int64_t> first_columns;
  for (const sm::Shard& shard : table.shards()) first_columns.insert(shard.box.offset[1]);
  Buffers state(table.shards().size());
  std::uint8_t place = 0;
  for (const std::int64_t column : first_columns) {
    for (std::int64_t row = 0; row < table.shape()[0]; ++row, ++place) {
      for (std::size_t i = 0; i < state.size(); ++i) {
        const sm::BoxView box = table.shards()[i].box;
        const bool has_row = row >= box.offset[0] && row < box.offset[0] + box.extent[0];
        if (has_row && box.offset[1] == column) state[i].push_back(place);
      }
    }
  }
  return state;
}

}  // namespace

TEST_CASE("row state has the rows of each column block in turn") {
  CHECK(holdings(row_state_of(Embedding::table_wise(2), {5, 8})) == "2:[0,5)");
  CHECK(holdings(row_state_of(Embedding::data_parallel(2), {5, 8})) == "0:[0,5) 1:[0,5)");
  CHECK(holdings(row_state_of(Embedding::row_wise(4), {5, 8})) ==
        "0:[0,2) 1:[2,4) 2:[4,5) 3:[5,5)");
  CHECK(holdings(row_state_of(Embedding::column_wise({3, 0, 3}), {5, 12})) ==
        "3:[0,5) 0:[5,10) 3:[10,15)");
  CHECK(holdings(row_state_of(Embedding::grid({1, 0}, 2, 4), {5, 8})) ==
        "2:[0,3) 3:[3,5) 0:[5,8) 1:[8,10)");
  CHECK(holdings(row_state_of(Embedding::column_wise({0, 1}), {0, 8})) == "0:[0,0) 1:[0,0)");
}

TEST_CASE("row state is where its weights are") {
  const auto table = sm::make_layout(Embedding::column_wise({0, 1}), {5, 8}).value();
  const std::vector<sm::Placement> places = {{7, sm::DeviceType::kCuda, 3}, {4}};
  const auto state = sm::make_row_state_layout(table.with_placements(places).value()).value();
  CHECK(holdings(state) == "0:[0,5) 1:[5,10)");
  CHECK(state.shards()[0].placement == places[0]);
  CHECK(state.shards()[1].placement == places[1]);
}

TEST_CASE("row state scatters, gathers and reshards as a naive reference does") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t rows = random.between(1, 12);
    Integers widths(static_cast<std::size_t>(random.between(1, 5)));
    for (std::int64_t& width : widths) width = random.between(1, 6);
    const sm::Layout from = random_table_of_blocks(rows, widths, random);
    const sm::Layout to = random_table_of_blocks(rows, widths, random);
    const sm::Layout source = sm::make_row_state_layout(from).value();
    const sm::Layout target = sm::make_row_state_layout(to).value();
    REQUIRE(source.shape() == sm::Dims{rows * static_cast<std::int64_t>(widths.size())});
    Buffers sources = naive_row_state(from);
    REQUIRE(round_trip(source) == sources);

    const Buffers expected = naive_row_state(to);
    Buffers targets;
    for (const auto& shard : expected) targets.emplace_back(shard.size(), std::uint8_t{0xee});
    const std::vector<sm::Bytes> source_views(sources.begin(), sources.end());
    const std::vector<sm::Bytes> target_views(targets.begin(), targets.end());
    const auto plan = sm::plan_reshard(source, target, sm::Element::bytes(1)).value();
    plan.run(source_views, target_views).value();
    CHECK(targets == expected);
  });
}

TEST_CASE("row state does not move to other column blocks") {
  const sm::Element f32 = sm::Element::bytes(4);
  const auto refused = [&](const sm::Layout& from, const sm::Layout& to,
                           std::initializer_list<std::string_view> quotes) {
    must_fail(sm::plan_reshard(from, to, f32), kNoRowState, quotes);
    const std::vector<sm::TensorMove> moves = {{from, to, f32}};
    // Rank 7 has no shard, and must not be left waiting for those that refuse.
    for (const std::int64_t rank : {0, 7}) {
      must_fail(sm::plan_all_to_all(moves, rank, 8), kNoRowState, quotes);
    }
  };
  const auto uneven = row_state_of(Embedding::column_wise_sizes({32, 96}), {6, 128}).value();
  const auto even = row_state_of(Embedding::column_wise({0, 1}), {6, 128}).value();
  REQUIRE(uneven.shape() == even.shape());
  CHECK(uneven != even);
  CHECK(uneven.hash() != even.hash());
  refused(uneven, even, {"[32,128]", "[64,128]", "no exact state"});
  refused(even.with_device_assignment({3, 2}).value(), uneven, {"[32,128]", "[64,128]"});
  refused(even, row_state_of(Embedding::row_wise(2), {6, 128}).value(), {"[64,128]", "[128]"});
  refused(even, row_state_of(Embedding::row_wise(2), {12, 128}).value(), {"[64,128]", "[128]"});

  const auto taller = row_state_of(Embedding::column_wise({0, 1}), {7, 128}).value();
  must_fail(sm::plan_reshard(even, taller, f32), kInvalid, {"[12]", "[14]"});
  // As read from a checkpoint's metadata, which has no blocks.
  CHECK(sm::plan_reshard(sm::layout_from_stack({{0, {12}}}).value(), even, f32).ok());
}

TEST_CASE("joined row states are not the state of the joined tables, whose blocks interleave") {
  const auto table = sm::make_layout(Embedding::column_wise({0, 1}), {2, 8}).value();
  const auto state = sm::make_row_state_layout(table).value();
  const auto states = sm::concatenate({state, state}, 0).value();
  const auto of_tables =
      sm::make_row_state_layout(sm::concatenate({table, table}, 0).value()).value();
  REQUIRE(states.shape() == of_tables.shape());
  must_fail(sm::plan_reshard(states, of_tables, sm::DType::kF32), kNoRowState,
            {"[4,8,4,8]", "[4,8]"});
  CHECK(sm::plan_reshard(states, states.with_device_assignment({1, 0}).value(), sm::DType::kF32)
            .ok());
}

TEST_CASE("an empty shard makes no column block") {
  const std::vector<sm::ShardSpec> shards = {
      {0, {{0, 4}, {3, 4}}}, {1, {{3, 0}, {0, 8}}}, {2, {{0, 0}, {3, 4}}}, {3, {{3, 8}, {0, 0}}}};
  CHECK(holdings(row_state_of_boxes({3, 8}, shards)) == "0:[3,6) 1:[3,3) 2:[0,3) 3:[6,6)");
}

TEST_CASE("row state may lack rows, but not a whole column block") {
  const sm::BoxLayoutOptions gaps{/*allow_gaps=*/true};
  const sm::ShardSpec left(0, {{0, 0}, {3, 4}});
  const sm::ShardSpec right(1, {{1, 4}, {2, 4}});
  CHECK(holdings(row_state_of_boxes({3, 8}, {left, right}, gaps)) == "0:[0,3) 1:[4,6)");
  must_fail(row_state_of_boxes({3, 8}, {left}, gaps), ErrorCode::kGap, {"columns [4,8)"});
  must_fail(row_state_of_boxes({3, 8}, {right}, gaps), ErrorCode::kGap, {"columns [0,4)"});
}

TEST_CASE("rows whose columns are cut differently have no row state") {
  const sm::ShardSpec left(0, {{0, 0}, {2, 4}});
  const sm::ShardSpec right(1, {{0, 4}, {2, 4}});
  must_fail(row_state_of_boxes({4, 8}, {left, right, {2, {{2, 0}, {2, 8}}}}), kNoRowState,
            {"same column blocks", "shard 0 holds [0,2)x[0,4)", "shard 2 holds [2,4)x[0,8)"});
  must_fail(row_state_of_boxes({4, 8}, {left, right, {2, {{2, 0}, {2, 2}}}, {3, {{2, 2}, {2, 6}}}}),
            kNoRowState, {"shard 2 holds [2,4)x[0,2)"});
}

TEST_CASE("what is not a table of plain weights has no row state") {
  must_fail(row_state_of_boxes({4}, {{0, {{0}, {4}}}}), kInvalid, {"[4]"});
  must_fail(row_state_of_boxes({4, 2, 2}, {{0, {{0, 0, 0}, {4, 2, 2}}}}), kInvalid, {"[4,2,2]"});
  must_fail(row_state_of(Embedding::table_wise(0), {4, 0}), kInvalid, {"[4,0]", "no columns"});

  const auto table = sm::make_layout(Embedding::row_wise(2), {4, 8}).value();
  must_fail(sm::make_row_state_layout(sm::make_row_state_layout(table).value()), kInvalid, {"[4]"});
  must_fail(sm::make_row_state_layout(sm::make_quantized_layout(table, 8).value()), kNoRowState,
            {"quantized", "[4,12]"});
  const auto flat = sm::layout_from_flat_ranges({4, 8}, {{0, {0, 32}}}).value();
  must_fail(sm::make_row_state_layout(flat), kNoRowState, {"shard 0 is a flat range"});

  const sm::ShardSpec all(0, {{0, 0}, {4, 8}});
  must_fail(row_state_of_boxes({4, 8}, {all}, {false, sm::ShardValues::kPartialSums}), kNoRowState,
            {"partial sums"});
  must_fail(row_state_of_boxes({4, 8}, {all}, {false, sm::ShardValues::kManual}), kNoRowState,
            {"manual values"});
  must_fail(row_state_of_boxes({4, 8}, {all, {1, all.box, {5, 8}}}), kNoRowState,
            {"shard 1 pads [4,8] to [5,8]"});
  sm::ShardSpec halves;
  halves.pieces = {{{{0, 0}, {2, 8}}, {2, 0}}, {{{2, 0}, {2, 8}}, {0, 0}}};
  must_fail(row_state_of_boxes({4, 8}, {halves}), kNoRowState, {"shard 0 has 2 boxes"});
  must_fail(row_state_of(Embedding::column_wise_sizes({4, 0, 4}), {4, 8}), kNoRowState,
            {"shard 1 has 4 rows of no columns"});
}
