// SPDX-License-Identifier: Apache-2.0
// Catch2, v2 or v3, and the assertions that the tests make on a Result.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include "shardmath/values.hpp"

namespace sm = shardmath;

namespace test {

inline void check_error(const sm::Error& error, sm::ErrorCode code,
                        std::initializer_list<std::string_view> quotes) {
  INFO(error.message());
  CHECK(error.code() == code);
  for (const std::string_view quote : quotes) {
    INFO("should contain: " << quote);
    CHECK(error.message().find(quote) != std::string::npos);
  }
}

// The Result must have failed with `code`, and a message that contains each of `quotes`.
template <class T>
void must_fail(const sm::Result<T>& result, sm::ErrorCode code,
               std::initializer_list<std::string_view> quotes = {}) {
  REQUIRE_FALSE(result.ok());
  check_error(result.error(), code, quotes);
}

// Runs a property for seeds 0 to count - 1, or only for SHARDMATH_SEED to replay a failure.
// SHARDMATH_SEED_COUNT replaces the count, for a longer search. SHARDMATH_SEED_PERCENT takes a part
// of it, for builds that run many times slower.
template <class Property>
void for_each_seed(std::uint64_t count, Property property) {
  std::uint64_t first = 0;
  if (const char* text = std::getenv("SHARDMATH_SEED_COUNT")) count = std::stoull(text);
  if (const char* text = std::getenv("SHARDMATH_SEED_PERCENT"))
    count = (count * std::stoull(text) + 99) / 100;
  if (const char* text = std::getenv("SHARDMATH_SEED")) {
    first = std::stoull(text);
    count = 1;
  }
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("replay with SHARDMATH_SEED=" << seed);
    property(seed);
  }
}

}  // namespace test
