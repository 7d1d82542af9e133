# SPDX-License-Identifier: Apache-2.0
# The install tree, which may be moved anywhere, and the archive that CPack makes of it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/shardmath)
set(pkgconfig_dir ${CMAKE_INSTALL_DATADIR}/pkgconfig)

install(DIRECTORY include/shardmath TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/shardmath)

install(TARGETS shardmath EXPORT shardmath INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT shardmath NAMESPACE shardmath:: FILE shardmathTargets.cmake DESTINATION ${package_dir})
install(FILES cmake/shardmathConfig.cmake cmake/compiled.cmake DESTINATION ${package_dir})
write_basic_package_version_file(shardmathConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/shardmathConfigVersion.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig OUTPUT_VARIABLE include_from_pkgconfig)
configure_file(cmake/shardmath.pc.in shardmath.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shardmath.pc DESTINATION ${pkgconfig_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME shardmath-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/(build[^/]*|bazel-[^/]*)/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
