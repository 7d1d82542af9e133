// SPDX-License-Identifier: Apache-2.0
// The plans on every notation's layouts with every option, against the naive reference.

#include "support/plan_properties.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

// Mostly small, and sometimes large enough for whole tiles, many shards, or the highest rank.
kit::RandomOptions random_bounds(kit::Choices& choices) {
  kit::RandomOptions bounds = test::all_layout_kinds();
  if (choices.chance(10)) bounds.max_elements = 40000;
  if (choices.chance(10)) bounds.max_shards = 70;
  if (choices.chance(5)) bounds.max_rank = sm::kMaxRank;
  return bounds;
}

TEST_CASE("a gather from any notation matches the reference") {
  test::must_hold(1500, [](kit::Choices& choices) {
    return test::gather_matches_reference(choices,
                                          kit::random_layout(choices, random_bounds(choices)));
  });
}

TEST_CASE("a scatter to any notation matches the reference") {
  test::must_hold(1500, [](kit::Choices& choices) {
    return test::scatter_matches_reference(choices,
                                           kit::random_layout(choices, random_bounds(choices)));
  });
}

TEST_CASE("a reshard between any notations, with any buffer formats, matches the reference") {
  test::must_hold(500, [](kit::Choices& choices) {
    return test::reshard_matches_reference(choices, random_bounds(choices));
  });
}

TEST_CASE("a copy between any two formats matches the reference") {
  test::must_hold(500, [](kit::Choices& choices) {
    return test::copy_matches_reference(choices, random_bounds(choices));
  });
}

}  // namespace
