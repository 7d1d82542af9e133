// SPDX-License-Identifier: Apache-2.0
// A workload as the peers get it: a row-major matrix of floats and the blocks of it that shards
// hold.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace peers {

struct Block {
  float* data;
  std::int64_t first_row;
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t buffer_rows;  // with padding
  std::int64_t buffer_columns;
};

struct Matrix {
  float* data;
  std::int64_t rows;
  std::int64_t columns;
  std::vector<Block> blocks;
  bool has_column_major_blocks;
  bool gathers;
};

// Each does its set-up at once, and returns the copy.
std::function<void()> copy_by_eigen(const Matrix& matrix);
std::function<void()> copy_by_mpi(const Matrix& matrix);

}  // namespace peers
