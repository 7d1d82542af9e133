// SPDX-License-Identifier: Apache-2.0
// The fields of a Tuning, and the values to try for each. Those that only matter with threads keep
// their defaults.
#pragma once

#include <cstdint>
#include <functional>
#include <shardmath/unstable/tuning.hpp>
#include <string>
#include <vector>

#include "../workloads.hpp"

namespace bench {

// One field set to one value.
struct Change {
  std::string field;
  std::string value;  // as C++
  std::function<void(sm::Tuning&)> apply;
};

inline std::vector<Change> changes_to_try() {
  std::vector<Change> changes;
  const auto add = [&](const char* name, auto field, auto value, const std::string& text) {
    if (sm::Tuning().*field == value) return;
    changes.push_back({name, text, [=](sm::Tuning& tuning) { tuning.*field = value; }});
  };
  const auto add_sizes = [&](const char* name, std::int64_t sm::Tuning::*field,
                             const std::vector<std::int64_t>& values) {
    for (const std::int64_t value : values) add(name, field, value, std::to_string(value));
  };
  add("prefetch", &sm::Tuning::prefetch, sm::Prefetch::kNone, "Prefetch::kNone");
  add("prefetch", &sm::Tuning::prefetch, sm::Prefetch::kAllLevels, "Prefetch::kAllLevels");
  add("prefetch", &sm::Tuning::prefetch, sm::Prefetch::kSecondLevel, "Prefetch::kSecondLevel");
  add("prefetch", &sm::Tuning::prefetch, sm::Prefetch::kNonTemporal, "Prefetch::kNonTemporal");
  add_sizes("streaming_bytes", &sm::Tuning::streaming_bytes, {2 * kMiB, 32 * kMiB});
  add_sizes("long_run_bytes", &sm::Tuning::long_run_bytes, {512, 1024, 4096});
  add_sizes("ahead_bytes", &sm::Tuning::ahead_bytes, {768, 2048, 8192});
  add_sizes("contiguous_ahead_bytes", &sm::Tuning::contiguous_ahead_bytes, {512, 2048});
  add_sizes("column_ahead_bytes", &sm::Tuning::column_ahead_bytes, {1024, 2048});
  add_sizes("column_stagger_bytes", &sm::Tuning::column_stagger_bytes, {128, 576});
  add_sizes("gather_round_bytes", &sm::Tuning::gather_round_bytes, {2048, 3584});
  add_sizes("scatter_round_bytes", &sm::Tuning::scatter_round_bytes, {256, 1024});
  add_sizes("block_bytes", &sm::Tuning::block_bytes, {2048, 8192, 16384});
  add_sizes("source_range_bytes", &sm::Tuning::source_range_bytes, {128, 512, 1024});
  add_sizes("target_range_bytes", &sm::Tuning::target_range_bytes, {128, 256, 1024});
  add_sizes("swept_range_bytes", &sm::Tuning::swept_range_bytes, {512, 1024});
  add("streams_in_order", &sm::Tuning::streams_in_order, false, "false");
  add("streams_transposed_columns", &sm::Tuning::streams_transposed_columns, true, "true");
  add("spreads_prefetches", &sm::Tuning::spreads_prefetches, true, "true");
  add("streams_words", &sm::Tuning::streams_words, true, "true");
  return changes;
}

}  // namespace bench
