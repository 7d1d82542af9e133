// SPDX-License-Identifier: Apache-2.0
// A tensor from CPU shards, the rules for annotations, and minibatches.

#include <algorithm>
#include <optional>

#include "shardmath/plans.hpp"
#include "shardmath/testing.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

using Shapes = std::vector<Integers>;

sm::CpuShardOptions unpadded(const Integers& local_devices = {}) {
  return {local_devices, std::nullopt, false};
}

sm::CpuShardOptions all_data() { return {{}, std::nullopt, true, /*shards_are_all_data=*/true}; }

sm::CpuShardOptions with_shape(const Integers& global_shape) { return {{}, global_shape, true}; }

TEST_CASE("padded shards need a shape, or PyTorch/XLA's rule that they are all data") {
  const sm::Sharding rows = hlo("{devices=[4,1]<=[4]}");
  const Shapes shapes(4, {3, 2});
  CHECK(layout_from_cpu_shards(rows, shapes, 4, with_shape({10, 2})).value() ==
        make_layout(rows, {10, 2}, 4).value());
  must_fail(layout_from_cpu_shards(rows, shapes, 4), Code::kInvalidArgument,
            {"from [9,2] to [12,2]", "global_shape", "shards_are_all_data"});
  CHECK(layout_from_cpu_shards(rows, shapes, 4, all_data()).value() ==
        make_layout(rows, {12, 2}, 4).value());
  CHECK(global_shape_range(rows, shapes, 4, with_shape({10, 2})).value().is_exact());
}

TEST_CASE("unknown shards may be parts, unless there is one or the shape is given") {
  const sm::Sharding unknown = sm::Sharding::unknown();
  for (const sm::CpuShardOptions& options : {sm::CpuShardOptions(), all_data(), unpadded()}) {
    must_fail(layout_from_cpu_shards(unknown, Shapes(2, {3}), 2, options), Code::kInvalidArgument,
              {"{unknown}", "shape [3]", "2 times", "global_shape"});
  }
  CHECK(holdings(layout_from_cpu_shards(unknown, Shapes(2, {3}), 2, with_shape({3})).value()) ==
        "0/0 [0,3); 1/1 [0,3)");
  CHECK(holdings(layout_from_cpu_shards(unknown, Shapes(1, {3}), 1).value()) == "0/0 [0,3)");
}

TEST_CASE("replicated shards have the tensor's shape") {
  CHECK(holdings(layout_from_cpu_shards(hlo("{replicated}"), Shapes(2, {3}), 2).value()) ==
        "0/0 [0,3); 1/1 [0,3)");
  CHECK(layout_from_cpu_shards(hlo("{replicated}"), Shapes(2), 2).value().rank() == 0);
}

TEST_CASE("a host's own shards give the whole tensor's layout") {
  const sm::Sharding rows = hlo("{devices=[4]<=[4]}");
  sm::CpuShardOptions options = all_data();
  options.local_devices = {3, 2};
  CHECK(layout_from_cpu_shards(rows, Shapes(2, {3}), 4, options).value() ==
        make_layout(rows, {12}, 4).value());

  const sm::Layout exact =
      layout_from_cpu_shards(rows, Shapes{{1}, {3}}, 4, unpadded({3, 2})).value();
  CHECK(holdings(exact) == "0/0 [0,3); 1/0 [3,6); 2/0 [6,9); 3/0 [9,10)");
  CHECK(exact.shards()[3].buffer_shape[0] == 1);

  must_fail(layout_from_cpu_shards(rows, Shapes{{3}, {3}}, 4, unpadded({0, 1})),
            Code::kInvalidArgument, {"ambiguous", "from [9] to [12]"});
  must_fail(layout_from_cpu_shards(rows, Shapes{{1}}, 4, unpadded({3})), Code::kInvalidArgument,
            {"dim 0 is ambiguous", "pass the global shape"});
}

TEST_CASE("the range of shapes is exactly those that give these shards") {
  test::for_each_seed(150, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    const std::int64_t tiles = choices.integer(1, 5);
    const sm::Sharding sharding = sm::Sharding::iota({tiles}).value();
    sm::CpuShardOptions options;
    options.local_devices = choices.distinct(choices.integer(1, tiles), tiles);
    options.padded = choices.chance(30);
    const auto shapes_for = [&](std::int64_t size) {
      const std::int64_t block = (size + tiles - 1) / tiles;
      Shapes shapes;
      for (const std::int64_t tile : options.local_devices) {
        shapes.push_back(
            {options.padded ? block : std::clamp<std::int64_t>(size - tile * block, 0, block)});
      }
      return shapes;
    };
    const Shapes shapes = shapes_for(choices.integer(0, 20));
    Integers fitting;
    for (std::int64_t size = 0; size <= 60; ++size) {
      if (shapes_for(size) == shapes) fitting.push_back(size);
    }

    const auto range = global_shape_range(sharding, shapes, tiles, options);
    const bool is_whole = options.local_devices.size() == static_cast<std::size_t>(tiles);
    if (!range.ok() && !options.padded && !is_whole) {
      return must_fail(range, Code::kInvalidArgument, {"ambiguous"});
    }
    CHECK(range.value().smallest[0] == fitting.front());
    CHECK(range.value().largest[0] == fitting.back());
    CHECK(fitting.back() - fitting.front() + 1 == static_cast<std::int64_t>(fitting.size()));
  });
}

TEST_CASE("the shard at fault is named") {
  const sm::Sharding rows = hlo("{devices=[2,1]5,3}");
  const auto refuses = [&](const Shapes& shapes, const sm::CpuShardOptions& options,
                           std::string_view quote) {
    must_fail(layout_from_cpu_shards(rows, shapes, 8, options), Code::kInvalidArgument, {quote});
  };
  const Shapes good(2, {3, 2});
  refuses({}, {}, "no shards");
  refuses(Shapes(3, {3, 2}), {}, "3 shards were given for 2 devices");
  refuses(good, unpadded({5}), "2 shards were given for 1 local devices");
  refuses(good, unpadded({5, 5}), "device 5 is listed twice");
  refuses(good, unpadded({5, 4}), "shard 1 is on device 4");
  refuses({{3, 2}, {3}}, {}, "shard 1 (device 5)'s shape [3] has rank 1, but rank 2");
  refuses({{3, 2}, {3, -2}}, {}, "shard 1 (device 5)'s shape [3,-2] has the negative");
  refuses({{3, 2}, {2, 2}}, {}, "shard 1 (device 5) has shape [2,2], which along dim 0");
  refuses({{1, 2}, {3, 2}}, unpadded(), "shard 0 (device 3) has shape [1,2]");
  refuses(good, with_shape({7, 2}), "[3,2], but global shape [7,2] needs the padded shape [4,2]");
  refuses(good, {{}, Integers{5, 2}, false}, "shard 0 (device 3) has shape [3,2]");
  refuses(good, with_shape({6}), "the global shape [6] has rank 1");
  must_fail(layout_from_cpu_shards(hlo("{}"), good, 2), Code::kInvalidArgument, {"tuple"});
  must_fail(layout_from_cpu_shards(rows, good, 4), Code::kInvalidArgument, {"device 5"});
  must_fail(layout_from_cpu_shards(rows, Shapes(2, {sm::kMaxBytes, 1}), 8), Code::kLimitExceeded);
}

TEST_CASE("unknown moves data as replicated does, but stays distinct") {
  CHECK(sm::default_sharding(/*auto_sharding=*/true).kind() == Kind::kUnknown);
  CHECK(sm::default_sharding(/*auto_sharding=*/false).kind() == Kind::kReplicated);
  CHECK(hlo_layout("{unknown}", {3, 5}, 4) == hlo_layout("{replicated}", {3, 5}, 4));
}

TEST_CASE("a sharding replaces none, replicated, unknown or itself, and others by force") {
  const sm::Sharding iota = hlo("{devices=[2]<=[2]}");
  sm::check_replacement(std::nullopt, iota).value();
  check_replacement(sm::Sharding::replicated(), iota).value();
  check_replacement(sm::Sharding::unknown(), iota).value();
  check_replacement(iota, iota).value();
  for (const char* text : {"{replicated}", "{unknown}", "{devices=[2]1,0}", "{devices=[2]0,1}"}) {
    must_fail(check_replacement(iota, hlo(text)), Code::kInvalidArgument,
              {"{devices=[2]<=[2]}", text});
    check_replacement(iota, hlo(text), {/*force=*/true}).value();
  }
}

TEST_CASE("in a minibatch, the k-th local device takes the k-th block of the host's rows") {
  const sm::Minibatch batch = sm::make_minibatch({6, 2}, {5, 4}, 8).value();
  CHECK(sm::to_string(batch.global_shape) == "[24,2]");
  CHECK(holdings(batch.local_layout) == "5/0 [0,3)x[0,2); 4/0 [3,6)x[0,2)");

  const std::string first = "abcdef";
  const std::string second = "ghijkl";
  std::string host(12, '?');
  plan_gather(batch.local_layout, sm::Element::bytes(1)).value().run({first, second}, host).value();
  CHECK(host == "abcdefghijkl");
}

TEST_CASE("a minibatch that makes no sense is refused with its values") {
  const Code invalid = Code::kInvalidArgument;
  must_fail(sm::make_minibatch({7}, {0, 1}, 8), invalid, {"7 rows", "2 local devices"});
  must_fail(sm::make_minibatch({8}, {}, 8), invalid, {"0 local devices"});
  must_fail(sm::make_minibatch({}, {0}, 8), invalid, {"rank 0"});
  must_fail(sm::make_minibatch({-8}, {0}, 8), invalid, {"[-8]"});
  must_fail(sm::make_minibatch({8}, {0, 8}, 8), invalid, {"device 8", "count 8"});
  must_fail(sm::make_minibatch({8}, {1, 1}, 8), invalid, {"device 1"});
  must_fail(sm::make_minibatch({sm::kMaxBytes}, {0}, 8), Code::kLimitExceeded, {"2^62"});
}

}  // namespace
}  // namespace xla_test
