// SPDX-License-Identifier: Apache-2.0
// Matrices whose shards are tiled or converted, their buffers, and a reference by XLA's rules.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "tensor.hpp"

namespace bench {

using Tiles = std::vector<std::vector<std::int64_t>>;

// Cut 2 x 4. Only f32 on the host with bf16 in the shards converts.
struct TiledWorkload {
  std::string name;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t host_bits;  // that an element takes there
  std::int64_t shard_bits;
  Tiles tiles;

  bool converts() const { return host_bits == 32 && shard_bits == 16; }
  std::int64_t host_bytes() const { return (rows * columns * host_bits + 7) / 8; }
};

// Neither the shards nor their tiles divide evenly. `size_bytes` is 256 MiB, or that divided by a
// power of four.
inline std::vector<TiledWorkload> tiled_workloads(std::int64_t size_bytes = kFullBytes) {
  std::int64_t side = 8192;
  while (side * side * 4 > size_bytes) side /= 2;
  const auto rows = [side](std::int64_t factor) { return side * factor - 3; };
  const auto columns = [side](std::int64_t factor) { return side * factor - 13; };
  const Tiles faces = {{32, 32}, {16, 16}};
  const Tiles nibbles = {{8, 128}, {8, 1}};
  return {
      {"f32", rows(1), columns(1), 32, 32, {{8, 128}}},
      {"bf16", rows(1), columns(2), 16, 16, {{8, 128}, {2, 1}}},
      {"s8", rows(2), columns(2), 8, 8, {{32, 128}, {4, 1}}},
      {"bf16_faces", rows(1), columns(2), 16, 16, faces},
      // With an odd width every other row of the host starts inside a byte.
      {"s4_packed_odd", rows(2), columns(4), 4, 4, nibbles},
      {"s4_packed_even", rows(2), columns(4) + 3, 4, 4, nibbles},
      {"s4_from_bytes", rows(2), columns(2), 8, 4, nibbles},
      {"f32_to_bf16_dense", rows(1), columns(1), 32, 16, {}},
      {"f32_to_bf16_faces", rows(1), columns(1), 32, 16, faces},
  };
}

struct Slot {
  std::int64_t index = 0;
  std::int64_t count = 1;  // in the whole buffer
};

inline Slot find_slot(std::vector<std::int64_t> shape, std::vector<std::int64_t> index,
                      const Tiles& tiles) {
  for (const std::vector<std::int64_t>& tile : tiles) {
    std::size_t dim = shape.size() - tile.size();
    for (const std::int64_t size : tile) {
      shape.push_back(size);
      index.push_back(index[dim] % size);
      shape[dim] = (shape[dim] + size - 1) / size;
      index[dim++] /= size;
    }
  }
  Slot slot;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    slot = {slot.index * shape[dim] + index[dim], slot.count * shape[dim]};
  }
  return slot;
}

// The source is filled, the target zero. Either can hold a flat copy of the host's bytes. The
// host's memory has rows to spare, for peers that can only read whole tiles.
class TiledTensor {
 public:
  TiledTensor(const TiledWorkload& workload, Direction direction)
      : workload_(workload),
        direction_(direction),
        layout_(Workload{"", {workload.rows, workload.columns}, {2, 4}}.layout()),
        shard_shape_{(workload.rows + 1) / 2, (workload.columns + 3) / 4} {
    const std::int64_t shard_bytes = slot_of(0, 0).count * workload.shard_bits / 8;
    const std::int64_t pitch_bytes = malloc_pitch_bytes(shard_bytes);
    host_ = make_buffer(workload.host_bytes() + 64 * 4 * workload.columns, !gathers());
    shard_memory_ = make_buffer(std::max(8 * pitch_bytes, workload.host_bytes()), gathers());
    for (std::int64_t i = 0; i < 8; ++i) {
      shards_.emplace_back(shard_memory_.data() + i * pitch_bytes, shard_bytes);
    }
  }

  sm::ConstBytes source() const { return gathers() ? shard_memory_ : host_; }
  sm::Bytes target() { return gathers() ? host_ : shard_memory_; }

  sm::Bytes host_memory() { return host_; }
  const std::vector<sm::Bytes>& shards() const { return shards_; }
  const sm::Layout& layout() const { return layout_; }
  bool gathers() const { return direction_ == Direction::kGather; }

  Work bind(const sm::CopyOptions& copy_options = {}) {
    sm::HostOptions options;
    options.copy = copy_options;
    options.host.one_element_per_byte = workload_.host_bits == 8 && workload_.shard_bits == 4;
    options.shards.formats.emplace_back().tiles = workload_.tiles;
    const sm::Plan plan = plan_host_copy(layout_, direction_, element(), options);
    const sm::Bytes host{host_.data(), workload_.host_bytes()};
    return gathers() ? running(plan, shards_, {host}) : running(plan, {host}, shards_);
  }

  // Whether each element of the target is the source's.
  bool is_right() const {
    std::vector<std::int64_t> column_slots;
    column_slots.reserve(static_cast<std::size_t>(shard_shape_[1]));
    for (std::int64_t column = 0; column < shard_shape_[1]; ++column) {
      column_slots.push_back(slot_of(0, column).index);
    }
    bool agree = true;
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      const sm::Box& box = layout_.shards()[i].box;
      for (std::int64_t row = 0; row < box.extent[0]; ++row) {
        const std::int64_t row_slot = slot_of(row, 0).index;
        const std::int64_t first = (box.offset[0] + row) * workload_.columns + box.offset[1];
        for (std::int64_t column = 0; column < box.extent[1]; ++column) {
          const std::int64_t slot = row_slot + column_slots[static_cast<std::size_t>(column)];
          agree &= are_equal(load(host_.data(), first + column, workload_.host_bits),
                             load(shards_[i].data(), slot, workload_.shard_bits));
        }
      }
    }
    return agree;
  }

 private:
  sm::ElementOrConversion element() const {
    if (!workload_.converts()) return sm::Element::bits(workload_.shard_bits);
    if (gathers()) return {sm::DType::kBF16, sm::DType::kF32};
    return {sm::DType::kF32, sm::DType::kBF16};
  }

  Slot slot_of(std::int64_t row, std::int64_t column) const {
    return find_slot(shard_shape_, {row, column}, workload_.tiles);
  }

  template <class T>
  static std::uint32_t load_as(const std::byte* data, std::int64_t index) {
    T value;
    std::memcpy(&value, data + index * std::int64_t{sizeof value}, sizeof value);
    return value;
  }

  static std::uint32_t load(const std::byte* data, std::int64_t index, std::int64_t bits) {
    if (bits == 4) return load_as<std::uint8_t>(data, index >> 1) >> (index & 1) * 4 & 15;
    if (bits == 8) return load_as<std::uint8_t>(data, index);
    return bits == 16 ? load_as<std::uint16_t>(data, index) : load_as<std::uint32_t>(data, index);
  }

  bool are_equal(std::uint32_t in_host, std::uint32_t in_shard) const {
    if (!workload_.converts()) {
      return (workload_.shard_bits == 4 && !gathers() ? in_host & 15 : in_host) == in_shard;
    }
    const auto is_nan = [](std::uint32_t f32) { return (f32 & 0x7fffffff) > 0x7f800000; };
    if (is_nan(in_host) || is_nan(in_shard << 16)) return is_nan(in_host) && is_nan(in_shard << 16);
    if (gathers()) return in_host == in_shard << 16;
    return (in_host + 0x7fff + (in_host >> 16 & 1)) >> 16 == in_shard;
  }

  TiledWorkload workload_;
  Direction direction_;
  sm::Layout layout_;
  std::vector<std::int64_t> shard_shape_;
  Buffer host_;
  Buffer shard_memory_;
  std::vector<sm::Bytes> shards_;
};

}  // namespace bench
