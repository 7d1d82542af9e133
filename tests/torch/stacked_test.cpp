// SPDX-License-Identifier: Apache-2.0
#include "helpers.hpp"

TEST_CASE("local tensors stack by rank, and keep the order given") {
  const auto layout = sm::layout_from_stack({{2, {2, 1}}, {0, {2, 2}}, {1, {2, 0}}, {0, {2, 1}}},
                                            {/*dim=*/-1, /*extent=*/4});
  CHECK(holdings(layout) == "2:[0,2)x[3,4) 0:[0,2)x[0,2) 1:[0,2)x[3,3) 0:[0,2)x[2,3)");
  CHECK(round_trip(layout) == Buffers{{3, 7}, {0, 1, 4, 5}, {}, {2, 6}});
  test::Random random(0);
  check_against_reference(*layout, random);
}

TEST_CASE("padded local tensors need the extent, unless only one fits") {
  const std::vector<sm::LocalShape> shards = {{0, {2}}, {1, {2}}, {2, {2}}};
  CHECK(round_trip(sm::layout_from_stack(shards, {0, 4, true})) == Buffers{{0, 1}, {2, 3}, {0, 0}});
  must_fail(sm::layout_from_stack(shards, {0, 3, true}), kInvalid, {"extent 3", "4 to 6"});
  must_fail(sm::layout_from_stack(shards, {0, 7, true}), kInvalid, {"extent 7", "4 to 6"});
  CHECK(holdings(sm::layout_from_stack({{0, {2}}}, {0, {}, true})) == "0:[0,2)");
}

TEST_CASE("local tensors that do not stack are refused with their values") {
  must_fail(sm::layout_from_stack({}), kInvalid, {"shard count is 0"});
  must_fail(sm::layout_from_stack({{0, {}}}), kInvalid, {"no dim 0"});
  must_fail(sm::layout_from_stack({{0, {-2}}}), kInvalid, {"-2"});
  must_fail(sm::layout_from_stack({{0, {2}}, {1, {-2}}}), kInvalid, {"-2"});
  must_fail(sm::layout_from_stack({{0, {2}}, {-1, {2}}}), kInvalid, {"-1"});
  must_fail(sm::layout_from_stack({{0, {2, 3}}, {1, {2, 4}}}), kInvalid, {"shard 1", "[2,4]"});
  must_fail(sm::layout_from_stack({{0, {2, 3}}, {1, {2}}}, {1, {}}), kInvalid, {"shard 1", "[2]"});
  must_fail(sm::layout_from_stack({{0, {2}}, {1, {1}}}, {0, 3, true}), kInvalid, {"one shape"});
  must_fail(sm::layout_from_stack({{0, {2}}, {1, {1}}}, {0, 4}), kInvalid, {"extent 4", "fit 3"});
  must_fail(sm::layout_from_stack({{0, {sm::kMaxBytes}}, {1, {1}}}), kLimit, {"2^62"});
}
