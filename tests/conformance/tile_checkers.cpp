// SPDX-License-Identifier: Apache-2.0
// tiled.tsv and tiled_ttnn.tsv: which element XLA and ttnn put in each slot of a buffer.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "checkers.hpp"
#include "shardmath/shardmath.hpp"

namespace conformance {

// A slot may be too narrow for an element's number, so that is sent a few bits at a time. Numbers
// count from 1, which leaves 0 for padding and for the spare bits of the last byte.
void check_tiled(const Row& row) {
  namespace sm = shardmath;
  const sm::XlaShape shape = sm::parse_xla_shape(row[0]).value();
  const auto element_bytes = static_cast<std::size_t>(shape.element.bytes_for(1));
  const auto element_bits = static_cast<std::size_t>(shape.element.bytes_for(8));
  const std::size_t slot_bits =
      shape.format.one_element_per_byte ? 8 * element_bytes : element_bits;
  require_equal("bits per slot", std::to_string(slot_bits), row[1]);

  sm::BufferFormat dense;
  dense.one_element_per_byte = shape.element.is_packed();
  const sm::CopyPlan tile = sm::plan_copy(shape.dims, shape.element, dense, shape.format).value();
  const sm::CopyPlan untile = sm::plan_copy(shape.dims, shape.element, shape.format, dense).value();
  require_equal("size in bytes", std::to_string(tile.target_bytes()), row[2]);

  const auto count = static_cast<std::size_t>(sm::element_count(shape.dims));
  const std::size_t digit_bits = std::min<std::size_t>(element_bits, 8);
  const std::size_t mask = (std::size_t{1} << digit_bits) - 1;
  std::vector<std::size_t> numbers(8 * static_cast<std::size_t>(tile.target_bytes()) / slot_bits);
  for (std::size_t shift = 0; count >> shift > 0; shift += digit_bits) {
    std::vector<std::uint8_t> source(count * element_bytes);
    for (std::size_t i = 0; i < count; ++i) {
      source[i * element_bytes] = static_cast<std::uint8_t>((i + 1) >> shift & mask);
    }
    std::vector<std::uint8_t> tiled(static_cast<std::size_t>(tile.target_bytes()), 0xff);
    std::vector<std::uint8_t> read_back(source.size(), 0xff);
    require(
        tile.run(source, tiled).ok() && untile.run(tiled, read_back).ok() && read_back == source,
        "the elements do not come back from the tiled buffer");
    for (std::size_t slot = 0; slot < numbers.size(); ++slot) {
      const std::size_t bit = slot * slot_bits;
      numbers[slot] |= (std::size_t{tiled[bit / 8]} >> bit % 8 & mask) << shift;
    }
  }
  std::string found;
  for (const std::size_t number : numbers) {
    found += (found.empty() ? "" : " ") + (number == 0 ? "-" : std::to_string(number - 1));
  }
  require_equal("slots", found, row[3]);
}

}  // namespace conformance
