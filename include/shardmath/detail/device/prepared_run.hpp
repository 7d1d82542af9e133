// SPDX-License-Identifier: Apache-2.0
// Builds every step of a run in advance, and runs those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "shardmath/detail/device/run.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/device/prepared_run.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct PreparedData {
  PreparedData(Shared<const Members> plan, Reach sources, Reach targets, DeviceOptions given)
      : members(std::move(plan)),
        options(std::move(given)),
        schedule(members->list, io::make_setup(sources, targets, options, 0)) {}

  Shared<const Members> members;
  DeviceOptions options;
  io::Schedule schedule;
  RunCost cost;
};

struct PreparedAccess {
  static PreparedRun wrap(Shared<const PreparedData> data) {
    PreparedRun run;
    run.data_ = std::move(data);
    return run;
  }
};

inline RunCost cost_of(const io::Schedule& schedule) {
  const DeviceOptions& options = schedule.setup.options;
  RunCost cost;
  const auto count_reads = [&](const io::RequestList& requests) {
    requests.for_each_call(options.reads == RequestKind::kPitched, [&](const io::Call& call) {
      ++cost.read_calls;
      cost.read_bytes = saturating_add(cost.read_bytes, call.rows.count * call.row_bytes);
    });
  };
  for (const io::Phase& phase : schedule.phases) {
    for (const io::Step& step : phase.steps) {
      if (step.reads_back) count_reads(step.writes);
      for (const io::Pass& pass : step.passes) count_reads(pass.reads);
      step.writes.for_each_call(options.writes == RequestKind::kPitched, [&](const io::Call& call) {
        ++cost.write_calls;
        cost.write_bytes = saturating_add(cost.write_bytes, call.rows.count * call.row_bytes);
      });
    }
  }
  io::for_each_last_write(schedule, [&](const Tensor&, std::size_t) { ++cost.write_calls; });
  cost.staging_bytes = schedule.staging_bytes;
  return cost;
}

inline Result<PreparedRun> prepare_run(Shared<const Members> members, Reach sources, Reach targets,
                                       const DeviceOptions& options) {
  auto data = Shared<PreparedData>::make(std::move(members), sources, targets, options);
  const io::Schedule& schedule = data->schedule;
  SHARDMATH_TRY(io::plan_schedule(data->schedule, /*keeps_steps=*/true));
  data->cost = cost_of(schedule);
  // Each run is given its own.
  data->options.progress = nullptr;
  data->options.read_back = nullptr;
  // Staging of the caller's was the cap. A run that is given none allocates as much.
  data->options.max_staging_bytes = larger(options.max_staging_bytes, schedule.staging_bytes);
  return PreparedAccess::wrap(std::move(data));
}

inline Result<void> run_prepared(const PreparedData& data, const io::Endpoints& ends,
                                 const PreparedRunOptions& given) {
  const io::Schedule& schedule = data.schedule;
  const io::Setup& setup = schedule.setup;
  if (io::reach_of(ends.reader) != setup.sources || io::reach_of(ends.writer) != setup.targets) {
    const auto name = [](Reach reach) {
      return reach == Reach::kMemory     ? "memory"
             : reach == Reach::kBlocking ? "blocking callbacks"
                                         : "asynchronous callbacks";
    };
    return invalid("this run was prepared from ", name(setup.sources), " to ", name(setup.targets),
                   ", not from ", name(io::reach_of(ends.reader)), " to ",
                   name(io::reach_of(ends.writer)));
  }
  SHARDMATH_TRY(io::check_endpoints(schedule.members, ends, given.staging));
  if (schedule.reads_back && !given.read_back) {
    return invalid("this run was prepared to read back, but PreparedRunOptions::read_back is null");
  }
  const std::int64_t alignment = setup.options.alignment_bytes;
  if (schedule.has_direct && io::address_bits(ends) % alignment != 0) {
    return invalid(
        "this run hands the backend the buffers in memory, but they do not all start at a "
        "multiple of ",
        alignment, "; align them, or prepare it with stage_everything");
  }
  DeviceOptions options;
  options.executor = given.executor;
  options.staging = given.staging;
  if (given.read_back) options.read_back = std::cref(given.read_back);
  if (given.progress) options.progress = std::cref(given.progress);
  return io::run_schedule(schedule, ends, options);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
