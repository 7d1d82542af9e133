// SPDX-License-Identifier: Apache-2.0
// Builds every step of a run in advance, and runs those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "shardmath/detail/device/run.hpp"
#include "shardmath/device/prepared_run.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct PreparedData {
  PreparedData(Span<Member> members, Reach sources, Reach targets, DeviceOptions given)
      : options(std::move(given)), schedule(members, {sources, targets, options}) {}

  DeviceOptions options;
  io::Schedule schedule;
  ObjectVector<io::Step> steps[io::kPhaseCount];
  RunCost cost;
};

struct PreparedAccess {
  static PreparedRun wrap(Shared<const PreparedData> data) {
    PreparedRun run;
    run.data_ = std::move(data);
    return run;
  }
};

inline void count_calls(const io::RequestList& requests, std::int64_t& calls, std::int64_t& bytes) {
  requests.for_each_call(0, requests.size(), [&](const io::Call& call) {
    ++calls;
    bytes += call.rows.count * call.row_bytes;
  });
}

inline Result<PreparedRun> prepare_run(Span<Member> members, Reach sources, Reach targets,
                                       const DeviceOptions& options) {
  auto data = Shared<PreparedData>::make(members, sources, targets, options);
  const io::Schedule& schedule = data->schedule;
  SHARDMATH_TRY(io::plan_schedule(data->schedule));
  std::int64_t step_count = 0;
  for (const io::Phase& phase : schedule.phases) {
    step_count = saturating_add(step_count, phase.step_count);
  }
  if (step_count > kMaxPreparedSteps) {
    return fail(ErrorCode::kLimitExceeded, "this run takes ", step_count,
                " steps, and one that is prepared at most ", kMaxPreparedSteps);
  }
  RunCost& cost = data->cost;
  for (std::size_t i = 0; i < io::kPhaseCount; ++i) {
    io::StepBuilder builder(schedule.phases[i]);
    io::StepCursor cursor(schedule.phases[i]);
    data->steps[i] = ObjectVector<io::Step>(to_size(schedule.phases[i].step_count));
    for (io::Step& step : data->steps[i]) {
      cursor.seek(&step - data->steps[i].data());
      SHARDMATH_TRY(builder.build(cursor.series(), cursor.step_in_series(), step));
      count_calls(step.read_backs, cost.read_calls, cost.read_bytes);
      count_calls(step.reads, cost.read_calls, cost.read_bytes);
      count_calls(step.writes, cost.write_calls, cost.write_bytes);
    }
  }
  io::for_each_last_write(schedule, [&](const Tensor&, std::size_t) { ++cost.write_calls; });
  cost.staging_bytes = schedule.staging_bytes;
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
  if (schedule.has_direct && io::address_bits(ends) % static_cast<std::uintptr_t>(alignment) != 0) {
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
  return io::run_schedule(schedule, data.steps, ends, options);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
