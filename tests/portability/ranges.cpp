// SPDX-License-Identifier: Apache-2.0
// Shapes and buffers from other libraries' containers and views, with no conversion written.
// Needs C++20 and Abseil, and for WITH_C10 PyTorch's headers.
#include <absl/types/span.h>

#include <array>
#include <cstdint>
#include <shardmath/shardmath.hpp>
#include <span>
#include <type_traits>
#include <vector>

#ifdef WITH_C10
#include <c10/util/ArrayRef.h>
#endif

namespace sm = shardmath;

namespace {

using Floats = std::array<float, 4>;

// A read-only view is never written through.
static_assert(!std::is_convertible_v<std::span<const float>, sm::Bytes>);
static_assert(!std::is_convertible_v<absl::Span<const float>, sm::Bytes>);
static_assert(!std::is_convertible_v<const std::vector<float>&, sm::Bytes>);
static_assert(!std::is_convertible_v<std::span<const sm::ConstBytes>, sm::Span<sm::Bytes>>);

// Cuts a 2x2 tensor into its columns and joins them again.
template <class Shape, class Source, class Target, class ShardList>
bool round_trips(const Shape& shape, const Source& source, Target&& target,
                 const ShardList& shards) {
  const auto layout = sm::make_layout(*sm::Sharding::iota({1, 2}), shape, 2);
  const auto scatter = sm::plan_scatter(*layout, sm::Element::of<float>());
  const auto gather = sm::plan_gather(*layout, sm::Element::of<float>());
  for (float& value : target) value = 0;
  return scatter->run(source, shards).ok() && gather->run(shards, target).ok() &&
         Floats{target[0], target[1], target[2], target[3]} == Floats{1, 2, 3, 4};
}

}  // namespace

int main() {
  const std::vector<std::int64_t> shape = {2, 2};
  const std::vector<float> source = {1, 2, 3, 4};
  std::vector<float> target(4);
  std::vector<float> left(2);
  std::array<float, 2> right = {};
  std::vector<sm::Bytes> shards = {left, right};

  bool ok = round_trips(shape, source, target, shards);
  ok &= round_trips(std::array<std::int64_t, 2>{2, 2}, Floats{1, 2, 3, 4}, Floats{},
                    std::array<sm::Bytes, 2>{left, right});
  ok &= round_trips(std::span(shape), std::span(source), std::span(target), std::span(shards));
  ok &= round_trips(absl::MakeSpan(shape), absl::MakeSpan(source), absl::MakeSpan(target),
                    absl::MakeSpan(shards));
#ifdef WITH_C10
  ok &= round_trips(c10::IntArrayRef(shape), c10::ArrayRef<float>(source), target, shards);
#endif
  return ok && left == std::vector<float>{1, 3} && right == std::array<float, 2>{2, 4} ? 0 : 1;
}
