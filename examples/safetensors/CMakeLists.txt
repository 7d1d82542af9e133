# SPDX-License-Identifier: Apache-2.0
find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND OR NOT UNIX OR CMAKE_CROSSCOMPILING)
  message(STATUS "Skipping the safetensors example: it needs nlohmann/json and a native POSIX build")
  return()
endif()

# Its test is in tests/safetensors/.
shardmath_add_program(load_share load_share.cpp)
target_link_libraries(load_share PRIVATE nlohmann_json::nlohmann_json)
