// Where the kernels come from: this file, or under SHARDMATH_SEPARATE_KERNELS the one file of the
// program that includes shardmath/separate_kernels.hpp.
#pragma once

#include "shardmath/detail/kernels/move/kernels.hpp"

#ifndef SHARDMATH_SEPARATE_KERNELS
#include "shardmath/detail/kernels/move/select_kernels.hpp"
#endif

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

const Kernels* separate_kernels(InstructionSet set);

// Null if this build or this processor lacks the set.
inline const Kernels* find_kernels(InstructionSet set) {
#ifdef SHARDMATH_SEPARATE_KERNELS
  return separate_kernels(set);
#else
  return select_kernels(set);
#endif
}

}  // namespace detail

// Whether this build has kernels for the set and this processor can run them.
inline bool is_supported(InstructionSet set) { return detail::find_kernels(set) != nullptr; }

SHARDMATH_NAMESPACE_END
