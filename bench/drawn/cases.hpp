// SPDX-License-Identifier: Apache-2.0
// Draws ordinary copies. A seed and a number give the same case on every platform.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "../tensor.hpp"
#include "plain_loop.hpp"

namespace bench {

struct DrawnCase {
  std::string description;
  std::int64_t payload_bytes = 0;
  std::int64_t source_bytes = 0;
  std::int64_t target_bytes = 0;
  std::vector<PlainLoop> loops;
  std::function<Work(sm::Bytes source, sm::Bytes target)> bind;
};

class CaseDrawer {
 public:
  CaseDrawer(std::uint64_t seed, std::uint64_t number)
      : random_(seed << 32 | number), number_(number) {
    element_bytes_ = one_of({1, 2, 2, 4, 4, 4, 8});
    wanted_count_ = log_between(kKiB, 64 * kMiB) / element_bytes_;
  }

  DrawnCase draw() {
    switch (number_ % 10) {
      case 0:
        return small_transposes();
      case 1:
        return number_ % 30 == 1 ? reversal() : channels();
      case 2:
        return permuted("transpose", draw_shape(2), {0, 1});
      case 3:
      case 4:
        return permutation();
      case 5:
      case 6:
        return slice();
      case 7:
        return column_shards();
      case 8:
        return grid_shards();
      default:
        return tiled();
    }
  }

 private:
  using Sizes = std::vector<std::int64_t>;

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::size_t index_below(std::size_t count) { return static_cast<std::size_t>(random_() % count); }
  std::int64_t one_of(const Sizes& values) { return values[index_below(values.size())]; }
  bool coin() { return between(0, 1) == 1; }

  std::int64_t log_between(std::int64_t low, std::int64_t high) {
    const double fraction = static_cast<double>(between(0, 1024)) / 1024;
    const double range = static_cast<double>(high) / static_cast<double>(low);
    return std::llround(static_cast<double>(low) * std::pow(range, fraction));
  }

  static std::int64_t product(const Sizes& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
  }

  static std::string text(const Sizes& sizes) {
    std::string joined;
    for (const std::int64_t size : sizes)
      joined += (joined.empty() ? "" : ",") + std::to_string(size);
    return "[" + joined + "]";
  }

  // The size that one more dim needs for the tensor to have about the wanted size.
  std::int64_t rest(std::int64_t count) const {
    return std::max<std::int64_t>(wanted_count_ / count, 1);
  }

  // Half of the shapes have powers of two in all dims but one.
  Sizes draw_shape(std::int64_t rank) {
    const bool is_round = coin();
    Sizes shape;
    for (; rank > 1; --rank) {
      const double even_share = std::pow(rest(product(shape)), 1 / static_cast<double>(rank));
      std::int64_t size =
          log_between(2, std::max<std::int64_t>(std::llround(std::pow(even_share, 1.6)), 2));
      while (is_round && (size & (size - 1)) != 0) size &= size - 1;
      shape.push_back(size);
    }
    const auto position = static_cast<std::ptrdiff_t>(index_below(shape.size() + 1));
    shape.insert(shape.begin() + position, rest(product(shape)));
    return shape;
  }

  // Row-major without an order.
  Sizes byte_strides(const Sizes& shape, const Sizes& minor_to_major = {}) const {
    Sizes strides(shape.size());
    std::int64_t stride = element_bytes_;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const std::size_t dim = minor_to_major.empty() ? shape.size() - 1 - i
                                                     : static_cast<std::size_t>(minor_to_major[i]);
      strides[dim] = std::exchange(stride, stride * shape[dim]);
    }
    return strides;
  }

  // Gives the loop that reads the dense buffer and writes the other, or the reverse.
  PlainLoop loop_between(const Sizes& counts, const Sizes& dense_strides, const Sizes& strides,
                         bool reads_dense, std::int64_t dense_offset_bytes = 0,
                         std::int64_t offset_bytes = 0) const {
    std::vector<Loop> dims;
    for (std::size_t dim = 0; dim < counts.size(); ++dim) {
      dims.push_back({counts[dim], dense_strides[dim], strides[dim]});
      if (!reads_dense) std::swap(dims[dim].source_stride_bytes, dims[dim].target_stride_bytes);
    }
    if (!reads_dense) std::swap(dense_offset_bytes, offset_bytes);
    return {dims, element_bytes_, dense_offset_bytes, offset_bytes};
  }

  DrawnCase start_case(const std::string& kind, const Sizes& shape, const std::string& details,
                       std::int64_t other_bytes, bool reads_dense) const {
    DrawnCase drawn;
    drawn.description =
        kind + " u" + std::to_string(8 * element_bytes_) + text(shape) + " " + details;
    drawn.payload_bytes = product(shape) * element_bytes_;
    drawn.source_bytes = reads_dense ? drawn.payload_bytes : other_bytes;
    drawn.target_bytes = reads_dense ? other_bytes : drawn.payload_bytes;
    return drawn;
  }

  // Between a row-major buffer and one in `format`, where `counts` and `strides` reach each
  // element.
  DrawnCase buffer_copy(const std::string& kind, const Sizes& shape, const std::string& details,
                        const sm::BufferFormat& format, const Sizes& counts, const Sizes& strides) {
    const bool reads_dense = coin();
    std::int64_t span_bytes = element_bytes_;
    for (std::size_t i = 0; i < counts.size(); ++i) span_bytes += (counts[i] - 1) * strides[i];
    DrawnCase drawn =
        start_case(kind, shape, (reads_dense ? "to " : "from ") + details, span_bytes, reads_dense);
    drawn.loops = {loop_between(counts, byte_strides(counts), strides, reads_dense)};
    drawn.bind = [=, element = sm::Element::bytes(element_bytes_)](sm::Bytes source,
                                                                   sm::Bytes target) {
      const sm::BufferFormat dense;
      const sm::BufferFormat& from = reads_dense ? dense : format;
      const sm::BufferFormat& to = reads_dense ? format : dense;
      return running(sm::plan_copy(shape, element, from, to).value(), {source}, {target});
    };
    return drawn;
  }

  DrawnCase permuted(const std::string& kind, const Sizes& shape, const Sizes& minor_to_major) {
    return buffer_copy(kind, shape, "minor_to_major " + text(minor_to_major), {{}, minor_to_major},
                       shape, byte_strides(shape, minor_to_major));
  }

  DrawnCase small_transposes() {
    const auto rows = static_cast<std::int64_t>(2 + number_ / 10 % 7);
    const std::int64_t columns = between(0, 3) == 0 ? between(2, 8) : rows;
    return permuted("small_transposes", {rest(rows * columns), rows, columns}, {1, 2, 0});
  }

  DrawnCase reversal() {
    Sizes shape(12, 2);
    while (product(shape) * 3 / 2 <= wanted_count_) ++shape[index_below(shape.size())];
    Sizes order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    return permuted("reversal", shape, order);
  }

  // Images, between channels first and channels last.
  DrawnCase channels() {
    const std::int64_t count = one_of({3, 3, 4, 16, 64});
    std::int64_t side = one_of({14, 28, 32, 56, 224, 299});
    while (side > 2 && count * side * side > wanted_count_) side /= 2;
    return permuted("channels", {rest(count * side * side), count, side, side}, {1, 3, 2, 0});
  }

  DrawnCase permutation() {
    const Sizes shape = draw_shape(between(3, 5));
    Sizes order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    do {
      for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[index_below(i + 1)]);
    } while (std::is_sorted(order.rbegin(), order.rend()));
    return permuted("permutation", shape, order);
  }

  // A box of a larger array, at times with a step in one dim.
  DrawnCase slice() {
    const Sizes shape = draw_shape(between(2, 4));
    Sizes whole = shape;
    std::int64_t& cut = whole[1 + index_below(shape.size() - 1)];
    cut += log_between(1, cut);
    if (coin()) whole.back() += between(1, std::min<std::int64_t>(shape.back() / 2 + 1, 8));
    const std::size_t stepped = index_below(shape.size());
    const std::int64_t step = one_of({1, 1, 1, 2, 3});
    whole[stepped] = std::max(whole[stepped], shape[stepped] * step);
    Sizes strides = byte_strides(whole);
    strides[stepped] *= step;
    return buffer_copy("slice", shape, "byte_strides " + text(strides), {strides, {}}, shape,
                       strides);
  }

  // Whole tiles, with as many rows in a 32-bit word as fit.
  DrawnCase tiled() {
    const std::int64_t across = log_between(1, std::min<std::int64_t>(rest(1024), 64));
    const std::int64_t down = rest(1024 * across);
    const std::int64_t word_rows = std::max<std::int64_t>(4 / element_bytes_, 1);
    sm::BufferFormat format;
    format.tiles = {{8, 128}, {word_rows, 1}};
    const Sizes counts = {down, 8 / word_rows, word_rows, across, 128};
    return buffer_copy("tiled", {8 * down, 128 * across},
                       "T(8,128)(" + std::to_string(word_rows) + ",1)", format, counts,
                       byte_strides(counts, {2, 4, 1, 3, 0}));
  }

  // The shards have no padding, and share one allocation.
  DrawnCase sharded(const std::string& kind, const Sizes& shape, const Sizes& grid) {
    const bool scatters = coin();
    const Direction direction = scatters ? Direction::kScatter : Direction::kGather;
    const sm::Layout layout = Workload{"", shape, grid}.layout();
    const Sizes host_strides = byte_strides(shape);
    std::vector<PlainLoop> loops;
    std::vector<sm::ByteRange> ranges;
    std::int64_t end_bytes = 0;
    for (const sm::Shard& shard : layout.shards()) {
      const Sizes extent(shard.box.extent.begin(), shard.box.extent.end());
      ranges.push_back({end_bytes, product(extent) * element_bytes_});
      if (shard.box.empty()) continue;
      const std::int64_t host_offset_bytes = std::inner_product(
          host_strides.begin(), host_strides.end(), shard.box.offset.begin(), std::int64_t{0});
      loops.push_back(loop_between(extent, host_strides, byte_strides(extent), scatters,
                                   host_offset_bytes, end_bytes));
      end_bytes += malloc_pitch_bytes(ranges.back().size_bytes);
    }
    DrawnCase drawn =
        start_case(kind, shape, name_of(direction) + (", cut " + text(grid)), end_bytes, scatters);
    drawn.loops = std::move(loops);
    drawn.bind = [=, element = sm::Element::bytes(element_bytes_)](sm::Bytes source,
                                                                   sm::Bytes target) {
      std::vector<sm::Bytes> shards;
      shards.reserve(ranges.size());
      for (const sm::ByteRange range : ranges) {
        shards.emplace_back((scatters ? target : source).data() + range.offset_bytes,
                            range.size_bytes);
      }
      sm::HostOptions options;
      options.shards.padded = false;
      const sm::Plan plan = plan_host_copy(layout, direction, element, options);
      return scatters ? running(plan, {source}, shards) : running(plan, shards, {target});
    };
    return drawn;
  }

  DrawnCase column_shards() {
    const std::int64_t count = one_of({2, 3, 4, 8, 8, 16});
    const std::int64_t width = log_between(1, std::min<std::int64_t>(rest(4 * count), 2048));
    const std::int64_t columns = count * width + (coin() ? between(1, count - 1) : 0);
    return sharded("column_shards", {rest(columns), columns}, {1, count});
  }

  DrawnCase grid_shards() {
    const Sizes shape = draw_shape(between(2, 4));
    Sizes grid(shape.size(), 1);
    for (std::int64_t cuts = between(1, 4); cuts > 0; --cuts) {
      const std::size_t dim = index_below(shape.size());
      if (2 * grid[dim] <= shape[dim]) grid[dim] *= 2;
    }
    return sharded("grid_shards", shape, grid);
  }

  std::mt19937_64 random_;
  std::uint64_t number_;
  std::int64_t element_bytes_;
  std::int64_t wanted_count_;
};

}  // namespace bench
