// SPDX-License-Identifier: Apache-2.0
// One copy between two strided arrays, planned and run at once.
#pragma once

#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

// An array in memory, as NumPy, PJRT and DLPack describe one.
template <class Void>
struct BasicStridedArray {
  Void* data;  // the element at index 0, which a negative stride puts above the lowest address
  DimsView byte_strides;
};

using StridedArray = BasicStridedArray<void>;
using ConstStridedArray = BasicStridedArray<const void>;

struct StridedCopyOptions {
  CopyOptions copy;
  RunOptions run;
};

// Copies an array of `shape`, touching no byte that is not one of its elements. Strides may be
// negative or in any order, and the source's may be zero. Arrays that share a byte are refused,
// as are packed elements.
Result<void> strided_copy(const IntegerList& shape, Element element, ConstStridedArray source,
                          StridedArray target, const StridedCopyOptions& options = {});

SHARDMATH_NAMESPACE_END
