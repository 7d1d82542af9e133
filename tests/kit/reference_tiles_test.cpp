// SPDX-License-Identifier: Apache-2.0
// The reference's tiles, against the orders recorded from XLA and ttnn.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "conformance/tsv.hpp"
#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

namespace kit = sm::testing;

// What lies from `start` to the next of `ends`.
std::string text_until(const std::string& text, std::size_t start, const char* ends) {
  return text.substr(start, text.find_first_of(ends, start) - start);
}

// Reads as much of "f32[3,5]{1,0:T(2,2)(2,1)L(32)}" as the recordings need, without the library.
sm::BufferFormat recorded_format(const std::string& text) {
  sm::BufferFormat format;
  format.minor_to_major = conformance::to_integers(text_until(text, text.find('{') + 1, ":}"));
  char property = 0;
  for (std::size_t at = text.find('('); at != std::string::npos; at = text.find('(', at + 1)) {
    if (text[at - 1] != ')') property = text[at - 1];
    const std::vector<std::int64_t> values =
        conformance::to_integers(text_until(text, at + 1, ")"));
    if (property == 'T') format.tiles.push_back(values);
    if (property == 'L') format.tail_multiple = values[0];
  }
  return format;
}

TEST_CASE("the reference puts each element in its recorded slot, and pads the others") {
  const std::filesystem::path folder(SHARDMATH_DEFAULT_CORPUS_DIR);
  const auto rows = conformance::read_rows(folder / GENERATE("tiled.tsv", "tiled_ttnn.tsv"));
  REQUIRE(rows.size() >= 18);
  for (const conformance::NumberedRow& row : rows) {
    const std::string& text = row.columns[0];
    INFO(text);
    const auto shape = conformance::to_integers(text_until(text, text.find('[') + 1, "]"));
    const sm::BufferFormat format = recorded_format(text);
    const sm::Element slot = sm::Element::bits(conformance::to_integer(row.columns[1]));
    CHECK(std::to_string(kit::reference_buffer_bytes(shape, slot, format)) == row.columns[2]);

    std::vector<std::int32_t> recorded;
    for (const std::string& entry : conformance::split(row.columns.back(), ' ')) {
      recorded.push_back(entry == "-" ? -1 : std::stoi(entry));
    }
    std::vector<std::int32_t> numbers(static_cast<std::size_t>(sm::element_count(shape)));
    std::generate(numbers.begin(), numbers.end(), [next = 0]() mutable { return next++; });
    const sm::Element word = sm::Element::of<std::int32_t>();
    std::vector<std::int32_t> tiled(kit::reference_buffer_bytes(shape, word, format) / 4, -2);
    kit::reference_copy(shape, word, {}, format, numbers, tiled, sm::Padding::of(std::int32_t{-1}));
    // The recordings count the spare bits of the last byte as slots.
    while (slot.is_packed() && static_cast<std::int64_t>(tiled.size()) * slot.size() % 8 != 0) {
      tiled.push_back(-1);
    }
    CHECK(tiled == recorded);

    std::vector<std::int32_t> read_back(numbers.size(), -2);
    kit::reference_copy(shape, word, format, {}, recorded, read_back);
    CHECK(read_back == numbers);
  }
}

}  // namespace
