# SPDX-License-Identifier: Apache-2.0
include(${PROJECT_SOURCE_DIR}/cmake/mpi.cmake)
if(MPI_CXX_FOUND)
  shardmath_add_benchmark(mpi_pack_bench mpi_pack_bench.cpp benchmark::benchmark MPI::MPI_CXX)
  target_include_directories(mpi_pack_bench PRIVATE ..)
endif()
