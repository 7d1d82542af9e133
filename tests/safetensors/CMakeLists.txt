# SPDX-License-Identifier: Apache-2.0
# Tests the program of examples/safetensors/, so it is added after the examples.
if(NOT TARGET load_share)
  add_test(NAME example_load_share COMMAND ${CMAKE_COMMAND} -E echo "Skipped: load_share is not built")
  set_tests_properties(example_load_share PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped")
  return()
endif()

find_package(nlohmann_json REQUIRED)
add_executable(check_load_share check_load_share.cpp)
target_link_libraries(check_load_share PRIVATE shardmath_development nlohmann_json::nlohmann_json)
# Its files are tiny, so optimising nlohmann/json would only slow the build.
target_compile_options(check_load_share PRIVATE -O0)
add_test(NAME example_load_share COMMAND check_load_share $<TARGET_FILE:load_share>)
