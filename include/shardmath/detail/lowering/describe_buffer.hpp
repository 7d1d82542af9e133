// SPDX-License-Identifier: Apache-2.0
// From a BufferFormat to an Addressing. No other planning code knows what a format's fields mean.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/lowering/addressing.hpp"
#include "shardmath/detail/lowering/footprint.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/tile_check.hpp"
#include "shardmath/values/buffer_format.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline bool is_permutation_of_dims(DimsView order, std::size_t rank) {
  std::uint32_t seen = 0;
  for (const std::int64_t dim : order) {
    if (dim >= 0 && dim < to_int64(rank)) seen |= 1U << dim;
  }
  return order.size() == rank && seen + 1 == 1U << rank;
}

// One digit for each dim. `strides` are in units.
inline void set_strides(Addressing& addressing, DimsView shape, DimsView strides) {
  const std::size_t rank = addressing.rank = shape.size();
  for (std::size_t dim = 0; dim <= rank; ++dim) {
    addressing.digit_starts[dim] = static_cast<std::uint8_t>(dim);
    addressing.digits[dim] = dim < rank ? Digit{shape[dim], strides[dim]} : Digit{1, 0};
    if (dim < rank) addressing.data_shape[dim] = addressing.padded_shape[dim] = shape[dim];
  }
  addressing.digit_starts[rank + 1] = static_cast<std::uint8_t>(rank + 1);
}

// Applies XLA's rules to an addressing of one digit for each dim: each tile splits the fastest
// entries of the list of dims, and adds its own sizes to that list. Their product fits in 62 bits.
SHARDMATH_DETAIL_NOINLINE inline void split_into_tiles(Addressing& addressing,
                                                       const BufferFormat& format) {
  struct Entry {
    std::size_t dim;
    std::int64_t place;  // how many indices one step spans
    Digit digit;
  };
  const std::size_t rank = addressing.rank;
  Vector<Entry> list;  // fastest first
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t dim =
        format.minor_to_major.empty() ? rank - 1 - i : to_size(format.minor_to_major[i]);
    list.push_back({dim, 1, addressing.digits[dim]});
  }
  for (const std::vector<std::int64_t>& tile : format.tiles) {
    while (list.size() < tile.size()) list.push_back({rank, 1, {1, 0}});
    Vector<Entry> inner;
    for (std::size_t i = 0; i < tile.size(); ++i) {
      const std::int64_t size = tile[tile.size() - 1 - i];
      inner.push_back({list[i].dim, list[i].place, {size, 0}});
      list[i].digit.count = ceil_div(list[i].digit.count, size);
      list[i].place *= size;
    }
    inner.append(list);
    list = inner;
  }
  std::int64_t size = addressing.slot.size();
  for (Entry& entry : list) {
    entry.digit.stride = size;
    size *= entry.digit.count;
  }
  addressing.tail_begin = size;

  // Within a dim, the entry that was never split off stays last.
  list.push_back({rank, kMaxBytes, {1, 0}});
  sort_by(list.data(), list.size(), [](const Entry& a, const Entry& b) {
    return a.dim != b.dim ? a.dim < b.dim : a.place < b.place;
  });
  std::uint8_t count = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Entry& entry = list[i];
    const bool is_last = i + 1 == list.size() || list[i + 1].dim != entry.dim;
    if (i == 0 || list[i - 1].dim != entry.dim) addressing.digit_starts[entry.dim] = count;
    if (entry.digit.count == 1 && !is_last) continue;
    Digit* const below =
        count > addressing.digit_starts[entry.dim] ? &addressing.digits[count - 1] : nullptr;
    if (below != nullptr && below->count * below->stride == entry.digit.stride) {
      below->count *= entry.digit.count;
    } else {
      addressing.digits[count++] = entry.digit;
    }
  }
  addressing.digit_starts[rank + 1] = count;
  for (std::size_t dim = 0; dim < rank; ++dim) {
    addressing.padded_shape[dim] = addressing.capacity(dim);
  }
}

// One digit for each dim, with no gaps. `order` has the fastest dim first, or is empty for
// row-major. Returns the size in units, or kOverflow.
SHARDMATH_DETAIL_NOINLINE inline std::int64_t set_dense_strides(Addressing& addressing,
                                                                DimsView shape, DimsView order) {
  const std::size_t rank = shape.size();
  std::int64_t size = element_count(shape) == 0 ? 0 : checked_add(addressing.slot.size(), 0);
  set_strides(addressing, shape, zeros(rank));
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t dim = order.empty() ? rank - 1 - i : to_size(order[i]);
    addressing.digits[dim].stride = size;
    size = checked_multiply(size, shape[dim]);
  }
  addressing.tail_begin = size;
  return size;
}

// `size` is in units, or kOverflow.
inline Result<void> set_size(Addressing& addressing, std::int64_t size, DimsView shape,
                             std::string_view what) {
  const Element slot = addressing.slot;
  if (size == kOverflow) {
    const char* const unit = slot.is_packed() ? " bits" : " bytes";
    return fail(ErrorCode::kLimitExceeded, what, " of shape ", shape, " and elements of ",
                slot.size(), unit, " takes more than 2^62", unit);
  }
  addressing.tail_end = size;
  addressing.size_bytes = slot.is_packed() ? ceil_div(size, 8) : size;
  return {};
}

// As describe_buffer with the default format.
inline Result<void> describe_row_major(Addressing& addressing, DimsView shape, Element element,
                                       std::string_view what) {
  addressing.slot = element;
  addressing.origin = 0;
  addressing.has_tail = true;
  return set_size(addressing, set_dense_strides(addressing, shape, {}), shape, what);
}

// Makes the addressing of a row-major tensor that of a buffer which holds `count` of its elements,
// from `first` on, and then a tail. Index 0 may then lie before the buffer, but no box that it
// holds.
inline Result<void> keep_flat_range(Addressing& addressing, std::int64_t first, std::int64_t count,
                                    std::int64_t padded_count, std::string_view what) {
  const std::int64_t slot_size = addressing.slot.size();
  addressing.origin = -first * slot_size;
  addressing.tail_begin = count * slot_size;
  addressing.tail_end = checked_multiply(padded_count, slot_size);
  if (addressing.tail_end == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " of ", padded_count,
                " elements is past the limit of 2^62 bytes");
  }
  addressing.size_bytes = ceil_div(addressing.tail_end, units_per_byte(addressing.slot));
  return {};
}

inline Result<void> describe_dense(Addressing& addressing, DimsView shape,
                                   const BufferFormat& format, std::string_view what) {
  const DimsView order = format.minor_to_major;
  if (!order.empty() && !is_permutation_of_dims(order, shape.size())) {
    return invalid(what, " has minor_to_major ", order, ", which does not name each of the ",
                   shape.size(), " dims once");
  }
  std::int64_t size = set_dense_strides(addressing, shape, order);
  if (size > 0 && !format.tiles.empty()) {
    SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t slot_count, count_slots(shape, format, what));
    size = checked_multiply(slot_count, addressing.slot.size());
    if (size != kOverflow) split_into_tiles(addressing, format);
  }
  return set_size(addressing, size, shape, what);
}

inline Result<void> describe_strided(Addressing& addressing, DimsView shape, DimsView byte_strides,
                                     Access access, std::string_view what) {
  const Result<Footprint> footprint =
      measure_footprint(shape, byte_strides, addressing.slot.size(), access, what);
  SHARDMATH_TRY(footprint);
  set_strides(addressing, shape, byte_strides);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1 || footprint->size == 0) addressing.digits[dim].stride = 0;
  }
  addressing.origin = footprint->origin;
  addressing.size_bytes = addressing.tail_begin = addressing.tail_end = footprint->size;
  return {};
}

// Makes the addressing of one page that of the pool.
SHARDMATH_DETAIL_COLD inline Result<void> add_pages(Addressing& addressing,
                                                    const BufferFormat& format, Access access,
                                                    std::string_view what) {
  const Paging& paging = *format.paging;
  const std::size_t dim = to_size(paging.dim);
  const std::int64_t page_bytes = addressing.size_bytes;
  const std::int64_t stride = paging.page_stride_bytes > 0 ? paging.page_stride_bytes : page_bytes;
  const std::int64_t size_bytes =
      checked_add(checked_multiply(paging.page_count - 1, stride), page_bytes);
  const std::int64_t per_byte = units_per_byte(addressing.slot);
  if (checked_multiply(larger(size_bytes, stride), per_byte) == kOverflow ||
      size_bytes == kOverflow ||
      checked_multiply(addressing.capacity(dim), paging.page_count) == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " of ", paging.page_count, " pages, ", stride,
                " bytes apart, is past the limit of 2^62");
  }
  if (access == Access::kWrite && page_bytes > 0 && stride < page_bytes) {
    // Strided pages may lie among each other, as K and V do in a pool of shape [2, pages, ...].
    BasicDims<kMaxRank + 1> counts{paging.page_count};
    BasicDims<kMaxRank + 1> strides{stride};
    for (std::size_t i = 0; i < addressing.rank; ++i) {
      counts.push_back(addressing.digits[i].count);
      strides.push_back(addressing.digits[i].stride);
    }
    if (format.byte_strides.empty() ||
        !elements_are_distinct(counts, strides, addressing.slot.size())) {
      return invalid(what, " is written to, but its pages of ", page_bytes,
                     " bytes overlap when they lie ", stride, " bytes apart");
    }
  }
  const std::size_t place = addressing.digit_starts[dim + 1];
  for (std::size_t i = addressing.digit_starts[addressing.rank + 1]; i > place; --i) {
    addressing.digits[i] = addressing.digits[i - 1];
  }
  addressing.digits[place] = {paging.page_count, stride * per_byte};
  for (std::size_t i = dim + 1; i <= addressing.rank + 1; ++i) ++addressing.digit_starts[i];
  addressing.paged_dim = dim;
  addressing.page_extent = paging.page_extent;
  addressing.size_bytes = page_bytes == 0 ? 0 : size_bytes;
  return {};
}

SHARDMATH_DETAIL_COLD inline Result<void> check_paging(const Paging& paging, std::size_t rank,
                                                       std::string_view what) {
  if (paging.dim < 0 || paging.dim >= to_int64(rank)) {
    return invalid(what, " is paged along dim ", paging.dim, ", but has ", rank, " dims");
  }
  if (paging.page_extent > 0 && paging.page_count > 0 && paging.page_stride_bytes >= 0) return {};
  return invalid(what, " has page_extent ", paging.page_extent, ", page_count ", paging.page_count,
                 " and page_stride_bytes ", paging.page_stride_bytes,
                 "; the first two must be positive, and the last may not be negative");
}

// For a buffer of `shape`, which has been checked. `what` names it in messages.
SHARDMATH_DETAIL_NOINLINE inline Result<void> describe_buffer(Addressing& addressing,
                                                              DimsView shape, Element element,
                                                              const BufferFormat& format,
                                                              Access access,
                                                              std::string_view what) {
  const bool is_spread = element.is_packed() && format.one_element_per_byte;
  addressing.slot = is_spread ? Element::bytes(1) : element;
  addressing.origin = 0;
  addressing.has_tail = true;
  if (!format.tiles.empty() || format.tail_multiple != 1) {
    SHARDMATH_TRY(check_tiles(shape.size(), format, what));
  }
  Dims page_shape;
  if (format.paging) {
    SHARDMATH_TRY(check_paging(*format.paging, shape.size(), what));
    page_shape = shape;
    page_shape[to_size(format.paging->dim)] = format.paging->page_extent;
    shape = page_shape;
    SHARDMATH_TRY(check_shape(shape, "a page's shape"));
  }
  if (format.byte_strides.empty()) {
    SHARDMATH_TRY(describe_dense(addressing, shape, format, what));
  } else if (!format.minor_to_major.empty()) {
    return invalid(what, " has both byte_strides and minor_to_major; give one");
  } else if (addressing.slot.is_packed()) {
    return invalid(what, " has byte strides, which cannot describe packed elements of ",
                   element.size(), " bits; set one_element_per_byte, or give minor_to_major");
  } else {
    SHARDMATH_TRY(describe_strided(addressing, shape, format.byte_strides, access, what));
  }
  return format.paging ? add_pages(addressing, format, access, what) : Result<void>();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
