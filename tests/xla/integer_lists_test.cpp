// SPDX-License-Identifier: Apache-2.0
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

  const sm::Sharding listed = sm::Sharding::tiled(Ints{2}, ids).value();
  CHECK(holdings(make_layout(listed, shape, 2).value()) == descending);
  CHECK(sm::Sharding::iota(Ints{2, 4}).value() == hlo("{devices=[2,4]<=[8]}"));
  CHECK(sm::Sharding::iota(Ints{4, 2}, Ints{2, 4}, ids).value() ==
        hlo("{devices=[4,2]<=[2,4]T(1,0)}"));

  const sm::Mesh mesh = sm::Mesh::make({{"x", 2}}, ids).value();
  CHECK(holdings(make_layout(sm::NamedSharding{mesh, {"x"}}, shape).value()) == descending);
  CHECK(sm::to_string(mesh.with_device_ids(Ints{7, 5}).value().device_ids()) == "[7,5]");
  CHECK(holdings(make_layout(sm::parse_shardy_sharding(kShardyHalves).value(), shape).value()) ==
        ascending);

  const sm::Minibatch batch = sm::make_minibatch(shape, ids, 4).value();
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

  const sm::Mesh mesh = sm::Mesh::make({{"x", 2}}).value();
  refused(sm::Mesh::make({{"x", 2}}, two));
  refused(mesh.with_device_ids(two));
  refused(make_layout(sm::NamedSharding{mesh, {"x"}}, one));
  refused(make_layout(sm::parse_shardy_sharding(kShardyHalves).value(), one));

  refused(sm::make_minibatch(one, {0, 1}, 2));
  refused(sm::make_minibatch({4}, two, 2));
}

}  // namespace
}  // namespace xla_test
