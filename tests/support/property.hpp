// SPDX-License-Identifier: Apache-2.0
// Runs one of the kit's properties as a Catch2 test.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace test {

// Fails with the shrunken case, or at once if SHARDMATH_NO_SHRINKING is set. Takes the same
// environment variables as for_each_seed.
inline void must_hold(std::uint64_t seed_count, const sm::testing::Property& property) {
  for_each_seed(seed_count, [&](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    if (std::getenv("SHARDMATH_NO_SHRINKING") != nullptr) return property(choices).value();
    const auto failure = sm::testing::shrink(property, choices);
    if (failure) FAIL(to_string(*failure));
  });
  SUCCEED();
}

}  // namespace test
