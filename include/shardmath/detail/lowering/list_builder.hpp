// SPDX-License-Identifier: Apache-2.0
// Lowers boxes into a CopyList, choosing each nest's operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/lowering/copy_list.hpp"
#include "shardmath/detail/lowering/lower.hpp"
#include "shardmath/detail/support/errors.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// A buffer, by its number in a run.
struct Operand {
  std::size_t buffer;
  const Addressing& addressing;
};

class ListBuilder {
 public:
  ListBuilder() = default;
  ListBuilder(ConstBytes fill_value, Converter converter) {
    list_.converter = std::move(converter);
    for (std::size_t i = 0; i < fill_value.size() && list_.fill_value.empty(); ++i) {
      if (fill_value.data()[i] != std::byte{0}) {
        list_.fill_value.append({fill_value.data(), fill_value.size()});
      }
    }
  }

  void reserve(std::size_t copy_count) {
    list_.copies.reserve(copy_count);
    list_.loops.reserve(copy_count);
  }

  // Through the converter if there is one, unless the two buffers hold the same type.
  void add_copy(DimsView extent, Operand source, DimsView source_index, Operand target,
                DimsView target_index, bool is_same_type = false) {
    const bool converts = list_.converter.convert != nullptr && !is_same_type;
    lower(extent, &source, source_index, target, target_index, {},
          converts ? Operation::kConvert : Operation::kMove);
  }

  // Adds the last copy again, between two other buffers and that many units further on.
  void repeat_last(std::size_t source, std::int64_t source_shift, std::size_t target,
                   std::int64_t target_shift) {
    is_full_ = is_full_ || to_int64(list_.copies.size()) == kMaxLoopNests;
    if (is_full_) return;
    Copy& copy = list_.copies.emplace_back();
    copy = (&copy)[-1];
    copy.source.buffer = static_cast<std::uint32_t>(source);
    copy.source.offset += source_shift;
    copy.target.buffer = static_cast<std::uint32_t>(target);
    copy.target.offset += target_shift;
    copy.first_loop += copy.loop_count;
    for (std::size_t i = 0; i < copy.loop_count; ++i) {
      list_.loops.push_back(list_.loops[list_.loops.size() - copy.loop_count]);
    }
  }

  // Fills all the padding that goes with a box of the target. With `is_hole`, the box too.
  SHARDMATH_DETAIL_NOINLINE void add_padding_of(Operand target, BoxView box, bool is_hole = false) {
    const Addressing& to = target.addressing;
    if (is_hole && to.tail_begin > 0) add_fill(target, box);
    if (!has_padding(to)) return;
    const Box padded = with_padding(to, box);
    add_margins(target, box, padded);
    if (reaches_tail(to, padded)) add_tail(target);
  }

  // Fills what `padded` adds to `data`, and all of it that lies in the spare dim.
  SHARDMATH_DETAIL_NOINLINE void add_margins(Operand target, BoxView data, BoxView padded) {
    for_each_margin(target.addressing, data, padded,
                    [&](BoxView margin) { add_fill(target, margin); });
    const std::int64_t spare_count = target.addressing.capacity(padded.rank());
    if (spare_count > 1) add_fill(target, padded, {1, spare_count - 1});
  }

  void add_fill(Operand target, BoxView box, SpareRange spare = {}) {
    lower(box.extent, nullptr, {}, target, box.offset, spare, Operation::kFill);
  }

  // Fills the part of the tail that lies in units [begin, end) of the buffer.
  SHARDMATH_DETAIL_NOINLINE void add_tail(Operand target, std::int64_t begin = 0,
                                          std::int64_t end = kMaxBytes) {
    const Addressing& to = target.addressing;
    const std::int64_t edges[] = {to.tail_begin, to.tail_end,
                                  to.size_bytes * units_per_byte(to.slot)};
    for (std::size_t i = 0; i < 2; ++i) {
      const std::int64_t first = larger(edges[i], begin);
      const std::int64_t count = (smaller(edges[i + 1], end) - first) / to.slot.size();
      if (count <= 0) continue;
      add_nest({0, first, count, {}}, nullptr, target,
               i == 0 ? Operation::kFill : Operation::kClear);
    }
  }

  const CopyList& list() const { return list_; }

  // Leaves the builder empty, with the same fill value and converter.
  SHARDMATH_DETAIL_NOINLINE CopyList take() {
    return {std::move(list_.copies), std::move(list_.loops), list_.fill_value, list_.converter};
  }

  // Keeps the memory.
  void clear() {
    list_.copies.clear();
    list_.loops.clear();
    is_full_ = false;
  }

  Result<void> check() const { return is_full_ ? nest_limit_error() : Result<void>(); }

  SHARDMATH_DETAIL_COLD static Error nest_limit_error() {
    return fail(ErrorCode::kLimitExceeded, "the copy takes more loop nests than the limit of ",
                kMaxLoopNests, ", or more than ", kMaxLoopNestsOfBox,
                " for one box, as it may where tile sizes do not divide each other");
  }

 private:
  static constexpr std::size_t kMaxLoopNestsOfBox = std::size_t{1} << 18;
  // Shorter runs are faster one element to a byte.
  static constexpr std::int64_t kLeastShiftedRunBits = 32;

  SHARDMATH_DETAIL_NOINLINE void lower(DimsView extent, const Operand* source,
                                       DimsView source_index, Operand target, DimsView target_index,
                                       SpareRange spare, Operation operation) {
    // Each page counts as a box.
    const bool is_paged = !target.addressing.page_table.empty() ||
                          (source != nullptr && !source->addressing.page_table.empty());
    const std::size_t most = smaller(is_paged ? SIZE_MAX : list_.copies.size() + kMaxLoopNestsOfBox,
                                     to_size(kMaxLoopNests));
    const auto add = [&](const Nest& nest) {
      if (fills_part_of_words(nest, target.addressing.slot)) {
        add_each_turn(nest, source, target, operation);
      } else {
        add_nest(nest, source, target, operation);
      }
      return list_.copies.size() <= most;
    };
    const Corner from{source != nullptr ? &source->addressing : nullptr, source_index};
    is_full_ = is_full_ || !lower_box(extent, from, {&target.addressing, target_index}, add, spare);
  }

  // As three rows do in tiles of (8,1): the fastest loop writes a few neighbouring elements of each
  // word, and other copies write the rest.
  static bool fills_part_of_words(const Nest& nest, Element slot) {
    if (!slot.is_packed() || nest.loops.size() < 2) return false;
    const std::int64_t run_bits = nest.run_elements * slot.size();
    const Loop& inner = nest.loops[0];
    return inner.count < 8 && inner.target_stride == run_bits &&
           nest.loops[1].target_stride <= 64 &&
           nest.loops[1].target_stride > inner.count * run_bits;
  }

  // A copy for each turn of the fastest loop. Those have the loops of their neighbours, and so can
  // be put together with them and packed in whole words.
  SHARDMATH_DETAIL_COLD void add_each_turn(const Nest& nest, const Operand* source, Operand target,
                                           Operation operation) {
    Nest turn = nest.without_inner_loop();
    for (std::int64_t i = 0; i < nest.loops[0].count; ++i) {
      add_nest(turn, source, target, operation);
      turn.source_offset += nest.loops[0].source_stride;
      turn.target_offset += nest.loops[0].target_stride;
    }
  }

  static void set_end(CopyEnd& end, Operand operand, std::int64_t offset) {
    end.offset = offset;
    end.element_stride = operand.addressing.slot.size();
    end.buffer = static_cast<std::uint32_t>(operand.buffer);
    end.is_packed = operand.addressing.slot.is_packed();
  }

  SHARDMATH_DETAIL_NOINLINE void add_nest(const Nest& nest, const Operand* source, Operand target,
                                          Operation operation) {
    Copy& copy = list_.copies.emplace_back();
    if (source != nullptr) set_end(copy.source, *source, nest.source_offset);
    set_end(copy.target, target, nest.target_offset);
    copy.run_elements = nest.run_elements;
    copy.first_loop = static_cast<std::uint32_t>(list_.loops.size());
    copy.loop_count = static_cast<std::uint8_t>(nest.loops.size());
    copy.operation = operation;
    list_.loops.append(nest.loops);
    if (operation == Operation::kMove) choose_move(copy, nest);
  }

  void choose_move(Copy& copy, const Nest& nest) {
    const std::int64_t run = copy.target_run();
    if (copy.source.is_packed != copy.target.is_packed) {
      copy.operation = Operation::kRepack;
      return;
    }
    copy.run_elements = run;
    if (copy.target.is_packed) {
      if (!is_whole_bytes(nest.source_offset, run, nest.loops, &Loop::source_stride) ||
          !is_whole_bytes(nest.target_offset, run, nest.loops, &Loop::target_stride)) {
        copy.run_elements = nest.run_elements;
        copy.operation = run < kLeastShiftedRunBits ? Operation::kRepack : Operation::kMoveBits;
        return;
      }
      copy.run_elements /= 8;
      copy.source.offset /= 8;
      copy.target.offset /= 8;
      for (Loop* loop = list_.loops.data() + copy.first_loop; loop != list_.loops.end(); ++loop) {
        *loop = {loop->count, loop->source_stride / 8, loop->target_stride / 8};
      }
    }
    copy.source.element_stride = copy.target.element_stride = 1;
    copy.source.is_packed = copy.target.is_packed = false;
  }

  CopyList list_;
  bool is_full_ = false;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
