// SPDX-License-Identifier: Apache-2.0
// On four ranks: a communicator from an MPI-4 session works, with no MPI_Init.

#include <cstdio>
#include <cstdlib>
#include <string>

#include "shardmath/mpi.hpp"

#ifdef MPI_SESSION_NULL
#include "shardmath/torch.hpp"

namespace {

namespace sm = shardmath;

// The ranks reverse the order of a table's columns.
bool reverses_columns(MPI_Comm communicator) {
  int rank = 0;
  MPI_Comm_rank(communicator, &rank);
  const sm::TensorMove move{
      *sm::make_layout(sm::EmbeddingSharding::column_wise({0, 1, 2, 3}), {1, 16}),
      *sm::make_layout(sm::EmbeddingSharding::column_wise({3, 2, 1, 0}), {1, 16}),
      sm::Element::bytes(1)};
  auto exchange = sm::plan_mpi_all_to_all(communicator, {move});
  if (!exchange.ok()) std::fprintf(stderr, "%s\n", exchange.error().message().c_str());
  const std::string source = "abc" + std::to_string(rank);
  std::string target(4, '?');
  return exchange.ok() && exchange->run({sm::ConstBytes(source)}, {sm::Bytes(target)}).ok() &&
         target == "abc" + std::to_string(3 - rank);
}

}  // namespace

int main() {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "shardmath", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                             &communicator);
  const bool is_right = reverses_columns(communicator);
  MPI_Comm_free(&communicator);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
#else
int main() { std::puts("Skipped: this MPI has no sessions"); }
#endif
