// SPDX-License-Identifier: Apache-2.0
// Paged plans with every option, against the naive reference.

#include "support/paged_properties.hpp"
#include "support/property.hpp"

TEST_CASE("a gather, scatter, reshard or copy with pages matches the reference") {
  test::must_hold(1000, [](sm::testing::Choices& choices) {
    sm::testing::RandomOptions bounds = test::all_layout_kinds();
    bounds.max_elements = choices.chance(5) ? 20000 : 1000;
    bounds.max_shards = 8;
    return test::any_paged_plan_matches_reference(choices, bounds);
  });
}
