// SPDX-License-Identifier: Apache-2.0
// Column shards of a quantized table are joined only if their scales and biases agree.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "reshard/cases.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/shardmath.hpp"
#include "shardmath/testing.hpp"
#include "support/random_backend.hpp"

namespace scales {
namespace {

namespace kit = sm::testing;
using sm::EmbeddingSharding;
using sm::ErrorCode;
using test::kByte;
using test::must_fail;
using Octets = std::vector<std::uint8_t>;

constexpr std::int64_t kRows = 5;

sm::Layout quantized(const EmbeddingSharding& sharding, const sm::QuantizedOptions& options = {}) {
  return sm::make_quantized_layout(test::table(sharding, {kRows, 12}), 8, options).value();
}

sm::Layout in_columns(const sm::QuantizedOptions& options = {}) {
  return quantized(EmbeddingSharding::column_wise({0, 1, 2}), options);
}

// A table that was quantized on whole rows. A shard's row is 4 bytes of scale and 4 of codes.
kit::Buffers whole_row_shards(kit::Choices& choices) {
  kit::Buffers shards = kit::random_shard_buffers(choices, in_columns(), kByte);
  kit::reference_scatter(in_columns(), kByte, choices.noise(kRows * 16), kit::views_of(shards));
  return shards;
}

TEST_CASE("scales that differ are refused on every route, before anything is written") {
  const sm::Layout targets[] = {quantized(EmbeddingSharding::row_wise(2)),
                                quantized(EmbeddingSharding::column_wise_sizes({8, 4})),
                                test::grid(1, 1, {kRows, 16})};
  test::for_each_seed(150, [&](std::uint64_t seed) {
    kit::Choices choices(seed);
    kit::Buffers shards = whole_row_shards(choices);
    const std::vector<sm::Bytes> sources = kit::views_of(shards);
    const sm::Layout& to = targets[choices.index(3)];
    const sm::GatherPlan gather = sm::plan_gather(in_columns(), kByte).value();
    const sm::ReshardPlan reshard = sm::plan_reshard(in_columns(), to, kByte).value();
    const bool gathers = &to == &targets[2];
    kit::Buffers results = kit::random_shard_buffers(choices, to, kByte);
    const std::vector<sm::Bytes> written = kit::views_of(results);
    const sm::ElementOrConversion types = kByte;
    test::BatchRun batch;
    gathers ? batch.add({gather, types, {}, sources, written})
            : batch.add({reshard, types, {}, sources, written});
    const auto run = choices.chance(30) ? test::run_in_memory : test::run_through_callbacks;

    const std::size_t row = choices.index(kRows);
    std::byte& scale = shards[choices.index(3)][8 * row];
    scale ^= std::byte{1};
    const kit::Buffers before = results;
    must_fail(run(choices, batch), ErrorCode::kReplicaMismatch,
              {sm::detail::concat("index [", row, ",12]"), "quantized apart"});
    CHECK(results == before);

    scale ^= std::byte{1};
    run(choices, batch).value();
    kit::Buffers expected = before;
    kit::reference_reshard(in_columns(), to, kByte, sources, kit::views_of(expected));
    CHECK(results == expected);
  });
}

TEST_CASE("one rank compares the scales of the shards that it reads") {
  kit::Choices choices(1);
  kit::Buffers shards = whole_row_shards(choices);
  const sm::Layout to = quantized(EmbeddingSharding::column_wise_sizes({8, 4}));
  const sm::ReshardPlan plan = sm::plan_reshard(in_columns(), to, kByte, test::part_of(0)).value();
  Octets target(kRows * 12);
  plan.run({shards[0], shards[1], {}}, {target, {}}).value();
  shards[1][2] ^= std::byte{1};
  must_fail(plan.run({shards[0], shards[1], {}}, {target, {}}), ErrorCode::kReplicaMismatch);
}

TEST_CASE("a transport that cannot compare scales must be told that they agree") {
  const sm::Layout rows = quantized(EmbeddingSharding::row_wise(3));
  must_fail(sm::plan_gather(in_columns(), kByte).value().descriptors(), ErrorCode::kUnsupported,
            {"compare_scales = false"});
  must_fail(sm::plan_all_to_all({{in_columns(), rows, kByte}}, 0, 3), ErrorCode::kUnsupported,
            {"compare_scales = false"});
  sm::plan_all_to_all({{rows, in_columns(), kByte}}, 0, 3).value();

  sm::QuantizedOptions vouched;
  vouched.compare_scales = false;
  CHECK(in_columns(vouched) != in_columns());
  sm::plan_gather(in_columns(vouched), kByte).value().descriptors().value();
  sm::plan_all_to_all({{in_columns(vouched), rows, kByte}}, 0, 3).value();
}

TEST_CASE("rows with an fp32 scale and bias are not taken for rows with an fp16 one") {
  const sm::ScatterPlan plan =
      sm::plan_scatter(quantized(EmbeddingSharding::table_wise(0)), kByte).value();
  const Octets prepacked(kRows * (12 + 8));
  Octets shard(kRows * 16);
  must_fail(plan.run(prepacked, {shard}), ErrorCode::kBufferMismatch, {"scale_bias_bytes"});
}

}  // namespace
}  // namespace scales
