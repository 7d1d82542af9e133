// SPDX-License-Identifier: Apache-2.0
// Reads and writes single rows of a sharded table, by id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct RowPlanData;
struct RowPlanAccess;
}  // namespace detail

// Indices along a tensor's dim 0, borrowed: a contiguous range of int32_t or of int64_t.
class IdList {
  template <class Range, class Id>
  using IfRangeOf = std::enable_if_t<std::is_convertible_v<const Range&, Span<Id>>, int>;

 public:
  IdList() = default;
  IdList(std::initializer_list<std::int64_t> ids) : wide_(ids) {}
  template <class Range, IfRangeOf<Range, std::int64_t> = 0>
  IdList(const Range& ids) : wide_(ids) {}
  template <class Range, IfRangeOf<Range, std::int32_t> = 0>
  IdList(const Range& ids) : narrow_(ids) {}

  std::size_t size() const { return wide_.size() + narrow_.size(); }
  std::int64_t operator[](std::size_t position) const {
    return wide_.empty() ? narrow_[position] : wide_[position];
  }

  // The memory that they lie in.
  ConstBytes bytes() const { return wide_.empty() ? ConstBytes(narrow_) : ConstBytes(wide_); }

 private:
  Span<std::int64_t> wide_;
  Span<std::int32_t> narrow_;
};

// The rows that one piece of a shard gives or takes, for a caller who moves them on a device. Row
// local_rows[i] of the shard's buffer is row positions[i] of the host's. The columns are those of
// layout.shards()[shard].piece(piece): its buffer_offset in the shard, and its box in the host.
struct ShardRows {
  std::size_t shard = 0;
  std::size_t piece = 0;
  std::vector<std::int64_t> local_rows;
  std::vector<std::int64_t> positions;  // ascending
};

struct RowPlanOptions {
  // Any strides or order of dims, but no tiles or pages.
  ShardFormats shards;
};

// One plan serves every list of ids. The host buffer is dense and row-major, and its row i is row
// ids[i] of the tensor. There is one buffer for each shard, in shards() order.
//
// A run first checks its buffers as Plan::run does, and its ids. An id outside the table is refused
// with its position, and nothing is written. A run allocates nothing, up to kMaxBuffersWithoutHeap
// buffers. The plan is immutable, cheap to copy, and safe to run from many threads.
class RowPlan {
 public:
  // Reads the lowest replica of each box; the others' buffers may be empty. Refuses an id whose row
  // the shards do not hold whole (kGap). A quantized row whose column shards differ in their scale
  // or bias is a kReplicaMismatch, which is found while the host buffer is being written.
  Result<void> gather(IdList ids, SourceBuffers shards, Bytes host,
                      const RunOptions& options = {}) const;

  // Writes every replica. Of equal ids the last wins, with any number of threads. Padding is left
  // alone, and what no shard holds is skipped, so each process can apply a whole batch to its own.
  Result<void> scatter(IdList ids, ConstBytes host, Span<Bytes> shards,
                       const RunOptions& options = {}) const;

  // What those two would move, by shard and then by piece. A piece with no rows is left out, and so
  // are all but the last of a scatter's equal ids. They refuse the same ids. A gather whose scales
  // are to be compared is kUnsupported.
  Result<std::vector<ShardRows>> route_gather(IdList ids) const;
  Result<std::vector<ShardRows>> route_scatter(IdList ids) const;

  // The host buffer must have ids.size() times row_bytes(), and a shard's buffer shard_bytes().
  std::int64_t row_bytes() const;
  std::int64_t shard_bytes(std::size_t shard) const;

 private:
  friend struct detail::RowPlanAccess;

  RowPlan() = default;

  detail::Kept<const detail::RowPlanData> data_;
};

// For any layout of rank 1 or more, whose rows are the indices of dim 0. For a quantized table,
// give make_quantized_layout's result and Element::bytes(1).
//
// Refuses an invalid element or format. Tiles, pages, partial sums, manual values, and packed rows
// that are cut or start inside a byte are kUnsupported.
Result<RowPlan> plan_rows(const Layout& table, Element element, const RowPlanOptions& options = {});
inline Result<RowPlan> plan_rows(const Layout& table, DType type,
                                 const RowPlanOptions& options = {}) {
  return plan_rows(table, element_of(type), options);
}

SHARDMATH_NAMESPACE_END
