// SPDX-License-Identifier: Apache-2.0
// What a run does, as plain data: loop nests between numbered buffers. It knows nothing of shards
// or of processors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/lowering/convert_job.hpp"
#include "shardmath/detail/lowering/nest.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

enum class Operation : std::uint8_t {
  kMove,      // bytes
  kMoveBits,  // long runs of packed elements, which start or end inside a byte
  kRepack,    // any other elements under a byte, packed on one side or both
  kConvert,   // through the list's converter
  kFill,      // with the list's fill value
  kClear,     // the spare bits of a buffer's last byte
};

// One end of a copy. The offset and the stride are in bits if it is packed, and otherwise in bytes.
struct CopyEnd {
  std::int64_t offset;
  std::int64_t element_stride;  // within a run; 0 where there is no source
  std::uint32_t buffer;
  bool is_packed;
};

struct Copy {
  CopyEnd source;
  CopyEnd target;
  std::int64_t run_elements;  // for kMove, an element is a byte
  std::uint32_t first_loop;
  std::uint8_t loop_count;
  Operation operation;

  std::int64_t source_run() const { return run_elements * source.element_stride; }
  std::int64_t target_run() const { return run_elements * target.element_stride; }
};

// No two copies write the same bit, so they may be made in any order.
struct CopyList {
  Vector<Copy> copies;
  Vector<Loop> loops;
  Vector<std::byte> fill_value;  // one element; empty for zero
  Converter converter;

  Nest nest_of(const Copy& copy) const {
    return {copy.source.offset,
            copy.target.offset,
            copy.run_elements,
            {loops.data() + copy.first_loop, copy.loop_count}};
  }

  // Adds a copy with the buffers and the operation of `like`, and the elements of `nest`.
  void add(Copy like, const Nest& nest) {
    like.source.offset = nest.source_offset;
    like.target.offset = nest.target_offset;
    like.run_elements = nest.run_elements;
    like.first_loop = static_cast<std::uint32_t>(loops.size());
    like.loop_count = static_cast<std::uint8_t>(nest.loops.size());
    loops.append(nest.loops);
    copies.push_back(like);
  }

  // The same fill value and converter, with no copies.
  CopyList blank() const { return {{}, {}, fill_value, converter}; }
};

// Whether each run starts and ends on a byte in the target, where `run` is its size in units.
inline bool is_whole_bytes(std::int64_t offset, std::int64_t run, Span<Loop> loops,
                           std::int64_t Loop::*stride) {
  std::int64_t bits = offset | run;
  for (const Loop& loop : loops) bits |= loop.*stride;
  return bits % 8 == 0;
}

inline bool writes_whole_bytes(const CopyList& list, const Copy& copy) {
  return !copy.target.is_packed || is_whole_bytes(copy.target.offset, copy.target_run(),
                                                  list.nest_of(copy).loops, &Loop::target_stride);
}

// A line for each copy, as in "move 8 from 1 at 0 to 0 at 8, 2 x (8,16)".
SHARDMATH_DETAIL_COLD inline std::string to_text(const CopyList& list) {
  constexpr const char* kNames[] = {"move", "move bits", "repack", "convert", "fill", "clear"};
  const auto end = [](const CopyEnd& at) {
    return concat(at.buffer, at.is_packed ? " at bit " : " at ", at.offset);
  };
  std::string text;
  for (const Copy& copy : list.copies) {
    text += concat(kNames[static_cast<int>(copy.operation)], " ", copy.run_elements,
                   copy.source.element_stride > 0 ? " from " + end(copy.source) : "", " to ",
                   end(copy.target));
    for (const Loop& loop : list.nest_of(copy).loops) {
      text += concat(", ", loop.count, " x (", loop.source_stride, ",", loop.target_stride, ")");
    }
    text += '\n';
  }
  return text;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
