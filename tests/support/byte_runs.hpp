// SPDX-License-Identifier: Apache-2.0
// Descriptors as the runs of bytes that they stand for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "shardmath/plans.hpp"

namespace test {

struct ByteRun {
  std::int64_t source_offset_bytes;
  std::int64_t target_offset_bytes;
  std::int64_t size_bytes;

  bool operator==(const ByteRun& other) const {
    return source_offset_bytes == other.source_offset_bytes &&
           target_offset_bytes == other.target_offset_bytes && size_bytes == other.size_bytes;
  }
};

using ByteRuns = std::vector<ByteRun>;

// Those of one transfer, in the order of the target's addresses.
inline ByteRuns runs_of(const shardmath::ReshardPlan& plan, const shardmath::Transfer& transfer) {
  ByteRuns runs;
  for (const shardmath::Descriptor d : plan.descriptors(transfer).value()) {
    for (std::int64_t i = 0; i < d.count; ++i) {
      runs.push_back({d.source_offset_bytes + i * d.source_stride_bytes,
                      d.target_offset_bytes + i * d.target_stride_bytes, d.size_bytes});
    }
  }
  std::sort(runs.begin(), runs.end(), [](const ByteRun& a, const ByteRun& b) {
    return a.target_offset_bytes < b.target_offset_bytes;
  });
  return runs;
}

}  // namespace test
