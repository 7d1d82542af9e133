// SPDX-License-Identifier: Apache-2.0
// Reads elements that change on the way.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/packing.hpp"
#include "shardmath/detail/engine/program/program.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Unpacks and converts `rows` runs of `count` elements, from `offset` units after `source`. In the
// output, elements under a byte lie one to a byte. `spare` has room for a byte for each.
SHARDMATH_DETAIL_NOINLINE inline void read_elements(const Program& program, const Copy& copy,
                                                    Address source, std::int64_t offset,
                                                    std::byte* output, std::int64_t count,
                                                    const Loop& rows, std::byte* spare) {
  const Kernels& kernels = *program.engine.kernels;
  const Converter& converter = program.list.converter;
  const bool converts = copy.operation == Operation::kConvert;
  std::int64_t stride = rows.source_stride;
  if (copy.source.is_packed) {
    std::byte* const unpacked = converts ? spare : output;
    stride = converts ? count : rows.target_stride;
    const auto bits = static_cast<int>(copy.source.element_stride);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const std::int64_t bit = offset + row * rows.source_stride;
      std::byte* const values = unpacked + row * stride;
      if (count >= 8) {
        unpack(kernels, values, byte_at(offset_by(source, bit >> 3)), bit & 7, count, bits);
        continue;
      }
      // Less than a word is not worth a call.
      for (std::int64_t i = 0; i < count; ++i) {
        values[i] = static_cast<std::byte>(packed_value(byte_at(source), bit + i * bits, bits));
      }
    }
    source = address_of(unpacked);
  } else {
    source = offset_by(source, offset);
  }
  if (converts) {
    converter.convert(converter.context.get(),
                      {byte_at(source), output, count, rows.count, stride, rows.target_stride});
  } else if (!copy.source.is_packed) {
    program.engine.find_move(count)({count, rows, {1, 0, 0}}, source, address_of(output), nullptr);
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
