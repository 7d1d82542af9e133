#include "helpers.hpp"

namespace {

// The shard of the first column block that holds the row.
sm::RowLocation holder_of_row(const sm::Layout& table, std::int64_t row) {
  for (const sm::Shard& shard : table.shards()) {
    if (row >= shard.box.offset[0] && row < shard.box.end(0)) {
      return {shard.device, row - shard.box.offset[0]};
    }
  }
  return {-1, -1};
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

TEST_CASE("every row is routed to the shard that holds it, singly and in a batch") {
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
    const sm::Layout table = must(sm::make_layout(sharding, {rows, 8}));
    const sm::RowRouter router = must(sm::make_row_router(sharding, rows));

    const Integers ids = random.permutation(static_cast<std::size_t>(rows));
    Integers routed_ranks(ids.size());
    Integers local_rows = ids;
    must(router.route(local_rows, routed_ranks.data(), local_rows.data()));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const sm::RowLocation expected = holder_of_row(table, ids[i]);
      REQUIRE(router.route(ids[i]) == expected);
      REQUIRE(sm::RowLocation{routed_ranks[i], local_rows[i]} == expected);
    }
  });
}

TEST_CASE("ids past the table are dealt round the ranks, as FBGEMM deals them") {
  const auto routes = [](const Embedding& sharding, std::int64_t rows, const Integers& ids) {
    const sm::RowRouter router = must(sm::make_row_router(sharding, rows));
    std::string text;
    for (const std::int64_t id : ids) {
      text += sm::to_string(sm::Dims{router.route(id).rank, router.route(id).local_row});
    }
    return text;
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
    must(must(sm::make_row_router(sharding, rows)).route_int32(ids, routed.data(), ids.data()));
    CHECK(routed == ranks);
    CHECK(ids == local_rows);
  };
  // FBGEMM 1.9's answers.
  check(Embedding::row_wise(7), 100, {3, 2, 1, 0}, {613566756, 306783378, 306783378, 11});
  check(Embedding::row_wise(1), 100, {0, 0, 0, 0}, {-1, INT32_MIN, INT32_MAX, 11});
  check(Embedding::row_wise_sizes({5, 5, 2}), 12, {0, 2, 1, 2},
        {1431655765, 715827882, 715827882, 1});
  const sm::RowRouter far = must(sm::make_row_router(Embedding::table_row_wise(1 << 30, 2), 8));
  must_fail(far.route_int32({}, nullptr, nullptr), kInvalid, {"rank 2147483649"});
}

TEST_CASE("only a sharding that cuts the rows has a router") {
  must_fail(sm::make_row_router(Embedding::table_wise(0), 8), ErrorCode::kUnsupported, {"rows"});
  must_fail(sm::make_row_router(Embedding::data_parallel(2), 8), ErrorCode::kUnsupported);
  must_fail(sm::make_row_router(Embedding::row_wise(2), -8), kInvalid, {"-8"});
  must_fail(sm::make_row_router(Embedding::row_wise(-2), 8), kInvalid, {"-2"});
  must_fail(sm::make_row_router(Embedding::row_wise_sizes({7}), 8), ErrorCode::kGap, {"[7,8)"});
}
