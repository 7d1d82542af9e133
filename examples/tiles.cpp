// SPDX-License-Identifier: Apache-2.0
// Uploads a strided f32 view into tiled bf16 and downloads it again, as a backend would. Then it
// writes four weight formats with nested tiles, and compares each with its formula.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <shardmath/plan_copy.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

bool upload_and_download() {
  const sm::Dims shape{512, 250};
  std::vector<float> host(std::size_t{512} * 1000);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = static_cast<float>(i % 251);

  sm::BufferFormat view;  // the first 250 of the host's 1,000 columns
  view.byte_strides = {4000, 4};
  sm::BufferFormat tiled;  // XLA's T(8,128)(2,1)
  tiled.tiles = {{8, 128}, {2, 1}};

  const sm::Conversion narrow(sm::DType::kF32, sm::DType::kBF16);
  const sm::CopyPlan upload = sm::plan_copy(shape, narrow, view, tiled).value();
  std::vector<std::byte> device(static_cast<std::size_t>(upload.target_bytes()));
  upload.run(host, device).value();

  const sm::Conversion widen(sm::DType::kBF16, sm::DType::kF32);
  std::vector<float> back(std::size_t{512} * 250);
  sm::plan_copy(shape, widen, tiled, sm::BufferFormat{}).value().run(device, back).value();

  for (std::size_t i = 0; i < back.size(); ++i) {
    if (back[i] != host[i / 250 * 1000 + i % 250]) return false;
  }
  return true;
}

// Each formula gives the place of one element of a matrix with kColumns columns.
constexpr std::size_t kRows = 256;
constexpr std::size_t kColumns = 32;
using Formula = std::size_t (*)(std::size_t row, std::size_t column);

// A word holds eight columns, in the order 0, 2, 4, 6, 1, 3, 5, 7.
std::size_t awq(std::size_t row, std::size_t column) {
  return row * kColumns + column / 8 * 8 + column % 2 * 4 + column % 8 / 2;
}

// A word holds eight rows of one column.
std::size_t gptq(std::size_t row, std::size_t column) {
  return (row / 8 * kColumns + column) * 8 + row % 8;
}

// In a block of 128x4, rows that are 32 apart lie side by side.
std::size_t nvfp4_scales(std::size_t row, std::size_t column) {
  const std::size_t block = row / 128 * (kColumns / 4) + column / 4;
  return block * 512 + row % 32 * 16 + row % 128 / 32 * 4 + column % 4;
}

// A row's first half is the gate and its second is up. They take turns, in lanes of 4.
std::size_t woven(std::size_t row, std::size_t column) {
  constexpr std::size_t kHalf = kColumns / 2;
  return row * kColumns + column % kHalf / 4 * 8 + column / kHalf * 4 + column % 4;
}

bool follows(Formula place_of, sm::DType type, const sm::Dims& shape,
             const std::vector<std::vector<std::int64_t>>& tiles) {
  const std::size_t bits = type == sm::DType::kU4 ? 4 : 8;
  const unsigned mask = (1U << bits) - 1;
  std::vector<std::uint8_t> values(kRows * kColumns);
  std::vector<std::uint8_t> expected(values.size() * bits / 8);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<std::uint8_t>((i * 2654435761U >> 13) & mask);
    const std::size_t bit = place_of(i / kColumns, i % kColumns) * bits;
    expected[bit / 8] |= static_cast<std::uint8_t>(values[i] << (bit % 8));
  }

  sm::BufferFormat plain;
  plain.one_element_per_byte = bits < 8;
  sm::BufferFormat tiled;
  tiled.tiles = tiles;
  std::vector<std::uint8_t> packed(expected.size());
  sm::plan_copy(shape, type, plain, tiled).value().run(values, packed).value();
  return packed == expected;
}

}  // namespace

int main() {
  const sm::Dims matrix{kRows, kColumns};
  const bool is_right =
      upload_and_download() && follows(awq, sm::DType::kU4, matrix, {{1, 8}, {2}, {4, 1}}) &&
      follows(gptq, sm::DType::kU4, matrix, {{8, 1}}) &&
      follows(nvfp4_scales, sm::DType::kU8, matrix, {{128, 4}, {32, 4}, {4, 1, 1, 4}}) &&
      follows(woven, sm::DType::kU8, {kRows, 2, kColumns / 2}, {{2, 4}});
  std::puts(is_right ? "The round trip and all four weight formats are right." : "WRONG");
  return is_right ? 0 : 1;
}
