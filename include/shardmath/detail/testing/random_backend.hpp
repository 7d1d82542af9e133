// SPDX-License-Identifier: Apache-2.0
// Draws how a run reaches its buffers: each kind of callback, and the options that go with it.
#pragma once

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/testing/random_runs.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline Reach random_callbacks(Choices& choices, const char* name, RequestKind& kind) {
  choices.note(name);
  kind = static_cast<RequestKind>(random_setting(choices, "  of RequestKind", {0, 0, 0, 1, 1, 2}));
  return random_flag(choices, "  asynchronously", 50) ? Reach::kAsynchronous : Reach::kBlocking;
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API Backend random_backend(Choices& choices, bool reads, bool writes) {
  using detail::random_setting;
  Backend backend;
  DeviceOptions& options = backend.options;
  if (reads) backend.sources = detail::random_callbacks(choices, "reads", options.reads);
  if (writes) backend.targets = detail::random_callbacks(choices, "writes", options.writes);
  options.alignment_bytes = random_setting(choices, "alignment_bytes", {1, 1, 1, 4, 128});
  options.request_bytes = random_setting(choices, "request_bytes", {0, 1, 7, 40, 300});
  options.max_gap_bytes = random_setting(choices, "max_gap_bytes", {1 << 16, 0, 10});
  options.max_in_flight = detail::to_size(random_setting(choices, "max_in_flight", {64, 1, 3}));
  options.max_staging_bytes =
      random_setting(choices, "max_staging_bytes", {1 << 24, 64, 256, 700, 3000});
  options.stage_everything = detail::random_flag(choices, "stage_everything", 25);
  options.mark_last_writes = detail::random_flag(choices, "mark_last_writes", 25);
  if (reads && options.reads == RequestKind::kByteRange) {
    options.read_block_bytes = random_setting(choices, "read_block_bytes", {1, 1, 1, 2, 16, 128});
  }
  return backend;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
