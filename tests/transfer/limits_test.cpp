// SPDX-License-Identifier: Apache-2.0
// Input past each stated limit is refused before anything large is allocated. Each limit is tried
// just past it, and so far past it that any work in proportion would never end.

#include <string>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "support/memory_cap.hpp"

namespace limits {
namespace {

using Integers = std::vector<std::int64_t>;
using Table = sm::EmbeddingSharding;
using sm::DTensorPlacement;

// One byte for each of kMaxShards shards would pass it.
constexpr std::size_t kCapBytes = 2 << 20;

template <class T>
void must_refuse(const sm::Result<T>& result, std::initializer_list<std::string_view> quotes) {
  test::must_fail(result, sm::ErrorCode::kLimitExceeded, quotes);
}

sm::Layout whole(sm::DimsView shape) {
  return sm::make_layout(sm::Sharding::replicated(), shape, 1).value();
}

// The entry points that take a shape of any rank.
void every_notation_must_refuse(const Integers& shape, std::string_view quote) {
  must_refuse(sm::make_layout(sm::Sharding::replicated(), shape, 2), {quote});
  must_refuse(sm::make_layout(sm::NamedSharding{}, shape), {quote});
  must_refuse(sm::make_layout(sm::parse_shardy_sharding("<mesh<[]>, []>").value(), shape), {quote});
  must_refuse(sm::make_layout(sm::DTensorSharding({2}, {DTensorPlacement::shard(0)}), shape),
              {quote});
  must_refuse(sm::make_layout(Table::row_wise(2), shape), {quote});
  must_refuse(sm::make_layout(sm::FusedSharding::gate_up(2, 2), shape), {quote});
  must_refuse(sm::layout_from_boxes(shape, {}), {quote});
  must_refuse(sm::layout_from_stack({{0, shape}}), {quote});
  must_refuse(sm::layout_from_cpu_shards(sm::Sharding::replicated(), {shape}, 1), {quote});
  must_refuse(sm::make_minibatch(shape, {0}, 1), {quote});
  must_refuse(sm::strided_copy(shape, sm::Element::bytes(1), {nullptr, shape}, {nullptr, shape}),
              {quote});
}

TEST_CASE("a billion devices allocate nothing large", "[limits]") {
  const test::MemoryCap cap(kCapBytes);
  const sm::Sharding billion =
      sm::parse_hlo_sharding("{devices=[1000000000]<=[1000000000]}").value();
  CHECK(billion.device_at(999999999) == 999999999);
  CHECK(to_string(billion) == "{devices=[1000000000]<=[1000000000]}");
  const sm::Sharding again = sm::parse_op_sharding(sm::to_op_sharding(billion)).value();
  CHECK((again == billion && again.hash() == billion.hash()));
  must_refuse(sm::make_layout(billion, {8}, 1000000000), {"1000000000", "4194304"});
}

TEST_CASE("a rank past 16 is refused", "[limits]") {
  const test::MemoryCap cap(kCapBytes);
  CHECK(whole(Integers(sm::kMaxRank, 1)).rank() == 16);
  every_notation_must_refuse(Integers(sm::kMaxRank + 1, 1), "16");
  must_refuse(sm::Sharding::iota(Integers(sm::kMaxRank + 1, 1)), {"16"});
  must_refuse(sm::to_hlo_sharding(sm::NamedSharding{}, SIZE_MAX), {"16"});
  must_refuse(sm::parse_dtensor_placements(std::string(17, 'R')), {"16"});
}

TEST_CASE("more than 2^22 shards are refused", "[limits]") {
  const std::int64_t count = GENERATE(sm::kMaxShards + 1, std::int64_t{1} << 50);
  const std::string text = std::to_string(count);
  const test::MemoryCap cap(kCapBytes);
  const auto must_refuse_count = [&](const auto& result) {
    must_refuse(result, {text, "4194304"});
  };

  must_refuse_count(sm::make_layout(sm::Sharding::replicated(), {8}, count));
  must_refuse_count(sm::make_layout(sm::Sharding::iota({count}).value(), {8}, count));
  must_refuse_count(sm::layout_from_cpu_shards(sm::Sharding::replicated(), {{8}}, count));
  must_refuse_count(sm::Mesh::make({{"x", count}}));
  must_refuse_count(sm::parse_named_sharding("x=" + text + " P('x')"));
  must_refuse_count(sm::parse_shardy_sharding("<mesh<[\"x\"=" + text + "]>, [{}]>"));
  must_refuse_count(
      sm::make_layout(sm::DTensorSharding({count}, {DTensorPlacement::shard(0)}), {8}));
  must_refuse_count(sm::make_layout(sm::FusedSharding::gate_up(count, count), {2 * count}));
  must_refuse_count(sm::make_row_router(Table::row_wise(count), 8));
  for (const Table& table : {Table::row_wise(count), Table::data_parallel(count),
                             Table::row_wise_buckets(count, 8), Table::table_row_wise(0, count),
                             Table::column_wise_blocks(count), Table::grid({0}, count)}) {
    must_refuse_count(sm::make_layout(table, {8, 8}));
  }
}

TEST_CASE("a shard count that only a product or a list passes is refused", "[limits]") {
  const Integers too_many(sm::kMaxShards + 1, 1);
  const Table by_sizes = Table::row_wise_sizes(too_many);
  const Table by_ranks = Table::column_wise(too_many);
  const test::MemoryCap cap(kCapBytes);
  must_refuse(sm::Sharding::tiled({sm::kMaxShards + 1}, too_many), {"4194305"});
  must_refuse(sm::make_layout(by_sizes, {8, 8}), {"4194305"});
  must_refuse(sm::make_layout(by_ranks, {8, 4 * (sm::kMaxShards + 1)}), {"4194305"});
  must_refuse(sm::make_layout(Table::column_wise_blocks(2, 4), {1, std::int64_t{1} << 40}),
              {"4194304"});
  must_refuse(sm::make_layout(Table::grid({0, 1}, sm::kMaxShards, 4), {8, 8}), {"8388608"});
}

TEST_CASE("more than 2^24 boxes are refused", "[limits]") {
  const test::MemoryCap cap(kCapBytes);
  for (const std::int64_t factor : {sm::kMaxBoxes / 2 + 1, std::int64_t{1} << 50}) {
    const sm::DTensorSharding strided({2}, {DTensorPlacement::strided_shard(0, factor)});
    must_refuse(sm::make_layout(strided, {2 * factor}), {"16777216"});
  }
  const sm::FusedSharding fused{sm::kMaxShards, std::vector<sm::FusedPart>(5, {1, 1, true})};
  must_refuse(sm::make_layout(fused, {5}), {"16777216"});
}

TEST_CASE("more than 2^62 elements or bytes are refused", "[limits]") {
  const test::MemoryCap cap(kCapBytes);
  every_notation_must_refuse({sm::kMaxBytes + 1, 1}, "2^62");
  every_notation_must_refuse({INT64_MAX, INT64_MAX}, "2^62");
  must_refuse(sm::layout_from_stack({{0, {sm::kMaxBytes}}, {1, {1}}}), {"2^62"});
  must_refuse(sm::make_minibatch({sm::kMaxBytes}, {0}, 2), {"2^62"});
  must_refuse(sm::layout_from_cpu_shards(sm::Sharding::iota({2}).value(),
                                         {{sm::kMaxBytes}, {sm::kMaxBytes}}, 2),
              {"2^62"});

  const sm::Layout largest = whole({sm::kMaxBytes});
  CHECK(sm::plan_gather(largest, sm::Element::bytes(1)).value().host_bytes() == sm::kMaxBytes);
  must_refuse(sm::plan_gather(largest, sm::Element::bytes(2)), {"2^62"});
  must_refuse(sm::plan_scatter(largest, sm::Element::bytes(2)), {"2^62"});
  must_refuse(sm::plan_scatter(whole({}), sm::Element::bytes(INT64_MAX)), {"2^62"});
  sm::GatherOptions far_apart;
  far_apart.host.byte_strides = {sm::kMaxBytes};
  must_refuse(sm::plan_gather(whole({2}), sm::Element::bytes(1), far_apart), {"2^62"});
}

TEST_CASE("shards that pass 2^63 bytes only together are planned without overflow", "[limits]") {
  const sm::Layout columns =
      sm::make_layout(sm::Sharding::iota({1, 8}).value(), {sm::kMaxBytes / 8, 8}, 8).value();
  sm::ScatterOptions one_row_repeated;
  one_row_repeated.host.byte_strides = {0, 4};
  const auto plan = sm::plan_scatter(columns, sm::Element::bytes(4), one_row_repeated).value();
  CHECK(plan.host_bytes() == 32);
  CHECK(plan.shard_bytes(7) == sm::kMaxBytes / 2);
}

TEST_CASE("the limits of single notations are kept", "[limits]") {
  std::vector<sm::Sharding> elements(sm::kMaxTupleElements + 1, sm::Sharding::replicated());
  const std::string deep(1 << 20, '{');
  const test::MemoryCap cap(kCapBytes);
  must_refuse(sm::Sharding::tuple(elements), {"262144"});
  must_refuse(sm::Sharding::iota({2}, Integers(65, 1)), {"64"});
  must_refuse(sm::Sharding::iota({sm::kMaxBytes, 2}), {"2^62"});
  must_refuse(sm::column_block_width((std::int64_t{1} << 40) + 1), {"2^40"});
  must_refuse(sm::parse_placement("rank:0/cuda:2147483648"), {"2^31"});
  test::must_fail(sm::parse_hlo_sharding(deep), sm::ErrorCode::kParse, {"position 2"});
}

}  // namespace
}  // namespace limits
