// SPDX-License-Identifier: Apache-2.0
// Does what a CopyList says, bit by bit, sharing no code with the runner. No test framework.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/batches.hpp"

namespace test {

class NaiveInterpreter {
 public:
  explicit NaiveInterpreter(const PlanRun& run) : run_(run) {
    for (const sm::Bytes target : run.targets) written_.emplace_back(target.size());
  }

  // Fails if a bit is written that any list has written before, or lies outside its buffer.
  sm::Result<void> interpret(const sm::detail::CopyList& list) {
    for (const sm::detail::Copy& copy : list.copies) {
      repeat(list, copy, copy.loop_count, copy.source.offset, copy.target.offset);
    }
    return verdict_;
  }

 private:
  using Operation = sm::detail::Operation;

  void repeat(const sm::detail::CopyList& list, const sm::detail::Copy& copy, std::size_t depth,
              std::int64_t source, std::int64_t target) {
    const sm::detail::Loop loop =
        depth > 0 ? list.loops[copy.first_loop + depth - 1]
                  : sm::detail::Loop{copy.run_elements, copy.source.element_stride,
                                     copy.target.element_stride};
    for (std::int64_t i = 0; i < loop.count; ++i) {
      const std::int64_t from = source + i * loop.source_stride;
      const std::int64_t to = target + i * loop.target_stride;
      depth > 0 ? repeat(list, copy, depth - 1, from, to)
                : write_element(list, copy, copy.source.is_packed ? from : 8 * from,
                                copy.target.is_packed ? to : 8 * to);
    }
  }

  static bool bit_of(const std::byte* bytes, std::int64_t bit) {
    return (std::to_integer<int>(bytes[bit / 8]) >> bit % 8 & 1) != 0;
  }

  // `from` and `to` are in bits.
  void write_element(const sm::detail::CopyList& list, const sm::detail::Copy& copy,
                     std::int64_t from, std::int64_t to) {
    const sm::Element source_type = run_.types.source_element();
    const sm::Element target_type = run_.types.target_element();
    const std::int64_t slot_bits = copy.target.element_stride * (copy.target.is_packed ? 1 : 8);
    const bool is_small = target_type.is_packed() && copy.operation != Operation::kMove;
    const std::int64_t value_bits = is_small ? target_type.size() : slot_bits;
    const std::byte* const source =
        copy.source.element_stride > 0 ? run_.sources[copy.source.buffer].data() : nullptr;
    std::uint64_t converted = 0;
    if (copy.operation == Operation::kConvert) {
      for (std::int64_t bit = 0; bit < source_type.bytes_for(8); ++bit) {
        converted |= std::uint64_t{bit_of(source, from + bit)} << bit;
      }
      const sm::Conversion& conversion = *run_.types.conversion();
      converted = kit::reference_convert(*conversion.source_type(), *conversion.target_type(),
                                         converted, conversion.options());
    }
    for (std::int64_t bit = 0; bit < slot_bits; ++bit) {
      const bool is_set = bit >= value_bits || copy.operation == Operation::kClear ? false
                          : copy.operation == Operation::kConvert ? (converted >> bit & 1) != 0
                          : copy.operation == Operation::kFill
                              ? !list.fill_value.empty() && bit_of(list.fill_value.data(), bit)
                              : bit_of(source, from + bit);
      write_bit(copy.target.buffer, to + bit, is_set);
    }
  }

  void write_bit(std::size_t buffer, std::int64_t bit, bool is_set) {
    const auto byte = static_cast<std::size_t>(bit / 8);
    const std::byte mask = std::byte{1} << (bit & 7);
    if (bit < 0 || byte >= written_[buffer].size() || (written_[buffer][byte] & mask) == mask) {
      verdict_ = complaint("bit ", bit, " of target ", buffer, " is outside it or written twice");
      return;
    }
    written_[buffer][byte] |= mask;
    std::byte& target = run_.targets[buffer].data()[byte];
    target = is_set ? target | mask : target & ~mask;
  }

  const PlanRun& run_;
  std::vector<std::vector<std::byte>> written_;
  sm::Result<void> verdict_;
};

}  // namespace test
