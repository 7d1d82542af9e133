// SPDX-License-Identifier: Apache-2.0
#include "helpers.hpp"
#include "shardmath/detail/base/divisor.hpp"

namespace {

// The shard of the first column block that holds the row.
sm::RowLocation holder_of_row(const sm::Layout& table, std::int64_t row) {
  for (const sm::Shard& shard : table.shards()) {
    if (row >= shard.box.offset[0] && row < shard.box.end(0)) {
      return {shard.device, row - shard.box.offset[0]};
    }
  }
  return {sm::kNoRow, sm::kNoRow};
}

constexpr sm::RowRouterOptions kWrapped{sm::RowIds::kWrapped};
constexpr sm::RowLocation kNowhere{sm::kNoRow, sm::kNoRow};

// "[rank,local row]" for each id.
std::string routes_of(const sm::Result<sm::RowRouter>& router, const Integers& ids) {
  std::string text;
  for (const std::int64_t id : ids) {
    const sm::RowLocation location = router.value().route(id);
    text += sm::to_string(sm::Dims{location.rank, location.local_row});
  }
  return text;
}

// Of any length from 1 to 64 bits.
std::uint64_t random_bits(std::mt19937_64& engine) {
  const std::uint64_t shift = engine() % 64;
  return engine() >> shift;
}

}  // namespace

TEST_CASE("a reciprocal divides exactly") {
  test::for_each_seed(4, [](std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    std::vector<std::uint64_t> divisors;
    for (std::uint64_t power = 2; power != 0; power *= 2) {
      divisors.insert(divisors.end(),
                      {power - 1, power, power / 2 + 1, random_bits(engine) / 2 + 1});
    }
    for (const std::uint64_t value : divisors) {
      const sm::detail::Divisor divisor(value);
      const std::uint64_t multiple = UINT64_MAX / value * value;
      bool is_exact = true;
      for (const std::uint64_t n : {std::uint64_t{0}, value - 1, value, multiple - 1, multiple,
                                    std::uint64_t{UINT64_MAX}, random_bits(engine)}) {
        is_exact = is_exact && divisor.divide(n) == n / value &&
                   divisor.divide_63_bits(n / 2) == n / 2 / value &&
                   sm::detail::multiply_high_portable(n, multiple) ==
                       sm::detail::multiply_high(n, multiple);
      }
      INFO("divisor " << value);
      REQUIRE(is_exact);
    }
  });
}

TEST_CASE("each id is routed to the shard that holds its row or to none, singly and in a batch") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t ranks = random.between(1, 9);
    const std::int64_t buckets = random.between(1, 18);
    const std::int64_t rows = buckets * random.between(1, 4);
    Integers sizes;
    for (std::int64_t i = 1; i < ranks; ++i) sizes.push_back(random.between(0, 9));
    sizes.push_back(rows);
    const auto sharding = random.pick<Embedding>(
        {Embedding::row_wise(ranks), Embedding::row_wise_sizes(sizes),
         Embedding::row_wise_buckets(ranks, buckets), Embedding::row_wise_memory(sizes, buckets),
         Embedding::table_row_wise(3, ranks), Embedding::grid({2, 0}, ranks, 4)});
    const bool is_from_layout = seed % 2 == 0;
    sm::EmbeddingOptions options;
    if (is_from_layout) {
      options.ranks =
          random.permutation(sm::make_layout(sharding, {rows, 8}).value().shards().size());
    }
    const sm::Layout table = sm::make_layout(sharding, {rows, 8}, options).value();
    const sm::RowRouter router =
        (is_from_layout ? sm::make_row_router(table) : sm::make_row_router(sharding, rows)).value();

    Integers ids = random.permutation(static_cast<std::size_t>(2 * rows));
    ids.insert(ids.end(), {-1, INT64_MIN, INT64_MAX});
    Integers routed_ranks(ids.size());
    Integers local_rows = ids;
    router.route(local_rows, routed_ranks.data(), local_rows.data()).value();
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const sm::RowLocation expected = holder_of_row(table, ids[i]);
      REQUIRE(router.route(ids[i]) == expected);
      REQUIRE(expected.has_row() == (ids[i] >= 0 && ids[i] < rows));
      REQUIRE(sm::RowLocation{routed_ranks[i], local_rows[i]} == expected);
    }
  });
}

TEST_CASE("wrapped ids are dealt round the ranks, as FBGEMM deals them") {
  const auto routes = [](const Embedding& sharding, std::int64_t rows, const Integers& ids) {
    return routes_of(sm::make_row_router(sharding, rows, kWrapped), ids);
  };
  CHECK(routes(Embedding::row_wise(4), 10, {9, 10, 13, -1}) ==
        "[3,0][3,1][1,3][3,4611686018427387903]");
  CHECK(routes(Embedding::row_wise_sizes({3, 3, 3, 1}), 10, {9, 10, 13}) == "[3,0][2,2][1,3]");
  CHECK(routes(Embedding::row_wise_buckets(2, 4), 8, {7, 9, 14}) == "[1,3][0,2][1,3]");
  CHECK(routes(Embedding::row_wise_buckets(2, 4), 0, {0, 6}) == "[0,0][1,1]");
  CHECK(routes(Embedding::row_wise(1), 10, {10, -1}) == "[0,10][0,-1]");
  CHECK(routes(Embedding::row_wise(3), sm::kMaxBytes, {sm::kMaxBytes - 1}) ==
        "[2,1537228672809129299]");
}

TEST_CASE("int32 ids are read as 32 unsigned bits") {
  using Ids = std::vector<std::int32_t>;
  const auto check = [](const Embedding& sharding, std::int64_t rows, const Ids& ranks,
                        const Ids& local_rows) {
    Ids ids = {-1, INT32_MIN, INT32_MAX, 11};
    Ids routed(ids.size());
    const sm::RowRouter router = sm::make_row_router(sharding, rows, kWrapped).value();
    for (std::size_t i = 0; i < ids.size(); ++i) {
      CHECK(router.route(ids[i]) == sm::RowLocation{ranks[i], local_rows[i]});
    }
    router.route_int32(ids, routed.data(), ids.data()).value();
    CHECK(routed == ranks);
    CHECK(ids == local_rows);
  };
  // FBGEMM 1.9's answers.
  check(Embedding::row_wise(7), 100, {3, 2, 1, 0}, {613566756, 306783378, 306783378, 11});
  check(Embedding::row_wise(1), 100, {0, 0, 0, 0}, {-1, INT32_MIN, INT32_MAX, 11});
  check(Embedding::row_wise_sizes({5, 5, 2}), 12, {0, 2, 1, 2},
        {1431655765, 715827882, 715827882, 1});
  const sm::RowRouter far = sm::make_row_router(Embedding::table_row_wise(1 << 30, 2), 8).value();
  must_fail(far.route_int32({}, nullptr, nullptr), kInvalid, {"rank 2147483649"});
}

TEST_CASE("only a sharding that cuts the rows has a router") {
  must_fail(sm::make_row_router(Embedding::table_wise(0), 8), ErrorCode::kUnsupported, {"rows"});
  must_fail(sm::make_row_router(Embedding::data_parallel(2), 8), ErrorCode::kUnsupported);
  must_fail(sm::make_row_router(Embedding::row_wise(2), -8), kInvalid, {"-8"});
  must_fail(sm::make_row_router(Embedding::row_wise(-2), 8), kInvalid, {"-2"});
  must_fail(sm::make_row_router(Embedding::row_wise_sizes({7}), 8), ErrorCode::kGap, {"[7,8)"});
}

TEST_CASE("an id outside the table reaches no row") {
  CHECK(routes_of(sm::make_row_router(Embedding::row_wise_sizes({8, 2}), 10), {5, 9, 10}) ==
        "[0,5][1,1][-1,-1]");
  // The table has a row 2^32 - 1.
  const sm::RowRouter large =
      sm::make_row_router(Embedding::row_wise(2), std::int64_t{1} << 33).value();
  CHECK(large.route(std::int32_t{-1}) == kNowhere);
  CHECK(large.route(std::uint32_t{UINT32_MAX}) == sm::RowLocation{0, UINT32_MAX});
  std::int32_t rank = 0;
  std::int32_t local_row = 0;
  large.route_int32({-1}, &rank, &local_row).value();
  CHECK(sm::RowLocation{rank, local_row} == kNowhere);
}

TEST_CASE("known fault: unbounded ids go to the owners of their buckets") {
  // FBGEMM 1.9's answers.
  const Integers ids = {0, 1, 2, 3, 4, 5, 100, 101, 102, 103, 104, 105};
  const std::string three_on_two =
      "[0,0][0,0][1,0][0,1][0,1][1,1][0,33][1,33][0,34][0,34][1,34][0,35]";
  const Embedding buckets = Embedding::row_wise_buckets(2, 3);
  const sm::RowIds unbounded = sm::RowIds::kUnbounded;
  CHECK(routes_of(sm::make_row_router(buckets, 12, {unbounded}), ids) == three_on_two);
  CHECK(routes_of(sm::make_row_router(buckets, 0), ids) == three_on_two);
  const sm::Layout table = sm::make_layout(buckets, {12, 4}).value();
  CHECK(routes_of(sm::make_row_router(table, {unbounded, 3}), ids) == three_on_two);
  CHECK(routes_of(sm::make_row_router(Embedding::row_wise_buckets(8, 10), 40, {unbounded}),
                  {1, 2, 4, 105, -1}) == "[0,0][1,0][2,0][3,10][3,1844674407370955161]");
  CHECK(routes_of(sm::make_row_router(Embedding::row_wise(4), 0, {unbounded}), {3, 5, 100}) ==
        "[3,0][1,1][0,25]");

  must_fail(sm::make_row_router(table, {unbounded}), kInvalid, {"set bucket_count"});
  must_fail(sm::make_row_router(table, {unbounded, 4}), kInvalid, {"row 8", "4 buckets of 3 rows"});
  must_fail(sm::make_row_router(table, {unbounded, 5}), kInvalid, {"5 equal buckets"});
  must_fail(sm::make_row_router(buckets, 12, {unbounded, 4}), kInvalid, {"4 buckets", "has 3"});
}

TEST_CASE("a router follows a layout's placements, columns and pieces") {
  const sm::Layout grid = sm::make_layout(Embedding::grid({1, 0}, 2, 4), {4, 8}).value();
  CHECK(routes_of(sm::make_row_router(grid), {0, 3}) == "[2,0][3,1]");
  sm::RowRouterOptions options;
  options.column = 4;
  CHECK(routes_of(sm::make_row_router(grid, options), {0, 3}) == "[0,0][1,1]");
  const sm::Layout placed = grid.with_placements({{7}, {5}, {0}, {0}}).value();
  CHECK(routes_of(sm::make_row_router(placed), {0, 3}) == "[7,0][5,1]");
  CHECK(routes_of(sm::make_row_router(placed, {sm::RowIds::kWrapped, 0}), {4, 7}) == "[7,2][5,3]");
  must_fail(sm::make_row_router(placed, options), kInvalid,
            {"rank 0", "shards 2 and 3", "by_shard"});
  options.by_shard = true;
  CHECK(routes_of(sm::make_row_router(placed, options), {0, 3}) == "[2,0][3,1]");

  const sm::Layout strided = dtensor_layout({2}, "_S(0, 2)", {8}).value();
  CHECK(routes_of(sm::make_row_router(strided), {1, 2, 5, 6, 8}) == "[0,1][1,0][0,3][1,2][-1,-1]");
  must_fail(sm::make_row_router(strided, {sm::RowIds::kWrapped, 0}), ErrorCode::kUnsupported,
            {"kBounded"});
}

TEST_CASE("a layout in which a row has no single place has no router") {
  must_fail(sm::make_row_router(sm::make_layout(Embedding::data_parallel(2), {4, 4}).value()),
            ErrorCode::kUnsupported, {"row 0 has several holders"});
  const auto with_gap = [](std::int64_t first_row) {
    return sm::layout_from_boxes({4}, {{0, {{first_row}, {2}}}}, {/*allow_gaps=*/true}).value();
  };
  must_fail(sm::make_row_router(with_gap(0)), ErrorCode::kGap, {"[2,4)"});
  must_fail(sm::make_row_router(with_gap(2)), ErrorCode::kGap, {"[0,2)"});
  must_fail(sm::make_row_router(dtensor_layout({2}, "S(0)", {2, 2, 2}).value()), kInvalid,
            {"[2,2,2]"});
  must_fail(sm::make_row_router(dtensor_layout({2}, "S(0)", {2, 2}).value(), {{}, {}, 2}), kInvalid,
            {"no column 2"});
}

TEST_CASE("outputs that overwrite each other, or ids that are yet to be read, are refused") {
  const sm::RowRouter router = sm::make_row_router(Embedding::row_wise(2), 4).value();
  Integers ids = {3, 2, 1};
  Integers other(3);
  must_fail(router.route(ids, other.data(), other.data()), kInvalid, {"3 ids", "overlap"});
  must_fail(router.route({ids.data(), 2}, ids.data() + 1, other.data()), kInvalid, {"overlap"});
  CHECK(ids == Integers{3, 2, 1});
}

// NOLINTBEGIN(bugprone-use-after-move,performance-move-const-arg)
TEST_CASE("a router or a sharding that was moved from stays as it was") {
  Embedding sharding = Embedding::row_wise_sizes({8, 2});
  sm::RowRouter router = sm::make_row_router(sharding, 10).value();
  const sm::RowRouter taken_router = std::move(router);
  CHECK(router.route(9) == sm::RowLocation{1, 1});
  CHECK(taken_router.route(9) == sm::RowLocation{1, 1});

  const Embedding taken = std::move(sharding);
  CHECK(sm::make_layout(sharding, {10, 4}).value() == sm::make_layout(taken, {10, 4}).value());
  CHECK(routes_of(sm::make_row_router(sharding, 10), {9}) == "[1,1]");
  CHECK(sm::unused_ranks(sharding, {10, 4}).value().empty());
}
// NOLINTEND(bugprone-use-after-move,performance-move-const-arg)
