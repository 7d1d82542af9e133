// SPDX-License-Identifier: Apache-2.0
// Reshards an embedding collection and a KV cache over four MPI ranks, and verifies every byte.
//
//   mpirun -n 4 ./mpi_reshard

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "shardmath/mpi.hpp"
#include "shardmath/torch.hpp"
#include "shardmath/xla.hpp"

namespace sm = shardmath;

namespace {

using Buffer = std::vector<std::uint8_t>;
using Tensors = std::vector<sm::TensorMove>;

sm::Result<Tensors> embedding_collection() {
  using Sharding = sm::EmbeddingSharding;
  struct Table {
    sm::Dims shape;
    Sharding from;
    Sharding to;
    std::int64_t element_bytes;
  };
  const Table tables[] = {
      {{5003, 64}, Sharding::row_wise(4), Sharding::column_wise({0, 1, 2, 3}), 4},
      {{2000, 96}, Sharding::column_wise({0, 1}), Sharding::column_wise({3, 2, 3}), 2},
      {{777, 32}, Sharding::table_wise(2), Sharding::row_wise(4), 4},
      {{50, 16}, Sharding::data_parallel(3), Sharding::table_wise(3), 1}};
  Tensors tensors;
  for (const Table& table : tables) {
    SHARDMATH_ASSIGN_OR_RETURN(const sm::Layout from, sm::make_layout(table.from, table.shape));
    SHARDMATH_ASSIGN_OR_RETURN(const sm::Layout to, sm::make_layout(table.to, table.shape));
    tensors.push_back({from, to, sm::Element::bytes(table.element_bytes)});
  }
  return tensors;
}

sm::Result<sm::Layout> cache_layout(const char* hlo_text) {
  SHARDMATH_ASSIGN_OR_RETURN(const sm::Sharding sharding, sm::parse_hlo_sharding(hlo_text));
  return sm::make_layout(sharding, {4, 96, 7, 128}, /*device_count=*/4);
}

// Keys and values of [layers, tokens, heads, head size] in bf16, from TP4 to two copies of TP2.
// Seven heads do not divide evenly, so the last shards are padded.
sm::Result<Tensors> kv_cache() {
  constexpr const char* kTp4 = "{devices=[1,1,4,1]<=[4]}";
  constexpr const char* kTp2Twice = "{devices=[1,1,2,1,2]<=[4] last_tile_dim_replicate}";
  SHARDMATH_ASSIGN_OR_RETURN(const sm::Layout from, cache_layout(kTp4));
  SHARDMATH_ASSIGN_OR_RETURN(const sm::Layout to, cache_layout(kTp2Twice));
  const sm::TensorMove cache{from, to, sm::Element::bytes(2)};
  return Tensors{cache, cache};
}

// What a shard's buffer should hold: bytes that depend on their place in the tensor, and zero
// padding.
Buffer contents(const sm::Layout& layout, const sm::LocalShard& local, sm::Element element) {
  const sm::Shard& shard = layout.shards()[local.shard];
  Buffer buffer(static_cast<std::size_t>(local.size_bytes));
  for (std::int64_t i = 0; i < sm::element_count(shard.box.extent); ++i) {
    sm::Dims index = sm::unflatten_index(i, shard.box.extent);
    const std::int64_t in_buffer = sm::flatten_index(index, shard.buffer_shape) * element.size();
    for (std::size_t dim = 0; dim < index.size(); ++dim) index[dim] += shard.box.offset[dim];
    const std::int64_t in_tensor = sm::flatten_index(index, layout.shape()) * element.size();
    for (std::int64_t byte = 0; byte < element.size(); ++byte) {
      const std::uint64_t place = static_cast<std::uint64_t>(in_tensor + byte) * 8 + local.tensor;
      buffer[static_cast<std::size_t>(in_buffer + byte)] =
          static_cast<std::uint8_t>(place * 0x9e3779b97f4a7c15U >> 56);
    }
  }
  return buffer;
}

// Each step fails on all ranks or on none, so a rank may simply return. For a step that each rank
// takes alone, such as making the layouts, mpi_agree sees to that.
sm::Result<void> reshard(const char* name, const sm::Result<Tensors>& made) {
  SHARDMATH_TRY(sm::mpi_agree(MPI_COMM_WORLD, made));
  const Tensors& tensors = *made;

  sm::AllToAllOptions options;
  options.max_buffer_bytes = 256 << 10;
  SHARDMATH_ASSIGN_OR_RETURN(auto exchange,
                             sm::plan_mpi_all_to_all(MPI_COMM_WORLD, tensors, options));
  const sm::AllToAllPlan& plan = exchange.plan();

  std::vector<Buffer> old_shards;
  std::vector<Buffer> new_shards;
  std::vector<Buffer> expected;
  for (const sm::LocalShard& local : plan.sources()) {
    const sm::TensorMove& tensor = tensors[local.tensor];
    old_shards.push_back(contents(tensor.source, local, tensor.element));
  }
  for (const sm::LocalShard& local : plan.targets()) {
    const sm::TensorMove& tensor = tensors[local.tensor];
    new_shards.emplace_back(static_cast<std::size_t>(local.size_bytes), std::uint8_t{0xff});
    expected.push_back(contents(tensor.target, local, tensor.element));
  }

  SHARDMATH_TRY(exchange.run(std::vector<sm::ConstBytes>(old_shards.begin(), old_shards.end()),
                             std::vector<sm::Bytes>(new_shards.begin(), new_shards.end())));

  sm::Result<void> verdict;
  if (new_shards != expected) verdict = sm::Error(sm::ErrorCode::kDevice, "a shard is wrong");
  SHARDMATH_TRY(sm::mpi_agree(MPI_COMM_WORLD, verdict));
  const sm::RankTraffic traffic = plan.traffic();
  std::printf(
      "%s: rank %lld sent %lld bytes, received %lld and kept %lld in %zu rounds: verified\n", name,
      static_cast<long long>(traffic.rank), static_cast<long long>(traffic.sent_bytes),
      static_cast<long long>(traffic.received_bytes), static_cast<long long>(traffic.kept_bytes),
      plan.rounds().size());
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  sm::Result<void> done = reshard("embedding collection", embedding_collection());
  if (done.ok()) done = reshard("KV cache", kv_cache());
  if (!done.ok()) std::fprintf(stderr, "%s\n", done.error().message().c_str());
  MPI_Finalize();
  return done.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
