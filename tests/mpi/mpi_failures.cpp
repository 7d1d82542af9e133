// SPDX-License-Identifier: Apache-2.0
// On four ranks: whatever goes wrong on one while MPI works, all get the same error and none is
// left waiting. A hang is caught by the test's time limit.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/layout.hpp"
#include "shardmath/mpi.hpp"
#include "shardmath/torch.hpp"

namespace sm = shardmath;

namespace {

using Code = sm::ErrorCode;
using Moves = std::vector<sm::TensorMove>;
using Sharding = sm::EmbeddingSharding;

int this_rank = -1;
int failure_count = 0;
int exchanges_until_fault = -1;
bool rejects_next_exchange = false;
std::function<int()> rejected_exchange;  // makes that call as it should have been
bool are_buffers_scarce = false;

void expect(bool holds, const std::string& complaint) {
  if (holds) return;
  std::fprintf(stderr, "rank %d: %s\n", this_rank, complaint.c_str());
  ++failure_count;
}

template <class T>
void expect_error(const sm::Result<T>& result, Code code, const std::string& quote) {
  const std::string message = result.ok() ? "success" : result.error().message();
  expect(!result.ok() && result.error().code() == code && message.find(quote) != std::string::npos,
         "expected \"" + quote + "\" but got \"" + message + '"');
}

sm::TensorMove rows_to_columns(std::int64_t rows = 64) {
  return {*sm::make_layout(Sharding::row_wise(4), {rows, 16}),
          *sm::make_layout(Sharding::column_wise({0, 1, 2, 3}), {rows, 16}), sm::Element::bytes(1)};
}

sm::Result<sm::MpiAllToAll> plan(const Moves& moves, const sm::AllToAllOptions& options = {}) {
  return sm::plan_mpi_all_to_all(MPI_COMM_WORLD, moves, options);
}

// For rows_to_columns. Each source is filled with its rank.
struct Shards {
  explicit Shards(std::size_t rows = 64)
      : source(rows * 4, static_cast<char>('0' + this_rank)), target(rows * 4, '?') {}

  sm::Result<void> run(sm::MpiAllToAll& exchange, const sm::RunOptions& options = {}) {
    return exchange.run({sm::ConstBytes(source)}, {sm::Bytes(target)}, options);
  }

  void expect_success(sm::MpiAllToAll& exchange) {
    target.assign(target.size(), '?');
    std::string expected;
    for (const char rank : {'0', '1', '2', '3'}) expected.append(target.size() / 4, rank);
    expect(run(exchange).ok() && target == expected, "a good run failed");
  }

  std::string source;
  std::string target;
};

void test_ranks_that_disagree() {
  using Change = std::function<void(Moves&, sm::AllToAllOptions&)>;
  const auto differ_in = [](const std::string& what, const Change& change) {
    for (int odd_rank = 0; odd_rank < 4; ++odd_rank) {
      Moves moves(2, rows_to_columns());
      sm::AllToAllOptions options;
      if (this_rank == odd_rank) change(moves, options);
      expect_error(plan(moves, options), Code::kInvalidArgument,
                   "the ranks disagree about " + what);
    }
  };
  differ_in("the number of tensors", [](Moves& moves, auto&) { moves.clear(); });
  differ_in("the source layout of tensor 0",
            [](Moves& moves, auto&) { moves[0] = rows_to_columns(65); });
  // Every count is the same here, so only the check stands between this and wrong data.
  differ_in("the target layout of tensor 1", [](Moves& moves, auto&) {
    moves[1].target = *sm::make_layout(Sharding::column_wise({1, 0, 2, 3}), {64, 16});
  });
  differ_in("the element size of tensor 1",
            [](Moves& moves, auto&) { moves[1].element = sm::Element::bits(1); });
  differ_in("the conversion of tensor 1", [](Moves& moves, auto&) {
    moves[1].conversion = sm::Conversion{sm::DType::kU8, sm::DType::kS8};
  });
  differ_in("max_buffer_bytes", [](Moves&, auto& options) { options.max_buffer_bytes = 64; });
  differ_in("the wire order",
            [](Moves&, auto& options) { options.wire_order = sm::WireOrder::kTorchRec; });

  sm::MpiAllToAll at_once = *plan({rows_to_columns()}, {INT64_MAX, {}, {}});
  sm::MpiAllToAll in_rounds = *plan({rows_to_columns()}, {64, {}, {}});
  Shards shards;
  expect_error(shards.run(this_rank == 2 ? at_once : in_rounds), Code::kInvalidArgument,
               "the ranks disagree about the plan to run");
  shards.expect_success(at_once);
  shards.expect_success(in_rounds);
}

// Each process has its own copy of a custom converter, at its own address.
void test_conversions() {
  sm::TensorMove move = rows_to_columns();
  move.conversion = sm::Conversion::custom(
      move.element, move.element,
      [](sm::ConstBytes from, sm::Bytes to) { std::memcpy(to.data(), from.data(), to.size()); });
  sm::Result<sm::MpiAllToAll> exchange = plan({move});
  expect(exchange.ok(), "equal custom conversions were refused");
  if (exchange.ok()) Shards().expect_success(*exchange);

  move.conversion =
      sm::Conversion{this_rank == 1 ? sm::DType::kU8 : sm::DType::kS8, sm::DType::kS16};
  expect_error(plan({move}), Code::kInvalidArgument, "disagree about the conversion of tensor 0");
  const sm::Overflow overflow = this_rank == 1 ? sm::Overflow::kNan : sm::Overflow::kSaturate;
  move.conversion = sm::Conversion{sm::DType::kF8E5M2, sm::DType::kF8E4M3FN, {overflow}};
  expect_error(plan({move}), Code::kInvalidArgument, "disagree about the conversion of tensor 0");
}

// A column shard's row is 4 bytes of scale and bias, and 4 of codes.
void test_quantized_columns() {
  const auto quantized = [](const Sharding& sharding) {
    return *sm::make_quantized_layout(*sm::make_layout(sharding, {4, 16}), 8);
  };
  sm::MpiAllToAll exchange = *plan({{quantized(Sharding::column_wise({0, 1, 2, 3})),
                                     quantized(Sharding::row_wise(4)), sm::Element::bytes(1)}});
  std::string source;
  for (const char* scale : {"aaaa", "bbbb", "cccc", "dddd"}) {
    source += scale + std::string(4, static_cast<char>('0' + this_rank));
  }
  std::string target(20, '?');
  if (this_rank == 2) source[9] = 'x';
  expect_error(exchange.run({source}, {target}), Code::kReplicaMismatch, "quantized apart");
  expect(target == std::string(20, '?'), "a refused run wrote");

  source[9] = 'b';
  expect(exchange.run({source}, {target}).ok(), "equal scales were refused");
  expect(target == std::string(4, static_cast<char>('a' + this_rank)) + "0000111122223333",
         "a quantized row arrived wrong");
}

void test_planning_that_fails_on_one_rank() {
  sm::TensorMove move = rows_to_columns();
  move.source = *sm::layout_from_boxes({64, 16}, {{0, {{0, 0}, {64, 12}}}}, {true});
  expect_error(plan({move}), Code::kGap, "on rank 3, tensor 0: target shard 3");

  are_buffers_scarce = this_rank == 1;
  expect_error(plan({rows_to_columns()}), Code::kLimitExceeded, "on rank 1, there is no memory");
  are_buffers_scarce = false;

  const auto layout = sm::make_layout(Sharding::row_wise(4), {this_rank >= 2 ? -this_rank : 8, 8});
  expect_error(sm::mpi_agree(MPI_COMM_WORLD, layout), Code::kInvalidArgument,
               "on rank 2, shape [-2,8]");
}

class ThrowingExecutor : public sm::Executor {
 public:
  std::size_t concurrency() const override { return 2; }
  void parallel_for(std::size_t, sm::FunctionRef<void(std::size_t)>) override {
    if (this_rank == 1) throw std::runtime_error("the pool is closed");
    throw this_rank;
  }
};

void test_runs_that_fail_on_one_rank() {
  sm::MpiAllToAll exchange = *plan({rows_to_columns()}, {64, {}, {}});
  Shards too_short(this_rank == 3 ? 63 : 64);
  expect_error(too_short.run(exchange), Code::kBufferMismatch, "on rank 3, source buffer 0");
  expect(too_short.target.find_first_not_of('?') == std::string::npos, "a refused run wrote");

  Shards shards;
  for (std::size_t round = 0; round < exchange.plan().rounds().size(); ++round) {
    exchanges_until_fault = this_rank == 2 ? static_cast<int>(round) : -1;
    expect_error(shards.run(exchange), Code::kDevice, "on rank 2, MPI_Alltoallv failed");
  }
  shards.expect_success(exchange);

  constexpr int kRowsForTwoThreads = 400000;
  sm::MpiAllToAll large = *plan({rows_to_columns(kRowsForTwoThreads)});
  Shards large_shards(kRowsForTwoThreads);
  ThrowingExecutor executor;
  expect_error(large_shards.run(large, {this_rank == 1 ? &executor : nullptr}), Code::kDevice,
               "on rank 1, exception: the pool is closed");
  expect_error(large_shards.run(large, {this_rank == 3 ? &executor : nullptr}), Code::kDevice,
               "on rank 3, an exception that is not");
}

void test_an_exchange_that_mpi_rejects() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  sm::MpiAllToAll exchange = *plan({rows_to_columns()});
  Shards shards;
  rejects_next_exchange = this_rank == 2;
  sm::Result<void> status = shards.run(exchange);
  if (this_rank == 2) {
    // It has the error while the others still wait. A real program would abort; this frees them.
    expect_error(status, Code::kDevice, "MPI_Alltoallv failed");
    expect(rejected_exchange() == MPI_SUCCESS, "the exchange could not be made up for");
    status = sm::mpi_agree(MPI_COMM_WORLD, status);
  }
  expect_error(status, Code::kDevice, "on rank 2, MPI_Alltoallv failed");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

void test_other_communicators() {
  expect_error(sm::plan_mpi_all_to_all(MPI_COMM_NULL, {}), Code::kInvalidArgument, "MPI_COMM_NULL");
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm bridge = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, this_rank / 2, this_rank, &pair);
  MPI_Intercomm_create(pair, 0, MPI_COMM_WORLD, this_rank < 2 ? 2 : 0, 0, &bridge);
  expect_error(sm::plan_mpi_all_to_all(bridge, {}), Code::kUnsupported, "two groups");
  expect_error(sm::plan_mpi_all_to_all(pair, {rows_to_columns()}), Code::kInvalidArgument,
               "the world size is 2");

  // Within each pair, the two ranks swap a table's halves, in TorchRec's wire order.
  const sm::TensorMove swap{*sm::make_layout(Sharding::column_wise({0, 1}), {3, 8}),
                            *sm::make_layout(Sharding::column_wise({1, 0}), {3, 8}),
                            sm::Element::bytes(1)};
  sm::MpiAllToAll exchange =
      *sm::plan_mpi_all_to_all(pair, {swap}, {99, sm::WireOrder::kTorchRec, {}});
  const std::string half = "abcdefghijk" + std::to_string(this_rank);
  std::string other(12, '?');
  expect(exchange.run({sm::ConstBytes(half)}, {sm::Bytes(other)}).ok() &&
             other == "abcdefghijk" + std::to_string(this_rank ^ 1),
         "the pair exchanged " + other);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&pair);
}

}  // namespace

// Through MPI's profiling interface, one rank's call gets a type that MPI rejects, or is said to
// have failed after it has finished.
extern "C" int MPI_Alltoallv(const void* send, const int send_counts[], const int send_offsets[],
                             MPI_Datatype send_type, void* receive, const int receive_counts[],
                             const int receive_offsets[], MPI_Datatype receive_type,
                             MPI_Comm communicator) {
  const auto call = [=](MPI_Datatype type) {
    return PMPI_Alltoallv(send, send_counts, send_offsets, type, receive, receive_counts,
                          receive_offsets, receive_type, communicator);
  };
  if (std::exchange(rejects_next_exchange, false)) {
    rejected_exchange = [=] { return call(send_type); };
    return call(MPI_DATATYPE_NULL);
  }
  const int code = call(send_type);
  return exchanges_until_fault-- == 0 ? MPI_ERR_OTHER : code;
}

void* operator new[](std::size_t size, const std::nothrow_t&) noexcept {
  return are_buffers_scarce ? nullptr : operator new[](size);
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): one would fail the test
  expect_error(plan({}), Code::kInvalidArgument, "MPI_Init has not been called");
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &this_rank);
  test_ranks_that_disagree();
  test_conversions();
  test_quantized_columns();
  test_planning_that_fails_on_one_rank();
  test_runs_that_fail_on_one_rank();
  test_an_exchange_that_mpi_rejects();
  test_other_communicators();
  sm::MpiAllToAll nothing = *plan({});
  expect(nothing.run({}, {}).ok(), "an exchange of nothing failed");
  MPI_Finalize();
  expect_error(nothing.run({}, {}), Code::kInvalidArgument, "MPI has been finalized");
  return failure_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
