// SPDX-License-Identifier: Apache-2.0
// The kit's compiled mode. It is apart from the library's, so that a backend's one compiled file
// holds no test code.
#pragma once

#include "shardmath/core/config.hpp"

#if defined(SHARDMATH_COMPILED_TESTING) && !defined(SHARDMATH_COMPILED)
#error "SHARDMATH_COMPILED_TESTING needs SHARDMATH_COMPILED too."
#endif

// By default, and with SHARDMATH_COMPILED alone, each file compiles what it calls of the kit. With
// SHARDMATH_COMPILED_TESTING, only the file that includes <shardmath/testing_implementation.hpp>
// sees definitions.
#if !defined(SHARDMATH_COMPILED_TESTING) || defined(SHARDMATH_DETAIL_KIT_IMPLEMENTATION)
#define SHARDMATH_DETAIL_KIT_WITH_DEFINITIONS
#endif

// Marks a definition, under detail/testing/, that the compiled mode keeps in that one file.
#ifdef SHARDMATH_DETAIL_KIT_IMPLEMENTATION
#define SHARDMATH_DETAIL_KIT_API
#else
#define SHARDMATH_DETAIL_KIT_API inline
#endif
