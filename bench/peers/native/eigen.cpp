// SPDX-License-Identifier: Apache-2.0
#include <unsupported/Eigen/CXX11/Tensor>

#include "matrix.hpp"

namespace peers {
namespace {

using View = Eigen::TensorMap<Eigen::Tensor<float, 2, Eigen::RowMajor>>;
using Pair = Eigen::array<Eigen::Index, 2>;

void copy_block(const Matrix& matrix, const Block& block) {
  View whole(matrix.data, matrix.rows, matrix.columns);
  const Pair extent{block.rows, block.columns};
  auto part = whole.slice(Pair{block.first_row, block.first_column}, extent);

  if (matrix.has_column_major_blocks) {
    View shard(block.data, block.buffer_columns, block.buffer_rows);
    if (matrix.gathers) {
      part = shard.shuffle(Pair{1, 0});
    } else {
      shard.shuffle(Pair{1, 0}) = part;  // several times faster than a shuffle of the slice
    }
    return;
  }

  const auto copy = [&](auto&& shard) {
    if (matrix.gathers) {
      part = shard;
    } else {
      shard = part;
    }
  };
  // Eigen has faster paths for a plain tensor than for a slice of one.
  View shard(block.data, block.rows, block.buffer_columns);
  if (block.columns == block.buffer_columns) return copy(shard);
  copy(shard.slice(Eigen::DSizes<Eigen::Index, 2>(0, 0), extent));
}

}  // namespace

std::function<void()> copy_by_eigen(const Matrix& matrix) {
  return [matrix] {
    for (const Block& block : matrix.blocks) copy_block(matrix, block);
  };
}

}  // namespace peers
