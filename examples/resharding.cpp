// SPDX-License-Identifier: Apache-2.0
// Moves a matrix from row shards to column shards with an all-to-all of your own. One process plays
// all four ranks here, and memcpy is the network. mpi/mpi_reshard.cpp uses real ranks.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <shardmath/all_to_all.hpp>
#include <shardmath/torch.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr std::size_t kRanks = 4;
constexpr std::size_t kSide = 32;
constexpr std::size_t kShare = kSide / kRanks;
constexpr std::size_t kBufferBytes = 512;  // small, so that it takes several rounds

struct Rank {
  std::vector<int> rows = std::vector<int>(kShare * kSide);
  std::vector<int> columns = std::vector<int>(kSide * kShare);
  std::vector<std::byte> send = std::vector<std::byte>(kBufferBytes);
  std::vector<std::byte> receive = std::vector<std::byte>(kBufferBytes);
};

sm::Layout cut_along(int dim) {
  const sm::DTensorSharding sharding({kRanks}, {sm::DTensorPlacement::shard(dim)});
  return sm::make_layout(sharding, {kSide, kSide}).value();
}

// What MPI_Alltoallv would do with each rank's counts and offsets.
void all_to_all(const std::vector<sm::AllToAllPlan>& plans, std::size_t round,
                std::vector<Rank>& ranks) {
  for (std::size_t from = 0; from < kRanks; ++from) {
    for (std::size_t to = 0; to < kRanks; ++to) {
      std::memcpy(ranks[to].receive.data() + plans[to].rounds()[round].receive_offsets[from],
                  ranks[from].send.data() + plans[from].rounds()[round].send_offsets[to],
                  static_cast<std::size_t>(plans[from].rounds()[round].send_counts[to]));
    }
  }
}

// Each element is its own position in the matrix.
bool hold_their_columns(const std::vector<Rank>& ranks) {
  for (std::size_t i = 0; i < kSide * kSide; ++i) {
    const Rank& owner = ranks[i % kSide / kShare];
    if (owner.columns[i / kSide * kShare + i % kShare] != static_cast<int>(i)) return false;
  }
  return true;
}

}  // namespace

int main() {
  const std::vector<sm::TensorMove> tensors = {
      {cut_along(0), cut_along(1), sm::Element::of<int>()}};
  sm::AllToAllOptions options;
  options.max_buffer_bytes = kBufferBytes;

  // Each rank plans its own part, and binds its own buffers to it.
  std::vector<Rank> ranks(kRanks);
  std::vector<sm::AllToAllPlan> plans;
  std::vector<sm::BoundAllToAll> parts;
  for (std::size_t i = 0; i < kRanks; ++i) {
    Rank& rank = ranks[i];
    std::iota(rank.rows.begin(), rank.rows.end(), static_cast<int>(i * rank.rows.size()));
    plans.push_back(
        sm::plan_all_to_all(tensors, static_cast<std::int64_t>(i), kRanks, options).value());
    parts.push_back(plans[i].bind({rank.rows}, {rank.columns}, rank.send, rank.receive).value());
  }

  const std::size_t round_count = plans[0].rounds().size();
  for (std::size_t round = 0; round < round_count; ++round) {
    for (const sm::BoundAllToAll& part : parts) part.pack(round);
    all_to_all(plans, round, ranks);
    for (const sm::BoundAllToAll& part : parts) part.unpack(round);
  }

  if (!hold_their_columns(ranks)) {
    std::puts("WRONG");
    return 1;
  }
  std::printf("After %zu rounds, every rank has its columns.\n", round_count);
}
