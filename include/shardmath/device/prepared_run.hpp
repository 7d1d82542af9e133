// SPDX-License-Identifier: Apache-2.0
// A run through callbacks, worked out in advance.
#pragma once

#include <cstdint>
#include <functional>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/device/callbacks.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A run that is not prepared makes its steps as it goes, and has no such limit.
inline constexpr std::int64_t kMaxPreparedSteps = std::int64_t{1} << 20;

struct RunCost {
  std::int64_t read_calls = 0;  // those of read_back included
  std::int64_t read_bytes = 0;
  std::int64_t write_calls = 0;
  std::int64_t write_bytes = 0;
  // What staging of the caller's must hold, from its first address that is a multiple of 64, of
  // alignment_bytes and of read_block_bytes.
  std::int64_t staging_bytes = 0;
};

// What may differ between runs of a PreparedRun. These are not kept from the DeviceOptions that it
// was prepared with, though it is laid out for that executor's threads, and for a read_back or
// none.
struct PreparedRunOptions : RunOptions {
  Bytes staging;
  std::function<Result<void>(const ReadRequest&)> read_back;
  std::function<bool(const Progress&)> progress;
};

namespace detail {
struct PreparedData;
struct PreparedAccess;
}  // namespace detail

// Every step and request of a run, from Plan::prepare. It keeps its plan alive, and takes memory in
// proportion to its steps. Immutable and cheap to copy; any number of threads may run it at once.
class PreparedRun {
 public:
  // Exactly what a run that succeeds does.
  RunCost cost() const;

  // As Plan::run. A host buffer is a list of one. Refuses a side that is not reached as it was
  // prepared, and a missing read_back that it was prepared for. A host buffer that is handed to a
  // callback must be aligned to alignment_bytes.
  Result<void> run(const DeviceReader& sources, Span<Bytes> targets,
                   const PreparedRunOptions& options = {}) const;
  Result<void> run(SourceBuffers sources, const DeviceWriter& targets,
                   const PreparedRunOptions& options = {}) const;
  Result<void> run(const DeviceReader& sources, const DeviceWriter& targets,
                   const PreparedRunOptions& options = {}) const;

 private:
  friend struct detail::PreparedAccess;

  PreparedRun() = default;

  detail::Kept<const detail::PreparedData> data_;
};

SHARDMATH_NAMESPACE_END
