// SPDX-License-Identifier: Apache-2.0
#include <algorithm>
#include <vector>

#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

using sm::testing::Choices;
using Integers = std::vector<std::int64_t>;

TEST_CASE("a seed gives SplitMix64's published sequence") {
  Choices choices(1234567);
  for (const std::uint64_t bits :
       {6457827717110365317U, 3203168211198807973U, 9817491932198370423U}) {
    CHECK(static_cast<std::uint64_t>(choices.integer(0, 999999999)) == bits % 1000000000);
  }
}

TEST_CASE("bytes are spent as the range needs them, and then all is simplest") {
  const std::vector<std::uint8_t> bytes = {7, 1, 2, 99};
  Choices choices = Choices::from_bytes(bytes);
  CHECK(choices.integer(5, 5) == 5);
  CHECK(choices.integer(-2, 2) == 0);
  CHECK(choices.integer(0, 1000) == 258);
  CHECK(choices.chance(1));
  CHECK_FALSE(choices.chance(99));
  CHECK(choices.size(3, 50) == 3);
  CHECK(choices.pick({4, 5}) == 4);
  CHECK(choices.distinct(3, 9) == Integers{0, 1, 2});
}

TEST_CASE("a replayed answer is moved into range") {
  Choices choices = Choices::replay({-5, 100, 1});
  CHECK(choices.integer(2, 4) == 2);
  CHECK(choices.size(2, 4) == 4);
  CHECK(choices.integer(2, 4) == 3);
  CHECK(choices.integer(2, 4) == 2);
  CHECK(choices.record() == Integers{0, 2, 1, 0});
}

TEST_CASE("sizes reach both bounds and never pass them") {
  Choices choices(0);
  for (const std::int64_t high : Integers{1, 2, 9, 33}) {
    Integers sizes(2000);
    for (std::int64_t& size : sizes) size = choices.size(1, high);
    CHECK(*std::min_element(sizes.begin(), sizes.end()) == 1);
    CHECK(*std::max_element(sizes.begin(), sizes.end()) == high);
  }
  Integers huge(2000);
  for (std::int64_t& size : huge) size = choices.size(0, sm::kMaxBytes);
  std::sort(huge.begin(), huge.end());
  CHECK(huge.front() == 0);
  CHECK(huge.back() > sm::kMaxBytes / 4);
  CHECK(huge.back() <= sm::kMaxBytes);
}

}  // namespace
