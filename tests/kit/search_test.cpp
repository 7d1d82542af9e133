// SPDX-License-Identifier: Apache-2.0
#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

namespace kit = sm::testing;

sm::Result<void> fails_if(bool is_broken, sm::ErrorCode code = sm::ErrorCode::kInvalidArgument) {
  if (is_broken) return sm::Error(code, "broken");
  return {};
}

TEST_CASE("a property that holds runs once for each seed") {
  int runs = 0;
  CHECK_FALSE(kit::find_failure([&](kit::Choices&) { return fails_if(++runs < 0); }, {5, 17}));
  CHECK(runs == 17);
}

TEST_CASE("a failure shrinks to its threshold and prints how to repeat it") {
  const auto failure = kit::find_failure([](kit::Choices& choices) {
    choices.integer(0, 99);
    const std::int64_t size = choices.integer(10, 1000000);
    choices.note("size " + std::to_string(size));
    return fails_if(size >= 4321);
  });
  REQUIRE(failure);
  CHECK(to_string(*failure) ==
        "size 4321\nerror: broken\nrepeat with: Choices::replay({0,4311})\n");
}

TEST_CASE("shrinking drops the items of a list that do not matter") {
  const auto failure = kit::find_failure([](kit::Choices& choices) {
    bool has_seven = false;
    while (choices.chance(95)) has_seven = choices.integer(0, 30) == 7 || has_seven;
    return fails_if(has_seven);
  });
  REQUIRE(failure);
  CHECK(failure->record == std::vector<std::int64_t>{1, 7, 0});
}

TEST_CASE("shrinking keeps to one kind of error, and to its budget") {
  int runs = 0;
  const kit::Property property = [&](kit::Choices& choices) {
    ++runs;
    return fails_if(true,
                    choices.integer(0, 99) < 50 ? sm::ErrorCode::kGap : sm::ErrorCode::kOverlap);
  };
  CHECK(kit::shrink(property, kit::Choices::replay({90})).value().record[0] == 50);

  runs = 0;
  kit::SearchOptions options;
  options.max_shrink_runs = 3;
  CHECK(kit::shrink(property, kit::Choices::replay({90}), options).value().record[0] == 90);
  CHECK(runs == 4);
}

TEST_CASE("a fault on uneven shards shrinks to a few elements from any seed") {
  const kit::Property no_shard_is_partly_padding = [](kit::Choices& choices) {
    const sm::Layout layout = kit::random_layout(choices);
    bool is_broken = false;
    for (const sm::Shard& shard : layout.shards()) {
      is_broken =
          is_broken || (shard.piece_count() > 0 && shard.buffer_shape != shard.data_shape());
    }
    return fails_if(is_broken);
  };
  test::for_each_seed(12, [&](std::uint64_t seed) {
    const auto failure = kit::find_failure(no_shard_is_partly_padding, {seed * 1000});
    REQUIRE(failure);
    INFO(to_string(*failure));
    kit::Choices again = kit::Choices::replay(failure->record);
    const sm::Layout layout = kit::random_layout(again);
    CHECK(sm::element_count(layout.shape()) <= 3);
    CHECK(layout.shards().size() <= 2);
    CHECK(again.description() == failure->description);
  });
}

}  // namespace
