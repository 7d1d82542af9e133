// SPDX-License-Identifier: Apache-2.0
// The ways to a Result's value, lists of any integer type, and values as text.

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "shardmath/ostream.hpp"
#include "shardmath/shardmath.hpp"
#include "shardmath/unstable/tuning.hpp"
#include "support/test.hpp"

namespace values_test {
namespace {

sm::Result<int> positive(int number) {
  if (number > 0) return number;
  return sm::Error(sm::ErrorCode::kInvalidArgument, std::to_string(number) + " is not positive");
}

sm::Result<int> sum_of_positives(int a, int b, int& steps) {
  SHARDMATH_ASSIGN_OR_RETURN(const int first, positive(a));
  ++steps;
  int second = 0;
  SHARDMATH_ASSIGN_OR_RETURN(second, positive(b));
  ++steps;
  return first + second;
}

TEST_CASE("the macros return the first error, and go no further") {
  int steps = 0;
  CHECK(sum_of_positives(1, 2, steps).value() == 3);
  test::must_fail(sum_of_positives(1, -2, steps), sm::ErrorCode::kInvalidArgument, {"-2"});
  test::must_fail(sum_of_positives(-1, -2, steps), sm::ErrorCode::kInvalidArgument, {"-1"});
  CHECK(steps == 2 + 1 + 0);
}

TEST_CASE("the macros evaluate once, and take commas, variables and values that only move") {
  int calls = 0;
  const auto owned = [&](std::array<int, 2> pair) -> sm::Result<std::unique_ptr<int>> {
    ++calls;
    return std::make_unique<int>(pair[0] + pair[1]);
  };
  sm::Result<std::string> result = std::string(100, 'x');
  const auto use = [&](bool fails) -> sm::Result<int> {
    SHARDMATH_TRY(owned({1, 2}));
    SHARDMATH_ASSIGN_OR_RETURN(const auto number, owned({3, 4}));
    SHARDMATH_ASSIGN_OR_RETURN(const std::string text, result);
    if (fails) SHARDMATH_TRY(positive(0));
    return *number + static_cast<int>(text.size());
  };
  CHECK(use(false).value() == 107);
  CHECK(calls == 2);
  CHECK(result.value().size() == 100);
  test::must_fail(use(true), sm::ErrorCode::kInvalidArgument, {"0 is not"});
}

TEST_CASE("value() throws the error's code and message") {
  const auto thrown_by = [](auto call) {
    try {
      call();
    } catch (const sm::Exception& thrown) {
      return sm::to_string(sm::Error(thrown.code(), thrown.what()));
    }
    return std::string("nothing");
  };
  const sm::Result<int> kept = positive(-3);
  CHECK(thrown_by([&] { kept.value(); }) == "invalid_argument: -3 is not positive");
  CHECK(thrown_by([] { positive(-4).value(); }) == "invalid_argument: -4 is not positive");
  CHECK(thrown_by([] { sm::Result<void>(sm::Error(sm::ErrorCode::kGap, "a")).value(); }) ==
        "gap: a");
  CHECK(thrown_by([] { sm::Result<void>().value(); }) == "nothing");
  // A temporary gives up its value, so a reference to that does not dangle.
  STATIC_REQUIRE(std::is_same_v<decltype(positive(1).value()), int>);
}

TEST_CASE("a shape may be a range of any integer type") {
  const auto bytes_of = [](const auto& shape) {
    return sm::plan_copy(shape, sm::DType::kF32, {}, {}).value().source_bytes();
  };
  const int plain[] = {2, 3};
  CHECK(bytes_of(plain) == 24);
  CHECK(bytes_of(std::vector<int>{2, 3}) == 24);
  CHECK(bytes_of(std::vector<long long>{2, 3}) == 24);
  CHECK(bytes_of(std::array<std::size_t, 2>{2, 3}) == 24);
  CHECK(bytes_of(std::list<std::uint8_t>{200, 3}) == 2400);
  CHECK(bytes_of(std::vector<int>{}) == 4);
  STATIC_REQUIRE(!std::is_convertible_v<std::vector<float>, sm::IntegerList>);
  STATIC_REQUIRE(!std::is_convertible_v<std::vector<bool>, sm::IntegerList>);
  STATIC_REQUIRE(!std::is_convertible_v<std::string, sm::IntegerList>);

  const std::vector<int> offset{0, 1};
  const std::vector<std::size_t> extent{2, 2};
  CHECK(sm::Box(offset, extent) == sm::Box({0, 1}, {2, 2}));
  CHECK(sm::Dims(extent) == sm::Dims{2, 2});
}

TEST_CASE("a list of another integer type is checked as any other") {
  const auto plan = [](const auto& shape) { return sm::plan_copy(shape, sm::DType::kU8, {}, {}); };
  test::must_fail(plan(std::vector<int>{2, -3}), sm::ErrorCode::kInvalidArgument, {"-3"});
  test::must_fail(plan(std::vector<std::uint64_t>{0, UINT64_MAX}), sm::ErrorCode::kInvalidArgument,
                  {"negative"});
  test::must_fail(plan(std::vector<int>(17, 1)), sm::ErrorCode::kLimitExceeded, {"rank 17"});
  const sm::Layout layout = sm::layout_from_boxes({1}, {{0, {{0}, {1}}}}).value();
  CHECK(layout.with_device_assignment(std::vector<int>{5})->shards()[0].device == 5);
  test::must_fail(layout.with_device_assignment(std::vector<std::uint64_t>{UINT64_MAX}),
                  sm::ErrorCode::kInvalidArgument, {"negative"});
}

// The names of all the enumerators up to `last`, and of the value after it.
template <class Enum>
std::string names_to(Enum last) {
  std::ostringstream text;
  for (int i = 0; i <= static_cast<int>(last) + 1; ++i) text << static_cast<Enum>(i) << ' ';
  return text.str();
}

TEST_CASE("each enum prints") {
  CHECK(names_to(sm::ErrorCode::kCancelled) ==
        "invalid_argument parse limit_exceeded gap overlap buffer_mismatch unsupported "
        "replica_mismatch device cancelled unknown ");
  CHECK(names_to(sm::DeviceType::kPrivateUse1) ==
        "unspecified cpu cuda mtia meta xla xpu hip hpu mps tpu ipu maia lazy vulkan fpga ve "
        "privateuseone unknown ");
  CHECK(names_to(sm::ShardValues::kManual) == "replicas partial_sums manual unknown ");
  CHECK(names_to(sm::Overflow::kNan) == "saturate nan unknown ");
  CHECK(names_to(sm::InstructionSet::kNeon) == "best portable avx2 neon unknown ");
  CHECK(names_to(sm::Streaming::kNever) == "by_size always never unknown ");
  CHECK(names_to(sm::Prefetch::kNonTemporal) ==
        "none all_levels second_level non_temporal unknown ");
  CHECK(names_to(sm::RequestKind::kWholeBuffer) == "byte_range pitched whole_buffer unknown ");
  CHECK(names_to(sm::Reach::kAsynchronous) == "memory blocking asynchronous unknown ");
  CHECK(names_to(sm::WireOrder::kTorchRec) == "row_major torchrec unknown ");
  CHECK(std::string(to_string(static_cast<sm::Reach>(-1))) == "unknown");
}

TEST_CASE("a layout prints a line for each shard") {
  const sm::Sharding rows = sm::parse_hlo_sharding("{devices=[2,1]<=[2]}").value();
  const sm::Layout layout = sm::make_layout(rows, {5, 4}, 2).value();
  CHECK(to_string(layout) ==
        "layout of [5,4] in 2 shards\n"
        "  shard 0: device 0, replica 0, holds [0,3)x[0,4), buffer [3,4]\n"
        "  shard 1: device 1, replica 0, holds [3,5)x[0,4), buffer [3,4] padded\n");

  sm::FlatLayoutOptions options;
  options.values = sm::ShardValues::kPartialSums;
  const sm::Placement placement{3, sm::DeviceType::kCuda, 1};
  CHECK(
      to_string(sm::layout_from_flat_ranges({2}, {{7, {0, 2}, placement}}, options).value()) ==
      "layout of [2] in 1 shard, partial_sums\n"
      "  shard 0: device 7, rank:3/cuda:1, replica 0, holds [0,2), buffer [2] from flat index 0\n");

  std::ostringstream text;
  text << layout << sm::Box({1}, {2}) << sm::Dims{3, 4} << sm::DType::kBF16 << rows << 5;
  CHECK(text.str() == to_string(layout) + "[1,3)[3,4]bf16{devices=[2,1]<=[2]}5");
}

}  // namespace
}  // namespace values_test
