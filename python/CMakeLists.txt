# SPDX-License-Identifier: Apache-2.0
# The package's extension, with the library in the compiled mode. pip runs this; see pyproject.toml.
cmake_minimum_required(VERSION 3.21)
project(shardmath_python LANGUAGES CXX)

option(SHARDMATH_WARNINGS_AS_ERRORS "Fail on a warning in the extension, as CI does" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The library is tuned and measured at -O2.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_subdirectory(.. library)
# nanobind knows a type by its name in the whole process, so this copy's types get names of their own.
target_compile_definitions(shardmath_compiled PUBLIC SHARDMATH_ABI_NAMESPACE=python_package)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN shardmath ${sources})
target_link_libraries(_native PRIVATE shardmath::compiled Threads::Threads)
if(SHARDMATH_WARNINGS_AS_ERRORS)
  target_compile_options(_native PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)
endif()

install(TARGETS _native LIBRARY DESTINATION shardmath)
install(DIRECTORY ../include DESTINATION shardmath)
