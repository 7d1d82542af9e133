// Reshards many tensors between processes through one send buffer and one receive buffer. The
// caller's transport moves the buffers; shardmath/mpi.hpp does it with MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/core/owning_span.hpp"
#include "shardmath/core/shared.hpp"
#include "shardmath/transfer/all_to_all/planner.hpp"
#include "shardmath/transfer/all_to_all/round_count.hpp"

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

  explicit BoundAllToAll(detail::Shared<const detail::AllToAllData> data)
      : data_(std::move(data)) {}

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
                        runner.run(program, {readable_, writable_});
                      }
                    });
  }

  detail::Shared<const detail::AllToAllData> data_;
  detail::Vector<ConstBytes> readable_;
  detail::Vector<Bytes> writable_;
};

namespace detail {

// `Buffers` is SourceBuffers or Span<Bytes>.
template <class Buffers>
Result<void> check_local_buffers(const char* role, Span<LocalShard> shards,
                                 const Buffers& buffers) {
  if (buffers.size() != shards.size()) {
    return fail(ErrorCode::kBufferMismatch, buffers.size(), " buffers were given for this rank's ",
                shards.size(), " ", role, " shards");
  }
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (holds_bytes(buffers[i].size(), shards[i].size_bytes)) continue;
    return short_buffer_error(concat(role, " buffer ", i, " (tensor ", shards[i].tensor, ", shard ",
                                     shards[i].shard, ")"),
                              buffers[i].size(), shards[i].size_bytes);
  }
  return {};
}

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

  // One buffer for each of sources() and targets(). No buffer that is written may overlap another.
  Result<BoundAllToAll> bind(SourceBuffers source_buffers, Span<Bytes> target_buffers, Bytes send,
                             ConstBytes receive) const {
    SHARDMATH_DETAIL_TRY(detail::check_local_buffers("source", sources(), source_buffers));
    SHARDMATH_DETAIL_TRY(detail::check_local_buffers("target", targets(), target_buffers));
    if (!detail::holds_bytes(send.size(), send_buffer_bytes())) {
      return detail::short_buffer_error("the send buffer", send.size(), send_buffer_bytes());
    }
    if (!detail::holds_bytes(receive.size(), receive_buffer_bytes())) {
      return detail::short_buffer_error("the receive buffer", receive.size(),
                                        receive_buffer_bytes());
    }
    BoundAllToAll bound(data_);
    for (std::size_t i = 0; i < source_buffers.size(); ++i) {
      bound.readable_.push_back(source_buffers[i]);
    }
    bound.readable_.push_back(receive);
    bound.writable_.assign(target_buffers.begin(), target_buffers.end());
    bound.writable_.push_back(send);
    return bound;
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
  friend Result<AllToAllPlan> plan_all_to_all(Span<TensorMove>, std::int64_t, std::int64_t,
                                              const AllToAllOptions&);

  explicit AllToAllPlan(detail::AllToAllData data)
      : data_(detail::Shared<const detail::AllToAllData>::make(std::move(data))) {}

  detail::Shared<const detail::AllToAllData> data_;
};

inline std::string to_string(const AllToAllPlan& plan);

inline Result<AllToAllPlan> plan_all_to_all(Span<TensorMove> tensors, std::int64_t rank,
                                            std::int64_t world_size,
                                            const AllToAllOptions& options) {
  SHARDMATH_DETAIL_TRY(detail::check_all_to_all(tensors, rank, world_size, options));
  const Result<std::int64_t> round_count = detail::count_rounds(tensors, world_size, options);
  SHARDMATH_DETAIL_TRY(round_count);
  Result<detail::AllToAllData> data =
      detail::AllToAllPlanner(rank, world_size, options).plan(tensors, *round_count);
  SHARDMATH_DETAIL_TRY(data);
  return AllToAllPlan(*std::move(data));
}

SHARDMATH_NAMESPACE_END
