// SPDX-License-Identifier: Apache-2.0
#include <vector>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

namespace kit = sm::testing;

TEST_CASE("each invariant can fail") {
  using sm::ErrorCode;
  const sm::Layout layout =
      sm::layout_from_boxes({6}, {{0, {{0}, {4}}}, {1, {{4}, {2}}, {4}}, {2, {{0}, {4}}}}).value();
  kit::check_invariants(layout).value();
  std::vector<sm::Shard> shards(layout.shards().begin(), layout.shards().end());
  const auto check = [&](sm::ShardValues values = sm::ShardValues::kReplicas) {
    return kit::check_invariants({6}, shards, values);
  };
  const sm::Dims one{1};
  const sm::Dims three{3};
  const sm::Dims five{5};

  SECTION("a negative id") {
    shards[1].device = -1;
    test::must_fail(check(), ErrorCode::kInvalidArgument, {"shard 1", "negative"});
  }
  SECTION("a box past the end") {
    shards[1].box.offset = five;
    test::must_fail(check(), ErrorCode::kInvalidArgument, {"shard 1", "[5]", "[6]"});
  }
  SECTION("a short buffer") {
    shards[1].buffer_shape = one;
    test::must_fail(check(), ErrorCode::kInvalidArgument, {"[2] does not fit its buffer [1]"});
  }
  SECTION("an overlap") {
    shards[1].box.offset = three;
    test::must_fail(check(), ErrorCode::kOverlap, {"[0,4) overlaps [3,5)"});
  }
  SECTION("a gap") {
    shards[1].box.extent = one;
    test::must_fail(check(), ErrorCode::kGap, {"5 of the 6"});
    kit::check_invariants({6}, shards, layout.values(), {/*allow_gaps=*/true}).value();
  }
  SECTION("a replica number that repeats or skips") {
    shards[2].replica = GENERATE(0, 2);
    test::must_fail(check(), ErrorCode::kInvalidArgument, {"2 copies"});
    check(sm::ShardValues::kPartialSums).value();
  }
}

TEST_CASE("the invariants of a shard of several pieces can fail") {
  const sm::Dims zero{0};
  const sm::Dims one{1};
  const sm::Dims two{2};
  const sm::Dims three{3};
  sm::Piece pieces[] = {{{two, one}, zero}, {{zero, one}, one}};
  sm::detail::PieceList list{pieces, two};
  sm::Shard shard = sm::detail::ShardAccess::make(0, {}, {zero, three}, three, &list);
  const auto check = [&] {
    return kit::check_invariants({3}, {shard}, sm::ShardValues::kReplicas, {/*allow_gaps=*/true});
  };
  check().value();

  SECTION("outside the data") {
    pieces[1].buffer_offset = two;
    test::must_fail(check(), sm::ErrorCode::kInvalidArgument, {"[0,1)", "outside"});
  }
  SECTION("on each other") {
    pieces[1].buffer_offset = zero;
    test::must_fail(check(), sm::ErrorCode::kOverlap);
  }
  SECTION("too few") {
    list.data_shape = three;
    test::must_fail(check(), sm::ErrorCode::kInvalidArgument, {"hold 2 elements", "[3]"});
  }
  SECTION("a hole on a piece") {
    const sm::BoxView holes[] = {{one, one}};
    list.holes = holes;
    test::must_fail(check(), sm::ErrorCode::kOverlap, {"[1,2)"});
  }
  SECTION("a hole beyond the pieces") {
    const sm::BoxView holes[] = {{two, one}};
    list = {pieces, three, holes};
    test::must_fail(check(), sm::ErrorCode::kInvalidArgument, {"hole [2,3)"});
  }
  SECTION("not those of its flat range") {
    const sm::FlatRange range{0, 2, 2};
    list = {pieces, three, {}, &range};
    test::must_fail(check(), sm::ErrorCode::kInvalidArgument, {"[2,3)", "flat index 0"});
  }
  SECTION("a wrong bounding box") {
    shard.box.extent = two;
    test::must_fail(check(), sm::ErrorCode::kInvalidArgument, {"span [0,3), not [0,2)"});
  }
}

}  // namespace
