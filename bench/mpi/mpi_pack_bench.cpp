// SPDX-License-Identifier: Apache-2.0
// One rank's pack and unpack in an exchange among eight, beside MPI_Pack and MPI_Unpack of subarray
// types. Packing goes from row-wise to column-wise, and unpacking back. One process is enough.

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/all_to_all.hpp"

namespace bench {
namespace {

constexpr int kWorldSize = 8;
constexpr int kRank = 3;
constexpr int kShardBytes = 128 * kMiB;
constexpr int kPeerBytes = kShardBytes / kWorldSize;

// The rank's row-wise shard as eight blocks of columns, each a derived datatype.
class ColumnTypes {
 public:
  ColumnTypes(int rows, int block_columns) {
    for (int peer = 0; peer < kWorldSize; ++peer) {
      const int shape[] = {rows, block_columns * kWorldSize};
      const int extent[] = {rows, block_columns};
      const int offset[] = {0, peer * block_columns};
      MPI_Type_create_subarray(2, shape, extent, offset, MPI_ORDER_C, MPI_FLOAT, &types_[peer]);
      MPI_Type_commit(&types_[peer]);
    }
  }
  ColumnTypes(const ColumnTypes&) = delete;
  ColumnTypes& operator=(const ColumnTypes&) = delete;
  ~ColumnTypes() {
    for (MPI_Datatype& type : types_) MPI_Type_free(&type);
  }

  // As in our plan, the rank's own block goes to or from its column-wise shard.
  void copy(bool packs, Buffer& row_shard, Buffer& column_shard, Buffer& wire) const {
    for (int peer = 0; peer < kWorldSize; ++peer) {
      std::byte* const block = peer == kRank
                                   ? column_shard.data() + kRank * kPeerBytes
                                   : wire.data() + (peer < kRank ? peer : peer - 1) * kPeerBytes;
      int position = 0;
      if (packs) {
        MPI_Pack(row_shard.data(), 1, types_[peer], block, kPeerBytes, &position, MPI_COMM_SELF);
      } else {
        MPI_Unpack(block, kPeerBytes, &position, row_shard.data(), 1, types_[peer], MPI_COMM_SELF);
      }
    }
  }

 private:
  MPI_Datatype types_[kWorldSize] = {};
};

void time_packing(benchmark::State& state, bool packs, int run_bytes) {
  const int rows = kPeerBytes / run_bytes;
  const std::vector<std::int64_t> shape = {rows * kWorldSize, run_bytes / 4 * kWorldSize};
  const sm::Layout row_wise = Workload{"", shape, {kWorldSize, 1}}.layout();
  const sm::Layout column_wise = Workload{"", shape, {1, kWorldSize}}.layout();
  const sm::TensorMove move{packs ? row_wise : column_wise, packs ? column_wise : row_wise,
                            sm::Element::of<float>()};
  const sm::AllToAllPlan plan = sm::plan_all_to_all({move}, kRank, kWorldSize).value();

  Buffer source = patterned_buffer(kShardBytes);
  Buffer target(kShardBytes);
  Buffer wire = patterned_buffer(kShardBytes - kPeerBytes);
  Buffer unused(wire.size());
  Buffer& send = packs ? wire : unused;
  Buffer& receive = packs ? unused : wire;
  const auto bound = plan.bind({sm::Bytes(source)}, {sm::Bytes(target)}, send, receive).value();
  const Work ours = [&] { packs ? bound.pack(0) : bound.unpack(0); };
  const ColumnTypes types(rows, run_bytes / 4);
  const auto theirs = [&](Buffer& written, Buffer& buffer) {
    types.copy(packs, packs ? source : written, packs ? written : source, buffer);
  };

  Buffer expected_target = target;
  Buffer expected_wire = wire;
  theirs(expected_target, expected_wire);
  ours();
  require(target == expected_target && wire == expected_wire, "our bytes differ from MPI's");
  compare(state, kShardBytes, ours,
          {{"datatypes", [&] { theirs(target, wire); }}, FlatCopy(kShardBytes).by_memcpy()});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (const bool packs : {true, false}) {
    for (const int run_bytes : {4, 16, 64, 256, 4096}) {
      bench::add((packs ? "pack/" : "unpack/") + std::to_string(run_bytes) + "B",
                 [=](benchmark::State& state) { bench::time_packing(state, packs, run_bytes); });
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  MPI_Finalize();
}
