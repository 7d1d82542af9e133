// A run through callbacks, worked out in advance.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/device/run.hpp"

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

class PreparedRun;

namespace detail {

struct PreparedData {
  PreparedData(Span<Member> members, Reach sources, Reach targets, DeviceOptions given)
      : options(std::move(given)), schedule(members, {sources, targets, options}) {}

  DeviceOptions options;
  io::Schedule schedule;
  ObjectVector<io::Step> steps[io::kPhaseCount];
  RunCost cost;
};

inline Result<PreparedRun> prepare_run(Span<Member> members, Reach sources, Reach targets,
                                       const DeviceOptions& options);

}  // namespace detail

// Every step and request of a run. It keeps its plan alive, and takes memory in proportion to its
// steps. Immutable and cheap to copy; any number of threads may run it at once.
class PreparedRun {
 public:
  // Exactly what a run that succeeds does.
  RunCost cost() const { return data_->cost; }

  // Each side must be reached as it was prepared. A host buffer is a list of one.
  Result<void> run(const DeviceReader& sources, Span<Bytes> targets,
                   const PreparedRunOptions& options = {}) const {
    return run({&sources, {}, nullptr, targets}, options);
  }
  Result<void> run(SourceBuffers sources, const DeviceWriter& targets,
                   const PreparedRunOptions& options = {}) const {
    return run({nullptr, sources, &targets, {}}, options);
  }
  Result<void> run(const DeviceReader& sources, const DeviceWriter& targets,
                   const PreparedRunOptions& options = {}) const {
    return run({&sources, {}, &targets, {}}, options);
  }

 private:
  friend Result<PreparedRun> detail::prepare_run(Span<detail::Member>, Reach, Reach,
                                                 const DeviceOptions&);

  explicit PreparedRun(detail::Shared<const detail::PreparedData> data) : data_(std::move(data)) {}

  Result<void> run(const detail::io::Endpoints& ends, const PreparedRunOptions& given) const {
    namespace io = detail::io;
    const io::Schedule& schedule = data_->schedule;
    const io::Setup& setup = schedule.setup;
    if (io::reach_of(ends.reader) != setup.sources || io::reach_of(ends.writer) != setup.targets) {
      const auto name = [](Reach reach) {
        return reach == Reach::kMemory     ? "memory"
               : reach == Reach::kBlocking ? "blocking callbacks"
                                           : "asynchronous callbacks";
      };
      return detail::invalid("this run was prepared from ", name(setup.sources), " to ",
                             name(setup.targets), ", not from ", name(io::reach_of(ends.reader)),
                             " to ", name(io::reach_of(ends.writer)));
    }
    SHARDMATH_DETAIL_TRY(io::check_endpoints(schedule.members, ends, given.staging));
    if (schedule.reads_back && !given.read_back) {
      return detail::invalid(
          "this run was prepared to read back, but PreparedRunOptions::read_back is null");
    }
    const std::int64_t alignment = setup.options.alignment_bytes;
    if (schedule.has_direct &&
        io::address_bits(ends) % static_cast<std::uintptr_t>(alignment) != 0) {
      return detail::invalid(
          "this run hands the backend the buffers in memory, but they do not all start at a "
          "multiple of ",
          alignment, "; align them, or prepare it with stage_everything");
    }
    DeviceOptions options;
    options.executor = given.executor;
    options.staging = given.staging;
    if (given.read_back) options.read_back = std::cref(given.read_back);
    if (given.progress) options.progress = std::cref(given.progress);
    return io::run_schedule(schedule, data_->steps, ends, options);
  }

  detail::Kept<const detail::PreparedData> data_;
};

namespace detail {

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
  SHARDMATH_DETAIL_TRY(io::plan_schedule(data->schedule));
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
      SHARDMATH_DETAIL_TRY(builder.build(cursor.series(), cursor.step_in_series(), step));
      count_calls(step.read_backs, cost.read_calls, cost.read_bytes);
      count_calls(step.reads, cost.read_calls, cost.read_bytes);
      count_calls(step.writes, cost.write_calls, cost.write_bytes);
    }
  }
  io::for_each_last_write(schedule, [&](const Tensor&, std::size_t) { ++cost.write_calls; });
  cost.staging_bytes = schedule.staging_bytes;
  // Staging of the caller's was the cap. A run that is given none allocates as much.
  data->options.max_staging_bytes = larger(options.max_staging_bytes, schedule.staging_bytes);
  return PreparedRun(std::move(data));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
