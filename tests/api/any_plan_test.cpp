// SPDX-License-Identifier: Apache-2.0
// One Plan for all the kinds, and one type for an element or a conversion.

#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "support/test.hpp"

namespace any_plan_test {
namespace {

using Texts = std::vector<std::string>;

constexpr sm::DType kByte = sm::DType::kU8;

sm::Layout square(const char* sharding) {
  return sm::make_layout(sm::parse_hlo_sharding(sharding).value(), {2, 2}, 2).value();
}

// What the plan makes of the tensor "ab/cd".
struct Case {
  sm::Plan plan;
  Texts sources;
  Texts targets;
};

std::vector<Case> one_of_each_kind() {
  const sm::Layout rows = square("{devices=[2,1]<=[2]}");
  const sm::Layout columns = square("{devices=[1,2]<=[2]}");
  sm::BufferFormat column_major;
  column_major.minor_to_major = {0, 1};
  const sm::GatherPlan gather = sm::plan_gather(columns, kByte).value();
  const sm::CopyPlan copy = sm::plan_copy({2, 2}, kByte, {}, column_major).value();
  return {{gather, {"ac", "bd"}, {"abcd"}},
          {sm::plan_scatter(columns, kByte).value(), {"abcd"}, {"ac", "bd"}},
          {sm::plan_reshard(rows, columns, kByte).value(), {"ab", "cd"}, {"ac", "bd"}},
          {copy, {"abcd"}, {"acbd"}},
          {sm::plan_batch({gather, copy}).value(), {"ac", "bd", "abcd"}, {"abcd", "acbd"}}};
}

// As large as the plan says.
Texts blank_targets(const sm::Plan& plan) {
  Texts targets;
  for (std::size_t i = 0; i < plan.target_count(); ++i) {
    targets.emplace_back(static_cast<std::size_t>(plan.target_bytes(i)), '-');
  }
  return targets;
}

Texts run(const sm::Plan& plan, const Texts& sources) {
  Texts targets = blank_targets(plan);
  plan.run(std::vector<sm::ConstBytes>(sources.begin(), sources.end()),
           std::vector<sm::Bytes>(targets.begin(), targets.end()))
      .value();
  return targets;
}

TEST_CASE("every kind of plan runs as a Plan") {
  for (const Case& test : one_of_each_kind()) {
    INFO(to_string(test.plan));
    CHECK(run(test.plan, test.sources) == test.targets);
    CHECK(test.plan.source_count() == test.sources.size());
    CHECK(test.plan.source_bytes(test.sources.size() - 1) ==
          static_cast<std::int64_t>(test.sources.back().size()));
    CHECK(test.plan.source_bytes(test.sources.size()) == 0);
  }
  STATIC_REQUIRE(!std::is_default_constructible_v<sm::Plan>);
}

TEST_CASE("every kind of plan runs through callbacks") {
  for (const Case& test : one_of_each_kind()) {
    INFO(to_string(test.plan));
    // The second tensor of the batch follows the first one's two shards.
    const auto read = [&](const sm::ReadRequest& request) {
      const std::string& source = test.sources[2 * request.tensor + request.shard];
      std::memcpy(request.destination.data(), source.data() + request.byte_offset,
                  request.destination.size());
      return sm::Result<void>();
    };
    Texts targets = blank_targets(test.plan);
    test.plan.run(read, std::vector<sm::Bytes>(targets.begin(), targets.end())).value();
    CHECK(targets == test.targets);
  }
}

TEST_CASE("every kind of plan can be batched, a batch too") {
  std::vector<sm::BatchEntry> entries;
  Texts sources;
  Texts targets;
  for (const Case& test : one_of_each_kind()) {
    entries.emplace_back(test.plan, 2);
    for (int repeat = 0; repeat < 2; ++repeat) {
      sources.insert(sources.end(), test.sources.begin(), test.sources.end());
      targets.insert(targets.end(), test.targets.begin(), test.targets.end());
    }
  }
  const sm::BatchPlan batch = sm::plan_batch(entries).value();
  CHECK(batch.tensor_count() == 12);
  CHECK(run(batch, sources) == targets);
  test::must_fail(sm::plan_batch({{batch, sm::kMaxBatchBuffers}}), sm::ErrorCode::kLimitExceeded);
  CHECK(sm::plan_batch({{sm::plan_batch({}).value(), INT64_MAX}})->tensor_count() == 0);
}

TEST_CASE("one cache holds plans by element or conversion") {
  const sm::Layout columns = square("{devices=[1,2]<=[2]}");
  std::unordered_map<sm::ElementOrConversion, sm::Plan> cache;
  const auto find = [&](const sm::ElementOrConversion& element) -> sm::Result<sm::Plan> {
    if (const auto found = cache.find(element); found != cache.end()) return found->second;
    sm::Result<sm::Plan> made = sm::plan_gather(columns, element);
    if (made.ok()) cache.emplace(element, *made);
    return made;
  };
  CHECK(find(sm::DType::kF32)->target_bytes(0) == 16);
  CHECK(find(sm::Element::of<float>())->target_bytes(0) == 16);
  CHECK(cache.size() == 1);
  CHECK(find({sm::DType::kF32, sm::DType::kBF16})->target_bytes(0) == 8);
  CHECK(find(sm::Conversion{sm::DType::kF32, sm::DType::kBF16})->target_bytes(0) == 8);
  CHECK(cache.size() == 2);
  test::must_fail(find({sm::DType::kF32, sm::DType::kS8}), sm::ErrorCode::kUnsupported);
  test::must_fail(find(static_cast<sm::DType>(99)), sm::ErrorCode::kInvalidArgument);
}

TEST_CASE("a gather without options is the gather with the default ones") {
  for (const char* sharding : {"{devices=[1,2]1,0}", "{replicated}", "{maximal device=1}"}) {
    const sm::Layout layout = square(sharding);
    CHECK(to_string(sm::plan_gather(layout, kByte).value()) ==
          to_string(sm::plan_gather(layout, kByte, {}).value()));
  }
  sm::BoxLayoutOptions options;
  options.allow_gaps = true;
  const sm::Layout half = sm::layout_from_boxes({4}, {{0, {{0}, {2}}}}, options).value();
  test::must_fail(sm::plan_gather(half, kByte), sm::ErrorCode::kGap, {"[2,4)"});
}

}  // namespace
}  // namespace any_plan_test
