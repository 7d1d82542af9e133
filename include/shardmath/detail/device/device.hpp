// SPDX-License-Identifier: Apache-2.0
// Defines what device/ declares, and the members of Plan that go through callbacks.
#pragma once

#include "shardmath/detail/device/prepared_run.hpp"
#include "shardmath/detail/plans/plan_access.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<void> Plan::run(const DeviceReader& sources, Span<Bytes> targets,
                                            const DeviceOptions& options) const {
  return detail::run_on_devices(members_->list, {&sources, {}, nullptr, targets}, options);
}

SHARDMATH_DETAIL_API Result<void> Plan::run(SourceBuffers sources, const DeviceWriter& targets,
                                            const DeviceOptions& options) const {
  return detail::run_on_devices(members_->list, {nullptr, sources, &targets, {}}, options);
}

SHARDMATH_DETAIL_API Result<void> Plan::run(const DeviceReader& sources,
                                            const DeviceWriter& targets,
                                            const DeviceOptions& options) const {
  return detail::run_on_devices(members_->list, {&sources, {}, &targets, {}}, options);
}

SHARDMATH_DETAIL_API Result<PreparedRun> Plan::prepare(Reach sources, Reach targets,
                                                       const DeviceOptions& options) const {
  return detail::prepare_run(members_, sources, targets, options);
}

SHARDMATH_DETAIL_API RunCost PreparedRun::cost() const { return data_->cost; }

SHARDMATH_DETAIL_API Result<void> PreparedRun::run(const DeviceReader& sources, Span<Bytes> targets,
                                                   const PreparedRunOptions& options) const {
  return detail::run_prepared(*data_, {&sources, {}, nullptr, targets}, options);
}

SHARDMATH_DETAIL_API Result<void> PreparedRun::run(SourceBuffers sources,
                                                   const DeviceWriter& targets,
                                                   const PreparedRunOptions& options) const {
  return detail::run_prepared(*data_, {nullptr, sources, &targets, {}}, options);
}

SHARDMATH_DETAIL_API Result<void> PreparedRun::run(const DeviceReader& sources,
                                                   const DeviceWriter& targets,
                                                   const PreparedRunOptions& options) const {
  return detail::run_prepared(*data_, {&sources, {}, &targets, {}}, options);
}

SHARDMATH_DETAIL_API const char* to_string(RequestKind kind) {
  static constexpr const char* kNames[] = {"byte_range", "pitched", "whole_buffer"};
  return detail::name_among(kNames, kind);
}

SHARDMATH_DETAIL_API const char* to_string(Reach reach) {
  static constexpr const char* kNames[] = {"memory", "blocking", "asynchronous"};
  return detail::name_among(kNames, reach);
}

SHARDMATH_NAMESPACE_END
