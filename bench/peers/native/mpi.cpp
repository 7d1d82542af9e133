// SPDX-License-Identifier: Apache-2.0
#include <mpi.h>

#include <cstdlib>
#include <memory>

#include "matrix.hpp"

namespace peers {
namespace {

using Type = std::shared_ptr<MPI_Datatype>;

void start_mpi() {
  int has_started = 0;
  MPI_Initialized(&has_started);
  if (has_started != 0) return;
  MPI_Init(nullptr, nullptr);
  std::atexit([] { MPI_Finalize(); });
}

// The block's elements in the order of its buffer, within a matrix whose rows are `pitch` apart.
Type type_of(const Block& block, std::int64_t pitch, bool by_column) {
  const auto rows = static_cast<int>(block.rows);
  const auto columns = static_cast<int>(block.columns);
  Type type(new MPI_Datatype, [](MPI_Datatype* old) {
    MPI_Type_free(old);
    delete old;
  });
  if (by_column) {
    MPI_Datatype column = MPI_DATATYPE_NULL;
    MPI_Type_vector(rows, 1, static_cast<int>(pitch), MPI_FLOAT, &column);
    MPI_Type_create_hvector(columns, 1, sizeof(float), column, type.get());
    MPI_Type_free(&column);
  } else {
    MPI_Type_vector(rows, columns, static_cast<int>(pitch), MPI_FLOAT, type.get());
  }
  MPI_Type_commit(type.get());
  return type;
}

std::function<void()> copy_block(const Matrix& matrix, const Block& block) {
  float* const part = matrix.data + block.first_row * matrix.columns + block.first_column;
  const Type part_type = type_of(block, matrix.columns, matrix.has_column_major_blocks);
  const bool gathers = matrix.gathers;

  if (block.columns == block.buffer_columns) {
    const auto size_bytes =
        static_cast<int>(block.rows * block.columns * std::int64_t{sizeof(float)});
    return [=] {
      int position = 0;
      if (gathers) {
        MPI_Unpack(block.data, size_bytes, &position, part, 1, *part_type, MPI_COMM_SELF);
      } else {
        MPI_Pack(part, 1, *part_type, block.data, size_bytes, &position, MPI_COMM_SELF);
      }
    };
  }

  // Packed bytes cannot have padded rows, but a message to oneself takes a type at each end.
  const Type shard_type = type_of(block, block.buffer_columns, false);
  return [=] {
    MPI_Sendrecv(gathers ? block.data : part, 1, *(gathers ? shard_type : part_type), 0, 0,
                 gathers ? part : block.data, 1, *(gathers ? part_type : shard_type), 0, 0,
                 MPI_COMM_SELF, MPI_STATUS_IGNORE);
  };
}

}  // namespace

std::function<void()> copy_by_mpi(const Matrix& matrix) {
  start_mpi();
  std::vector<std::function<void()>> copies;
  copies.reserve(matrix.blocks.size());
  for (const Block& block : matrix.blocks) copies.push_back(copy_block(matrix, block));
  return [copies] {
    for (const auto& copy : copies) copy();
  };
}

}  // namespace peers
