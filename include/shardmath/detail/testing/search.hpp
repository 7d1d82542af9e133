// SPDX-License-Identifier: Apache-2.0
// Runs a property, and shrinks the record of a case that fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/search.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

SHARDMATH_DETAIL_KIT_API std::string to_string(const Failure& failure) {
  std::string list = ::shardmath::to_string(failure.record);
  list.front() = '{';
  list.back() = '}';
  return detail::concat(failure.description, "error: ", failure.error.message(),
                        "\nrepeat with: Choices::replay(", list, ")\n");
}

namespace detail {

inline std::optional<Failure> try_case(const Property& property, Choices choices) {
  const Result<void> result = property(choices);
  if (result.ok()) return std::nullopt;
  return Failure{result.error(), choices.description(), choices.record()};
}

// Edits the record, and keeps each edit that still fails with the same code and is simpler: shorter
// or, at one length, lower at the first difference. It knows nothing of what the answers mean.
class Shrinker {
 public:
  Shrinker(const Property& property, Failure failure, std::int64_t max_runs)
      : property_(property), best_(std::move(failure)), runs_left_(max_runs) {}

  Failure run() && {
    for (Record before; before != best_.record;) {
      before = best_.record;
      for (std::size_t at = 0; at < best_.record.size(); ++at) lower(at);
      for (std::size_t at = 0; at < best_.record.size(); ++at) drop_from(at);
      if (before != best_.record) continue;
      for (std::size_t at = 0; at < best_.record.size(); ++at) lower_and_redraw(at);
    }
    return std::move(best_);
  }

 private:
  using Record = std::vector<std::int64_t>;

  // Whether a size fails often turns on its remainders, so the small values are tried one by one.
  void lower(std::size_t at) {
    constexpr std::int64_t kSmall = 8;
    const std::int64_t value = best_.record[at];
    for (std::int64_t lower = 0; lower < smaller(value, kSmall); ++lower) {
      if (accept_value(at, lower)) return;
    }
    for (std::int64_t step = (value - kSmall + 1) / 2; step > 0; step /= 2) {
      if (accept_value(at, value - step)) return;
    }
  }

  void drop_from(std::size_t at) {
    constexpr std::size_t kLongestDrop = 4;
    for (std::size_t count = kLongestDrop; count > 0; --count) {
      if (at + count > best_.record.size()) continue;
      Record edited = best_.record;
      const auto first = edited.begin() + static_cast<std::ptrdiff_t>(at);
      edited.erase(first, first + static_cast<std::ptrdiff_t>(count));
      accept(Choices::replay(edited));
    }
  }

  // A lower rank or count changes what the later answers mean, so look for new ones that fail.
  void lower_and_redraw(std::size_t at) {
    constexpr int kTries = 64;
    for (int i = 0; i < kTries && at < best_.record.size() && best_.record[at] > 0; ++i) {
      Record prefix = best_.record;
      prefix.resize(at + 1);
      prefix[at] = i % prefix[at];
      accept(Choices::resume(prefix, next_seed_++));
    }
  }

  bool accept_value(std::size_t at, std::int64_t value) {
    Record edited = best_.record;
    edited[at] = value;
    return accept(Choices::replay(edited));
  }

  bool accept(Choices choices) {
    if (runs_left_ <= 0) return false;
    --runs_left_;
    std::optional<Failure> found = try_case(property_, std::move(choices));
    if (!found || found->error.code() != best_.error.code()) return false;
    const std::size_t length = found->record.size();
    if (length > best_.record.size()) return false;
    if (length == best_.record.size() && found->record >= best_.record) return false;
    best_ = std::move(*found);
    return true;
  }

  const Property& property_;
  Failure best_;
  std::int64_t runs_left_;
  std::uint64_t next_seed_ = 0;
};

}  // namespace detail

SHARDMATH_DETAIL_KIT_API std::optional<Failure> shrink(const Property& property, Choices choices,
                                                       const SearchOptions& options) {
  std::optional<Failure> failure = detail::try_case(property, std::move(choices));
  if (!failure) return std::nullopt;
  return detail::Shrinker(property, std::move(*failure), options.max_shrink_runs).run();
}

SHARDMATH_DETAIL_KIT_API std::optional<Failure> find_failure(const Property& property,
                                                             const SearchOptions& options) {
  for (std::uint64_t i = 0; i < options.seed_count; ++i) {
    std::optional<Failure> failure = shrink(property, Choices(options.first_seed + i), options);
    if (failure) return failure;
  }
  return std::nullopt;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
