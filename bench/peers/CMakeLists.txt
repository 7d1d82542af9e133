# SPDX-License-Identifier: Apache-2.0
# The native contenders, as a Python extension, so that all contenders share one process. See ./run.
cmake_minimum_required(VERSION 3.21)
project(shardmath_peers LANGUAGES C CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_file(XLA_LIBRARY libtensorflow_cc.so.2 PATHS ENV XLA_FOLDER NO_DEFAULT_PATH REQUIRED)
cmake_path(GET XLA_LIBRARY PARENT_PATH xla_folder)

set(CMAKE_CXX_STANDARD 17)
set(flags -O2 -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)

add_subdirectory(../.. shardmath)
target_compile_options(shardmath_compiled PRIVATE -O2)

nanobind_add_module(native_peers NOMINSIZE NB_SUPPRESS_WARNINGS
  native/module.cpp native/eigen.cpp native/mpi.cpp)
target_include_directories(native_peers PRIVATE ..)
target_link_libraries(native_peers PRIVATE shardmath::compiled Eigen3::Eigen MPI::MPI_C)
target_compile_definitions(native_peers PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(native_peers PRIVATE ${flags})
# Eigen picks its vector width when it is compiled. shardmath gets no such help.
# With AVX-512, GCC 12 warns about its own intrinsics.
set_source_files_properties(native/eigen.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-march=native;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")

add_library(onednn_reorder MODULE native/onednn_reorder.cpp)
target_link_libraries(onednn_reorder PRIVATE ${DNNL_LIBRARY})
target_compile_options(onednn_reorder PRIVATE ${flags})

add_library(xla_transpose MODULE native/xla_transpose.cpp)
target_include_directories(xla_transpose SYSTEM PRIVATE ${xla_folder}/include)
target_link_libraries(xla_transpose PRIVATE ${XLA_LIBRARY})
target_compile_options(xla_transpose PRIVATE ${flags})
