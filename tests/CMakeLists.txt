# SPDX-License-Identifier: Apache-2.0
shardmath_find_or_fetch(Catch2 https://github.com/catchorg/Catch2.git v3.7.1)

if(Catch2_FOUND AND Catch2_VERSION VERSION_LESS 3)
  add_library(shardmath_test_main STATIC support/catch2_v2_main.cpp)
  target_link_libraries(shardmath_test_main PUBLIC Catch2::Catch2)
  target_compile_features(shardmath_test_main PUBLIC cxx_std_17)
  target_compile_options(shardmath_test_main PRIVATE -O0)
  target_compile_definitions(shardmath_test_main PUBLIC
    CATCH_CONFIG_FAST_COMPILE CATCH_CONFIG_DISABLE_MATCHERS)
else()
  add_library(shardmath_test_main INTERFACE)
  target_link_libraries(shardmath_test_main INTERFACE Catch2::Catch2WithMain)
endif()
# Catch2's macros use __COUNTER__, which -Wpedantic refuses there.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  target_compile_options(shardmath_test_main INTERFACE -Wno-c2y-extensions)
endif()

# Each folder of *_test.cpp files is one program and one test. It is compiled as one unit, so that
# the headers are compiled once: names in a folder's anonymous namespaces must not clash.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  list(REMOVE_ITEM suites dlpack)
  add_test(NAME dlpack COMMAND ${CMAKE_COMMAND} -E echo "Skipped: dlpack/dlpack.h is not installed")
  set_tests_properties(dlpack PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped")
endif()

# The suites share this target's precompiled headers, so that building one needs no other.
file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
shardmath_add_program(test_headers ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
target_link_libraries(test_headers PRIVATE shardmath_test_main)
target_include_directories(test_headers PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_precompile_headers(test_headers PRIVATE support/test.hpp <shardmath/shardmath.hpp>
  <shardmath/testing.hpp>)

foreach(suite IN LISTS suites)
  set(sources ${test_files})
  list(FILTER sources INCLUDE REGEX "^${suite}/")
  shardmath_add_program(${suite}_test ${sources})
  target_link_libraries(${suite}_test PRIVATE shardmath_test_main)
  target_include_directories(${suite}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${suite}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_precompile_headers(${suite}_test REUSE_FROM test_headers)
  add_test(NAME ${suite} COMMAND ${suite}_test)
endforeach()
target_compile_definitions(kit_test PRIVATE
  SHARDMATH_DEFAULT_CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/conformance")
if(DLPACK_INCLUDE_DIR)
  target_include_directories(dlpack_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
endif()

# These are header-only, so that their flags and macros reach the library's own code.
if(NOT MSVC)
  shardmath_add_program(convert_fast_math convert/fast_math.cpp LIBRARY shardmath::shardmath)
  target_compile_options(convert_fast_math PRIVATE -O2 -ffast-math)
  target_link_options(convert_fast_math PRIVATE -ffast-math)
  add_test(NAME convert_fast_math COMMAND convert_fast_math)
endif()

shardmath_add_program(own_assert consumer/own_assert.cpp LIBRARY shardmath::shardmath)
add_test(NAME own_assert COMMAND own_assert)
shardmath_add_program(header_only consumer/main.cpp consumer/round_trip.cpp
  LIBRARY shardmath::shardmath)
add_test(NAME header_only COMMAND header_only)

# Checks the answers recorded in conformance/*.tsv, with one *_checkers.cpp for each family.
file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cpp)
shardmath_add_program(shardmath_conformance ${conformance_sources})
target_compile_definitions(shardmath_conformance PRIVATE
  SHARDMATH_DEFAULT_CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/conformance")
set_target_properties(shardmath_conformance PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME shardmath_conformance COMMAND shardmath_conformance)

# The program must refuse every row of conformance/wrong_answers, and exit with a failure.
add_test(NAME conformance_counts_wrong_answers COMMAND shardmath_conformance)
add_test(NAME conformance_fails_on_wrong_answers COMMAND shardmath_conformance)
set_tests_properties(conformance_counts_wrong_answers conformance_fails_on_wrong_answers PROPERTIES
  ENVIRONMENT SHARDMATH_CORPUS_DIR=${CMAKE_CURRENT_SOURCE_DIR}/conformance/wrong_answers)
set_tests_properties(conformance_counts_wrong_answers PROPERTIES
  PASS_REGULAR_EXPRESSION "\n0 passed, 54 failed")
set_tests_properties(conformance_fails_on_wrong_answers PROPERTIES WILL_FAIL ON)
add_subdirectory(mpi)
add_subdirectory(fuzz)
