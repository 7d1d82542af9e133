// SPDX-License-Identifier: Apache-2.0
// Routes a batch of row ids, beside the loop that a caller would write: a hardware division for an
// even split, and std::upper_bound for an uneven one.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/torch.hpp"

namespace bench {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr std::size_t kBatchSize = 1 << 14;  // stays in L2, so the arithmetic is what is timed
constexpr std::int64_t kRankCount = 48;

struct Routes {
  Integers ranks = Integers(kBatchSize);
  Integers local_rows = Integers(kBatchSize);
};

Integers random_ids(std::int64_t rows) {
  std::mt19937_64 engine(1);
  Integers ids(kBatchSize);
  for (std::int64_t& id : ids) id = static_cast<std::int64_t>(engine() >> 1) % rows;
  return ids;
}

// `locate` is the baseline for one id.
template <class Locate>
void compare_routing(benchmark::State& state, const sm::EmbeddingSharding& sharding,
                     std::int64_t rows, const std::string& baseline_name, Locate locate) {
  const sm::RowRouter router = sm::make_row_router(sharding, rows).value();
  const Integers ids = random_ids(rows);
  Routes ours;
  Routes theirs;
  const Work route = [&] { router.route(ids, ours.ranks.data(), ours.local_rows.data()).value(); };
  const Work baseline = [&] {
    for (std::size_t i = 0; i < kBatchSize; ++i) {
      const sm::RowLocation location = locate(ids[i]);
      theirs.ranks[i] = location.rank;
      theirs.local_rows[i] = location.local_row;
    }
  };
  compare(state, 0, route, {{baseline_name, baseline}});
  state.counters["ids"] = kBatchSize;
  if (ours.ranks != theirs.ranks || ours.local_rows != theirs.local_rows) {
    state.SkipWithError("the routes differ from the baseline's");
  }
}

void route_even(benchmark::State& state, std::int64_t rows) {
  auto block = static_cast<std::uint64_t>((rows + kRankCount - 1) / kRankCount);
  benchmark::DoNotOptimize(block);  // a table's size is not known at compile time
  compare_routing(state, sm::EmbeddingSharding::row_wise(kRankCount), rows, "division",
                  [block](std::int64_t id) {
                    const auto row = static_cast<std::uint64_t>(id);
                    return sm::RowLocation{static_cast<std::int64_t>(row / block),
                                           static_cast<std::int64_t>(row % block)};
                  });
}

void route_uneven(benchmark::State& state) {
  Integers sizes;
  Integers starts;
  std::int64_t rows = 0;
  for (std::int64_t rank = 0; rank < kRankCount; ++rank) {
    starts.push_back(rows);
    rows += sizes.emplace_back(1000003 * (1 + rank % 5));
  }
  compare_routing(state, sm::EmbeddingSharding::row_wise_sizes(sizes), rows, "upper_bound",
                  [&starts](std::int64_t id) {
                    const auto start = std::upper_bound(starts.begin(), starts.end(), id) - 1;
                    return sm::RowLocation{start - starts.begin(), id - *start};
                  });
}

[[maybe_unused]] const bool kRegistered = [] {
  constexpr int kTurns = 25;
  add(
      "route/even/1e8_rows", [](benchmark::State& s) { route_even(s, 100'000'007); }, kTurns);
  add(
      "route/even/1e11_rows", [](benchmark::State& s) { route_even(s, 100'000'000'003); }, kTurns);
  add("route/uneven", route_uneven, kTurns);
  return true;
}();

}  // namespace
}  // namespace bench
