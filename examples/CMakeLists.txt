# SPDX-License-Identifier: Apache-2.0
# Each *.cpp here is a program that verifies its own result, and so also a test.
set(gather_arguments 64)
file(GLOB example_files CONFIGURE_DEPENDS *.cpp)
foreach(file IN LISTS example_files)
  get_filename_component(name ${file} NAME_WE)
  shardmath_add_program(${name} ${file})
  add_test(NAME example_${name} COMMAND ${name} ${${name}_arguments})
endforeach()

add_subdirectory(cuda)
add_subdirectory(mpi)
add_subdirectory(pjrt)
add_subdirectory(safetensors)
add_subdirectory(torch_xla)
