// A reshard plan as data: its transfers, and the byte runs of each. Items are made on demand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/lowering/copy_list.hpp"
#include "shardmath/detail/base/index_iterator.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/transfer_list.hpp"

SHARDMATH_NAMESPACE_BEGIN

class ReshardPlan;

// It keeps the plan that it came from alive.
class Transfers {
 public:
  using iterator = detail::IndexIterator<Transfers, Transfer>;

  Transfers() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Transfer operator[](std::size_t index) const {
    return index < first_size_ ? (*first_)[index] : (*second_)[index - first_size_];
  }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size_}; }

 private:
  friend class ReshardPlan;

  Transfers(detail::Shared<const void> plan, const detail::TransferList& first,
            const detail::TransferList& second)
      : plan_(std::move(plan)),
        first_(&first),
        second_(&second),
        first_size_(first.size()),
        size_(first_size_ + second.size()) {}

  detail::Kept<const void> plan_;
  const detail::TransferList* first_ = nullptr;
  const detail::TransferList* second_ = nullptr;
  std::size_t first_size_ = 0;
  std::size_t size_ = 0;
};

// Bytes that are contiguous in both buffers. Offsets count from each buffer's lowest address.
struct ByteRun {
  std::int64_t source_offset_bytes = 0;
  std::int64_t target_offset_bytes = 0;
  std::int64_t size_bytes = 0;

  friend constexpr bool operator==(const ByteRun& a, const ByteRun& b) {
    return a.source_offset_bytes == b.source_offset_bytes &&
           a.target_offset_bytes == b.target_offset_bytes && a.size_bytes == b.size_bytes;
  }
  friend constexpr bool operator!=(const ByteRun& a, const ByteRun& b) { return !(a == b); }
};

// The runs of one transfer: all of one size, merged across dims wherever both buffers allow, and
// in the order of the target's addresses. Its size in memory does not depend on their number.
class ByteRuns {
 public:
  using iterator = detail::IndexIterator<ByteRuns, ByteRun>;

  ByteRuns() = default;

  std::size_t size() const { return size_; }
  ByteRun operator[](std::size_t index) const {
    const detail::Nest nest{
        first_.source_offset_bytes, first_.target_offset_bytes, 1, {loops_, loop_count_}};
    const detail::Nest run = nest.run_at(detail::to_int64(index));
    return {run.source_offset, run.target_offset, first_.size_bytes};
  }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size_}; }

 private:
  friend class ReshardPlan;

  // `nest` is in bytes, and has at most kMaxRank loops.
  explicit ByteRuns(const detail::Nest& nest)
      : first_{nest.source_offset, nest.target_offset, nest.run_elements},
        size_(detail::to_size(nest.run_count())) {
    for (const detail::Loop& loop : nest.loops) loops_[loop_count_++] = loop;
  }

  ByteRun first_;
  detail::Loop loops_[kMaxRank] = {};
  std::size_t loop_count_ = 0;
  std::size_t size_ = 0;
};

SHARDMATH_NAMESPACE_END
