# SPDX-License-Identifier: Apache-2.0
# A project of its own, as a framework's backend is, with a vendored shardmath in the compiled mode.
cmake_minimum_required(VERSION 3.21)
project(shardmath_backend LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(VENDORED_SHARDMATH ${PROJECT_SOURCE_DIR}/../.. CACHE PATH "A checkout of shardmath")
add_subdirectory(${VENDORED_SHARDMATH} shardmath)
# nanobind knows a type by its name in the whole process, so this copy's types get names of their own.
target_compile_definitions(shardmath_compiled PUBLIC SHARDMATH_ABI_NAMESPACE=python_backend)
target_compile_options(shardmath_compiled PRIVATE -O2)

nanobind_add_module(shardmath_backend NOMINSIZE NB_SUPPRESS_WARNINGS backend/module.cpp)
target_link_libraries(shardmath_backend PRIVATE shardmath::compiled)
target_compile_options(shardmath_backend PRIVATE
  -O2 -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)
