// SPDX-License-Identifier: Apache-2.0
// What every plan can do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/device/prepared_run.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/plans/descriptors.hpp"
#include "shardmath/plans/page_tables.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct Members;
struct PlanAccess;
}  // namespace detail

// Any plan: GatherPlan, ScatterPlan, ReshardPlan, CopyPlan and BatchPlan all convert to it and lose
// nothing that they do. So one cache can hold them all, and each can be batched or run through
// callbacks.
//
// It copies from a list of source buffers to a list of target buffers. A side that is a layout has
// one buffer for each shard, in shards() order; a host buffer is a list of one.
//
// It is immutable and cheap to copy, keeps its layouts and options alive, and may be run by any
// number of threads at once.
class Plan {
 public:
  // 1, but for a batch.
  std::size_t tensor_count() const;
  // How long the lists of buffers are.
  std::size_t source_count() const;
  std::size_t target_count() const;

  // The size of the buffer at that position of its list. The format of a buffer that a run does not
  // touch is never checked; if it is invalid, or there is no such buffer, this is 0.
  std::int64_t source_bytes(std::size_t position) const;
  std::int64_t target_bytes(std::size_t position) const;

  // Copies in memory. Buffers that the plan does not touch may be empty. Before it writes, it
  // refuses as kBufferMismatch a list of another length, and a buffer that does not have its exact
  // size, though one with strides may be larger. It also refuses to write a byte that it touches
  // through another buffer. It allocates only in the cases listed at kMaxBuffersWithoutHeap.
  //
  // A plan may load a source's padding and the gaps between a shard's rows, but their values never
  // reach the result. In a strided host buffer it touches only the elements.
  Result<void> run(SourceBuffers sources, Span<Bytes> targets,
                   const RunOptions& options = {}) const;

  // Copies with one side or both on devices. A file that calls these or prepare() includes
  // <shardmath/device.hpp>. Whatever can be refused is, before the first callback. The first Error
  // of a callback ends the run, and whether it succeeds or fails, nothing is in flight when it
  // returns.
  Result<void> run(const DeviceReader& sources, Span<Bytes> targets,
                   const DeviceOptions& options = {}) const;
  Result<void> run(SourceBuffers sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const;
  Result<void> run(const DeviceReader& sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const;

  // Works out such a run once, to be looked at and run many times. At least one side must use
  // callbacks.
  Result<PreparedRun> prepare(Reach sources, Reach targets,
                              const DeviceOptions& options = {}) const;

  // The plan as ranges of bytes. kUnsupported if it converts, cuts inside a byte, or has to compare
  // a quantized table's scales.
  Result<Descriptors> descriptors() const;

  // The same plan for one request, with a copy of its tables. A paged plan refuses to run without.
  // In a batch, every paged entry gets them. It takes time in proportion to the pages, and refuses
  // a plan with no paging, a page outside its pool, and a target page that is named twice.
  Result<Plan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  // Private, so that `cache[key]` cannot make a plan that does nothing.
  Plan() = default;

  detail::Kept<const detail::Members> members_;
};

// A line for the whole plan, and one for each transfer. For people: the wording may change.
std::string to_string(const Plan& plan);

SHARDMATH_NAMESPACE_END
