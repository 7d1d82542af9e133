// The bounds on what generators make, and the generators that all notations share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/support/checks.hpp"
#include "shardmath/testing/choices.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

enum class Notation {
  kHlo,
  kOpSharding,
  kCpuShards,  // an HLO sharding with unpadded buffers
  kMesh,
  kShardy,
  kDTensor,
  kBoxes,
  kFused,  // this and kStack need rank 1 or more
  kStack,
  kEmbedding,  // this and kQuantized need rank 2
  kQuantized,
};

// Bounds that contradict each other or the library's limits fail SHARDMATH_ASSERT.
struct RandomOptions {
  std::size_t min_rank = 0;
  std::size_t max_rank = 4;
  std::int64_t max_elements = 2048;  // at most 2^40
  // Device ids and process ranks are also below this.
  std::int64_t max_shards = 16;
  // All of them if empty.
  std::vector<Notation> notations;
  // Also make partial sums and manual values, which have boxes but cannot be gathered.
  bool allow_non_replicas = false;
  // Each of these gives about one layout in seven to that kind, whatever `notations` says: shards
  // with holes and repeated boxes, flat ranges, and boxes that were cut where they overlap.
  bool allow_holes = false;
  bool allow_flat_ranges = false;
  bool allow_cut_overlaps = false;
};

// Now and then one extent is zero.
inline Dims random_shape(Choices& choices, const RandomOptions& options = {}) {
  SHARDMATH_ASSERT(options.min_rank <= options.max_rank && options.max_rank <= kMaxRank);
  SHARDMATH_ASSERT(options.max_elements >= 1 && options.max_elements <= std::int64_t{1} << 40);
  // A scalar has little to cut, so it gets less than an equal share.
  const bool may_be_scalar = options.min_rank == 0;
  const bool is_scalar = may_be_scalar && (options.max_rank == 0 || !choices.chance(96));
  const std::size_t least = may_be_scalar ? 1 : options.min_rank;
  const std::size_t rank = is_scalar ? 0 : least + choices.index(options.max_rank - least + 1);

  Dims shape;
  std::int64_t room = options.max_elements;
  while (shape.size() < rank) {
    std::int64_t longest = room;
    for (std::size_t later = shape.size() + 1; later < rank; ++later) longest /= 3;
    longest = detail::larger(longest, detail::smaller<std::int64_t>(room, 2));
    shape.push_back(choices.size(1, longest));
    room /= shape[shape.size() - 1];
  }
  if (rank > 0 && choices.chance(5)) shape[choices.index(rank)] = 0;
  choices.note(detail::concat("shape ", DimsView(shape)));
  return shape;
}

// Whole bytes, odd sizes among them, and with `allow_packed` also 4, 2 and 1 bits.
inline Element random_element(Choices& choices, bool allow_packed = true) {
  const Element element =
      allow_packed && choices.chance(20)
          ? Element::bits(choices.pick({4, 2, 1}))
          : Element::bytes(choices.pick({1, 2, 4, 8, 1, 2, 4, 16, 3, 5, 12, 33}));
  choices.note(detail::concat(element.size(), element.is_packed() ? "-bit" : "-byte", " elements"));
  return element;
}

namespace detail {

// `count` factors whose product is at most `most`. None is tied to an extent, so cuts are often
// uneven and often leave a part empty.
inline std::vector<std::int64_t> random_factors(Choices& choices, std::size_t count,
                                                std::int64_t most) {
  std::vector<std::int64_t> factors(count, 1);
  const std::size_t first = count > 1 ? choices.index(count) : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const bool leaves_room = i + 1 < count && choices.chance(70);
    const std::int64_t highest = leaves_room ? smaller<std::int64_t>(most, 3) : most;
    most /= factors[(first + i) % count] = choices.size(1, highest);
  }
  return factors;
}

// A divisor of `value`, which is positive, from 1 to `most`.
inline std::int64_t random_divisor(Choices& choices, std::int64_t value, std::int64_t most) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 1; divisor <= smaller(value, most); ++divisor) {
    if (value % divisor == 0) divisors.push_back(divisor);
  }
  return divisors[choices.index(divisors.size())];
}

// `count` sizes, zero allowed, that add up to `total`.
inline std::vector<std::int64_t> random_partition(Choices& choices, std::int64_t total,
                                                  std::int64_t count) {
  std::vector<std::int64_t> sizes;
  for (; count > 1; --count) {
    total -= sizes.emplace_back(choices.integer(0, smaller(total, 2 * ceil_div(total, count))));
  }
  sizes.push_back(total);
  return sizes;
}

// Empty for 0..count-1 in order; otherwise those shuffled, or any `count` ids below `limit`.
inline std::vector<std::int64_t> random_device_ids(Choices& choices, std::int64_t count,
                                                   std::int64_t limit) {
  if (!choices.chance(50)) return {};
  const bool has_holes = choices.chance(30);
  return choices.distinct(count, has_holes ? limit : count);
}

inline void append_item(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

}  // namespace detail
}  // namespace testing
SHARDMATH_NAMESPACE_END
