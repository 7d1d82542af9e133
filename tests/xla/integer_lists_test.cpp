// Shapes, permutations, tile counts and device ids as ranges of other integer types.

#include <array>
#include <list>

#include "xla/support.hpp"

namespace xla_test {
namespace {

constexpr const char* kShardyHalves = R"(<mesh<["x"=2]>, [{"x"}]>)";

TEST_CASE("every list of integers may be a range of any integer type") {
  using Ints = std::vector<int>;
  const std::array<std::size_t, 1> shape{4};
  const std::list<std::uint8_t> ids{1, 0};
  const std::string ascending = "0/0 [0,2); 1/0 [2,4)";
  const std::string descending = "0/0 [2,4); 1/0 [0,2)";

  const sm::Sharding listed = must(sm::Sharding::tiled(Ints{2}, ids));
  CHECK(holdings(must(make_layout(listed, shape, 2))) == descending);
  CHECK(must(sm::Sharding::iota(Ints{2, 4})) == hlo("{devices=[2,4]<=[8]}"));
  CHECK(must(sm::Sharding::iota(Ints{4, 2}, Ints{2, 4}, ids)) ==
        hlo("{devices=[4,2]<=[2,4]T(1,0)}"));

  const sm::Mesh mesh = must(sm::Mesh::make({{"x", 2}}, ids));
  CHECK(holdings(must(make_layout(sm::NamedSharding{mesh, {"x"}}, shape))) == descending);
  CHECK(sm::to_string(must(mesh.with_device_ids(Ints{7, 5})).device_ids()) == "[7,5]");
  CHECK(holdings(must(make_layout(must(sm::parse_shardy_sharding(kShardyHalves)), shape))) ==
        ascending);

  const sm::Minibatch batch = must(sm::make_minibatch(shape, ids, 4));
  CHECK(batch.global_shape == sm::Dims{8});
  CHECK(holdings(batch.local_layout) == "1/0 [0,2); 0/0 [2,4)");
}

TEST_CASE("every list of integers refuses an unsigned value of 2^63 or more") {
  const std::uint64_t huge = GENERATE(std::uint64_t{1} << 63, UINT64_MAX - 1, UINT64_MAX);
  const std::vector<std::uint64_t> one{huge};
  const std::vector<std::uint64_t> two{0, huge};
  const std::vector<std::uint64_t> twice{huge, huge};
  const auto refused = [&](const auto& result) {
    must_fail(result, Code::kInvalidArgument, {std::to_string(static_cast<std::int64_t>(huge))});
  };

  refused(sm::Sharding::tiled(twice, {0, 1, 2, 3}));
  refused(sm::Sharding::tiled({2}, two));
  refused(sm::Sharding::tiled({1}, one));
  refused(sm::Sharding::iota(twice));
  refused(sm::Sharding::iota(twice, {4}));
  refused(sm::Sharding::iota({4}, twice));
  refused(sm::Sharding::iota({4}, {2, 2}, two));
  refused(make_layout(sm::Sharding::replicated(), one, 2));

  const sm::Mesh mesh = must(sm::Mesh::make({{"x", 2}}));
  refused(sm::Mesh::make({{"x", 2}}, two));
  refused(mesh.with_device_ids(two));
  refused(make_layout(sm::NamedSharding{mesh, {"x"}}, one));
  refused(make_layout(must(sm::parse_shardy_sharding(kShardyHalves)), one));

  refused(sm::make_minibatch(one, {0, 1}, 2));
  refused(sm::make_minibatch({4}, two, 2));
}

}  // namespace
}  // namespace xla_test
