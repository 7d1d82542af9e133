// Reshards many tensors between processes through one send buffer and one receive buffer. The
// caller's transport moves the buffers; shardmath/mpi.hpp does it with MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/values/owning_span.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/all_to_all/bind_check.hpp"
#include "shardmath/detail/all_to_all/planner.hpp"
#include "shardmath/detail/all_to_all/round_count.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A plan with buffers that have been checked. It borrows their bytes, but not the lists they came
// in. The targets are complete once every round has been packed and unpacked; until then the
// sources must not change. Neither call allocates.
class BoundAllToAll {
 public:
  // Fills the send buffer. It may also write to the targets what stays on this rank.
  void pack(std::size_t round, const RunOptions& options = {}) const {
    run(programs(round).pack, options);
  }

  // Copies the receive buffer to the targets, and what pack left of the data that stays.
  void unpack(std::size_t round, const RunOptions& options = {}) const {
    run(programs(round).unpack, options);
  }

 private:
  friend class AllToAllPlan;

  BoundAllToAll(detail::Shared<const detail::AllToAllData> data,
                detail::Shared<const detail::BoundBuffers> buffers)
      : data_(std::move(data)), buffers_(std::move(buffers)) {}

  const detail::RoundPrograms& programs(std::size_t round) const {
    SHARDMATH_ASSERT(round < data_->programs.size());
    return data_->programs[round];
  }

  void run(const detail::Stage& stage, const RunOptions& options) const {
    if (stage.programs.empty()) return;
    const detail::Engine& engine = stage.programs[0].engine;
    detail::execute(engine, stage.load, detail::cache_policy(engine, stage.load.size_bytes),
                    options.executor, [&](detail::Runner& runner) {
                      for (const detail::Program& program : stage.programs) {
                        runner.run(program, {buffers_->readable, buffers_->writable});
                      }
                    });
  }

  detail::Kept<const detail::AllToAllData> data_;
  detail::Kept<const detail::BoundBuffers> buffers_;
};

namespace detail {

struct AllToAllAccess;

}  // namespace detail

class AllToAllPlan;

// One rank's part. Ranks that pass the same layouts, elements, cap and wire order get plans that
// fit together, with nothing exchanged. A shard's process is its placement.rank.
inline Result<AllToAllPlan> plan_all_to_all(Span<TensorMove> tensors, std::int64_t rank,
                                            std::int64_t world_size,
                                            const AllToAllOptions& options = {});

// A buffer holds its transfers with no gaps, by rank, then tensor, then source shard, then target
// shard. Immutable and cheap to copy.
class AllToAllPlan {
 public:
  // This rank's shards, tensor after tensor, each in shards() order. Empty ones are listed too.
  detail::OwningSpan<LocalShard> sources() const { return {data_->sources, data_}; }
  detail::OwningSpan<LocalShard> targets() const { return {data_->targets, data_}; }

  // At least one, and as many on every rank.
  detail::OwningSpan<Round> rounds() const { return {data_->rounds, data_}; }
  // What a Round counts in: 1, or a column's size in TorchRec's wire order.
  std::int64_t unit_bytes() const { return data_->unit_bytes; }

  // Enough for every round.
  std::int64_t send_buffer_bytes() const { return data_->send_buffer_bytes; }
  std::int64_t receive_buffer_bytes() const { return data_->receive_buffer_bytes; }

  RankTraffic traffic() const { return data_->traffic; }

  // One buffer for each of sources() and targets(). A buffer that is written and overlaps another
  // is refused.
  Result<BoundAllToAll> bind(SourceBuffers source_buffers, Span<Bytes> target_buffers, Bytes send,
                             ConstBytes receive) const {
    detail::BindCheck check;
    SHARDMATH_DETAIL_TRY(check.add_shards("source", sources(), data_->source_sides, source_buffers,
                                          /*are_written=*/false));
    SHARDMATH_DETAIL_TRY(check.add_shards("target", targets(), data_->target_sides, target_buffers,
                                          /*are_written=*/true));
    SHARDMATH_DETAIL_TRY(check.add_message_buffer("the send buffer", send, send_buffer_bytes()));
    SHARDMATH_DETAIL_TRY(
        check.add_message_buffer("the receive buffer", receive, receive_buffer_bytes()));
    SHARDMATH_DETAIL_TRY(check.check_overlaps());

    auto buffers = detail::Shared<detail::BoundBuffers>::make();
    for (std::size_t i = 0; i < source_buffers.size(); ++i) {
      buffers->readable.push_back(source_buffers[i]);
    }
    buffers->readable.push_back(receive);
    buffers->writable.assign(target_buffers.begin(), target_buffers.end());
    buffers->writable.push_back(send);
    return BoundAllToAll(data_, std::move(buffers));
  }

  friend std::string to_string(const AllToAllPlan& plan) {
    std::string text = detail::concat("all-to-all: ", detail::describe_traffic(plan.traffic()),
                                      ", counted in units of ", plan.unit_bytes(), " bytes\n");
    for (std::size_t i = 0; i < plan.rounds().size(); ++i) {
      text += detail::concat("  round ", i, " sends ", DimsView(plan.rounds()[i].send_counts),
                             " and receives ", DimsView(plan.rounds()[i].receive_counts), "\n");
    }
    return text;
  }

 private:
  friend struct detail::AllToAllAccess;

  explicit AllToAllPlan(detail::AllToAllData data)
      : data_(detail::Shared<const detail::AllToAllData>::make(std::move(data))) {}

  detail::Kept<const detail::AllToAllData> data_;
};

inline std::string to_string(const AllToAllPlan& plan);

struct detail::AllToAllAccess {
  // For a caller that compares quantized tables' scales itself.
  static Result<AllToAllPlan> plan(Span<TensorMove> tensors, std::int64_t rank,
                                   std::int64_t world_size, const AllToAllOptions& options) {
    SHARDMATH_DETAIL_TRY(check_all_to_all(tensors, rank, world_size, options));
    const Result<std::int64_t> round_count = count_rounds(tensors, world_size, options);
    SHARDMATH_DETAIL_TRY(round_count);
    Result<AllToAllData> data =
        AllToAllPlanner(rank, world_size, options).plan(tensors, *round_count);
    SHARDMATH_DETAIL_TRY(data);
    return AllToAllPlan(*std::move(data));
  }
};

inline Result<AllToAllPlan> plan_all_to_all(Span<TensorMove> tensors, std::int64_t rank,
                                            std::int64_t world_size,
                                            const AllToAllOptions& options) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (detail::LayoutAccess::compared_scales(tensors[i].source).empty()) continue;
    return detail::tensor_error(i, detail::uncompared_scales_error("plan_all_to_all"));
  }
  return detail::AllToAllAccess::plan(tensors, rank, world_size, options);
}

SHARDMATH_NAMESPACE_END
