// SPDX-License-Identifier: Apache-2.0
// Defines what all_to_all/ declares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/all_to_all/bind_check.hpp"
#include "shardmath/detail/all_to_all/make_plan.hpp"
#include "shardmath/detail/plans/option_hashes.hpp"
#include "shardmath/detail/plans/plan_text.hpp"
#include "shardmath/detail/support/share.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline void run_stage(const Stage& stage, const BoundBuffers& buffers, const RunOptions& options) {
  if (stage.programs.empty()) return;
  const Engine& engine = stage.programs[0].engine;
  execute(engine, stage.load, cache_policy(engine, stage.load.size_bytes), options.executor,
          [&](Runner& runner) {
            for (const Program& program : stage.programs) {
              runner.run(program, {buffers.readable, buffers.writable});
            }
          });
}

}  // namespace detail

SHARDMATH_DETAIL_API void BoundAllToAll::pack(std::size_t round, const RunOptions& options) const {
  SHARDMATH_ASSERT(round < data_->programs.size());
  detail::run_stage(data_->programs[round].pack, *buffers_, options);
}

SHARDMATH_DETAIL_API void BoundAllToAll::unpack(std::size_t round,
                                                const RunOptions& options) const {
  SHARDMATH_ASSERT(round < data_->programs.size());
  detail::run_stage(data_->programs[round].unpack, *buffers_, options);
}

SHARDMATH_DETAIL_API SharedSpan<LocalShard> AllToAllPlan::sources() const {
  return detail::share<LocalShard>(data_->sources, data_);
}

SHARDMATH_DETAIL_API SharedSpan<LocalShard> AllToAllPlan::targets() const {
  return detail::share<LocalShard>(data_->targets, data_);
}

SHARDMATH_DETAIL_API SharedSpan<Round> AllToAllPlan::rounds() const {
  return detail::share<Round>(data_->rounds, data_);
}

SHARDMATH_DETAIL_API std::int64_t AllToAllPlan::unit_bytes() const { return data_->unit_bytes; }

SHARDMATH_DETAIL_API std::int64_t AllToAllPlan::send_buffer_bytes() const {
  return data_->send_buffer_bytes;
}

SHARDMATH_DETAIL_API std::int64_t AllToAllPlan::receive_buffer_bytes() const {
  return data_->receive_buffer_bytes;
}

SHARDMATH_DETAIL_API RankTraffic AllToAllPlan::traffic() const { return data_->traffic; }

SHARDMATH_DETAIL_API Result<BoundAllToAll> AllToAllPlan::bind(SourceBuffers source_buffers,
                                                              Span<Bytes> target_buffers,
                                                              Bytes send,
                                                              ConstBytes receive) const {
  detail::BindCheck check;
  SHARDMATH_TRY(check.add_shards("source", sources(), data_->source_sides, source_buffers,
                                 /*are_written=*/false));
  SHARDMATH_TRY(check.add_shards("target", targets(), data_->target_sides, target_buffers,
                                 /*are_written=*/true));
  SHARDMATH_TRY(check.add_message_buffer("the send buffer", send, send_buffer_bytes()));
  SHARDMATH_TRY(check.add_message_buffer("the receive buffer", receive, receive_buffer_bytes()));
  SHARDMATH_TRY(check.check_overlaps());

  auto buffers = detail::Shared<detail::BoundBuffers>::make();
  for (std::size_t i = 0; i < source_buffers.size(); ++i) {
    buffers->readable.push_back(source_buffers[i]);
  }
  buffers->readable.push_back(receive);
  buffers->writable.assign(target_buffers.begin(), target_buffers.end());
  buffers->writable.push_back(send);
  BoundAllToAll bound;
  bound.data_ = data_;
  bound.buffers_ = std::move(buffers);
  return bound;
}

SHARDMATH_DETAIL_API std::string to_string(const AllToAllPlan& plan) {
  std::string text = detail::concat("all-to-all: ", detail::describe_traffic(plan.traffic()),
                                    ", counted in units of ", plan.unit_bytes(), " bytes\n");
  for (std::size_t i = 0; i < plan.rounds().size(); ++i) {
    text += detail::concat("  round ", i, " sends ", DimsView(plan.rounds()[i].send_counts),
                           " and receives ", DimsView(plan.rounds()[i].receive_counts), "\n");
  }
  return text;
}

SHARDMATH_DETAIL_API Result<AllToAllPlan> plan_all_to_all(Span<TensorMove> tensors,
                                                          std::int64_t rank,
                                                          std::int64_t world_size,
                                                          const AllToAllOptions& options) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (detail::LayoutAccess::compared_scales(tensors[i].source).empty()) continue;
    return detail::tensor_error(i, detail::uncompared_scales_error("plan_all_to_all"));
  }
  return detail::AllToAllAccess::plan(tensors, rank, world_size, options);
}

SHARDMATH_DETAIL_API const char* to_string(WireOrder order) {
  static constexpr const char* kNames[] = {"row_major", "torchrec"};
  return detail::name_among(kNames, order);
}

SHARDMATH_DETAIL_API bool operator==(const AllToAllOptions& a, const AllToAllOptions& b) {
  return a.max_buffer_bytes == b.max_buffer_bytes && a.wire_order == b.wire_order &&
         a.copy == b.copy;
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::AllToAllOptions>::operator()(
    const shardmath::AllToAllOptions& options) const {
  shardmath::detail::Hasher hasher;
  shardmath::detail::add_to_hash(hasher, options.copy);
  return hasher.add(options.max_buffer_bytes).add(options.wire_order).value();
}
