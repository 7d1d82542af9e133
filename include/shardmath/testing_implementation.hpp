// SPDX-License-Identifier: Apache-2.0
// The one file of the testing kit's compiled mode holds only this include. Define
// SHARDMATH_COMPILED and SHARDMATH_COMPILED_TESTING for every file of the tests, and link the file
// that includes <shardmath/implementation.hpp> too.
#pragma once

#ifdef SHARDMATH_DETAIL_KIT_API
#error "Include <shardmath/testing_implementation.hpp> before <shardmath/testing.hpp>."
#endif
#ifndef SHARDMATH_COMPILED_TESTING
#error "Define SHARDMATH_COMPILED_TESTING for every file that includes the kit, this one too."
#endif

#define SHARDMATH_DETAIL_KIT_IMPLEMENTATION
#include "shardmath/testing.hpp"
