// One plan over many tensors: the layers of a KV cache, or the weights of a checkpoint.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/device/prepared_run.hpp"
#include "shardmath/detail/plans/plan_handle.hpp"

SHARDMATH_NAMESPACE_BEGIN

class BatchPlan;
class BatchEntry;

// The first entry's CopyOptions decide how the caches are used, by the size of all the tensors.
inline Result<BatchPlan> plan_batch(Span<BatchEntry> entries);

// A GatherPlan, ScatterPlan, ReshardPlan or CopyPlan, for `count` tensors that are all alike.
class BatchEntry {
 public:
  BatchEntry(const detail::AnyPlan& plan, std::int64_t count = 1)
      : member_(member_of(plan)), count_(count) {}

 private:
  friend Result<BatchPlan> plan_batch(Span<BatchEntry>);

  detail::Member member_;
  std::int64_t count_;
};

// A list of buffers holds those of each tensor in turn, as that tensor's own plan takes them; a
// host buffer counts as one. Immutable and cheap to copy; any number of threads may run it at once.
class BatchPlan {
 public:
  std::size_t tensor_count() const { return detail::count_tensors(*members_).number; }
  // How long the lists of buffers are.
  std::size_t source_count() const { return detail::count_tensors(*members_).first_source; }
  std::size_t target_count() const { return detail::count_tensors(*members_).first_target; }

  // Checks the buffers before it writes.
  Result<void> run(SourceBuffers sources, Span<Bytes> targets,
                   const RunOptions& options = {}) const {
    return detail::run_in_memory(*members_, sources, targets, options);
  }

  // With one staging area and one count of progress. Each request names its tensor.
  Result<void> run(const DeviceReader& sources, Span<Bytes> targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(*members_, {&sources, {}, nullptr, targets}, options);
  }
  Result<void> run(SourceBuffers sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(*members_, {nullptr, sources, &targets, {}}, options);
  }
  Result<void> run(const DeviceReader& sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(*members_, {&sources, {}, &targets, {}}, options);
  }

  Result<PreparedRun> prepare(Reach sources, Reach targets,
                              const DeviceOptions& options = {}) const {
    return detail::prepare_run(*members_, sources, targets, options);
  }

  Result<Descriptors> descriptors() const { return detail::describe(*members_); }

  // Gives the same tables to every entry that is paged. An entry's count adds nothing to the cost.
  Result<BatchPlan> with_pages(const PageTables& tables) const {
    std::vector<detail::Member> members = *members_;
    bool has_pages = false;
    for (detail::Member& member : members) {
      if (!member.plan->is_paged()) continue;
      SHARDMATH_DETAIL_TRY(detail::give_tables(member, tables));
      has_pages = true;
    }
    if (has_pages) return BatchPlan(std::move(members));
    return detail::invalid("with_pages was called on a batch in which no format has paging");
  }

  friend std::string to_string(const BatchPlan& plan) {
    std::string text = detail::concat("batch of ", plan.tensor_count(), " tensors\n");
    for (const detail::Member& member : *plan.members_) {
      text += detail::describe_plan(detail::concat(member.repeats, " times").c_str(), *member.plan);
    }
    return text;
  }

 private:
  friend Result<BatchPlan> plan_batch(Span<BatchEntry>);

  explicit BatchPlan(std::vector<detail::Member> members)
      : members_(detail::Shared<const std::vector<detail::Member>>::make(std::move(members))) {}

  detail::Kept<const std::vector<detail::Member>> members_;
};

inline std::string to_string(const BatchPlan& plan);

// Buffers on one side of a batch, over all its tensors.
inline constexpr std::int64_t kMaxBatchBuffers = std::int64_t{1} << 26;

inline Result<BatchPlan> plan_batch(Span<BatchEntry> entries) {
  std::vector<detail::Member> members;
  std::int64_t buffer_count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const detail::Member& member = entries[i].member_;
    const std::int64_t count = entries[i].count_;
    if (count < 0) return detail::invalid("entry ", i, " of the batch has the count ", count);
    const std::size_t buffers = detail::larger<std::size_t>(
        detail::larger(member.plan->source.buffer_count(), member.plan->target.buffer_count()), 1);
    buffer_count += detail::smaller(count, kMaxBatchBuffers + 1) * detail::to_int64(buffers);
    if (buffer_count > kMaxBatchBuffers) {
      return detail::fail(ErrorCode::kLimitExceeded, "entry ", i, ", of ", count,
                          " tensors, takes the batch past the limit of ", kMaxBatchBuffers,
                          " buffers");
    }
    if (count == 0) continue;
    if (members.empty() || members.back().plan != member.plan ||
        members.back().pages != member.pages) {
      members.push_back({member.plan, member.pages, 0});
    }
    members.back().repeats += detail::to_size(count);
  }
  return BatchPlan(std::move(members));
}

SHARDMATH_NAMESPACE_END
