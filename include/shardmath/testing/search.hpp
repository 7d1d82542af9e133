// SPDX-License-Identifier: Apache-2.0
// Looks for a case that breaks a property, and makes it small.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardmath/testing/choices.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// Makes a case from the choices and checks it. It must depend on nothing else.
using Property = std::function<Result<void>(Choices&)>;

struct SearchOptions {
  std::uint64_t first_seed = 0;
  std::uint64_t seed_count = 1000;
  // How many more times the property may run, to shrink a failure.
  std::int64_t max_shrink_runs = 10000;
};

// A case for which a property gave an Error.
struct Failure {
  Error error;
  std::string description;
  std::vector<std::int64_t> record;  // for Choices::replay
};

// The case, the error, and the code that repeats them.
std::string to_string(const Failure& failure);

// Runs one case, such as a fuzzer's bytes. If it fails, gives the smallest case found from it that
// fails with the same ErrorCode. That is a small one, though not always the smallest there is.
std::optional<Failure> shrink(const Property& property, Choices choices,
                              const SearchOptions& options = {});

// Runs one case for each seed, and shrinks the first that fails. Gives none if they all hold.
std::optional<Failure> find_failure(const Property& property, const SearchOptions& options = {});

}  // namespace testing
SHARDMATH_NAMESPACE_END
