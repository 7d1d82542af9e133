// SPDX-License-Identifier: Apache-2.0
// Runs the rounds of an all-to-all with MPI_Alltoallv.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/all_to_all/make_plan.hpp"
#include "shardmath/detail/all_to_all/scale_digests.hpp"
#include "shardmath/detail/opt_in/mpi_agreement.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

struct MpiState {
  MPI_Comm communicator;
  std::int64_t fingerprint;
  std::vector<SharedScales> scales;
  std::unique_ptr<std::byte[]> send = {};
  std::unique_ptr<std::byte[]> receive = {};
  std::vector<int> arguments = {};  // a Round's four lists
};

struct MpiAccess {
  static Result<MpiAllToAll> make(const AllToAllPlan& plan, MpiState state) {
    state.send.reset(new (std::nothrow) std::byte[to_size(plan.send_buffer_bytes())]);
    state.receive.reset(new (std::nothrow) std::byte[to_size(plan.receive_buffer_bytes())]);
    if (state.send == nullptr || state.receive == nullptr) {
      return fail(ErrorCode::kLimitExceeded, "there is no memory for buffers of ",
                  plan.send_buffer_bytes(), " and ", plan.receive_buffer_bytes(),
                  " bytes; lower max_buffer_bytes");
    }
    MpiAllToAll made(plan);
    made.state_ = std::make_unique<MpiState>(std::move(state));
    return made;
  }
};

inline int exchange(MpiState& state, const Round& round, std::int64_t unit_bytes) {
  int* next = state.arguments.data();
  const auto in_bytes = [&](Span<std::int64_t> units) {
    for (const std::int64_t count : units) *next++ = static_cast<int>(count * unit_bytes);
    return next - units.size();
  };
  return MPI_Alltoallv(state.send.get(), in_bytes(round.send_counts), in_bytes(round.send_offsets),
                       MPI_BYTE, state.receive.get(), in_bytes(round.receive_counts),
                       in_bytes(round.receive_offsets), MPI_BYTE, state.communicator);
}

}  // namespace detail

inline Result<void> MpiAllToAll::run(SourceBuffers sources, Span<Bytes> targets,
                                     const RunOptions& options) {
  if (state_ == nullptr) return detail::invalid("this MpiAllToAll was moved from");
  detail::MpiState& state = *state_;
  SHARDMATH_TRY(detail::world_of(state.communicator));
  SHARDMATH_TRY(
      detail::check_same_everywhere(state.communicator, {state.fingerprint},
                                    [](std::size_t) { return std::string("the plan to run"); }));
  std::optional<BoundAllToAll> bound;
  std::vector<std::int64_t> digests;
  Result<void> status = detail::without_throwing([&]() -> Result<void> {
    Result<BoundAllToAll> made =
        plan_.bind(sources, targets, {state.send.get(), plan_.send_buffer_bytes()},
                   {state.receive.get(), plan_.receive_buffer_bytes()});
    SHARDMATH_TRY(made);
    bound = *std::move(made);
    state.arguments.resize(4 * plan_.rounds()[0].send_counts.size());
    Result<std::vector<std::int64_t>> own =
        detail::least_digests(state.scales, plan_.sources(), sources);
    SHARDMATH_TRY(own);
    digests = *std::move(own);
    return {};
  });
  SHARDMATH_TRY(mpi_agree(state.communicator, status));
  if (!digests.empty()) {
    SHARDMATH_TRY(detail::keep_least(state.communicator, digests));
    SHARDMATH_TRY(detail::check_digests(state.scales, digests));
  }

  // A rank that has failed still takes part in every round, since the others wait for it.
  for (std::size_t round = 0; round < plan_.rounds().size(); ++round) {
    const auto copy = [&](auto step) {
      return detail::without_throwing([&] {
        ((*bound).*step)(round, options);
        return Result<void>();
      });
    };
    if (status.ok()) status = copy(&BoundAllToAll::pack);
    const int code = detail::exchange(state, plan_.rounds()[round], plan_.unit_bytes());
    Result<void> exchanged = detail::check_mpi("MPI_Alltoallv", code);
    // The others are still in that call: any further one would hang, or pair up with it.
    if (detail::was_rejected(code)) return exchanged;
    if (status.ok()) status = exchanged.ok() ? copy(&BoundAllToAll::unpack) : exchanged;
  }
  return mpi_agree(state.communicator, status);
}

inline Result<MpiAllToAll> plan_mpi_all_to_all(MPI_Comm communicator, Span<TensorMove> tensors,
                                               const AllToAllOptions& options) {
  using namespace detail;
  SHARDMATH_ASSIGN_OR_RETURN(const World world, world_of(communicator));
  AllToAllOptions capped = options;
  capped.max_buffer_bytes = smaller<std::int64_t>(options.max_buffer_bytes, INT_MAX);
  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t fingerprint,
                             agree_on_inputs(communicator, tensors, capped));

  std::optional<MpiAllToAll> made;
  const Result<void> status = without_throwing([&]() -> Result<void> {
    SHARDMATH_ASSIGN_OR_RETURN(const AllToAllPlan plan,
                               AllToAllAccess::plan(tensors, world.rank, world.size, capped));
    SHARDMATH_ASSIGN_OR_RETURN(
        made, MpiAccess::make(
                  plan, {communicator, fingerprint, list_shared_scales(tensors, world.rank)}));
    return {};
  });
  SHARDMATH_TRY(mpi_agree(communicator, status));
  return *std::move(made);
}

SHARDMATH_NAMESPACE_END
