// SPDX-License-Identifier: Apache-2.0
// One drawn case of rows by id, beside the kit's reference for the whole tensor. The tests and the
// fuzzer share it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <shardmath/testing.hpp>
#include <string>
#include <vector>

namespace test {

class RowCase {
 public:
  explicit RowCase(shardmath::testing::Choices& choices) : layout_(draw_layout(choices)) {
    element_bytes_ = choices.pick<std::int64_t>({1, 2, 4, 12});
    formats_.padded = !choices.chance(30);
    if (choices.chance(30) && !layout_.shards().empty() && !layout_.shards()[0].flat_range()) {
      shardmath::BufferFormat& column_major = formats_.formats.emplace_back();
      for (std::size_t dim = 0; dim < layout_.rank(); ++dim) {
        column_major.minor_to_major.push_back(static_cast<std::int64_t>(dim));
      }
    }
    const std::int64_t row_count = layout_.shape()[0];
    for (std::int64_t i = row_count > 0 ? choices.integer(0, 80) : 0; i > 0; --i) {
      ids_.push_back(choices.integer(0, row_count - 1));
    }
    row_bytes_ = static_cast<std::size_t>(
        element_bytes_ * shardmath::element_count(layout_.shape().subspan(1, layout_.rank() - 1)));
  }

  // Empty if all is right.
  std::string find_fault() const {
    const auto plan = shardmath::plan_rows(layout_, element(), {formats_});
    if (!plan.ok()) return to_string(plan.error());
    Buffer tensor = pattern(static_cast<std::size_t>(layout_.shape()[0]) * row_bytes_, 1);
    std::vector<Buffer> shards = shards_of(tensor);
    const std::vector<shardmath::Bytes> list(shards.begin(), shards.end());

    Buffer expected;
    for (const std::int64_t id : ids_)
      expected.insert(expected.end(), row(tensor, id), row(tensor, id + 1));
    Buffer host(expected.size());
    if (!plan->gather(ids_, list, host).ok() || host != expected) return "the gather is wrong";
    if (!routes_are_right(plan->route_gather(ids_).value(), /*is_gather=*/true))
      return "route_gather is wrong";

    host = pattern(host.size(), 2);
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      std::copy_n(row(host, static_cast<std::int64_t>(i)), row_bytes_, row(tensor, ids_[i]));
    }
    const std::vector<std::int32_t> narrow_ids(ids_.begin(), ids_.end());
    if (!plan->scatter(narrow_ids, host, list).ok() || shards != shards_of(tensor))
      return "the scatter is wrong";
    return routes_are_right(plan->route_scatter(ids_).value(), /*is_gather=*/false)
               ? ""
               : "route_scatter is wrong";
  }

 private:
  using Buffer = std::vector<std::byte>;

  static shardmath::Layout draw_layout(shardmath::testing::Choices& choices) {
    shardmath::testing::RandomOptions options;
    options.min_rank = 1;
    options.allow_holes = options.allow_flat_ranges = options.allow_cut_overlaps = true;
    return random_layout(choices, options);
  }

  static Buffer pattern(std::size_t size_bytes, std::size_t salt) {
    Buffer buffer(size_bytes);
    for (std::size_t i = 0; i < size_bytes; ++i)
      buffer[i] = static_cast<std::byte>((i + salt) * 2654435761U >> 13);
    return buffer;
  }

  shardmath::Element element() const { return shardmath::Element::bytes(element_bytes_); }

  Buffer::iterator row(Buffer& buffer, std::int64_t number) const {
    return buffer.begin() +
           static_cast<std::ptrdiff_t>(number * static_cast<std::int64_t>(row_bytes_));
  }

  // Their padding holds a pattern, which a scatter must keep.
  std::vector<Buffer> shards_of(const Buffer& tensor) const {
    std::vector<Buffer> shards;
    shards.reserve(layout_.shards().size());
    for (std::size_t i = 0; i < layout_.shards().size(); ++i) {
      shards.push_back(
          pattern(shardmath::testing::reference_shard_bytes(layout_, element(), i, formats_), 3));
    }
    shardmath::ScatterOptions options;
    options.shards = formats_;
    options.padding = shardmath::Padding::keep();
    shardmath::testing::reference_scatter(
        layout_, element(), tensor, std::vector<shardmath::Bytes>(shards.begin(), shards.end()),
        options);
    return shards;
  }

  // A gather takes each element of each position once. A scatter gives the last of equal ids to
  // every piece that holds its row.
  bool routes_are_right(const std::vector<shardmath::ShardRows>& routes, bool is_gather) const {
    std::vector<std::int64_t> moved(ids_.size());
    for (const shardmath::ShardRows& rows : routes) {
      const shardmath::Piece piece = layout_.shards()[rows.shard].piece(rows.piece);
      for (std::size_t i = 0; i < rows.positions.size(); ++i) {
        const auto position = static_cast<std::size_t>(rows.positions[i]);
        const std::int64_t in_piece = rows.local_rows[i] - piece.buffer_offset[0];
        if (in_piece < 0 || in_piece >= piece.box.extent[0] ||
            piece.box.offset[0] + in_piece != ids_[position])
          return false;
        moved[position] +=
            is_gather ? element_bytes_ * element_count(piece.box.extent) / piece.box.extent[0] : 1;
      }
    }
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      const bool is_last =
          std::count(ids_.begin() + static_cast<std::ptrdiff_t>(i), ids_.end(), ids_[i]) == 1;
      const std::int64_t written = is_last ? count_holders(ids_[i]) : 0;
      if (moved[i] != (is_gather ? static_cast<std::int64_t>(row_bytes_) : written)) return false;
    }
    return true;
  }

  std::int64_t count_holders(std::int64_t id) const {
    std::int64_t count = 0;
    for (const shardmath::Shard& shard : layout_.shards()) {
      for (std::size_t i = 0; i < shard.piece_count(); ++i) {
        if (shard.piece(i).box.offset[0] <= id && id < shard.piece(i).box.end(0)) ++count;
      }
    }
    return count;
  }

  shardmath::Layout layout_;
  std::int64_t element_bytes_ = 1;
  shardmath::ShardFormats formats_;
  std::vector<std::int64_t> ids_;
  std::size_t row_bytes_ = 0;
};

}  // namespace test
