# SPDX-License-Identifier: Apache-2.0
include(${PROJECT_SOURCE_DIR}/cmake/mpi.cmake)
shardmath_add_mpi_test(mpi_failures mpi_failures mpi_failures.cpp)
shardmath_add_mpi_test(mpi_session mpi_session mpi_session.cpp)
set_tests_properties(mpi_session PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped")
