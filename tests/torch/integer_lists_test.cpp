// SPDX-License-Identifier: Apache-2.0
#include <array>
#include <list>

#include "helpers.hpp"

namespace {

using Ints = std::vector<int>;
using Unsigneds = std::vector<std::uint64_t>;

// As signed numbers, these are INT64_MIN and -1.
constexpr std::uint64_t kTooLarge[] = {std::uint64_t{1} << 63, UINT64_MAX};

}  // namespace

TEST_CASE("the shapes and ranks of a DTensor may be ranges of any integer type") {
  const std::vector<sm::DTensorPlacement> rows = {sm::DTensorPlacement::shard(0)};
  const sm::DTensorSharding sharding(Ints{2}, rows, std::array<std::uint8_t, 2>{4, 7});
  CHECK(holdings(sm::make_layout(sharding, Ints{3})) == "4:[0,2) 7:[2,3)");
  CHECK(holdings(sm::layout_from_local_shapes(sharding, Unsigneds{3}, {{4, {2}}, {7, {1}}})) ==
        "4:[0,2) 7:[2,3)");

  const sm::DTensorSharding assumed(Ints{2}, rows, sm::MeshRanks::assumed(Ints{4, 7}));
  CHECK(assumed.mesh_shape == Integers{2});
  CHECK(assumed.mesh_ranks.is_assumed());
  CHECK(Integers(assumed.mesh_ranks) == Integers{4, 7});
}

TEST_CASE("the shapes, sizes and ranks of a table may be ranges of any integer type") {
  const auto same = [](const Embedding& converted, const Embedding& plain) {
    return sm::make_layout(converted, Ints{6, 8}).value() == sm::make_layout(plain, {6, 8}).value();
  };
  CHECK(same(Embedding::row_wise_sizes(Ints{4, 2}), Embedding::row_wise_sizes({4, 2})));
  CHECK(same(Embedding::row_wise_memory(Unsigneds{1, 2}), Embedding::row_wise_memory({1, 2})));
  CHECK(same(Embedding::column_wise(std::list<short>{3, 1}), Embedding::column_wise({3, 1})));
  CHECK(same(Embedding::column_wise_sizes(Ints{3, 5}), Embedding::column_wise_sizes({3, 5})));
  CHECK(same(Embedding::grid(Ints{1, 0}, 2, 4), Embedding::grid({1, 0}, 2, 4)));
  CHECK(sm::unused_ranks(Embedding::column_wise({3, 1}), Ints{6, 4}).value() == Integers{1});
  CHECK(holdings(sm::make_layout(sm::FusedSharding::gate_up(2, 2), Ints{4})) ==
        "0:[0,1)+[2,3) 1:[1,2)+[3,4)");
}

TEST_CASE("an unsigned value of 2^63 or more is refused in each list of PyTorch's notations") {
  for (const std::uint64_t large : kTooLarge) {
    const std::string value = std::to_string(static_cast<std::int64_t>(large));
    const auto refused = [&](const auto& result) { must_fail(result, kInvalid, {value}); };
    const Unsigneds list = {4, large};

    const sm::DTensorPlacement cut = sm::DTensorPlacement::shard(0);
    const sm::DTensorSharding sharding({2}, {cut});
    refused(sm::make_layout(sharding, list));
    refused(sm::layout_from_local_shapes(sharding, list, {{0, {2, 1}}, {1, {2, 1}}}));
    refused(sm::make_layout(sm::DTensorSharding(list, {cut, cut}), {4}));
    refused(sm::make_layout(sm::DTensorSharding({2}, {cut}, list), {4}));
    refused(sm::make_layout(sm::DTensorSharding({2}, {{}}, sm::MeshRanks::assumed(list)), {4}));

    refused(sm::make_layout(sm::FusedSharding::gate_up(2, 2), list));

    refused(sm::make_layout(Embedding::row_wise(2), list));
    refused(sm::unused_ranks(Embedding::row_wise(2), list));
    // In each of these, the first entry alone would make up the table.
    for (const Embedding& table : {Embedding::row_wise_sizes(list),
                                   Embedding::row_wise_memory(list), Embedding::column_wise(list),
                                   Embedding::column_wise_sizes(list), Embedding::grid(list, 2)}) {
      refused(sm::make_layout(table, {4, 4}));
    }
    refused(sm::make_row_router(Embedding::row_wise_sizes(list), 4));
    refused(sm::make_row_router(Embedding::row_wise_memory(list), 4));
    refused(sm::make_row_router(Embedding::grid(list, 2), 4));
  }
}
