# SPDX-License-Identifier: Apache-2.0
# Builds and tests the programs that need MPI, where it is found.
include_guard(DIRECTORY)

set(MPI_CXX_SKIP_MPICXX ON)
if(NOT CMAKE_CROSSCOMPILING)
  find_package(MPI QUIET COMPONENTS CXX)
endif()

# A program, and a test that runs it on four ranks of this machine. Without MPI, a skipped test.
function(shardmath_add_mpi_test test program source)
  if(NOT MPI_CXX_FOUND OR NOT MPIEXEC_EXECUTABLE)
    message(STATUS "MPI was not found, so the test ${test} will be skipped")
    add_test(NAME ${test} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: MPI was not found")
    set_tests_properties(${test} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped" LABELS mpi)
    return()
  endif()
  shardmath_add_program(${program} ${source})
  target_link_libraries(${program} PRIVATE MPI::MPI_CXX)
  add_test(NAME ${test} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${program}> ${MPIEXEC_POSTFLAGS})
  set(environment
    # More ranks than cores, as root, in a container without ssh or ptrace.
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_mpi_yield_when_idle=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_plm_rsh_agent=false OMPI_MCA_btl_vader_single_copy_mechanism=none
    # Shared memory and loopback only.
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm OMPI_MCA_oob_tcp_if_include=lo
    # Open MPI does not free all that it allocates.
    ASAN_OPTIONS=detect_leaks=0)
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 120 LABELS mpi)
endfunction()
