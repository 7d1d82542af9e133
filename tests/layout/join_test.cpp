// SPDX-License-Identifier: Apache-2.0
// concatenate and stack: each buffer has the bytes that it had in its own tensor's layout.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "support/plan_checks.hpp"
#include "support/random_plans.hpp"

namespace join_tests {
namespace {

namespace kit = sm::testing;
using sm::ErrorCode;
using test::must_fail;
using Values = std::vector<std::uint16_t>;
using Shards = std::vector<Values>;

constexpr sm::Element kValue = sm::Element::of<std::uint16_t>();
constexpr std::uint16_t kUnwritten = 0xeeee;

Shards blank_shards(const sm::Layout& layout, const sm::ShardFormats& formats) {
  Shards shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    shards.emplace_back(kit::reference_shard_bytes(layout, kValue, i, formats) / 2, kUnwritten);
  }
  return shards;
}

std::vector<sm::Bytes> views_of(Shards& shards) { return {shards.begin(), shards.end()}; }

sm::Layout rows(std::int64_t count, sm::DimsView shape) {
  return sm::make_layout(sm::Sharding::iota({count, 1}, {count}, {0}).value(), shape, count)
      .value();
}

sm::Layout quantized_columns() {
  const auto table = sm::make_layout(sm::EmbeddingSharding::column_wise({0, 1}), {2, 8});
  return sm::make_quantized_layout(table.value(), 8).value();
}

// `lengths` are the parts' extents in `dim` of `joined`, whose elements count up from 1.
void check_bytes(const sm::Layout& joined, const std::vector<sm::Layout>& parts, std::size_t dim,
                 const std::vector<std::int64_t>& lengths, const sm::ScatterOptions& options) {
  std::int64_t inner = 1;
  for (std::size_t i = dim + 1; i < joined.rank(); ++i) inner *= joined.shape()[i];
  Values whole;
  std::vector<Values> tensors(parts.size());
  for (std::int64_t i = 0; i < sm::element_count(joined.shape()); ++i) {
    std::size_t part = 0;
    for (std::int64_t along = i / inner % joined.shape()[dim]; along >= lengths[part];) {
      along -= lengths[part++];
    }
    tensors[part].push_back(whole.emplace_back(static_cast<std::uint16_t>(i + 1)));
  }

  Shards expected;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    Shards own = blank_shards(parts[part], options.shards);
    kit::reference_scatter(parts[part], kValue, tensors[part], views_of(own), options);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const sm::Shard& was = parts[part].shards()[i];
      const sm::Shard& is = joined.shards()[expected.size()];
      REQUIRE((is.device == was.device && is.replica == was.replica));
      REQUIRE(is.placement == was.placement);
      expected.push_back(own[i]);
    }
  }
  Shards shards = blank_shards(joined, options.shards);
  sm::plan_scatter(joined, kValue, options).value().run(whole, views_of(shards)).value();
  REQUIRE(shards == expected);
  Values gathered(whole.size(), kUnwritten);
  sm::plan_gather(joined, kValue, {options}).value().run(views_of(shards), gathered).value();
  REQUIRE(gathered == whole);
}

TEST_CASE("joined layouts keep every buffer's bytes") {
  test::for_each_seed(1500, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    kit::RandomOptions bounds = test::all_layout_kinds();
    bounds.max_elements = 100;
    bounds.max_shards = 6;
    bounds.notations = {kit::Notation::kHlo, kit::Notation::kDTensor, kit::Notation::kBoxes,
                        kit::Notation::kFused, kit::Notation::kBlockCyclic};
    sm::Dims shape = kit::random_shape(choices, bounds);
    const bool stacks = shape.empty() || choices.chance(50);
    const bool all_are_flat = choices.chance(20);
    const std::size_t dim = choices.index(shape.size() + (stacks ? 1 : 0));
    std::vector<sm::Layout> parts;
    std::vector<std::int64_t> lengths;
    do {
      if (!stacks) shape[dim] = choices.size(0, 5);
      lengths.push_back(stacks ? 1 : shape[dim]);
      parts.push_back(all_are_flat ? sm::layout_from_flat_ranges(
                                         shape, kit::random_flat_ranges(choices, shape, bounds))
                                         .value()
                                   : kit::random_layout_of(choices, shape, bounds));
    } while (parts.size() < 4 && choices.chance(70));
    sm::ScatterOptions options;
    options.shards.padded = choices.chance(75);
    options.padding = sm::Padding::of(std::uint16_t{0x7777});
    INFO(choices.description() << (stacks ? "stacked" : "concatenated") << " in dim " << dim);

    const auto join = stacks ? sm::stack : sm::concatenate;
    const sm::Layout joined = join(parts, static_cast<std::int64_t>(dim)).value();
    kit::check_invariants(joined).value();
    check_bytes(joined, parts, dim, lengths, options);
    const auto from_the_end = static_cast<std::int64_t>(dim) - sm::detail::to_int64(joined.rank());
    REQUIRE(join(parts, from_the_end).value() == joined);
  });
}

TEST_CASE("one plan fills a fused weight from separate ones, and pads none over another") {
  const sm::Layout gate = rows(2, {3, 1});
  const sm::Layout separate = sm::concatenate({gate, gate}, 0).value();
  const sm::Layout fused = sm::make_layout(sm::FusedSharding::gate_up(3, 3), {6, 1}).value();
  Shards sources = {{1, 2}, {3, 99}, {11, 12}, {13, 99}};
  Shards targets = blank_shards(fused, {});
  sm::plan_reshard(separate, fused, kValue)
      .value()
      .run(views_of(sources), views_of(targets))
      .value();
  CHECK(targets == Shards{{1, 11}, {2, 12}, {3, 13}});
}

TEST_CASE("flat ranges stay flat only where they are still stretches of the tensor") {
  const sm::Layout flat =
      sm::layout_from_flat_ranges({2, 3}, {{0, {0, 4}}, {1, {4, 2, 4}}}).value();
  for (const sm::Layout& joined :
       {sm::concatenate({flat, flat}, 0).value(), sm::stack({flat, flat}, 0).value()}) {
    CHECK(joined.shards()[3].flat_range() == sm::FlatRange{10, 2, 4});
  }
  for (const sm::Layout& joined : {sm::concatenate({flat, flat}, 1).value(),
                                   sm::concatenate({flat, rows(1, {2, 3})}, 0).value()}) {
    CHECK_FALSE(joined.shards()[0].flat_range());
    CHECK(joined.shards()[0].buffer_shape == sm::DimsView{1, 4});
    CHECK(joined.shards()[0].piece_count() == 2);
  }
}

TEST_CASE("a joined layout keeps gaps and partial sums") {
  const sm::Layout half = sm::layout_from_boxes({4}, {{0, {{0}, {2}}}}, {true}).value();
  const sm::Layout whole = sm::layout_from_boxes({4}, {{0, {{0}, {4}}}}).value();
  must_fail(sm::plan_gather(sm::concatenate({whole, half}, 0).value(), kValue), ErrorCode::kGap,
            {"[6,8)"});
  const sm::Layout sums =
      sm::layout_from_boxes({4}, {{0, {{0}, {4}}}}, {false, sm::ShardValues::kPartialSums}).value();
  CHECK(sm::stack({sums, sums}, 0).value().values() == sm::ShardValues::kPartialSums);
  must_fail(sm::stack({whole, sums}, 0), ErrorCode::kInvalidArgument,
            {"layout 1 holds partial_sums"});
}

TEST_CASE("joined quantized tables still compare their scales") {
  const sm::Layout table = quantized_columns();
  for (const sm::Layout& joined :
       {sm::concatenate({table, table}, 0).value(), sm::stack({table, table}, 0).value(),
        sm::stack({table, table}, 1).value()}) {
    std::vector<std::vector<std::uint8_t>> shards(4, std::vector<std::uint8_t>(2 * 8, 1));
    const std::vector<sm::ConstBytes> sources(shards.begin(), shards.end());
    std::vector<std::uint8_t> host(4 * 12);
    const sm::GatherPlan gather = sm::plan_gather(joined, sm::Element::bytes(1)).value();
    gather.run(sources, host).value();
    shards[3][8] = 2;
    must_fail(gather.run(sources, host), ErrorCode::kReplicaMismatch, {"shard 3", "scales"});
  }
  must_fail(sm::concatenate({table, table}, 1), ErrorCode::kUnsupported, {"its own scale"});
  must_fail(sm::stack({table, table}, -1), ErrorCode::kUnsupported, {"bytes in dim 2"});
}

TEST_CASE("layouts that cannot be joined are refused with their values") {
  constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;
  constexpr ErrorCode kLimit = ErrorCode::kLimitExceeded;
  const auto whole = [](const sm::Dims& shape) {
    return sm::make_layout(sm::Sharding::replicated(), shape, 1).value();
  };
  const sm::Layout a = whole({4, 3});
  must_fail(sm::concatenate({}, 0), kInvalid, {"no layouts"});
  must_fail(sm::concatenate({a, whole({4, 2})}, 0), kInvalid,
            {"layout 1", "[4,2]", "only in dim 0"});
  must_fail(sm::concatenate({a, whole({4})}, 1), kInvalid, {"shape [4]", "[4,3]"});
  must_fail(sm::concatenate({a}, 2), kInvalid, {"no dim 2"});
  must_fail(sm::concatenate({whole({})}, 0), kInvalid, {"no dim 0"});
  must_fail(sm::stack({a, whole({5, 3})}, 0), kInvalid, {"[5,3]", "must be equal"});
  must_fail(sm::stack({a}, -4), kInvalid, {"no dim -4"});
  must_fail(sm::stack({whole(sm::Dims::filled(sm::kMaxRank, 1))}, 0), kLimit, {"16"});

  const sm::Layout longest = whole({sm::kMaxBytes});
  must_fail(sm::concatenate({longest, longest}, 0), kLimit, {"2^62"});
  must_fail(sm::stack({longest, longest}, 0), kLimit, {"2^62"});
  const std::vector<sm::Layout> many(2049, rows(2048, {2048, 1}));
  must_fail(sm::stack(many, 0), kLimit, {"4194304"});
  const sm::Layout tall = sm::layout_from_flat_ranges({1 << 25, 2}, {{0, {0, 1 << 26}}}).value();
  must_fail(sm::concatenate({tall, tall}, 1), kLimit, {"boxes"});
}

}  // namespace
}  // namespace join_tests
