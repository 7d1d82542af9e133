# SPDX-License-Identifier: Apache-2.0
# Writes the library as one file, DIR/shardmath/shardmath.hpp, and beside it one file for each other
# header that users include, which needs only that one.
#
#   cmake -DOUTPUT_DIR=DIR -P cmake/single_header.cmake
cmake_minimum_required(VERSION 3.21)

cmake_path(SET source_dir NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../include/shardmath")
if(NOT OUTPUT_DIR)
  message(FATAL_ERROR "Usage: cmake -DOUTPUT_DIR=DIR -P ${CMAKE_CURRENT_LIST_FILE}")
endif()
if(EXISTS "${OUTPUT_DIR}/shardmath/core")
  message(FATAL_ERROR "${OUTPUT_DIR}/shardmath holds the separate headers: choose another folder")
endif()

# Definitions come in blocks like this one, which share many files.
set(block_pattern "#ifdef (SHARDMATH_DETAIL_[A-Z_]*DEFINITIONS)\n([^#]*(#include[^#]*)*)#endif\n")

# Appends the file `name` to `output`, with the files that it includes written out in place.
# `written` lists the headers that the preprocessor is sure to have read by then. One that appears
# under an #if may appear again, so each gets a guard. An .inc file is repeated on purpose.
# Blocks of definitions are left out, and their files added to `definitions`.
function(append_file name)
  if(name IN_LIST written)
    return()
  endif()
  file(READ "${source_dir}/${name}" rest)
  string(REPLACE "${license}" "" rest "${rest}")
  if(rest MATCHES "${block_pattern}")
    set(definitions_macro ${CMAKE_MATCH_1})
    string(REPLACE "${CMAKE_MATCH_0}" "" rest "${rest}")
    string(REGEX MATCHALL "[a-z_/]+\\.hpp" files "${CMAKE_MATCH_2}")
    list(TRANSFORM files REPLACE "^shardmath/" "")
    list(APPEND definitions ${files})
  endif()
  if(name MATCHES "\\.hpp$")
    list(APPEND written ${name})
    string(MAKE_C_IDENTIFIER "SHARDMATH_DETAIL_HAS_${name}" guard)
    string(TOUPPER ${guard} guard)
    string(REPLACE "#pragma once\n" "" rest "${rest}")
    file(APPEND "${output}" "#ifndef ${guard}\n#define ${guard}\n")
    string(APPEND rest "#endif  // ${guard}\n")
  endif()

  set(rest "\n${rest}")
  set(if_depth 0)
  while(rest MATCHES "\n#include \"shardmath/([^\"]+)\"[^\n]*")
    set(included ${CMAKE_MATCH_1})
    string(FIND "${rest}" "${CMAKE_MATCH_0}" start)
    string(LENGTH "${CMAKE_MATCH_0}" length)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${rest}" 0 ${start} before)
    string(SUBSTRING "${rest}" ${end} -1 rest)
    file(APPEND "${output}" "${before}\n")

    string(REGEX MATCHALL "\n#if" opened "${before}")
    string(REGEX MATCHALL "\n#endif" closed "${before}")
    list(LENGTH opened opened)
    list(LENGTH closed closed)
    math(EXPR if_depth "${if_depth} + ${opened} - ${closed}")

    set(written_before ${written})
    append_file(${included})
    if(if_depth GREATER 0)
      set(written ${written_before})
    endif()
  endwhile()
  file(APPEND "${output}" "${rest}")
  foreach(result written definitions definitions_macro)
    set(${result} ${${result}} PARENT_SCOPE)
  endforeach()
endfunction()

# Appends a header, and then all of its definitions in one block.
function(append_header name)
  set(definitions "")
  append_file(${name})
  set(written ${written} PARENT_SCOPE)
  if(definitions)
    file(APPEND "${output}" "#ifdef ${definitions_macro}\n")
    foreach(file IN LISTS definitions)
      append_file(${file})
    endforeach()
    file(APPEND "${output}" "#endif\n")
  endif()
endfunction()

set(license "// SPDX-License-Identifier: Apache-2.0\n")
set(banner "${license}// Generated from shardmath's include/ folder.\n")

set(output "${OUTPUT_DIR}/shardmath/shardmath.hpp")
file(WRITE "${output}" "${banner}#pragma once\n")
set(written "")
append_header(shardmath.hpp)
set(in_main_header ${written})

file(GLOB other_headers RELATIVE "${source_dir}" "${source_dir}/*.hpp")
list(APPEND other_headers copy/strided_copy.hpp unstable/tuning.hpp)
list(FILTER other_headers EXCLUDE REGEX "^shardmath.hpp|implementation.hpp")
foreach(header IN LISTS other_headers)
  set(output "${OUTPUT_DIR}/shardmath/${header}")
  string(REGEX REPLACE "^[^/]+/.*" "../" up ${header})
  if(up STREQUAL header)
    set(up "")
  endif()
  file(WRITE "${output}" "${banner}#pragma once\n#include \"${up}shardmath.hpp\"\n")
  set(written ${in_main_header})
  append_header(${header})
endforeach()

# These define a macro before they include the rest.
foreach(header implementation.hpp testing_implementation.hpp)
  file(READ "${source_dir}/${header}" text)
  string(REPLACE "\"shardmath/" "\"" text "${text}")
  file(WRITE "${OUTPUT_DIR}/shardmath/${header}" "${text}")
endforeach()
