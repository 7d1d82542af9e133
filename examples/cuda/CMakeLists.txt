# nvcc is called directly: enabling CMake's CUDA language would slow every configure for one file.
find_program(SHARDMATH_NVCC nvcc HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(NOT SHARDMATH_NVCC OR SHARDMATH_SANITIZE OR CMAKE_CROSSCOMPILING)
  message(STATUS "Skipping the CUDA example: it needs nvcc, and a native build without sanitizers")
  return()
endif()

set(source ${CMAKE_CURRENT_SOURCE_DIR}/cuda_shards.cu)
set(program ${CMAKE_CURRENT_BINARY_DIR}/cuda_shards${CMAKE_EXECUTABLE_SUFFIX})
add_custom_command(OUTPUT ${program}
  COMMAND ${SHARDMATH_NVCC} -std=c++17 -Werror all-warnings -I${PROJECT_SOURCE_DIR}/include
          -MD -MF ${program}.d ${source} -o ${program}
  DEPENDS ${source}
  DEPFILE ${program}.d
  VERBATIM)
add_custom_target(cuda_example ALL DEPENDS ${program})
add_test(NAME example_cuda_shards COMMAND ${program})
set_tests_properties(example_cuda_shards PROPERTIES SKIP_RETURN_CODE 77)
