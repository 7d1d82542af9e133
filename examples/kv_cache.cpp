// SPDX-License-Identifier: Apache-2.0
// Moves 40 tokens of two layers' K and V between deployments: from four prefill ranks with pages of
// 16 tokens, to two decode ranks with head-major pages of 32.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <shardmath/plans.hpp>
#include <shardmath/torch.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr std::size_t kTensors = 4;  // K and V of each layer
constexpr std::size_t kHeads = 8;
constexpr std::size_t kHeadSize = 16;
constexpr std::size_t kTokens = 40;

using Pool = std::vector<std::uint16_t>;
using Table = std::vector<std::int32_t>;

// This is done once for a pair of deployments.
sm::BatchPlan plan_layers() {
  const sm::Dims shape{/*most tokens*/ 4096, kHeads, kHeadSize};
  const sm::FusedPart heads{kHeads, 1, /*may_repeat=*/true};
  const auto prefill = sm::make_layout(sm::FusedSharding{4, {heads}, /*dim=*/1}, shape).value();
  const auto from_zero = sm::make_layout(sm::FusedSharding{2, {heads}, /*dim=*/1}, shape).value();
  const auto decode = from_zero.with_device_assignment({4, 5}).value();  // prefill has 0 to 3

  sm::BufferFormat token_major;
  token_major.paging = sm::Paging{/*dim=*/0, /*page_extent=*/16, /*page_count=*/10};
  sm::BufferFormat head_major;
  head_major.minor_to_major = {2, 0, 1};
  head_major.paging = sm::Paging{/*dim=*/0, /*page_extent=*/32, /*page_count=*/6};
  sm::ReshardOptions options;
  options.source.formats = {token_major};
  options.target.formats = {head_major};
  const auto layer = sm::plan_reshard(prefill, decode, sm::DType::kBF16, options).value();
  return sm::plan_batch({{layer, kTensors}}).value();
}

// A prefill pool is [page, 16 tokens, 2 heads], and a decode pool is [page, 4 heads, 32 tokens].
bool has_arrived(const std::vector<Pool>& from, const Table& source_table,
                 const std::vector<Pool>& to, const Table& target_table) {
  for (std::size_t i = 0; i < kTensors * kTokens * kHeads; ++i) {
    const std::size_t tensor = i / (kTokens * kHeads);
    const std::size_t token = i / kHeads % kTokens;
    const std::size_t head = i % kHeads;
    const auto source_page = static_cast<std::size_t>(source_table[token / 16]);
    const auto target_page = static_cast<std::size_t>(target_table[token / 32]);
    const std::size_t source_row = (source_page * 16 + token % 16) * 2 + head % 2;
    const std::size_t target_row = (target_page * 4 + head % 4) * 32 + token % 32;
    for (std::size_t column = 0; column < kHeadSize; ++column) {
      if (to[tensor * 2 + head / 4][target_row * kHeadSize + column] !=
          from[tensor * 4 + head / 2][source_row * kHeadSize + column]) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

int main() {
  const sm::BatchPlan layers = plan_layers();

  // There is one pool for each tensor and rank: the first tensor's, then the second's, and so on.
  std::vector<Pool> from(layers.source_count(), Pool(kHeadSize * 10 * 16 * 2));
  std::vector<Pool> to(layers.target_count(), Pool(kHeadSize * 6 * 4 * 32));
  for (std::size_t i = 0; i < from.size(); ++i) {
    std::iota(from[i].begin(), from[i].end(), static_cast<std::uint16_t>(i * 4000 + 1));
  }
  const std::vector<sm::ConstBytes> sources(from.begin(), from.end());
  const std::vector<sm::Bytes> targets(to.begin(), to.end());

  // This is done for each request.
  const Table source_table{7, 2, 5};
  const Table target_table{3, 0};
  const auto request = layers.with_pages({source_table, target_table, kTokens}).value();
  request.run(sources, targets).value();

  const bool is_right = has_arrived(from, source_table, to, target_table);
  std::puts(is_right ? "Every head of every token is in its page." : "WRONG");
  return is_right ? 0 : 1;
}
