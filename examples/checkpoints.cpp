// SPDX-License-Identifier: Apache-2.0
// Fills a rank's parameters in two ways: from a checkpoint file, and from a trainer whose q, k and
// v are separate tensors.

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <shardmath/device.hpp>
#include <shardmath/plans.hpp>
#include <shardmath/torch.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

using Floats = std::vector<float>;

// Rank 1 of 2 loads the right half of two f64 matrices, transposed and as f32.
bool load_from_file() {
  std::vector<double> file(16);  // two tensors of 2x4, end to end
  std::iota(file.begin(), file.end(), 0.0);
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    std::memcpy(request.destination.data(), sm::Bytes(file).data() + request.byte_offset,
                request.destination.size());  // pread, for a real file
    return {};
  };

  const sm::Box whole{{0, 0}, {2, 4}};
  const sm::Box right_half{{0, 2}, {2, 2}};
  const auto stored = sm::layout_from_boxes({2, 4}, {{0, whole}}).value();
  const auto mine = sm::layout_from_boxes({2, 4}, {{1, right_half}}, {/*allow_gaps=*/true}).value();
  sm::BufferFormat transposed;
  transposed.minor_to_major = {0, 1};
  sm::ReshardOptions options;
  options.target.formats = {transposed};
  const sm::Conversion narrow(sm::DType::kF64, sm::DType::kF32);
  const auto weight = sm::plan_reshard(stored, mine, narrow, options).value();
  const auto batch = sm::plan_batch({{weight, /*entry_count=*/2}}).value();

  Floats first(4);
  Floats second(4);
  sm::DeviceOptions io;
  io.source_places = {{/*file=*/0, /*offset_bytes=*/0}, {0, 8 * sizeof(double)}};
  batch.run(read, {first, second}, io).value();
  return first == Floats{2, 6, 3, 7} && second == Floats{10, 14, 11, 15};
}

// The trainer cuts the rows of each weight in two. Each of the engine's two ranks wants one fused
// parameter, with its own query head and a copy of the only KV head. A head has two rows.
bool sync_into_fused() {
  const sm::DTensorSharding by_rows({2}, {sm::DTensorPlacement::shard(0)});
  const auto q = sm::make_layout(by_rows, {4, 1}).value();
  const auto kv = sm::make_layout(by_rows, {2, 1}).value();
  const auto trainer = sm::concatenate({q, kv, kv}, /*dim=*/0).value();
  const auto fused = sm::FusedSharding::qkv(2, /*query_heads=*/2, /*kv_heads=*/1, /*head_size=*/2);
  const auto engine = sm::make_layout(fused, {8, 1}).value();
  const auto sync = sm::plan_reshard(trainer, engine, sm::DType::kF32).value();

  // The shards of q come first, then those of k, and then those of v.
  const std::vector<Floats> weights = {{10, 11}, {12, 13}, {20}, {21}, {30}, {31}};
  const std::vector<sm::ConstBytes> sources(weights.begin(), weights.end());
  Floats first(6);
  Floats second(6);
  sync.run(sources, {first, second}).value();
  return first == Floats{10, 11, 20, 21, 30, 31} && second == Floats{12, 13, 20, 21, 30, 31};
}

}  // namespace

int main() {
  const bool is_right = load_from_file() && sync_into_fused();
  std::puts(is_right ? "The loaded and the synced parameters are right." : "WRONG");
  return is_right ? 0 : 1;
}
