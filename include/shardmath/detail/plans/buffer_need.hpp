// SPDX-License-Identifier: Apache-2.0
// What a run needs of each buffer that it touches, and the check of one buffer against that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/lowering/byte_set.hpp"
#include "shardmath/detail/plans/side.hpp"
#include "shardmath/detail/support/bytes_access.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct BufferNeed {
  std::size_t buffer;
  std::int64_t size_bytes;
  // A format with strides describes a view, which may end anywhere in a larger allocation.
  bool may_be_larger;
  BytePattern elements;
};

// Those of one side of a plan. After finish(), each buffer is listed once, in ascending order.
class BufferNeeds {
 public:
  const BufferNeed* begin() const { return needs_.begin(); }
  const BufferNeed* end() const { return needs_.end(); }
  std::size_t size() const { return needs_.size(); }
  void reserve(std::size_t count) { needs_.reserve(count); }

  ByteSet bytes_of(const BufferNeed& need, std::uint64_t start) const {
    return need.elements.at(start, loops_);
  }

  // Fails if the buffer's format is invalid.
  SHARDMATH_DETAIL_NOINLINE Result<void> add(AddressingCache& cache, std::size_t buffer) {
    if (!needs_.empty() && needs_.back().buffer == buffer) return {};
    is_ascending_ = is_ascending_ && (needs_.empty() || needs_.back().buffer < buffer);
    SHARDMATH_TRY(cache.select(buffer));
    const Addressing& addressing = cache.of(buffer);
    BufferNeed& need = needs_.emplace_back();
    need.buffer = buffer;
    need.size_bytes = need.elements.run_bytes = addressing.size_bytes;
    need.may_be_larger = cache.side().has_strides(buffer);
    if (need.may_be_larger && need.size_bytes > 0) {
      need.elements =
          make_pattern(addressing.origin, addressing.slot.size(),
                       {addressing.digits, addressing.digit_starts[addressing.rank + 1]},
                       units_per_byte(addressing.slot), loops_);
    }
    return {};
  }

  SHARDMATH_DETAIL_NOINLINE void finish() {
    if (is_ascending_) return;
    sort_by(needs_.data(), needs_.size(),
            [](const BufferNeed& a, const BufferNeed& b) { return a.buffer < b.buffer; });
    std::size_t count = 0;
    for (const BufferNeed& need : needs_) {
      if (count == 0 || needs_[count - 1].buffer != need.buffer) needs_[count++] = need;
    }
    needs_.resize(count);
  }

  // Null if the plan does not touch that buffer.
  const BufferNeed* find(std::size_t buffer) const {
    const BufferNeed* const found = std::partition_point(
        begin(), end(), [buffer](const BufferNeed& need) { return need.buffer < buffer; });
    return found != end() && found->buffer == buffer ? found : nullptr;
  }
  bool contain(std::size_t buffer) const { return find(buffer) != nullptr; }

 private:
  Vector<BufferNeed> needs_;
  Vector<Digit> loops_;
  bool is_ascending_ = true;
};

// The usual causes of a wrong size on this side, each with its cure.
SHARDMATH_DETAIL_COLD inline std::string size_hints(const Side& side, std::size_t buffer) {
  const Element element = side.element;
  std::string hints =
      concat(". The plan has shape ", side.buffer_shape(buffer), " and elements of ",
             element.size(), element.is_packed() ? " bits" : " bytes");
  if (side.role().is_numbered) {
    hints += side.is_padded() ? "; for shards without padding, set padded = false"
                              : "; for shards with padding, leave padded = true";
  }
  if (element.is_packed()) hints += "; for NumPy's form, set one_element_per_byte";
  if (const Paging* const paging = side.paging()) {
    hints += concat("; a pool is ", paging->page_count, " pages of ", paging->page_extent,
                    ", so check page_count, page_extent and page_stride_bytes");
  }
  if (side.has_quantized_rows) {
    hints +=
        "; for quantized rows, check scale_bias_bytes, which is 8 for an fp32 scale and bias, "
        "and alignment_bytes";
  }
  return hints;
}

inline bool has_right_size(std::size_t size_bytes, const BufferNeed& need) {
  return size_bytes == static_cast<std::uint64_t>(need.size_bytes) ||
         (need.may_be_larger && holds_bytes(size_bytes, need.size_bytes));
}

SHARDMATH_DETAIL_COLD inline Error read_only_error(std::string_view what) {
  return fail(ErrorCode::kBufferMismatch, what,
              " would be written, but is a DLPack tensor that was exported read-only or as a "
              "copy; export a writable tensor");
}

// For a buffer that has the wrong size, or has marks. `what` names it.
SHARDMATH_DETAIL_COLD inline Result<void> check_closely(ConstBytes given, const BufferNeed& need,
                                                        const Side& side,
                                                        FunctionRef<std::string()> what) {
  if (side.is_written() && BytesAccess::is_read_only(given)) {
    return read_only_error(what());
  }
  Addressing planned;
  if (side.describe(need.buffer, planned).ok() &&
      !BytesAccess::has_format(given, format_hash(planned))) {
    return fail(ErrorCode::kBufferMismatch, what(),
                " has strides or packing that the plan was not given: put the format that came "
                "with these bytes, such as DLPackBuffer::format, in the plan's options");
  }
  if (has_right_size(given.size(), need)) return {};
  if (!holds_bytes(given.size(), need.size_bytes)) {
    const Error error = short_buffer_error(what(), given.size(), need.size_bytes);
    return fail(error.code(), error.message(), size_hints(side, need.buffer));
  }
  return fail(ErrorCode::kBufferMismatch, what(), " has ", given.size(),
              " bytes but needs exactly ", need.size_bytes, size_hints(side, need.buffer),
              ". To use part of a larger allocation, pass {pointer, ", need.size_bytes, "}");
}

inline bool is_exactly_right(ConstBytes given, const BufferNeed& need) {
  return BytesAccess::has_size_and_no_marks(given, static_cast<std::uint64_t>(need.size_bytes));
}

// Whether check_closely is sure to pass.
inline bool is_plainly_right(ConstBytes given, const BufferNeed& need) {
  return has_right_size(given.size(), need) && !BytesAccess::has_marks(given);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
