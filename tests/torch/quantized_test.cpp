// SPDX-License-Identifier: Apache-2.0
#include "helpers.hpp"

namespace {

constexpr sm::ScaleBias kBefore = sm::ScaleBias::kBeforeCodes;
constexpr sm::ScaleBias kAfter = sm::ScaleBias::kAfterCodes;

// One shard's storage, built row by row from the host's.
std::vector<std::uint8_t> naive_quantized_shard(const std::vector<std::uint8_t>& host,
                                                const sm::Layout& table, std::size_t shard,
                                                std::int64_t bits,
                                                const sm::QuantizedOptions& options) {
  const sm::BoxView box = table.shards()[shard].box;
  const sm::QuantizedRowFormat format = options.shard_formats[shard];
  const std::int64_t header_bytes = options.scale_bias_bytes;
  const std::int64_t all_code_bytes = table.shape()[1] * bits / 8;
  std::vector<std::uint8_t> bytes;
  for (std::int64_t row = box.offset[0]; row < box.end(0); ++row) {
    const auto start = host.begin() + row * (all_code_bytes + header_bytes);
    const auto header = options.host_scale_bias == kBefore ? start : start + all_code_bytes;
    const auto codes = options.host_scale_bias == kBefore ? start + header_bytes : start;
    if (format.scale_bias == kBefore) bytes.insert(bytes.end(), header, header + header_bytes);
    bytes.insert(bytes.end(), codes + box.offset[1] * bits / 8, codes + box.end(1) * bits / 8);
    if (format.scale_bias == kAfter) bytes.insert(bytes.end(), header, header + header_bytes);
    while (static_cast<std::int64_t>(bytes.size()) % format.alignment_bytes != 0)
      bytes.push_back(0);
  }
  return bytes;
}

}  // namespace

TEST_CASE("each column shard gets its own scale and bias, and a gather keeps one") {
  const sm::Layout table =
      sm::make_layout(Embedding::column_wise({0, 0}), {1, 16})
          .value()
          .with_placements({{0, sm::DeviceType::kCpu}, {0, sm::DeviceType::kCuda, 0}})
          .value();
  const sm::Layout layout = sm::make_quantized_layout(table, 4).value();
  CHECK(layout.shards()[1].placement == table.shards()[1].placement);
  Buffers shards = round_trip(layout);
  CHECK(shards ==
        Buffers{{8, 9, 10, 11, 0, 1, 2, 3}, {8, 9, 10, 11, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0, 0}});

  shards[1][0] = 99;
  std::vector<std::uint8_t> host(12);
  const std::vector<sm::ConstBytes> sources(shards.begin(), shards.end());
  must_fail(sm::plan_gather(layout, sm::Element::bytes(1)).value().run(sources, host),
            ErrorCode::kReplicaMismatch);

  sm::QuantizedOptions uncompared;
  uncompared.compare_scales = false;
  const sm::Layout vouched = sm::make_quantized_layout(table, 4, uncompared).value();
  sm::plan_gather(vouched, sm::Element::bytes(1)).value().run(sources, host).value();
  CHECK(host == counting_bytes(12));
}

TEST_CASE("quantized shards in any row format are what building them row by row gives") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    test::Random random(seed);
    const auto sharding = random.pick<Embedding>(
        {Embedding::table_wise(0), Embedding::data_parallel(2), Embedding::row_wise(4),
         Embedding::column_wise({1, 0, 1}), Embedding::column_wise_sizes({4, 0, 20}),
         Embedding::grid({0, 1}, 3, 12)});
    const sm::Layout table = sm::make_layout(sharding, {random.between(1, 9), 24}).value();
    const auto bits = random.pick<std::int64_t>({8, 4, 2});
    sm::QuantizedOptions options;
    options.scale_bias_bytes = random.pick<std::int64_t>({0, 4, 8});
    options.host_scale_bias = random.pick<sm::ScaleBias>({kBefore, kAfter});
    while (options.shard_formats.size() < table.shards().size()) {
      options.shard_formats.push_back(
          {random.pick<sm::ScaleBias>({kBefore, kAfter}), random.pick<std::int64_t>({1, 3, 16})});
    }
    const sm::Layout layout = sm::make_quantized_layout(table, bits, options).value();
    std::vector<std::uint8_t> host(static_cast<std::size_t>(sm::element_count(layout.shape())));
    random.fill(host);
    const Buffers shards = round_trip(layout, host);
    for (std::size_t i = 0; i < shards.size(); ++i) {
      REQUIRE(shards[i] == naive_quantized_shard(host, table, i, bits, options));
    }
    options.compare_scales = false;  // since the shards below hold noise
    test::check_both_ways(sm::make_quantized_layout(table, bits, options).value(),
                          sm::Element::bytes(1), random);
  });
}

TEST_CASE("quantized rows in the host's own format are one box, and empty shards are not padded") {
  const sm::Layout table = sm::make_layout(Embedding::row_wise(2), {1, 8}).value();
  CHECK(holdings(sm::make_quantized_layout(table, 2, {4, kAfter, {{kAfter, 16}}})) ==
        "0:[0,1)x[0,6) 1:[1,1)x[0,6)");
  CHECK(holdings(sm::make_quantized_layout(table, 2)) == "0:[0,1)x[0,2)+[0,1)x[2,6) 1:[1,1)x[0,6)");
}

TEST_CASE("a table that cannot be quantized is refused with its values") {
  const sm::Layout table = sm::make_layout(Embedding::column_wise_sizes({2, 4}), {2, 6}).value();
  must_fail(sm::make_quantized_layout(table, 3), kInvalid, {"not 3"});
  must_fail(sm::make_quantized_layout(table, 2), kInvalid, {"6 columns of 2 bits"});
  must_fail(sm::make_quantized_layout(table, 8, {-4, kAfter, {}}), kInvalid, {"-4 bytes"});
  must_fail(sm::make_quantized_layout(table, 8, {4, kAfter, {{}, {}, {}}}), kInvalid,
            {"3 row formats", "2 shards"});
  must_fail(sm::make_quantized_layout(table, 8, {4, kAfter, {{kAfter, 0}}}), kInvalid, {"0 bytes"});
  must_fail(sm::make_quantized_layout(table, 8, {4, kAfter, {{kAfter, sm::kMaxBytes}}}), kLimit);

  const auto refuses = [](const sm::Result<sm::Layout>& layout, ErrorCode code,
                          std::string_view message) {
    must_fail(sm::make_quantized_layout(layout.value(), 4), code, {message});
  };
  refuses(dtensor_layout({2}, "S(0)", {8}), kInvalid, "rows and columns");
  refuses(dtensor_layout({2}, "S(1)", {2, 6}), kInvalid,
          "[0,2)x[0,3) of 4-bit codes is cut inside");
  refuses(dtensor_layout({2}, "_S(1, 2)", {2, 8}), ErrorCode::kUnsupported, "several boxes");
  refuses(sm::layout_from_boxes(
              {2, 4}, {{0, {{0, 0}, {2, 2}}}, {1, {{0, 2}, {1, 2}}}, {2, {{1, 2}, {1, 2}}}}),
          ErrorCode::kUnsupported, "must hold the same rows");
}
