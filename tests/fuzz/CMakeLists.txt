# SPDX-License-Identifier: Apache-2.0
# Each NAME_fuzz.cpp is a libFuzzer target of its own, with its kept inputs in corpus/NAME. Here they
# are compiled as one unit, so names in their anonymous namespaces must not clash.
file(GLOB fuzz_targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.cpp)
list(TRANSFORM fuzz_targets REPLACE "_fuzz\\.cpp$" "")
foreach(name IN LISTS fuzz_targets)
  string(APPEND includes
    "#define LLVMFuzzerTestOneInput fuzz_${name}\n"
    "#include \"fuzz/${name}_fuzz.cpp\"  // NOLINT(bugprone-suspicious-include)\n"
    "#undef LLVMFuzzerTestOneInput\n")
  string(APPEND entries "{\"${name}\", fuzz_${name}},")
endforeach()
file(CONFIGURE OUTPUT fuzz_targets.inc
  CONTENT "${includes}namespace fuzz { constexpr Target kTargets[] = {${entries}}; }\n")

function(add_fuzz_program name)
  shardmath_add_program(${name} ${ARGN} main.cpp)
  target_include_directories(${name} PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Replaying takes far less time than optimising would.
add_fuzz_program(fuzz_replay)
target_compile_options(fuzz_replay PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
target_compile_definitions(fuzz_replay PRIVATE
  SHARDMATH_FUZZ_CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
add_test(NAME fuzz_replay COMMAND fuzz_replay)

# Needs Clang. See .ci/fuzz.
add_fuzz_program(shardmath_fuzz EXCLUDE_FROM_ALL)
target_compile_definitions(shardmath_fuzz PRIVATE SHARDMATH_LIBFUZZER)
target_compile_options(shardmath_fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(shardmath_fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(shardmath_fuzz PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
