// SPDX-License-Identifier: Apache-2.0
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

namespace kit = sm::testing;

void check_within(const sm::Layout& layout, const kit::RandomOptions& options) {
  kit::check_invariants(layout).value();
  bool fits = layout.rank() >= options.min_rank && layout.rank() <= options.max_rank &&
              sm::element_count(layout.shape()) <= options.max_elements &&
              static_cast<std::int64_t>(layout.shards().size()) <= options.max_shards;
  for (const sm::Shard& shard : layout.shards()) {
    fits = fits && shard.device < options.max_shards && shard.placement.rank < options.max_shards;
  }
  REQUIRE(fits);
  REQUIRE((options.allow_non_replicas || layout.values() == sm::ShardValues::kReplicas));
}

TEST_CASE("random layouts are valid and within any bounds") {
  test::for_each_seed(4000, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    kit::RandomOptions options;
    options.max_rank = choices.pick<std::size_t>({0, 1, 2, 3, 4, sm::kMaxRank});
    options.min_rank = choices.index(options.max_rank + 1);
    options.max_elements = choices.pick({1, 7, 2048, 1 << 30});
    options.max_shards = choices.pick({1, 2, 5, 16, 40});
    options.allow_non_replicas = choices.chance(50);
    const auto [source, target] = kit::random_layout_pair(choices, options);
    INFO(choices.description());
    check_within(source, options);
    check_within(target, options);
    REQUIRE(source.shape() == target.shape());
  });
}

TEST_CASE("any bytes give a valid layout, which its record repeats") {
  test::for_each_seed(1000, [](std::uint64_t seed) {
    kit::Choices noise(seed);
    std::vector<std::uint8_t> bytes(noise.index(100));
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(noise.index(256));
    kit::Choices choices = kit::Choices::from_bytes(bytes);
    const sm::Layout layout = kit::random_layout(choices);
    INFO(choices.description());
    check_within(layout, {});

    kit::Choices again = kit::Choices::replay(choices.record());
    REQUIRE(kit::random_layout(again) == layout);
    REQUIRE(again.description() == choices.description());
  });
}

TEST_CASE("a layout of a given shape falls back on boxes if no notation fits") {
  kit::RandomOptions options;
  options.notations = {kit::Notation::kEmbedding};
  kit::Choices table(1);
  CHECK(kit::random_layout_of(table, {5, 8}, options).shape() == sm::DimsView{5, 8});
  CHECK(table.description().rfind("embedding ", 0) == 0);
  kit::Choices vector(1);
  CHECK(kit::random_layout_of(vector, {5}, options).shape() == sm::DimsView{5});
  CHECK(vector.description().rfind("boxes", 0) == 0);
}

TEST_CASE("every notation has a name") {
  std::string names;
  for (int value = 0; value <= static_cast<int>(kit::Notation::kBlockCyclic); ++value) {
    names.append(to_string(static_cast<kit::Notation>(value))).push_back(' ');
  }
  CHECK(names ==
        "hlo op_sharding cpu_shards mesh shardy dtensor boxes fused stack embedding quantized "
        "concatenated stacked_layouts block_cyclic ");
  CHECK(std::string(kit::to_string(static_cast<kit::Notation>(14))) == "unknown");
  CHECK(std::string(kit::to_string(static_cast<kit::Notation>(-1))) == "unknown");
}

TEST_CASE("a shape of any integer type draws the same case") {
  const auto draw = [](const auto& shape) {
    kit::Choices choices(7);
    const sm::Element element = sm::Element::bytes(2);
    const sm::Layout layout = kit::random_layout_of(choices, shape);
    kit::check_invariants(shape, layout.shards(), layout.values()).value();
    kit::random_embedding_sharding(choices, shape);
    kit::random_fused_sharding(choices, shape);
    kit::random_boxes(choices, shape);
    kit::random_boxes_with_holes(choices, shape);
    kit::random_overlapping_boxes(choices, shape);
    kit::random_flat_ranges(choices, shape);
    kit::random_pageable_layout(choices, shape, /*dim=*/0);
    kit::random_pool_format(choices, shape, element, kit::random_paging(choices, 0, 6));
    const sm::BufferFormat format = kit::random_format(choices, shape, element, "the buffer");
    choices.note(std::to_string(kit::reference_buffer_bytes(shape, element, format)));
    return choices.description();
  };
  CHECK(draw(std::vector<int>{6, 8}) == draw(sm::Dims{6, 8}));
  CHECK(draw(std::vector<std::size_t>{6, 8}) == draw(sm::Dims{6, 8}));
}

// The sum was recorded with Clang and confirmed with GCC, which evaluates a call's arguments in the
// opposite order. Record it again after a change to a generator.
TEST_CASE("seeds give the same cases with every compiler") {
  std::uint32_t checksum = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    kit::Choices choices(seed);
    kit::RandomOptions options;
    options.allow_non_replicas = true;
    kit::random_layout_pair(choices, options);
    kit::random_element(choices);
    for (const char c : choices.description())
      checksum = checksum * 31 + static_cast<std::uint8_t>(c);
  }
  CHECK(checksum == 173121100U);
}

TEST_CASE("the hard cases are common") {
  constexpr int kCases = 2000;
  std::map<std::string, int> seen;
  std::string descriptions;
  for (std::uint64_t seed = 0; seed < kCases; ++seed) {
    kit::Choices choices(seed);
    const sm::Layout layout = kit::random_layout(choices);
    descriptions += choices.description();
    const auto count_if_any = [&](const char* name, bool (*holds)(const sm::Shard&)) {
      seen[name] += std::any_of(layout.shards().begin(), layout.shards().end(), holds) ? 1 : 0;
    };
    count_if_any("padding", [](const sm::Shard& s) { return s.buffer_shape != s.data_shape(); });
    count_if_any("empty shard", [](const sm::Shard& s) { return s.piece_count() == 0; });
    count_if_any("several boxes", [](const sm::Shard& s) { return s.piece_count() > 1; });
    count_if_any("replicas", [](const sm::Shard& s) { return s.replica > 0; });
    seen["scalar"] += layout.rank() == 0 ? 1 : 0;
    seen["no elements"] += sm::element_count(layout.shape()) == 0 ? 1 : 0;
  }
  for (const char* name : {"padding", "empty shard", "several boxes", "replicas"}) {
    INFO(name);
    CHECK(seen[name] > kCases / 10);
  }
  for (const char* name : {"scalar", "no elements"}) {
    INFO(name);
    CHECK(seen[name] > kCases / 100);
    CHECK(seen[name] < kCases / 10);
  }
  for (const char* feature : {"]T(",
                              "last_tile_dim_replicate",
                              "maximal",
                              "unknown",
                              "OpSharding",
                              "CPU shards",
                              "device_ids",
                              "None",
                              "\":(2)",
                              "?}p1",
                              "_StridedShard",
                              "dim=-1",
                              "repeated",
                              "cut as",
                              "groups of QKV",
                              "concatenated",
                              "stacked along",
                              "dealt round",
                              "padded lengths",
                              "and then",
                              "quantized to 2",
                              "table_wise",
                              "data_parallel",
                              " row_wise(",
                              "row_wise_sizes",
                              "row_wise_buckets",
                              "row_wise_memory",
                              "table_row_wise",
                              " column_wise(",
                              "column_wise_blocks",
                              "column_wise_sizes",
                              "table_column_wise",
                              "grid"}) {
    INFO(feature);
    CHECK(descriptions.find(feature) != std::string::npos);
  }
}

}  // namespace
