// Opt-in: compiles the copy kernels once. Define SHARDMATH_SEPARATE_KERNELS for every file, and
// include this header in exactly one.
#pragma once

#ifndef SHARDMATH_SEPARATE_KERNELS
#error "Define SHARDMATH_SEPARATE_KERNELS for every file that includes shardmath, this one too."
#endif

#include "shardmath/detail/kernels/move/dispatch.hpp"
#include "shardmath/detail/kernels/move/select_kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN

// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this header
const detail::Kernels* detail::separate_kernels(InstructionSet set) { return select_kernels(set); }

SHARDMATH_NAMESPACE_END
