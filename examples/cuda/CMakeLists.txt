# SPDX-License-Identifier: Apache-2.0
# nvcc is called directly: enabling CMake's CUDA language would slow every configure for one file.
find_program(SHARDMATH_NVCC nvcc HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(SHARDMATH_NVCC)
  file(REAL_PATH ${SHARDMATH_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH nvcc_folder)
  find_library(SHARDMATH_CUDART cudart_static HINTS ${nvcc_folder}/.. PATH_SUFFIXES lib64 lib lib/x64)
endif()
# nvcc's host compiler does not get our flags, so its object cannot meet a library with another ABI.
if(NOT SHARDMATH_CUDART OR SHARDMATH_SANITIZE OR CMAKE_CROSSCOMPILING
   OR CMAKE_CXX_FLAGS MATCHES "-m32|-stdlib=libc\\+\\+|_GLIBCXX_(DEBUG|USE_CXX11_ABI)")
  message(STATUS
    "Skipping the CUDA example: it needs nvcc, and a native build with the default ABI and no sanitizers")
  return()
endif()

set(source ${CMAKE_CURRENT_SOURCE_DIR}/cuda_shards.cu)
set(object ${CMAKE_CURRENT_BINARY_DIR}/cuda_shards${CMAKE_CXX_OUTPUT_EXTENSION})
add_custom_command(OUTPUT ${object}
  COMMAND ${SHARDMATH_NVCC} -std=c++17 -Werror all-warnings -I${PROJECT_SOURCE_DIR}/include
          -DSHARDMATH_COMPILED -MD -MF ${object}.d -c ${source} -o ${object}
  DEPENDS ${source}
  DEPFILE ${object}.d
  VERBATIM)
shardmath_add_program(cuda_shards ${object})
set_target_properties(cuda_shards PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(cuda_shards PRIVATE ${SHARDMATH_CUDART} ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)
add_test(NAME example_cuda_shards COMMAND cuda_shards)
set_tests_properties(example_cuda_shards PROPERTIES SKIP_RETURN_CODE 77)
