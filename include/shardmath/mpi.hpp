// Runs an all-to-all over an MPI communicator. Opt-in: no other header includes MPI.
//
// Every call here is collective. While MPI itself works, it fails on all ranks or on none, with the
// same Error. MPI's own errors come back only under MPI_ERRORS_RETURN, and may leave other ranks
// waiting. Only the calling thread calls MPI, so an executor needs MPI_THREAD_FUNNELED, and a
// caller that is not the main thread MPI_THREAD_SERIALIZED.
#pragma once

#include <mpi.h>

#include <climits>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/support/guarded_call.hpp"
#include "shardmath/detail/all_to_all/all_to_all.hpp"
#include "shardmath/detail/all_to_all/scale_digests.hpp"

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
  SHARDMATH_DETAIL_TRY(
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
  SHARDMATH_DETAIL_TRY(keep_least(communicator, least));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (least[2 * i] != ~least[2 * i + 1]) return invalid("the ranks disagree about ", describe(i));
  }
  return {};
}

// The same in every process, so a custom converter counts only by its elements.
inline std::int64_t hash_conversion(const TensorMove& tensor) {
  if (!tensor.conversion) return 0;
  const Conversion& conversion = *tensor.conversion;
  Hasher hasher;
  if (conversion.source_type()) hasher.add(*conversion.source_type());
  if (conversion.target_type()) hasher.add(*conversion.target_type());
  add_to_hash(hasher, conversion.options());
  return to_int64(hasher.add(std::hash<Element>()(conversion.target_element())).value());
}

// A hash of all that the ranks must agree on, if they do.
inline Result<std::int64_t> agree_on_inputs(MPI_Comm communicator, Span<TensorMove> tensors,
                                            const AllToAllOptions& options) {
  const std::int64_t settings[] = {to_int64(tensors.size()), options.max_buffer_bytes,
                                   static_cast<std::int64_t>(options.wire_order)};
  SHARDMATH_DETAIL_TRY(check_same_everywhere(communicator, settings, [](std::size_t i) {
    const char* const names[] = {"the number of tensors", "max_buffer_bytes", "the wire order"};
    return std::string(names[i]);
  }));

  std::vector<std::int64_t> hashes;
  for (const TensorMove& tensor : tensors) {
    hashes.insert(hashes.end(),
                  {to_int64(tensor.source.hash()), to_int64(tensor.target.hash()),
                   to_int64(std::hash<Element>()(tensor.element)), hash_conversion(tensor)});
  }
  SHARDMATH_DETAIL_TRY(check_same_everywhere(communicator, hashes, [](std::size_t i) {
    const char* const names[] = {"source layout", "target layout", "element size", "conversion"};
    return concat("the ", names[i % 4], " of tensor ", i / 4);
  }));
  return to_int64(Hasher().add(settings).add(hashes).value());
}

}  // namespace detail

// Succeeds if `local` did on every rank. Otherwise all get the Error of the lowest rank that
// failed. Use it on steps of your own, such as making the layouts, so that no rank leaves alone.
template <class T>
Result<void> mpi_agree(MPI_Comm communicator, const Result<T>& local) {
  using detail::check_mpi;
  const Result<detail::World> world = detail::world_of(communicator);
  SHARDMATH_DETAIL_TRY(world);
  int failed_rank = local.ok() ? world->size : world->rank;
  SHARDMATH_DETAIL_TRY(check_mpi("MPI_Allreduce", MPI_Allreduce(MPI_IN_PLACE, &failed_rank, 1,
                                                                MPI_INT, MPI_MIN, communicator)));
  if (failed_rank == world->size) return {};

  std::string message = local.ok() ? std::string() : local.error().message();
  int header[] = {local.ok() ? 0 : static_cast<int>(local.error().code()),
                  static_cast<int>(detail::smaller<std::size_t>(message.size(), INT_MAX))};
  SHARDMATH_DETAIL_TRY(
      check_mpi("MPI_Bcast", MPI_Bcast(header, 2, MPI_INT, failed_rank, communicator)));
  message.resize(detail::to_size(header[1]));
  SHARDMATH_DETAIL_TRY(check_mpi(
      "MPI_Bcast", MPI_Bcast(message.data(), header[1], MPI_CHAR, failed_rank, communicator)));
  return detail::fail(static_cast<ErrorCode>(header[0]), "on rank ", failed_rank, ", ", message);
}

class MpiAllToAll;

// Checks that all ranks gave the same layouts, elements, conversions, cap and wire order, plans
// this rank's part, and allocates its two buffers. A cap above INT_MAX counts as INT_MAX. The
// communicator is borrowed.
inline Result<MpiAllToAll> plan_mpi_all_to_all(MPI_Comm communicator, Span<TensorMove> tensors,
                                               const AllToAllOptions& options = {});

// It owns the send and receive buffers, so it makes one run at a time.
class MpiAllToAll {
 public:
  const AllToAllPlan& plan() const { return plan_; }

  // One buffer in host memory for each of plan().sources() and plan().targets(). If any rank's are
  // wrong, or a quantized table's column shards have different scales, no rank writes.
  Result<void> run(SourceBuffers sources, Span<Bytes> targets, const RunOptions& options = {}) {
    SHARDMATH_DETAIL_TRY(detail::world_of(communicator_));
    SHARDMATH_DETAIL_TRY(detail::check_same_everywhere(
        communicator_, {fingerprint_}, [](std::size_t) { return std::string("the plan to run"); }));
    std::optional<BoundAllToAll> bound;
    std::vector<std::int64_t> digests;
    Result<void> status = detail::without_throwing([&]() -> Result<void> {
      Result<BoundAllToAll> made =
          plan_.bind(sources, targets, {send_.get(), plan_.send_buffer_bytes()},
                     {receive_.get(), plan_.receive_buffer_bytes()});
      SHARDMATH_DETAIL_TRY(made);
      bound = *std::move(made);
      arguments_.resize(4 * plan_.rounds()[0].send_counts.size());
      Result<std::vector<std::int64_t>> own =
          detail::least_digests(*scales_, plan_.sources(), sources);
      SHARDMATH_DETAIL_TRY(own);
      digests = *std::move(own);
      return {};
    });
    SHARDMATH_DETAIL_TRY(mpi_agree(communicator_, status));
    if (!digests.empty()) {
      SHARDMATH_DETAIL_TRY(detail::keep_least(communicator_, digests));
      SHARDMATH_DETAIL_TRY(detail::check_digests(*scales_, digests));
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
      const int code = exchange(plan_.rounds()[round]);
      Result<void> exchanged = detail::check_mpi("MPI_Alltoallv", code);
      // The others are still in that call: any further one would hang, or pair up with it.
      if (detail::was_rejected(code)) return exchanged;
      if (status.ok()) status = exchanged.ok() ? copy(&BoundAllToAll::unpack) : exchanged;
    }
    return mpi_agree(communicator_, status);
  }

 private:
  friend Result<MpiAllToAll> plan_mpi_all_to_all(MPI_Comm, Span<TensorMove>,
                                                 const AllToAllOptions&);

  MpiAllToAll(MPI_Comm communicator, AllToAllPlan plan, std::int64_t fingerprint,
              std::vector<detail::SharedScales> scales)
      : communicator_(communicator),
        plan_(std::move(plan)),
        fingerprint_(fingerprint),
        scales_(detail::Shared<const std::vector<detail::SharedScales>>::make(std::move(scales))),
        send_(new (std::nothrow) std::byte[detail::to_size(plan_.send_buffer_bytes())]),
        receive_(new (std::nothrow) std::byte[detail::to_size(plan_.receive_buffer_bytes())]) {}

  Result<void> check_allocated() const {
    if (send_ != nullptr && receive_ != nullptr) return {};
    return detail::fail(ErrorCode::kLimitExceeded, "there is no memory for buffers of ",
                        plan_.send_buffer_bytes(), " and ", plan_.receive_buffer_bytes(),
                        " bytes; lower max_buffer_bytes");
  }

  int exchange(const Round& round) {
    int* next = arguments_.data();
    const auto in_bytes = [&](Span<std::int64_t> units) {
      for (const std::int64_t count : units) *next++ = static_cast<int>(count * plan_.unit_bytes());
      return next - units.size();
    };
    return MPI_Alltoallv(send_.get(), in_bytes(round.send_counts), in_bytes(round.send_offsets),
                         MPI_BYTE, receive_.get(), in_bytes(round.receive_counts),
                         in_bytes(round.receive_offsets), MPI_BYTE, communicator_);
  }

  MPI_Comm communicator_;
  AllToAllPlan plan_;
  std::int64_t fingerprint_;
  detail::Kept<const std::vector<detail::SharedScales>> scales_;
  std::unique_ptr<std::byte[]> send_;
  std::unique_ptr<std::byte[]> receive_;
  std::vector<int> arguments_;  // a Round's four lists
};

inline Result<MpiAllToAll> plan_mpi_all_to_all(MPI_Comm communicator, Span<TensorMove> tensors,
                                               const AllToAllOptions& options) {
  const Result<detail::World> world = detail::world_of(communicator);
  SHARDMATH_DETAIL_TRY(world);
  AllToAllOptions capped = options;
  capped.max_buffer_bytes = detail::smaller<std::int64_t>(options.max_buffer_bytes, INT_MAX);
  const Result<std::int64_t> fingerprint = detail::agree_on_inputs(communicator, tensors, capped);
  SHARDMATH_DETAIL_TRY(fingerprint);

  std::optional<MpiAllToAll> made;
  const Result<void> status = detail::without_throwing([&]() -> Result<void> {
    const Result<AllToAllPlan> plan =
        detail::AllToAllAccess::plan(tensors, world->rank, world->size, capped);
    SHARDMATH_DETAIL_TRY(plan);
    made = MpiAllToAll(communicator, *plan, *fingerprint,
                       detail::list_shared_scales(tensors, world->rank));
    return made->check_allocated();
  });
  SHARDMATH_DETAIL_TRY(mpi_agree(communicator, status));
  return *std::move(made);
}

SHARDMATH_NAMESPACE_END
