// SPDX-License-Identifier: Apache-2.0
// Calls of MPI by which all the ranks come to one answer.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/plans/option_hashes.hpp"
#include "shardmath/detail/support/guarded_call.hpp"
#include "shardmath/opt_in/mpi.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// MPI returns an error only to a communicator that is set to MPI_ERRORS_RETURN.
inline Result<void> check_mpi(const char* call, int code) {
  if (code == MPI_SUCCESS) return {};
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(code, text, &length);
  return fail(ErrorCode::kDevice, call, " failed: ", static_cast<const char*>(text));
}

// Whether MPI refused the call's arguments, so that this rank never joined the others in it.
inline bool was_rejected(int code) {
  int kind = MPI_SUCCESS;
  if (code != MPI_SUCCESS) MPI_Error_class(code, &kind);
  return kind == MPI_ERR_ARG || kind == MPI_ERR_BUFFER || kind == MPI_ERR_COMM ||
         kind == MPI_ERR_COUNT || kind == MPI_ERR_TYPE;
}

struct World {
  int rank = 0;
  int size = 0;
};

inline Result<World> world_of(MPI_Comm communicator) {
  int is_initialized = 0;
  int is_finalized = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  if (is_finalized != 0) return invalid("MPI has been finalized");
  // Before MPI_Init, any communicator but the predefined ones comes from a session.
  if (is_initialized == 0 && (communicator == MPI_COMM_WORLD || communicator == MPI_COMM_SELF)) {
    return invalid("MPI_Init has not been called");
  }
  if (communicator == MPI_COMM_NULL) return invalid("the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  SHARDMATH_TRY(
      check_mpi("MPI_Comm_test_inter", MPI_Comm_test_inter(communicator, &joins_two_groups)));
  if (joins_two_groups != 0) {
    return fail(ErrorCode::kUnsupported,
                "the communicator joins two groups; make it one with MPI_Intercomm_merge");
  }
  World world;
  MPI_Comm_rank(communicator, &world.rank);
  MPI_Comm_size(communicator, &world.size);
  return world;
}

// A rank that left by an exception would keep the others waiting.
inline Result<void> without_throwing(FunctionRef<Result<void>()> step) {
  const Outcome outcome = call_guarded(step);
  return outcome.ok() ? Result<void>() : outcome.to_error(ErrorCode::kDevice);
}

// Replaces each value by the least that any rank has there.
inline Result<void> keep_least(MPI_Comm communicator, std::vector<std::int64_t>& values) {
  return check_mpi("MPI_Allreduce",
                   MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                                 MPI_INT64_T, MPI_MIN, communicator));
}

// Every rank gives as many values. `describe` names the first that is not the same on all.
inline Result<void> check_same_everywhere(MPI_Comm communicator, Span<std::int64_t> values,
                                          FunctionRef<std::string(std::size_t)> describe) {
  // The least complement is that of the greatest value.
  std::vector<std::int64_t> least;
  for (const std::int64_t value : values) least.insert(least.end(), {value, ~value});
  SHARDMATH_TRY(keep_least(communicator, least));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (least[2 * i] != ~least[2 * i + 1]) return invalid("the ranks disagree about ", describe(i));
  }
  return {};
}

inline std::int64_t hash_conversion(const TensorMove& tensor) {
  Hasher hasher;
  if (tensor.conversion) add_to_hash(hasher, *tensor.conversion);
  return to_int64(hasher.value());
}

inline std::int64_t hash_skip(const TensorMove& tensor) {
  std::int64_t paged_dim = -1;
  for (const ShardFormats* side : {&tensor.source_formats, &tensor.target_formats}) {
    if (tensor.skip == 0 || side->formats.empty() || !side->formats[0].paging) continue;
    paged_dim = side->formats[0].paging->dim;
  }
  return to_int64(Hasher().add(tensor.skip).add(paged_dim).value());
}

// A hash of all that the ranks must agree on, if they do.
inline Result<std::int64_t> agree_on_inputs(MPI_Comm communicator, Span<TensorMove> tensors,
                                            const AllToAllOptions& options) {
  const std::int64_t settings[] = {to_int64(tensors.size()), options.max_buffer_bytes,
                                   static_cast<std::int64_t>(options.wire_order)};
  SHARDMATH_TRY(check_same_everywhere(communicator, settings, [](std::size_t i) {
    const char* const names[] = {"the number of tensors", "max_buffer_bytes", "the wire order"};
    return std::string(names[i]);
  }));

  std::vector<std::int64_t> hashes;
  for (const TensorMove& tensor : tensors) {
    hashes.insert(hashes.end(), {to_int64(tensor.source.hash()), to_int64(tensor.target.hash()),
                                 to_int64(std::hash<Element>()(tensor.element)),
                                 hash_conversion(tensor), hash_skip(tensor)});
  }
  SHARDMATH_TRY(check_same_everywhere(communicator, hashes, [](std::size_t i) {
    const char* const names[] = {"source layout", "target layout", "element size", "conversion",
                                 "skip or its dim"};
    return concat("the ", names[i % 5], " of tensor ", i / 5);
  }));
  return to_int64(Hasher().add(settings).add(hashes).value());
}

}  // namespace detail

inline Result<void> mpi_agree(MPI_Comm communicator, const Result<void>& local) {
  using detail::check_mpi;
  const Result<detail::World> world = detail::world_of(communicator);
  SHARDMATH_TRY(world);
  int failed_rank = local.ok() ? world->size : world->rank;
  SHARDMATH_TRY(check_mpi("MPI_Allreduce", MPI_Allreduce(MPI_IN_PLACE, &failed_rank, 1, MPI_INT,
                                                         MPI_MIN, communicator)));
  if (failed_rank == world->size) return {};

  std::string message = local.ok() ? std::string() : local.error().message();
  int header[] = {local.ok() ? 0 : static_cast<int>(local.error().code()),
                  static_cast<int>(detail::smaller<std::size_t>(message.size(), INT_MAX))};
  SHARDMATH_TRY(check_mpi("MPI_Bcast", MPI_Bcast(header, 2, MPI_INT, failed_rank, communicator)));
  message.resize(detail::to_size(header[1]));
  SHARDMATH_TRY(check_mpi(
      "MPI_Bcast", MPI_Bcast(message.data(), header[1], MPI_CHAR, failed_rank, communicator)));
  return detail::fail(static_cast<ErrorCode>(header[0]), "on rank ", failed_rank, ", ", message);
}

SHARDMATH_NAMESPACE_END
