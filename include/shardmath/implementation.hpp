// SPDX-License-Identifier: Apache-2.0
// The one file of the compiled mode holds only this include. Define SHARDMATH_COMPILED for every
// file of the program; the others then see declarations alone.
#pragma once

#ifdef SHARDMATH_VERSION_MAJOR
#error "Include <shardmath/implementation.hpp> before any other header of shardmath."
#endif
#ifndef SHARDMATH_COMPILED
#error "Define SHARDMATH_COMPILED for every file that includes shardmath, this one too."
#endif

#define SHARDMATH_DETAIL_IMPLEMENTATION
#include "shardmath/shardmath.hpp"
