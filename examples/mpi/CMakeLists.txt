# SPDX-License-Identifier: Apache-2.0
include(${PROJECT_SOURCE_DIR}/cmake/mpi.cmake)
shardmath_add_mpi_test(example_mpi_reshard mpi_reshard mpi_reshard.cpp)
