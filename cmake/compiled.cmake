# SPDX-License-Identifier: Apache-2.0
# Defines shardmath::compiled, and for the testing kit shardmath::compiled_testing, beside
# shardmath::shardmath, in a checkout or an installed package.
#
# Each is built by the project that links it, with that project's compiler and flags, and only then.
# So the package holds no binary.
if(TARGET shardmath_compiled OR NOT CMAKE_CXX_COMPILER_LOADED)
  return()
endif()

function(shardmath_add_compiled name header macro base)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/shardmath_${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <shardmath/${header}>\n")
  add_library(shardmath_${name} STATIC EXCLUDE_FROM_ALL ${source})
  add_library(shardmath::${name} ALIAS shardmath_${name})
  target_link_libraries(shardmath_${name} PUBLIC ${base})
  target_compile_definitions(shardmath_${name} PUBLIC ${macro})
  # A backend is often a shared library, and should not export our functions.
  set_target_properties(shardmath_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
endfunction()

shardmath_add_compiled(compiled implementation.hpp SHARDMATH_COMPILED shardmath::shardmath)
shardmath_add_compiled(compiled_testing testing_implementation.hpp SHARDMATH_COMPILED_TESTING
  shardmath::compiled)
