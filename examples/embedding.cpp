// SPDX-License-Identifier: Apache-2.0
// Four jobs on sharded embedding tables: rows by id, optimizer state, quantized rows, and buffers
// that hold several tables.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <shardmath/plans.hpp>
#include <shardmath/torch.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

using Floats = std::vector<float>;
using Codes = std::vector<std::uint8_t>;
using Sharding = sm::EmbeddingSharding;

bool update_rows_by_id() {
  const auto table = sm::make_layout(Sharding::row_wise(2), {4, 2}).value();
  const auto rows = sm::plan_rows(table, sm::DType::kF32).value();

  Floats top = {0, 1, 10, 11};
  Floats bottom = {20, 21, 30, 31};
  Floats batch(4);
  const std::vector<std::int64_t> ids = {3, 0};
  rows.gather(ids, {top, bottom}, batch).value();
  for (float& value : batch) value += 100;
  rows.scatter(ids, batch, {top, bottom}).value();
  return top == Floats{100, 101, 10, 11} && bottom == Floats{20, 21, 130, 131};
}

sm::Layout state_of(const Sharding& sharding) {
  return sm::make_row_state_layout(sm::make_layout(sharding, {4, 8}).value()).value();
}

// Row-wise state can follow its rows to other ranks, but not into other column blocks.
bool move_optimizer_state() {
  const sm::Layout state = state_of(Sharding::row_wise(2));
  const sm::Layout recut = state_of(Sharding::row_wise_sizes({1, 3}));
  const Floats top = {0, 1};
  const Floats bottom = {2, 3};
  Floats first(1);
  Floats rest(3);
  const auto plan = sm::plan_reshard(state, recut, sm::DType::kF32).value();
  plan.run({top, bottom}, {first, rest}).value();

  const sm::Layout halves = state_of(Sharding::column_wise_sizes({4, 4}));
  const sm::Layout other_blocks = state_of(Sharding::column_wise_sizes({2, 6}));
  const auto refused = sm::plan_reshard(halves, other_blocks, sm::DType::kF32);
  return first == Floats{0} && rest == Floats{1, 2, 3} && !refused.ok();
}

// Each column shard gets a copy of the row's scale and bias, and then its own 4-bit codes.
bool cut_quantized_rows() {
  const auto table = sm::make_layout(Sharding::column_wise({0, 1}), {1, 16}).value();
  const auto bytes = sm::make_quantized_layout(table, /*bits=*/4).value();

  const Codes host = {0, 1, 2, 3, 4, 5, 6, 7, /*scale*/ 50, 51, /*bias*/ 60, 61};
  Codes left(8);
  Codes right(8);
  sm::plan_scatter(bytes, sm::Element::bytes(1)).value().run(host, {left, right}).value();
  return left == Codes{50, 51, 60, 61, 0, 1, 2, 3} && right == Codes{50, 51, 60, 61, 4, 5, 6, 7};
}

// As in FBGEMM, a rank keeps its shards of all the tables in one buffer, each at an offset.
bool fill_table_batched_buffer() {
  const auto plan_for_rank_1 = [](const sm::Dims& shape) {
    const auto table = sm::make_layout(Sharding::row_wise(2), shape).value();
    return sm::plan_scatter(table.on_devices({1}).value(), sm::DType::kF32).value();
  };
  const auto batch = sm::plan_batch({plan_for_rank_1({4, 1}), plan_for_rank_1({2, 4})}).value();

  Floats weights(6);
  const std::vector<std::size_t> weights_offsets = {0, 2};
  std::vector<sm::Bytes> slices(weights_offsets.size());
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const auto size_bytes = static_cast<std::size_t>(batch.target_bytes(i));
    slices[i] = sm::Bytes(&weights[weights_offsets[i]], size_bytes);
  }
  const Floats users = {0, 1, 2, 3};
  const Floats items = {10, 11, 12, 13, 20, 21, 22, 23};
  batch.run({users, items}, slices).value();
  return weights == Floats{2, 3, 20, 21, 22, 23};
}

}  // namespace

int main() {
  const bool is_right = update_rows_by_id() && move_optimizer_state() && cut_quantized_rows() &&
                        fill_table_batched_buffer();
  std::puts(is_right ? "The rows, the state, the codes and the buffer are right." : "WRONG");
  return is_right ? 0 : 1;
}
