# SPDX-License-Identifier: Apache-2.0
include(${CMAKE_CURRENT_LIST_DIR}/shardmathTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/compiled.cmake)
