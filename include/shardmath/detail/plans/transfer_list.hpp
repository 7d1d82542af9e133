// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/shard.hpp"
#include "shardmath/plans/transfer.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Part of a transfer, held by value.
struct Clip {
  explicit Clip(const Transfer& whole)
      : source_shard(whole.source_shard),
        target_shard(whole.target_shard),
        box(whole.box),
        source_offset(whole.source_offset),
        target_offset(whole.target_offset) {}

  // Keeps `part`, which is counted from the box's first element.
  Clip(const Transfer& whole, BoxView part) : Clip(whole) {
    for (std::size_t dim = 0; dim < part.rank(); ++dim) {
      box.offset[dim] += part.offset[dim];
      box.extent[dim] = part.extent[dim];
      source_offset[dim] += part.offset[dim];
      target_offset[dim] += part.offset[dim];
    }
  }

  operator Transfer() const {
    return {source_shard, target_shard, box, source_offset, target_offset};
  }

  std::size_t source_shard;
  std::size_t target_shard;
  Box box;
  Dims source_offset;
  Dims target_offset;
};

inline BoxView source_box(const Transfer& transfer) {
  return {transfer.source_offset, transfer.box.extent};
}
inline BoxView target_box(const Transfer& transfer) {
  return {transfer.target_offset, transfer.box.extent};
}

class TransferList {
 public:
  explicit TransferList(std::size_t rank) : rank_(rank) {}

  std::size_t rank() const { return rank_; }
  std::size_t size() const { return size_; }
  void reserve(std::size_t count) { values_.reserve(count * width()); }

  // Adds the box that two pieces share, which must not be empty.
  SHARDMATH_DETAIL_NOINLINE void add(std::size_t source_shard, const Piece& source,
                                     std::size_t target_shard, const Piece& target) {
    const std::size_t rank = rank_;  // a copy, which the stores cannot alias
    std::int64_t* const entry = values_.extend(width());
    ++size_;
    entry[0] = to_int64(source_shard);
    entry[1] = to_int64(target_shard);
    for (std::size_t dim = 0; dim < rank; ++dim) {
      const std::int64_t begin = larger(source.box.offset[dim], target.box.offset[dim]);
      std::int64_t* const field = entry + 2 + dim;
      field[0] = begin;
      field[rank] = smaller(source.box.end(dim), target.box.end(dim)) - begin;
      field[2 * rank] = source.buffer_offset[dim] + (begin - source.box.offset[dim]);
      field[3 * rank] = target.buffer_offset[dim] + (begin - target.box.offset[dim]);
    }
  }

  void add(const Transfer& transfer) {
    add(transfer.source_shard, {transfer.box, transfer.source_offset}, transfer.target_shard,
        {transfer.box, transfer.target_offset});
  }

  // Adds a box of a target's buffer that has no source, and no place in the tensor.
  void add_hole(std::size_t target_shard, BoxView box) {
    add({0, target_shard, box, box.offset, box.offset});
  }

  // Valid until the list grows.
  Transfer operator[](std::size_t index) const {
    const std::int64_t* const entry = values_.data() + index * width();
    const auto field = [&](std::size_t i) { return DimsView(entry + 2 + i * rank_, rank_); };
    return {to_size(entry[0]), to_size(entry[1]), {field(0), field(1)}, field(2), field(3)};
  }

 private:
  std::size_t width() const { return 2 + 4 * rank_; }

  std::size_t rank_;
  std::size_t size_ = 0;
  Vector<std::int64_t> values_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
