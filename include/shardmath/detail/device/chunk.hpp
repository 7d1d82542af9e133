// SPDX-License-Identifier: Apache-2.0
// A chunk is some boxes of the leading buffers. Work is divided by cutting chunks in two, again and
// again. Any cut gives the right bytes, so these rules are only about cost: they keep tiles and
// pages whole, and do not part elements that share a byte.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/plans/side.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

inline constexpr std::uint32_t kNoTransfer = UINT32_MAX;

// A transfer's box in its leading buffer, with the padding that goes with it, or part of that.
struct Item {
  std::uint32_t buffer;
  std::uint32_t transfer;  // kNoTransfer if it is all padding
};

// The items of one buffer in a chunk.
struct Holding {
  std::size_t first;
  std::size_t end;
  Box bounds;
  std::int64_t element_count;
};

// Each buffer's items follow each other.
struct Chunk {
  explicit Chunk(std::size_t rank = 0) : boxes(rank) {}

  std::size_t size() const { return items.size(); }

  void add(Item item, BoxView box) {
    items.push_back(item);
    boxes.push_back(box);
  }

  void add_all(const Chunk& other, std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) add(other.items[i], other.boxes[i]);
  }

  // `first` is the first item of its buffer.
  SHARDMATH_DETAIL_NOINLINE Holding holding_at(std::size_t first) const {
    Holding holding{first, first, boxes[first], 0};
    for (; holding.end < size() && items[holding.end].buffer == items[first].buffer;
         ++holding.end) {
      const BoxView box = boxes[holding.end];
      enclose(holding.bounds, box);
      holding.element_count = saturating_add(holding.element_count, element_count(box.extent));
    }
    return holding;
  }

  Vector<Item> items;
  BoxList boxes;
};

// What a chunk should come to in each of its buffers.
struct ChunkShape {
  Dims extent;
  Dims granule;  // cuts lie on multiples of this, and of the buffer's own tiles and pages

  std::int64_t elements_within(DimsView bounds) const {
    std::int64_t count = 1;
    for (std::size_t dim = 0; dim < extent.size(); ++dim)
      count *= smaller(extent[dim], bounds[dim]);
    return count;
  }
};

inline std::int64_t outer_stride(const Addressing& buffer, std::size_t dim) {
  return magnitude(buffer.digits_of(dim).back().stride);
}

// The dims from the fastest up, by their last digits.
SHARDMATH_DETAIL_NOINLINE inline Dims memory_order(const Addressing& buffer) {
  const auto step = [&](std::int64_t dim) {
    const std::int64_t stride = outer_stride(buffer, to_size(dim));
    return stride == 0 ? INT64_MAX : stride;
  };
  Dims order;
  for (std::int64_t dim = to_int64(buffer.rank); dim-- > 0;) {
    order.push_back(dim);
    std::size_t place = order.size() - 1;
    for (; place > 0 && step(order[place - 1]) > step(dim); --place)
      order[place] = order[place - 1];
    order[place] = dim;
  }
  return order;
}

class ChunkCutter {
 public:
  // Steps write the leading buffers if they are targets. Then no cut divides a tile or a byte.
  ChunkCutter(const Side& lead, Span<std::int64_t> page_table, bool is_written)
      : buffers_(lead), is_written_(is_written) {
    buffers_.set_table(page_table);
  }

  // Cuts each buffer's part that is larger than `shape`. False if there is none.
  SHARDMATH_DETAIL_NOINLINE bool cut_to(const ChunkShape& shape, const Chunk& chunk, Chunk& before,
                                        Chunk& after) {
    before = after = Chunk(chunk.boxes.rank());
    for (std::size_t first = 0; first < chunk.size();) {
      const Holding holding = chunk.holding_at(first);
      const Cut cut = holding.element_count > shape.elements_within(holding.bounds.extent)
                          ? find_cut(shape, chunk, holding)
                          : Cut{};
      // Most chunks that are small enough are found so without being copied.
      if (!cut.dims.empty() && after.size() == 0) before.add_all(chunk, 0, first);
      for (; first < holding.end; ++first) {
        if (cut.dims.empty() && after.size() == 0) continue;
        divide(chunk.items[first], chunk.boxes[first], cut, before, after);
      }
    }
    return after.size() > 0;
  }

  // For a chunk that did not fit in staging. False if it is as small as it can be.
  SHARDMATH_DETAIL_NOINLINE bool halve(const Chunk& chunk, bool keeps_buffers_whole, Chunk& before,
                                       Chunk& after) {
    const Vector<Item>& items = chunk.items;
    if (items.front().buffer == items.back().buffer) {
      const Dims ones = Dims::filled(chunk.boxes.rank(), 1);
      if (keeps_buffers_whole) return false;
      if (cut_to({ones, ones}, chunk, before, after)) return true;
      keeps_granules_ = is_written_;
      const bool is_cut = cut_to({ones, ones}, chunk, before, after);
      keeps_granules_ = true;
      return is_cut;
    }
    std::size_t middle = chunk.size() / 2;
    while (middle > 0 && items[middle - 1].buffer == items[middle].buffer) --middle;
    if (middle == 0) middle = chunk.holding_at(0).end;
    before = after = Chunk(chunk.boxes.rank());
    before.add_all(chunk, 0, middle);
    after.add_all(chunk, middle, chunk.size());
    return true;
  }

 private:
  // Indices that come before `index` in a dictionary's order, by these dims, lie before the cut.
  // With one dim it is a plane, and with none there is no cut.
  struct Cut {
    Dims dims;
    Dims index;  // by dim
  };

  void divide(Item item, Box box, const Cut& cut, Chunk& before, Chunk& after) const {
    for (std::size_t i = 0; i < cut.dims.size(); ++i) {
      const std::size_t dim = to_size(cut.dims[i]);
      const bool is_last = i + 1 == cut.dims.size();
      const std::int64_t low = cut.index[dim];
      const std::int64_t high = is_last ? low : low + buffer_->granule(dim);
      add_slice(item, box, dim, 0, low, before);
      add_slice(item, box, dim, high, INT64_MAX, after);
      if (!narrow(box, dim, low, high)) return;
    }
    before.add(item, box);
  }

  // False if nothing is left.
  static bool narrow(Box& box, std::size_t dim, std::int64_t low, std::int64_t high) {
    const std::int64_t end = smaller(box.end(dim), high);
    box.offset[dim] = larger(box.offset[dim], low);
    box.extent[dim] = end - box.offset[dim];
    return box.extent[dim] > 0;
  }

  static void add_slice(Item item, Box box, std::size_t dim, std::int64_t low, std::int64_t high,
                        Chunk& chunk) {
    if (narrow(box, dim, low, high)) chunk.add(item, box);
  }

  // Tries the slowest dim first, so that chunks follow each other in memory.
  Cut find_cut(const ChunkShape& shape, const Chunk& chunk, const Holding& holding) {
    buffer_ = &buffers_.of(chunk.items[holding.first].buffer);
    const bool minds_bytes = is_written_ && buffer_->slot.is_packed();
    const Dims order = memory_order(*buffer_);
    bool wants_cut = false;
    for (std::size_t i = order.size(); i-- > 0;) {
      const std::size_t dim = to_size(order[i]);
      const std::int64_t granule =
          round_up(shape.granule[dim], keeps_granules_ ? buffer_->granule(dim) : 1);
      const std::int64_t first = holding.bounds.offset[dim] / granule;
      const std::int64_t count = ceil_div(holding.bounds.end(dim), granule) - first;
      const std::int64_t part_count = ceil_div(count, ceil_div(shape.extent[dim], granule));
      if (part_count < 2) continue;
      wants_cut = true;
      Cut cut{{order[i]}, zeros(order.size())};
      const auto is_clean = [&](std::int64_t number) {
        cut.index[dim] = number * granule;
        return !minds_bytes || (starts_byte(cut.index) && slower_steps_are_bytes(dim));
      };
      const std::int64_t middle = first + ceil_div(count, part_count) * (part_count / 2);
      if (try_near(middle, first, first + count - 1, is_clean)) return cut;
    }
    return wants_cut ? find_cut_in_memory(chunk, holding, order) : Cut{};
  }

  // One of any eight neighbouring places starts a byte, if any does.
  static bool try_near(std::int64_t middle, std::int64_t first, std::int64_t last,
                       FunctionRef<bool(std::int64_t)> is_clean) {
    for (std::int64_t distance = 0; distance < 8; ++distance) {
      if (middle - distance > first && is_clean(middle - distance)) return true;
      if (middle + distance <= last && is_clean(middle + distance)) return true;
    }
    return false;
  }

  bool starts_byte(DimsView index) const { return buffer_->offset_of(index) % 8 == 0; }

  // A plane crosses the buffer again at each step of a slower digit, and is left between those.
  bool slower_steps_are_bytes(std::size_t dim) const {
    std::int64_t bits = 0;
    for (const Digit& digit : Span<Digit>(buffer_->digits, buffer_->digit_starts[buffer_->rank])) {
      if (digit.count > 1 && digit.stride > outer_stride(*buffer_, dim)) {
        bits |= digit.stride | buffer_->origin;
      }
    }
    return bits % 8 == 0;
  }

  // Where rows end inside bytes, no plane may do. But a packed buffer is dense, and so can be cut
  // at one address, whose index is found by numbering its tiles.
  SHARDMATH_DETAIL_COLD Cut find_cut_in_memory(const Chunk& chunk, const Holding& holding,
                                               DimsView order) const {
    const Addressing& buffer = *buffer_;
    std::int64_t inner_stride = 0;  // the longest within a tile or a page
    for (std::size_t dim = 0; dim <= buffer.rank; ++dim) {
      const Span<Digit> digits = buffer.digits_of(dim);
      for (const Digit& digit : digits.subspan(0, digits.size() - 1)) {
        if (digit.count > 1) inner_stride = larger(inner_stride, digit.stride);
      }
    }
    Cut cut{{}, zeros(buffer.rank)};
    Dims counts;
    for (std::size_t i = order.size(); i-- > 0;) {
      const Digit& outer = buffer.digits_of(to_size(order[i])).back();
      if (outer.count == 1 || outer.stride <= inner_stride) continue;
      cut.dims.push_back(order[i]);
      counts.push_back(outer.count);
    }

    std::int64_t first = INT64_MAX;
    std::int64_t last = 0;
    for (std::size_t item = holding.first; item < holding.end; ++item) {
      const BoxView box = chunk.boxes[item];
      Dims low;
      Dims high;
      for (const std::int64_t dim : cut.dims) {
        low.push_back(box.offset[to_size(dim)] / buffer.granule(to_size(dim)));
        high.push_back((box.end(to_size(dim)) - 1) / buffer.granule(to_size(dim)));
      }
      first = smaller(first, flatten_index(low, counts));
      last = larger(last, flatten_index(high, counts));
    }
    const auto is_clean = [&](std::int64_t number) {
      for (std::size_t i = counts.size(); i-- > 0; number /= counts[i]) {
        const std::size_t dim = to_size(cut.dims[i]);
        cut.index[dim] = number % counts[i] * buffer.granule(dim);
      }
      return starts_byte(cut.index);
    };
    return first < last && try_near(first + ceil_div(last - first, 2), first, last, is_clean)
               ? cut
               : Cut{};
  }

  AddressingCache buffers_;
  bool is_written_;
  bool keeps_granules_ = true;
  const Addressing* buffer_ = nullptr;  // that is being cut
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
