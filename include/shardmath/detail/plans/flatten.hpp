// SPDX-License-Identifier: Apache-2.0
// Writes descriptors out as a flat list of addresses and sizes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "shardmath/detail/plans/descriptor_list.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// A member's descriptors are stored once, however many tensors it has.
struct DescribedMember {
  Vector<Descriptor> items;
  std::size_t first_item;  // in the whole range
  Tensor first_tensor;
  std::size_t repeats;
  std::size_t source_count;  // buffers of one tensor
  std::size_t target_count;

  std::size_t end_item() const { return first_item + repeats * items.size(); }
};

struct Described {
  ObjectVector<DescribedMember> moves;
  ObjectVector<DescribedMember> fills;
  Tensor totals;

  // Of the fills: after how many bytes their value repeats, or 0 if there are none, and whether all
  // write the same bytes.
  std::int64_t fill_period_bytes = 0;
  std::size_t fill_hash = 0;
  bool has_one_fill = true;
};

inline void note_fills(const CopyList& list, Described& described) {
  Hasher value;
  for (const std::byte byte : list.fill_value) value.add(byte);
  for (const Copy& copy : list.copies) {
    if (copy.operation != Operation::kFill) continue;
    const bool is_packed = copy.target.is_packed && !list.fill_value.empty();
    const std::size_t hash = Hasher(value).add(is_packed ? copy.target.element_stride : 0).value();
    if (described.fill_period_bytes > 0 && hash != described.fill_hash) {
      described.has_one_fill = false;
    }
    described.fill_hash = hash;
    described.fill_period_bytes = larger<std::int64_t>(to_int64(list.fill_value.size()), 1);
  }
}

class Flattener {
 public:
  Flattener(const Described& described, bool is_padding_only, const FlattenOptions& options)
      : described_(described), options_(options) {
    if (!is_padding_only) moves_ = described.moves;
    if (is_padding_only || options.fill) fills_ = described.fills;
  }

  Result<std::size_t> size() const {
    if (options_.max_size_bytes <= 0) {
      return invalid("max_size_bytes is ", options_.max_size_bytes, "; it must be positive");
    }
    if (options_.fill && fill_step_bytes() <= 0) {
      return invalid("the fill of ", options_.fill->size_bytes, " bytes and max_size_bytes of ",
                     options_.max_size_bytes, " must each hold a padding value of ",
                     fill_period_bytes(), " bytes");
    }
    const std::int64_t total = checked_add(count_entries(moves_, options_.max_size_bytes),
                                           count_entries(fills_, fill_step_bytes()));
    if (total >= 0 && holds_bytes(PTRDIFF_MAX / 8, total)) return to_size(total);
    return fail(ErrorCode::kLimitExceeded, "the flat list is too long to address");
  }

  Result<std::size_t> write(Span<std::uint64_t> source_bases, Span<std::uint64_t> target_bases,
                            const DescriptorArrays& flat) {
    Result<std::size_t> count = size();
    SHARDMATH_TRY(count);
    SHARDMATH_TRY(check_fill());
    const Tensor& totals = described_.totals;
    if (source_bases.size() != totals.first_source || target_bases.size() != totals.first_target) {
      return fail(ErrorCode::kBufferMismatch, source_bases.size(), " source bases and ",
                  target_bases.size(), " target bases were given for ", totals.first_source,
                  " and ", totals.first_target, " buffers");
    }
    const bool has_arrays = flat.source_addresses != nullptr && flat.target_addresses != nullptr &&
                            flat.sizes_bytes != nullptr;
    if (*count > (has_arrays ? flat.capacity : 0)) {
      return fail(ErrorCode::kBufferMismatch, "the flat list has ", *count,
                  " entries, but the arrays have room for ", has_arrays ? flat.capacity : 0);
    }

    flat_ = flat;
    for (const DescribedMember& member : moves_) {
      write_member(member, source_bases.data() + member.first_tensor.first_source,
                   target_bases.data() + member.first_tensor.first_target);
    }
    for (const DescribedMember& member : fills_) {
      write_member(member, nullptr, target_bases.data() + member.first_tensor.first_target);
    }
    return count;
  }

 private:
  // Entries [first, end) of the first tensor, which are all between the same two buffers.
  struct Stretch {
    std::size_t first;
    std::size_t end;
    std::size_t source;
    std::size_t target;
  };

  std::int64_t fill_period_bytes() const {
    return larger<std::int64_t>(described_.fill_period_bytes, 1);
  }

  // Every entry of a fill starts where the fill source does, so it holds whole padding values.
  std::int64_t fill_step_bytes() const {
    if (!options_.fill) return options_.max_size_bytes;
    const std::int64_t most = smaller(options_.max_size_bytes, options_.fill->size_bytes);
    return most - most % fill_period_bytes();
  }

  Result<void> check_fill() const {
    if (described_.fill_period_bytes == 0) return {};
    if (!options_.fill) {
      return invalid(
          "the targets have padding, and a flat list needs somewhere to copy it from: set "
          "FlattenOptions::fill to memory that holds the padding value, or plan with "
          "Padding::keep()");
    }
    if (described_.has_one_fill) return {};
    return fail(ErrorCode::kUnsupported,
                "the targets' padding has several values, which one fill cannot supply; flatten "
                "each plan alone");
  }

  static std::int64_t count_entries(Span<DescribedMember> members, std::int64_t most_bytes) {
    std::int64_t total = 0;
    for (const DescribedMember& member : members) {
      std::int64_t count = 0;
      for (const Descriptor& item : member.items) {
        const bool is_cut = item.size_bytes > most_bytes;
        count = saturating_add(count,
                               item.count * (is_cut ? ceil_div(item.size_bytes, most_bytes) : 1));
      }
      total = checked_add(total, checked_multiply(count, to_int64(member.repeats)));
    }
    return total;
  }

  // Works out the first tensor's entries. The others differ only in their bases. `sources` is null
  // for padding.
  void write_member(const DescribedMember& member, const std::uint64_t* sources,
                    const std::uint64_t* targets) {
    Vector<Stretch> stretches;
    for (const Descriptor& item : member.items) {
      const std::size_t source = sources != nullptr ? item.source_shard : kFillShard;
      if (stretches.empty() || stretches.back().source != source ||
          stretches.back().target != item.target_shard) {
        stretches.push_back({next_, next_, source, item.target_shard});
      }
      write_runs(item, sources, targets[item.target_shard]);
      stretches.back().end = next_;
    }
    for (const Stretch& stretch : stretches) write_shards(stretch, stretch.first);

    for (std::size_t repeat = 1; repeat < member.repeats; ++repeat) {
      for (const Stretch& stretch : stretches) {
        const std::size_t count = stretch.end - stretch.first;
        shift(flat_.source_addresses, stretch.first, next_, count,
              sources == nullptr ? 0
                                 : sources[repeat * member.source_count + stretch.source] -
                                       sources[stretch.source]);
        shift(flat_.target_addresses, stretch.first, next_, count,
              targets[repeat * member.target_count + stretch.target] - targets[stretch.target]);
        std::copy_n(flat_.sizes_bytes + stretch.first, count, flat_.sizes_bytes + next_);
        write_shards(stretch, next_);
        next_ += count;
      }
    }
  }

  void write_runs(const Descriptor item, const std::uint64_t* sources, std::uint64_t target) {
    // Copies, which the compiler knows that the stores below cannot change.
    const DescriptorArrays flat = flat_;
    const bool is_fill = sources == nullptr;
    const std::int64_t most_bytes = is_fill ? fill_step_bytes() : options_.max_size_bytes;
    const std::uint64_t source = is_fill ? options_.fill->address : sources[item.source_shard];
    std::size_t next = next_;
    for (std::int64_t run = 0; run < item.count; ++run) {
      const std::int64_t from = item.source_offset_bytes + run * item.source_stride_bytes;
      const std::int64_t to = item.target_offset_bytes + run * item.target_stride_bytes;
      for (std::int64_t done = 0, size = 0; done < item.size_bytes; done += size, ++next) {
        size = smaller(most_bytes, item.size_bytes - done);
        flat.source_addresses[next] =
            source + static_cast<std::uint64_t>(is_fill ? 0 : from + done);
        flat.target_addresses[next] = target + static_cast<std::uint64_t>(to + done);
        flat.sizes_bytes[next] = static_cast<std::uint64_t>(size);
      }
    }
    next_ = next;
  }

  void write_shards(const Stretch& stretch, std::size_t first) const {
    const std::size_t count = stretch.end - stretch.first;
    if (flat_.source_shards != nullptr) {
      std::fill_n(flat_.source_shards + first, count, stretch.source);
    }
    if (flat_.target_shards != nullptr) {
      std::fill_n(flat_.target_shards + first, count, stretch.target);
    }
  }

  static void shift(std::uint64_t* values, std::size_t from, std::size_t to, std::size_t count,
                    std::uint64_t by) {
    std::size_t i = 0;
    // Loaded before any is stored, so that the compiler can use vectors.
    for (; i + 4 <= count; i += 4) {
      const std::uint64_t four[] = {values[from + i] + by, values[from + i + 1] + by,
                                    values[from + i + 2] + by, values[from + i + 3] + by};
      std::memcpy(values + to + i, four, sizeof(four));
    }
    for (; i < count; ++i) values[to + i] = values[from + i] + by;
  }

  const Described& described_;
  const FlattenOptions& options_;
  Span<DescribedMember> moves_;
  Span<DescribedMember> fills_;
  DescriptorArrays flat_;
  std::size_t next_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
