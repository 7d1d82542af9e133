# SPDX-License-Identifier: Apache-2.0
set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
shardmath_find_or_fetch(benchmark https://github.com/google/benchmark.git v1.9.1)

function(shardmath_add_benchmark name file)
  shardmath_add_program(${name} ${file} LIBRARY shardmath::compiled)
  target_compile_options(${name} PRIVATE -O2)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

file(GLOB benchmark_files CONFIGURE_DEPENDS *_bench.cpp)
foreach(file IN LISTS benchmark_files)
  get_filename_component(name ${file} NAME_WE)
  shardmath_add_benchmark(${name} ${file} benchmark::benchmark_main)
endforeach()
shardmath_add_benchmark(drawn_shapes drawn/main.cpp)
shardmath_add_benchmark(tune tune/main.cpp)

# Benchmarks check their output, so a short one is also a test of the optimised build.
add_test(NAME benchmarks_check_their_output COMMAND copy_bench --benchmark_filter=^4MiB)
add_test(NAME drawn_shapes_match_the_plain_loop COMMAND drawn_shapes --max-bytes 1000000 --turns 1)
add_test(NAME paged_benchmark_checks_its_output COMMAND paged_bench --benchmark_filter=^one_layer)
set_tests_properties(benchmarks_check_their_output paged_benchmark_checks_its_output PROPERTIES
  ENVIRONMENT SHARDMATH_TURNS=1)

add_subdirectory(mpi)
