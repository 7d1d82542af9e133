// SPDX-License-Identifier: Apache-2.0
// Which bytes a job reads and writes.

#include "convert/comparison.hpp"
#include "support/test.hpp"

namespace convert_test {
namespace {

// Rows in a buffer that ends with the last of them, so that a sanitizer sees any access past it.
struct Rows {
  Rows(sm::DType type, std::size_t count, std::size_t rows, std::mt19937_64& random)
      : element_bytes(size_bytes(type)),
        lead_bytes(random() % 8),
        pitch_bytes(count * element_bytes + (random() % 2 == 0 ? 0 : random() % 40)),
        last_row(rows - 1),
        is_reversed(random() % 4 == 0),
        bytes(lead_bytes + last_row * pitch_bytes + count * element_bytes) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  }

  std::byte* at(std::size_t row, std::size_t index) {
    return bytes.data() + lead_bytes + (is_reversed ? last_row - row : row) * pitch_bytes +
           index * element_bytes;
  }
  std::int64_t stride_bytes() const {
    return static_cast<std::int64_t>(pitch_bytes) * (is_reversed ? -1 : 1);
  }

  std::size_t element_bytes;
  std::size_t lead_bytes;
  std::size_t pitch_bytes;
  std::size_t last_row;
  bool is_reversed;
  std::vector<std::byte> bytes;
};

void check_job(Pair pair, std::size_t count, std::size_t rows, std::mt19937_64& random) {
  Rows source(pair.source, count, rows, random);
  const Rows before(pair.target, count, rows, random);
  for (const sm::InstructionSet set : supported_sets()) {
    Rows target = before;
    const auto converter =
        sm::detail::ConversionAccess::find_converter(pair.conversion(), set).value();
    converter.convert(
        converter.context.get(),
        {source.at(0, 0), target.at(0, 0), static_cast<std::int64_t>(count),
         static_cast<std::int64_t>(rows), source.stride_bytes(), target.stride_bytes()});
    Rows expected = before;
    Values inputs;
    Values results;
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t index = 0; index < count; ++index) {
        inputs.push_back(read_value(source.at(row, index), source.element_bytes));
        results.push_back(read_value(target.at(row, index), target.element_bytes));
        write_value(expected.at(row, index), target.element_bytes, results.back());
      }
    }
    INFO(pair.name() << " with " << to_string(set) << ", " << rows << " rows of " << count);
    const std::string fault = first_wrong_result(pair, inputs, results);
    INFO(fault);
    REQUIRE(fault.empty());
    REQUIRE((target.bytes == expected.bytes));
  }
}

TEST_CASE("a job converts its runs, at any length, stride and alignment, and writes nothing else") {
  test::for_each_seed(1, [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    for (const Pair pair : built_in_pairs()) {
      for (std::size_t count = 0; count <= 34; ++count) {
        check_job(pair, count, 1 + random() % 3, random);
      }
      // More than one block, of each kind.
      for (const std::size_t count : {1U, 7U, 16U, 23U}) check_job(pair, count, 70, random);
      for (const std::size_t count : {384U, 389U, 800U}) check_job(pair, count, 2, random);
    }
  });
}

TEST_CASE("a job without rows touches no memory") {
  for (const Pair pair : built_in_pairs()) {
    for (const sm::InstructionSet set : supported_sets()) {
      const auto converter =
          sm::detail::ConversionAccess::find_converter(pair.conversion(), set).value();
      for (const std::int64_t count : {1, 16, 40}) {
        std::byte guard{7};
        converter.convert(converter.context.get(), {nullptr, &guard, count, 0, 0, 0});
        REQUIRE(guard == std::byte{7});
      }
    }
  }
}

}  // namespace
}  // namespace convert_test
