// SPDX-License-Identifier: Apache-2.0
// From shards to one host buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/layout/layout.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/plans/host_options.hpp"
#include "shardmath/plans/plan.hpp"
#include "shardmath/values/shared_span.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct GatherOptions : HostOptions {
  // Each box is read from the addressable shard with this replica number or, failing that, the
  // lowest one.
  std::int64_t preferred_replica = 0;
  // Instead, successive boxes are read from successive replicas.
  bool spread_over_replicas = false;
  // Gather what addressable shards hold and leave the rest of the host buffer alone, rather than
  // fail. GatherPlan::missing() then lists what they lack, gaps in the layout included.
  bool allow_missing = false;
  // After gathering, also read every other addressable replica, and fail at one that differs. The
  // error names the first element that differs. Replicas are compared before any conversion. A run
  // through callbacks can check them only with the shards on devices and the host buffer in memory.
  bool check_replicas = false;
};

bool operator==(const GatherOptions& a, const GatherOptions& b);
inline bool operator!=(const GatherOptions& a, const GatherOptions& b) { return !(a == b); }

// Reads one replica of each box, and ignores the shards' padding.
class GatherPlan : public Plan {
 public:
  // As Plan::run, with one buffer for each shard, in shards() order. With check_replicas, a replica
  // that differs is a kReplicaMismatch.
  Result<void> run(SourceBuffers shards, Bytes host, const RunOptions& options = {}) const {
    return Plan::run(shards, Span<Bytes>{host}, options);
  }

  // From shards on devices.
  Result<void> run(const DeviceReader& reader, Bytes host,
                   const DeviceOptions& options = {}) const {
    return Plan::run(reader, Span<Bytes>{host}, options);
  }
  Result<PreparedRun> prepare(Reach shards, const DeviceOptions& options = {}) const {
    return Plan::prepare(shards, Reach::kMemory, options);
  }

  // The sizes that the buffers must have.
  std::int64_t host_bytes() const { return target_bytes(0); }
  std::int64_t shard_bytes(std::size_t shard) const { return source_bytes(shard); }

  // How far into the host buffer the element at index 0 lies: 0 unless a stride is negative.
  std::int64_t host_origin_bytes() const;

  // The range of the host buffer that is, byte for byte, this shard's whole buffer, if there is
  // one. A caller can then hand the device that range and skip the copy.
  std::optional<ByteRange> host_range(std::size_t shard) const;

  // With allow_missing, the boxes of the window that no addressable shard holds.
  SharedSpan<Box> missing() const;

  Result<GatherPlan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  explicit GatherPlan(const Plan& plan) : Plan(plan) {}
};

// A conversion goes from the shards' type to the host's. Refuses a window outside the tensor, an
// invalid element or format, shards of partial sums or manual values (kUnsupported), and a part of
// the window that no addressable shard holds (kGap).
Result<GatherPlan> plan_gather(const Layout& layout, const ElementOrConversion& element,
                               const GatherOptions& options);

// The same with the default options. In the header-only mode it compiles less, as it leaves out the
// code for formats, windows and missing parts.
Result<GatherPlan> plan_gather(const Layout& layout, const ElementOrConversion& element);

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::GatherOptions> {
  std::size_t operator()(const shardmath::GatherOptions& options) const;
};
