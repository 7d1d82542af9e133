// SPDX-License-Identifier: Apache-2.0
// Runs an all-to-all over an MPI communicator.
//
// Every call here is collective. While MPI itself works, it fails on all ranks or on none, with the
// same Error. MPI's own errors come back only under MPI_ERRORS_RETURN, and may leave other ranks
// waiting. Only the calling thread calls MPI, so an executor needs MPI_THREAD_FUNNELED, and a
// caller that is not the main thread MPI_THREAD_SERIALIZED.
#pragma once

#include <mpi.h>

#include <memory>

#include "shardmath/all_to_all/all_to_all.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Succeeds if `local` did on every rank. Otherwise all get the Error of the lowest rank that
// failed. Use it on steps of your own, such as making the layouts, so that no rank leaves alone.
Result<void> mpi_agree(MPI_Comm communicator, const Result<void>& local);

template <class T>
Result<void> mpi_agree(MPI_Comm communicator, const Result<T>& local) {
  return mpi_agree(communicator, local.ok() ? Result<void>() : local.error());
}

namespace detail {
struct MpiAccess;
struct MpiState;
}  // namespace detail

// It owns the send and receive buffers, so it makes one run at a time.
class MpiAllToAll {
 public:
  const AllToAllPlan& plan() const { return plan_; }

  // One buffer in host memory for each of plan().sources() and plan().targets(). If any rank's are
  // wrong, or a quantized table's column shards have different scales, no rank writes.
  Result<void> run(SourceBuffers sources, Span<Bytes> targets, const RunOptions& options = {});

 private:
  friend struct detail::MpiAccess;

  explicit MpiAllToAll(const AllToAllPlan& plan) : plan_(plan) {}

  AllToAllPlan plan_;
  std::unique_ptr<detail::MpiState> state_;
};

// Checks that all ranks gave the same layouts, elements, conversions, cap and wire order, plans
// this rank's part, and allocates its two buffers. A cap above INT_MAX counts as INT_MAX. The
// communicator is borrowed. An intercommunicator is refused.
Result<MpiAllToAll> plan_mpi_all_to_all(MPI_Comm communicator, Span<TensorMove> tensors,
                                        const AllToAllOptions& options = {});

SHARDMATH_NAMESPACE_END
