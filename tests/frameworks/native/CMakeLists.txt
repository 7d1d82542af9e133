# SPDX-License-Identifier: Apache-2.0
# The package, and beside it an extension with what only the checks need. The two link one build of
# the library and share a nanobind domain, so they pass each other layouts and raise the same Error.
cmake_minimum_required(VERSION 3.21)
project(native_checks LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/../../..)
add_subdirectory(${root}/python package)

nanobind_add_module(native_checks NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN shardmath module.cpp)
target_link_libraries(native_checks PRIVATE shardmath::compiled)
target_compile_options(native_checks PRIVATE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)

# With the build folder on its path, Python imports both. The package's sources are links.
set(package ${PROJECT_BINARY_DIR}/shardmath)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS ${root}/python/shardmath/*)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME)
  if(NOT name STREQUAL __pycache__)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endif()
endforeach()
