// SPDX-License-Identifier: Apache-2.0
#include <algorithm>
#include <cstring>

#include "helpers.hpp"

namespace {

// "rank:rows" of each shard.
std::string row_counts(const Embedding& sharding, std::int64_t rows) {
  std::string text;
  const sm::Layout layout = sm::make_layout(sharding, {rows, 1}).value();
  for (const sm::Shard& shard : layout.shards()) {
    text += std::to_string(shard.device) + ':' + std::to_string(shard.box.extent[0]) + ' ';
  }
  return text.substr(0, text.size() - 1);
}

std::string placements_of(const sm::Layout& layout) {
  std::string text;
  for (const sm::Shard& shard : layout.shards()) text += sm::to_string(shard.placement) + ' ';
  return text.substr(0, text.size() - 1);
}

void must_refuse(const Embedding& sharding, sm::DimsView shape, ErrorCode code,
                 std::string_view message) {
  must_fail(sm::make_layout(sharding, shape), code, {message});
}

}  // namespace

TEST_CASE("each kind of embedding sharding is read from text, and moves the right bytes") {
  const std::pair<const char*, Embedding> kinds[] = {
      {"table_wise(rank=3)", Embedding::table_wise(3)},
      {"data_parallel(world_size=3)", Embedding::data_parallel(3)},
      {"row_wise(5)", Embedding::row_wise(5)},
      {"row_wise_sizes(sizes=[0, 5, 99])", Embedding::row_wise_sizes({0, 5, 99})},
      {"row_wise_buckets(4, bucket_count=6)", Embedding::row_wise_buckets(4, 6)},
      {"row_wise_memory(memory_bytes=[3, 1, 4])", Embedding::row_wise_memory({3, 1, 4})},
      {"row_wise_memory([3, 1, 4], bucket_count=3)", Embedding::row_wise_memory({3, 1, 4}, 3)},
      {"column_wise(ranks=[2, 0, 2])", Embedding::column_wise({2, 0, 2})},
      {"column_wise_blocks(2)", Embedding::column_wise_blocks(2)},
      {"column_wise_blocks(world_size=2, min_width=5)", Embedding::column_wise_blocks(2, 5)},
      {"column_wise_sizes(widths=[7, 0, 17])", Embedding::column_wise_sizes({7, 0, 17})},
      {"table_row_wise(host=1, local_size=5)", Embedding::table_row_wise(1, 5)},
      {"table_column_wise(2, 3, 4)", Embedding::table_column_wise(2, 3, 4)},
      {" \"grid(\r\n hosts = [1, 0],\tlocal_size=5, 12)\"\n", Embedding::grid({1, 0}, 5, 12)},
  };
  test::Random random(0);
  for (const auto& kind : kinds) {
    INFO(kind.first);
    const Embedding parsed = sm::parse_embedding_sharding(kind.first).value();
    for (const std::int64_t rows : {6, 12, 42}) {
      const sm::Layout layout = sm::make_layout(kind.second, {rows, 24}).value();
      CHECK(sm::make_layout(parsed, {rows, 24}).value() == layout);
      check_against_reference(layout, random);
    }
  }
}

TEST_CASE("rows are cut as TorchRec cuts them") {
  CHECK(row_counts(Embedding::row_wise(4), 5) == "0:2 1:2 2:1 3:0");
  CHECK(row_counts(Embedding::table_row_wise(2, 3), 7) == "6:3 7:3 8:1");
  CHECK(row_counts(Embedding::row_wise_sizes({10, 5, 0, 3}), 12) == "0:10 1:2 2:0 3:0");
  CHECK(row_counts(Embedding::row_wise_buckets(3, 5), 20) == "0:8 1:8 2:4");
  CHECK(row_counts(Embedding::row_wise_buckets(3, 2), 20) == "0:10 1:10 2:0");
  CHECK(row_counts(Embedding::row_wise_memory({1, 48}), 49) == "0:0 1:49");
  CHECK(row_counts(Embedding::row_wise_memory({1, 1, 2}, 5), 50) == "0:10 1:10 2:30");
  // TorchRec's ceiling, taken in double precision, loses this table's last row.
  CHECK(row_counts(Embedding::row_wise(2), 9007199254740993) ==
        "0:4503599627370497 1:4503599627370496");
}

TEST_CASE("a column block is the first multiple of 4 that divides the columns") {
  for (std::int64_t columns = 1; columns <= 400; ++columns) {
    for (const std::int64_t least : {0, 1, 7, 16, 150}) {
      std::int64_t width = least == 0 ? 128 : least;
      while (width < columns && (width % 4 != 0 || columns % width != 0)) ++width;
      REQUIRE(sm::column_block_width(columns, least).value() == std::min(width, columns));
    }
  }
  must_fail(sm::column_block_width(0), kInvalid, {"0 columns"});
  must_fail(sm::column_block_width(8, -4), kInvalid, {"-4"});
  must_fail(sm::column_block_width((std::int64_t{1} << 40) + 1), kLimit, {"2^40"});
}

TEST_CASE("the ranks that TorchRec drops can be listed") {
  const Embedding eight = Embedding::column_wise({7, 6, 5, 4, 3, 2, 1, 0});
  CHECK(holdings(sm::make_layout(eight, {1, 16})) ==
        "7:[0,1)x[0,4) 6:[0,1)x[4,8) 5:[0,1)x[8,12) 4:[0,1)x[12,16)");
  CHECK(sm::unused_ranks(eight, {1, 16}).value() == Integers{3, 2, 1, 0});
  CHECK(sm::unused_ranks(eight, {1, 32}).value().empty());
  CHECK(sm::unused_ranks(Embedding::table_column_wise(1, 4), {1, 256}).value() == Integers{6, 7});
  CHECK(sm::unused_ranks(Embedding::column_wise_blocks(2, 4), {1, 16}).value().empty());
  CHECK(sm::unused_ranks(Embedding::row_wise(4), {1, 16}).value().empty());
  must_fail(sm::unused_ranks(eight, {1, 12}), kInvalid, {"12 columns", "8 ranks"});
  must_fail(sm::unused_ranks(eight, {16}), kInvalid, {"[16]"});
  must_fail(sm::unused_ranks(Embedding::column_wise({}), {1, 16}), kInvalid, {"empty"});
}

TEST_CASE("shards get TorchRec's default placements") {
  const auto placed = [](sm::DeviceType type, std::int64_t local_size) {
    return placements_of(
        sm::make_layout(Embedding::column_wise({3, 0}), {2, 8}, {{}, type, local_size}).value());
  };
  CHECK(placed(sm::DeviceType::kUnspecified, 0) == "rank:3 rank:0");
  CHECK(placed(sm::DeviceType::kCpu, 2) == "rank:3/cpu rank:0/cpu");
  CHECK(placed(sm::DeviceType::kCuda, 0) == "rank:3/cuda:3 rank:0/cuda:0");
  CHECK(placed(sm::DeviceType::kMtia, 2) == "rank:3/mtia:1 rank:0/mtia:0");
  CHECK(placed(sm::DeviceType::kTpu, 2) == "rank:3/tpu:1 rank:0/tpu:0");
  CHECK(placed(sm::DeviceType::kXpu, 2) == "rank:3/xpu rank:0/xpu");
}

TEST_CASE("one rank may hold several column shards, each on its own kind of device") {
  std::vector<sm::Placement> placements;
  for (const char* text : {"rank:0/cuda:1", "rank:0/cpu", "rank:1/mtia:0"}) {
    placements.push_back(sm::parse_placement(text).value());
  }
  const sm::Layout table = sm::make_layout(Embedding::column_wise({0, 0, 1}), {1, 12}).value();
  const sm::Layout layout = table.with_placements(placements).value();
  CHECK(placements_of(layout) == "rank:0/cuda:1 rank:0/cpu rank:1/mtia:0");
  const Buffers shards = round_trip(layout);
  CHECK(shards == Buffers{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}});

  std::vector<sm::Placement> asked(shards.size());
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    asked[request.shard] = request.placement;
    std::memcpy(request.destination.data(), shards[request.shard].data() + request.byte_offset,
                request.destination.size());
    return {};
  };
  std::vector<std::uint8_t> host(12);
  sm::plan_gather(layout, sm::Element::bytes(1)).value().run(read, host).value();
  CHECK(host == counting_bytes(12));
  CHECK((asked == placements));
}

TEST_CASE("an embedding sharding that makes no sense is refused with its values") {
  must_refuse(Embedding::row_wise(2), {4}, kInvalid, "rows and columns, but the shape is [4]");
  must_refuse(Embedding::row_wise(2), {-4, 4}, kInvalid, "-4");
  must_refuse(Embedding::row_wise(2), {0, 4}, kInvalid, "0 rows");
  must_refuse(Embedding::row_wise(0), {4, 4}, kInvalid, "ranks is 0");
  must_refuse(Embedding::table_wise(-1), {4, 4}, kInvalid, "rank -1");
  must_refuse(Embedding::table_row_wise(INT64_MAX, 2), {4, 4}, kInvalid, "host 92233");
  must_refuse(Embedding::row_wise_sizes({5, -1}), {4, 4}, kInvalid, "shard 1 cannot have -1 rows");
  must_refuse(Embedding::row_wise_sizes({1, 2}), {4, 4}, ErrorCode::kGap, "rows [3,4)");
  must_refuse(Embedding::column_wise_sizes({1}), {4, 4}, ErrorCode::kGap, "columns [1,4)");
  must_refuse(Embedding::row_wise_buckets(2, 3), {4, 4}, kInvalid, "3 equal buckets");
  must_refuse(Embedding::row_wise_buckets(2, 0), {4, 4}, kInvalid, "0 equal buckets");
  must_refuse(Embedding::row_wise_memory({1, 1}, 3), {4, 4}, kInvalid, "3 equal buckets");
  must_refuse(Embedding::row_wise_memory({1, -5}), {4, 4}, kInvalid, "-5 bytes");
  must_refuse(Embedding::row_wise_memory({0, 0}), {4, 4}, kInvalid, "must add up");
  must_refuse(Embedding::row_wise_memory({INT64_MAX, 1}), {4, 4}, kInvalid, "must add up");
  must_refuse(Embedding::grid({}, 2), {4, 4}, kInvalid, "hosts is empty");
  must_refuse(Embedding::grid({0, 1}, 2), {4, 128}, kInvalid, "2 hosts were given for 1");
  must_refuse(Embedding::grid({0}, 2), {4, 384}, ErrorCode::kGap, "columns [128,384)");
  must_refuse(Embedding::row_wise(sm::kMaxShards + 1), {4, 4}, kLimit, "4194305");
  must_refuse(Embedding::column_wise_blocks(2, 4), {1, 1 << 30}, kLimit, "268435456");

  const auto with = [](const sm::EmbeddingOptions& options) {
    return sm::make_layout(Embedding::row_wise(2), {4, 4}, options);
  };
  must_fail(with({{0, 1, 2}}), kInvalid, {"3 ranks", "2 shards"});
  must_fail(with({{0, -7}}), kInvalid, {"-7"});
  must_fail(with({{}, sm::DeviceType::kCuda, -1}), kInvalid, {"local size is -1"});
  must_fail(with({{0, std::int64_t{1} << 31}, sm::DeviceType::kCuda}), kInvalid, {"2147483648"});
}

TEST_CASE("malformed embedding text is refused with a position") {
  const auto refuses = [](std::string_view text, std::string_view message) {
    must_fail(sm::parse_embedding_sharding(text), ErrorCode::kParse, {message});
  };
  refuses("", "position 0: expected a kind");
  refuses("rowwise(4)", "found 'rowwise'");
  refuses("row_wise", "position 8: expected '('");
  refuses("row_wise(ranks=4)", "position 9: expected a number for world_size");
  refuses("row_wise(4, 2)", "position 12: expected ')'");
  refuses("table_row_wise(1)", "position 16: expected local_size, in the call or in the options");
  refuses("column_wise(0, 1)", "position 12: expected a list in square brackets for ranks");
  refuses("column_wise([0 1])", "position 15: expected ',' or ']'");
  refuses("column_wise([-1])", "position 13: expected a number in ranks");
  refuses("row_wise(4) x", "position 12: expected the end");

  std::string too_long = "0,";
  while (static_cast<std::int64_t>(too_long.size()) < 2 * sm::kMaxShards) too_long += too_long;
  must_fail(sm::parse_embedding_sharding("column_wise([" + too_long + "0])"), kLimit,
            {"ranks may have at most 4194304"});
}

TEST_CASE("placement strings parse and print") {
  const sm::PlacementTextOptions options{5, {"master", "ps-0"}};
  const auto canonical = [&](std::string_view text) {
    return sm::to_string(sm::parse_placement(text, options).value());
  };
  CHECK(canonical("rank:1/cuda:0") == "rank:1/cuda:0");
  CHECK(canonical(" 'rank: 12 / mtia:3'\r\n") == "rank:12/mtia:3");
  CHECK(canonical("rank:1") == "rank:1/cpu");
  CHECK(canonical("cuda:1") == "rank:5/cuda:1");
  CHECK(canonical("\"ps-0/meta\"") == "rank:1/meta");

  const auto refuses = [&](std::string_view text, std::string_view message) {
    must_fail(sm::parse_placement(text, options), ErrorCode::kParse, {message});
  };
  refuses("", "position 0: expected a device type");
  refuses("rank:-1/cpu", "position 5: expected a rank");
  refuses("rank:0/gpu:0", "position 7: expected a device type");
  refuses("rank:0/cuda:", "position 12: expected a device index");
  refuses("rank:0//cuda:0", "position 7: a placement has at most one '/'");
  refuses("trainer/cuda:0", "worker_names");
  must_fail(sm::parse_placement("cuda:2147483648"), kLimit, {"position 5", "2147483648"});
  must_fail(sm::parse_placement("cpu", {-1, {}}), kInvalid, {"-1"});
}
