# SPDX-License-Identifier: Apache-2.0
# Settings for this project's own programs. None of it reaches a consumer.

set(SHARDMATH_LIBRARY_FLAGS "" CACHE STRING
  "Flags such as -Og for the compiled library and kit alone, in a build without benchmarks")
set(SHARDMATH_SANITIZE "" CACHE STRING "Sanitizers for our own programs, such as address,undefined")
find_package(Threads REQUIRED)

add_library(shardmath_development INTERFACE)
target_link_libraries(shardmath_development INTERFACE Threads::Threads)
if(NOT MSVC)
  target_compile_options(shardmath_development INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror>)
endif()
if(SHARDMATH_SANITIZE)
  target_compile_options(shardmath_development INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SHARDMATH_SANITIZE} -fno-sanitize-recover=all>)
  target_link_options(shardmath_development INTERFACE -fsanitize=${SHARDMATH_SANITIZE})
endif()

# Our programs are built in the compiled mode, and share one library. For the benchmarks it is built
# as a user's would be: plain -O2, with no -march. Without them, it has its debug assertions.
foreach(library shardmath_compiled shardmath_compiled_testing)
  target_link_libraries(${library} PRIVATE shardmath_development)
endforeach()
if(SHARDMATH_BUILD_BENCHMARKS)
  target_compile_options(shardmath_compiled PRIVATE -O2)
  target_compile_options(shardmath_compiled_testing PRIVATE -O1)
else()
  target_compile_options(shardmath_compiled PRIVATE ${SHARDMATH_LIBRARY_FLAGS})
  target_compile_options(shardmath_compiled_testing PRIVATE ${SHARDMATH_LIBRARY_FLAGS})
  target_compile_definitions(shardmath_compiled PUBLIC SHARDMATH_DETAIL_DEBUG)
endif()

# shardmath_add_program(NAME SOURCE... [LIBRARY TARGET]), where TARGET chooses another mode.
function(shardmath_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" LIBRARY "")
  if(NOT program_LIBRARY)
    set(program_LIBRARY shardmath::compiled_testing)
  endif()
  add_executable(${name} ${program_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE shardmath_development ${program_LIBRARY})
endfunction()

# FetchContent's own failure cannot be caught, and does not say what to do.
function(shardmath_check_download package repository tag)
  string(TOLOWER ${package} lower)
  string(TOUPPER ${package} upper)
  if(FETCHCONTENT_FULLY_DISCONNECTED OR FETCHCONTENT_SOURCE_DIR_${upper}
     OR EXISTS "${FETCHCONTENT_BASE_DIR}/${lower}-src/CMakeLists.txt")
    return()
  endif()
  find_package(Git QUIET)
  set(reason "git is not installed")
  if(GIT_FOUND)
    execute_process(COMMAND ${GIT_EXECUTABLE} ls-remote ${repository} ${tag} TIMEOUT 60
      RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE reason ERROR_STRIP_TRAILING_WHITESPACE)
    if(status EQUAL 0)
      return()
    elseif(NOT reason)
      set(reason "${status}")
    endif()
  endif()
  message(FATAL_ERROR "${package} is not installed, and could not be downloaded: ${reason}\n"
    "The library does not need it. To install only the headers, configure with -DBUILD_TESTING=OFF.")
endfunction()

# Uses the installed package if there is one, and otherwise downloads the pinned release.
macro(shardmath_find_or_fetch package repository tag)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    include(FetchContent)
    shardmath_check_download(${package} ${repository} ${tag})
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()
