// SPDX-License-Identifier: Apache-2.0
// A workload's buffers, and the plain loop that both checks a result and serves as a baseline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "timing.hpp"
#include "workloads.hpp"

namespace bench {

enum class Direction { kGather, kScatter };

inline const char* name_of(Direction direction) {
  return direction == Direction::kGather ? "gather" : "scatter";
}

// A gather or a scatter, as a plan from sources to targets. A conversion goes the same way.
inline sm::Plan plan_host_copy(const sm::Layout& layout, Direction direction,
                               const sm::ElementOrConversion& element,
                               const sm::HostOptions& options) {
  if (direction == Direction::kGather) return sm::plan_gather(layout, element, {options}).value();
  return sm::plan_scatter(layout, element, {options, {}}).value();
}

// Runs the plan on these buffers, whose bytes must outlive the work.
inline Work running(const sm::Plan& plan, const std::vector<sm::Bytes>& sources,
                    const std::vector<sm::Bytes>& targets, sm::Executor* executor = nullptr) {
  return [=] { plan.run(sources, targets, {executor}).value(); };
}

// Ordinary heap memory, with its pages touched.
using Buffer = std::vector<std::byte>;

// No two words are equal, so a misplaced run shows.
inline Buffer patterned_buffer(std::int64_t size_bytes) {
  Buffer buffer(static_cast<std::size_t>(size_bytes));
  for (std::size_t at = 0; at + 8 <= buffer.size(); at += 8) {
    const std::uint64_t word = (at + 1) * 0x9e3779b97f4a7c15U;
    std::memcpy(&buffer[at], &word, 8);
  }
  return buffer;
}

inline Buffer make_buffer(std::int64_t size_bytes, bool is_source) {
  return is_source ? patterned_buffer(size_bytes) : Buffer(static_cast<std::size_t>(size_bytes));
}

// How far apart malloc puts buffers of this size. Large ones all start at the same offset in a
// page, which is the worst case for caches.
inline std::int64_t malloc_pitch_bytes(std::int64_t size_bytes) {
  const std::int64_t unit_bytes = size_bytes >= 128 * kKiB ? 4 * kKiB : 16;
  return (size_bytes / unit_bytes + 1) * unit_bytes;
}

// Calls visit(shard, shard_offset, host_offset, count), in elements, for each contiguous run of
// each shard in turn.
template <class Visit>
void for_each_row(const sm::Layout& layout, bool is_column_major, Visit visit) {
  const std::size_t rank = layout.rank();
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    const sm::Shard& shard = layout.shards()[i];
    if (shard.box.empty()) continue;
    std::vector<std::int64_t> host_strides(rank, 1);
    std::vector<std::int64_t> shard_strides(rank, 1);
    std::int64_t host_offset = shard.box.offset[rank - 1];
    for (std::size_t dim = rank - 1; dim-- > 0;) {
      host_strides[dim] = host_strides[dim + 1] * layout.shape()[dim + 1];
      shard_strides[dim] = shard_strides[dim + 1] * shard.buffer_shape[dim + 1];
      host_offset += shard.box.offset[dim] * host_strides[dim];
    }
    if (is_column_major) shard_strides = {1, shard.buffer_shape[0]};

    std::size_t outer = rank;
    std::int64_t count = 1;
    while (outer > 0 && host_strides[outer - 1] == count && shard_strides[outer - 1] == count) {
      count *= shard.box.extent[--outer];
    }
    std::vector<std::int64_t> index(rank, 0);
    for (std::int64_t shard_offset = 0;;) {
      visit(i, shard_offset, host_offset, count);
      std::size_t dim = outer;
      for (; dim > 0 && ++index[dim - 1] == shard.box.extent[dim - 1]; index[--dim] = 0) {
        host_offset -= (index[dim - 1] - 1) * host_strides[dim - 1];
        shard_offset -= (index[dim - 1] - 1) * shard_strides[dim - 1];
      }
      if (dim == 0) break;
      host_offset += host_strides[dim - 1];
      shard_offset += shard_strides[dim - 1];
    }
  }
}

// A host buffer and its shards. The source is filled, the target zero. The shards share one
// allocation, so that a flat copy can use the same memory.
class Tensor {
 public:
  Tensor(const Workload& workload, Direction direction)
      : layout(workload.layout()), workload_(workload), gathers_(direction == Direction::kGather) {
    host = make_buffer(workload.payload_bytes(), !gathers_);
    const std::int64_t shard_bytes =
        workload.element.bytes_for(sm::element_count(layout.shards()[0].buffer_shape));
    const std::int64_t pitch_bytes = malloc_pitch_bytes(shard_bytes);
    const auto shard_count = static_cast<std::int64_t>(layout.shards().size());
    shard_memory = make_buffer(shard_count * pitch_bytes, gathers_);
    for (std::int64_t i = 0; i < shard_count; ++i) {
      shards.emplace_back(shard_memory.data() + i * pitch_bytes, shard_bytes);
    }
  }

  sm::ConstBytes source() const { return gathers_ ? shard_memory : host; }
  sm::Bytes target() { return gathers_ ? host : shard_memory; }

  std::vector<sm::Bytes> sources() { return gathers_ ? shards : std::vector<sm::Bytes>{host}; }
  std::vector<sm::Bytes> targets() { return gathers_ ? std::vector<sm::Bytes>{host} : shards; }

  sm::Plan plan(const sm::CopyOptions& copy_options = {}) const {
    sm::HostOptions options = workload_.options();
    options.copy = copy_options;
    return plan_host_copy(layout, gathers_ ? Direction::kGather : Direction::kScatter,
                          workload_.element, options);
  }

  Work bind(const sm::CopyOptions& copy_options = {}, sm::Executor* executor = nullptr) {
    return running(plan(copy_options), sources(), targets(), executor);
  }

  // What users write by hand: one memcpy for each row of each shard. It leaves padding alone.
  void run_row_loop() {
    const std::int64_t size = workload_.element.size();
    for_each_row(
        layout, workload_.has_column_major_shards,
        [&](std::size_t shard, std::int64_t in_shard, std::int64_t in_host, std::int64_t count) {
          std::byte* const part = shards[shard].data() + in_shard * size;
          std::byte* const whole = host.data() + in_host * size;
          std::memcpy(gathers_ ? whole : part, gathers_ ? part : whole,
                      static_cast<std::size_t>(count * size));
        });
  }

  // Exits unless each element is the same in the host buffer and in its shard.
  void verify() const {
    bool agree = true;
    for_each_row(
        layout, workload_.has_column_major_shards,
        [&](std::size_t shard, std::int64_t in_shard, std::int64_t in_host, std::int64_t count) {
          agree &= are_equal(shards[shard].data(), in_shard, in_host, count);
        });
    require(agree, workload_.name + ": the host buffer and the shards differ");
  }

  sm::Layout layout;
  Buffer host;
  Buffer shard_memory;
  std::vector<sm::Bytes> shards;

 private:
  bool are_equal(const std::byte* shard, std::int64_t in_shard, std::int64_t in_host,
                 std::int64_t count) const {
    const std::int64_t size = workload_.element.size();
    if (!workload_.element.is_packed()) {
      return std::memcmp(shard + in_shard * size, host.data() + in_host * size,
                         static_cast<std::size_t>(count * size)) == 0;
    }
    const auto value = [size](const std::byte* data, std::int64_t index) {
      return data[index * size / 8] >> (index * size % 8) << (8 - size);
    };
    while (count > 0 && value(shard, in_shard++) == value(host.data(), in_host++)) --count;
    return count == 0;
  }

  Workload workload_;
  bool gathers_;
};

}  // namespace bench
