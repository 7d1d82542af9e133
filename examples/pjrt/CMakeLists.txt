# SPDX-License-Identifier: Apache-2.0
set(SHARDMATH_PJRT_INCLUDE_DIR "" CACHE PATH "The folder of pjrt_c_api.h, for the PJRT examples")
if(NOT SHARDMATH_PJRT_INCLUDE_DIR)
  return()
endif()

add_library(pjrt_c_api INTERFACE)
target_include_directories(pjrt_c_api SYSTEM INTERFACE ${SHARDMATH_PJRT_INCLUDE_DIR})
# The header names each member of PJRT_Api after its type, which GCC otherwise refuses.
target_compile_options(pjrt_c_api INTERFACE $<$<CXX_COMPILER_ID:GNU>:-fpermissive>)

add_library(tiled_pjrt_plugin MODULE plugin/plugin.cpp)
target_link_libraries(tiled_pjrt_plugin PRIVATE shardmath_development shardmath::compiled pjrt_c_api)
set_target_properties(tiled_pjrt_plugin PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
# Keeps this copy of shardmath apart from any other in the process that loads the plugin. Hidden
# visibility alone would still export some of the standard library's templates on our types.
if(UNIX AND NOT APPLE)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
  target_link_options(tiled_pjrt_plugin PRIVATE LINKER:--version-script=${exports})
  set_target_properties(tiled_pjrt_plugin PROPERTIES LINK_DEPENDS ${exports})
endif()

shardmath_add_program(pjrt_client client/main.cpp)
target_link_libraries(pjrt_client PRIVATE pjrt_c_api ${CMAKE_DL_LIBS})
