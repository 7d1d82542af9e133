// SPDX-License-Identifier: Apache-2.0
// From one host buffer to shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/layout/layout.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/plans/host_options.hpp"
#include "shardmath/plans/plan.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct ScatterOptions : HostOptions {
  // With a window, a plan fills the padding next to the data it writes, and the window that holds
  // the tensor's last element fills empty shards and holes. Windows that tile the tensor fill it
  // all.
  Padding padding;
};

bool operator==(const ScatterOptions& a, const ScatterOptions& b);
inline bool operator!=(const ScatterOptions& a, const ScatterOptions& b) { return !(a == b); }

// Writes every addressable replica, and its padding.
class ScatterPlan : public Plan {
 public:
  // As Plan::run, with one buffer for each shard, in shards() order. If addressable_devices matches
  // no shard, the buffers must all be empty.
  Result<void> run(ConstBytes host, Span<Bytes> shards, const RunOptions& options = {}) const {
    return Plan::run(SourceBuffers{host}, shards, options);
  }

  // To shards on devices.
  Result<void> run(ConstBytes host, const DeviceWriter& writer,
                   const DeviceOptions& options = {}) const {
    return Plan::run(SourceBuffers{host}, writer, options);
  }
  Result<PreparedRun> prepare(Reach shards, const DeviceOptions& options = {}) const {
    return Plan::prepare(Reach::kMemory, shards, options);
  }

  // The sizes that the buffers must have.
  std::int64_t host_bytes() const { return source_bytes(0); }
  std::int64_t shard_bytes(std::size_t shard) const { return target_bytes(shard); }

  // How far into the host buffer the element at index 0 lies: 0 unless a stride is negative.
  std::int64_t host_origin_bytes() const;

  // The range of the host buffer that is, byte for byte, this shard's whole buffer, if there is
  // one. A caller can then hand the device that range and skip the copy.
  std::optional<ByteRange> host_range(std::size_t shard) const;

  Result<ScatterPlan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  explicit ScatterPlan(const Plan& plan) : Plan(plan) {}
};

// A conversion goes from the host's type to the shards'. Refuses a window outside the tensor, an
// invalid element or format, a padding value that is not of the target's type, and shards of
// partial sums or manual values (kUnsupported).
Result<ScatterPlan> plan_scatter(const Layout& layout, const ElementOrConversion& element,
                                 const ScatterOptions& options = {});

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::ScatterOptions> {
  std::size_t operator()(const shardmath::ScatterOptions& options) const;
};
