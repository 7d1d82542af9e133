// SPDX-License-Identifier: Apache-2.0
#include "shardmath/copy/strided_copy.hpp"
#include "support/test.hpp"

#include <array>
#include <cstring>

#include "support/buffers.hpp"

namespace {

using Numbers = std::vector<std::int64_t>;

struct RandomArray {
  RandomArray(const Numbers& shape, std::int64_t element_bytes, bool may_repeat,
              test::Random& random)
      : strides(shape.size()), size_bytes(element_bytes) {
    Numbers order = random.permutation(shape.size());
    if (random.one_in(2)) std::sort(order.rbegin(), order.rend());
    std::int64_t step_bytes = element_bytes;
    for (const std::int64_t next : order) {
      const auto dim = static_cast<std::size_t>(next);
      if (may_repeat && random.one_in(8)) continue;
      if (random.one_in(5)) step_bytes += random.between(1, 20);
      const bool is_reversed = random.one_in(6);
      strides[dim] = is_reversed ? -step_bytes : step_bytes;
      size_bytes += (shape[dim] - 1) * step_bytes;
      if (is_reversed) origin_bytes += (shape[dim] - 1) * step_bytes;
      step_bytes *= shape[dim];
    }
  }

  std::int64_t offset_bytes(const Numbers& shape, std::int64_t number) const {
    std::int64_t offset = origin_bytes;
    for (std::size_t dim = 0; dim < shape.size(); number /= shape[dim++]) {
      offset += number % shape[dim] * strides[dim];
    }
    return offset;
  }

  Numbers strides;
  std::int64_t size_bytes;
  std::int64_t origin_bytes = 0;
};

TEST_CASE("a strided copy equals a copy of each element") {
  test::for_each_seed(1200, [](std::uint64_t seed) {
    test::Random random(seed);
    const std::int64_t element_bytes = random.pick<std::int64_t>({1, 1, 2, 3, 4, 4, 8, 16, 70});
    Numbers shape(static_cast<std::size_t>(random.between(0, 5)));
    std::int64_t count = 1;
    for (std::int64_t& size : shape) {
      size = random.between(1, std::min(random.pick<std::int64_t>({3, 9, 80, 3000}), 9000 / count));
      count *= size;
    }
    const RandomArray from(shape, element_bytes, true, random);
    const RandomArray to(shape, element_bytes, false, random);
    CAPTURE(shape, element_bytes, from.strides, to.strides);
    const test::GuardedBuffer source(static_cast<std::size_t>(from.size_bytes), random);
    test::GuardedBuffer target(static_cast<std::size_t>(to.size_bytes), random);
    for (std::int64_t number = 0; number < count; ++number) {
      std::memcpy(target.expected().data() + to.offset_bytes(shape, number),
                  source.bytes().data() + from.offset_bytes(shape, number),
                  static_cast<std::size_t>(element_bytes));
    }

    sm::strided_copy(shape, sm::Element::bytes(element_bytes),
                     {source.bytes().data() + from.origin_bytes, from.strides},
                     {target.bytes().data() + to.origin_bytes, to.strides},
                     {random.pick(test::all_copy_options()), {}})
        .value();
    target.check().value();
    source.check().value();
  });
}

TEST_CASE("a strided copy of nothing takes null pointers") {
  sm::strided_copy({3, 0}, sm::Element::bytes(4), {nullptr, {0, 4}}, {nullptr, {0, 4}}).value();
}

TEST_CASE("a strided copy refuses bad input and writes nothing") {
  const std::array<int, 6> source = {1, 2, 3, 4, 5, 6};
  std::array<int, 6> target = {};
  const auto copy = [&](sm::DimsView shape, sm::DimsView target_strides,
                        sm::Element element = sm::Element::of<int>()) {
    return sm::strided_copy(shape, element, {source.data(), {12, 4}},
                            {target.data(), target_strides});
  };
  constexpr auto kInvalid = sm::ErrorCode::kInvalidArgument;
  test::must_fail(copy({2, 3}, {12}), kInvalid, {"the target", "1 byte strides", "rank 2"});
  test::must_fail(copy({2, -3}, {12, 4}), kInvalid, {"-3"});
  test::must_fail(copy({2, 3}, {0, 4}), kInvalid, {"overlap"});
  test::must_fail(copy({2, 3}, {8, 4}), kInvalid, {"overlap"});
  test::must_fail(copy({2, 3}, {11, 4}), kInvalid, {"overlap"});
  test::must_fail(copy({2, 3}, {12, 4}, sm::Element::bytes(0)), kInvalid, {"0"});
  test::must_fail(copy({2, 3}, {12, 4}, sm::Element::bits(4)), kInvalid, {"packed"});
  test::must_fail(copy({2, 3}, {INT64_MIN, 4}), sm::ErrorCode::kLimitExceeded, {"2^62"});
  test::must_fail(
      sm::strided_copy({2}, sm::Element::bytes(4), {nullptr, {4}}, {target.data(), {4}}), kInvalid,
      {"the source", "null"});
  CHECK(target == std::array<int, 6>{});
}

}  // namespace
