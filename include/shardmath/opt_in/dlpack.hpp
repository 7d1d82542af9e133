// SPDX-License-Identifier: Apache-2.0
// DLPack tensors as host buffers and shards. It needs dlpack.h, version 0.6 or later; to use a
// framework's own copy of that, include it first.
#pragma once

#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/layout/layout.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN

// `format` goes into a plan's options and `bytes` to its run, which refuses them if the plan was
// not given that format. The memory is still the tensor's.
struct DLPackBuffer {
  BufferFormat format;
  Bytes bytes;
};

// The same for a layout's shards.
struct DLPackShards {
  ShardFormats formats;
  std::vector<Bytes> buffers;
};

struct DLPackOptions {
  // For a bare DLTensor whose elements under a byte each have a byte. A DLManagedTensorVersioned
  // says so in its flags, which then count instead.
  bool one_element_per_byte = false;
};

namespace detail {

// The codes are numbers, since an older dlpack.h lacks their names.
constexpr std::optional<DType> dtype_of(DLDataType type) {
  constexpr struct {
    std::uint8_t code;
    DType type;
  } kCodes[] = {{2, DType::kF64},       {2, DType::kF32},     {2, DType::kF16}, {4, DType::kBF16},
                {10, DType::kF8E4M3FN}, {12, DType::kF8E5M2}, {0, DType::kS4},  {0, DType::kS8},
                {0, DType::kS16},       {0, DType::kS32},     {0, DType::kS64}, {1, DType::kU4},
                {1, DType::kU8},        {1, DType::kU16},     {1, DType::kU32}, {1, DType::kU64},
                {6, DType::kBool}};
  for (const auto& known : kCodes) {
    if (type.lanes == 1 && type.code == known.code && type.bits == row_of(known.type).size_bits) {
      return known.type;
    }
  }
  return std::nullopt;
}

}  // namespace detail

// All the lanes of a vector type make one element. It has a type() if DType has the type.
constexpr Element dlpack_element(DLDataType type) {
  const std::optional<DType> known = detail::dtype_of(type);
  return known ? element_of(*known) : Element::bits(std::int64_t{type.bits} * type.lanes);
}

// A tensor as one buffer. It must have this shape, which for a host buffer is the layout's or the
// window's, and elements of this size and, if the element knows it, type.
// Refuses any other as kBufferMismatch, and memory that the host cannot address as kUnsupported.
//
// An element that is an unsigned integer matches any type of its size. The memory must be CPU,
// pinned (CUDA, ROCm or TPU) or CUDA managed, and packed elements must be row-major. A bare
// DLTensor has no flags, so nothing can tell whether it is read-only or a copy.
Result<DLPackBuffer> dlpack_buffer(const DLTensor& tensor, const IntegerList& shape,
                                   Element element, const DLPackOptions& options = {});

// One tensor for each shard, in shards() order, or null for a shard that the plan will not touch.
// All have one type. Either all have their shard's buffer_shape, or all have its data_shape(). That
// of a flat shard is a contiguous vector, of its range's padded_extent or extent.
Result<DLPackShards> dlpack_shards(Span<const DLTensor*> tensors, const Layout& layout,
                                   Element element, const DLPackOptions& options = {});

#ifdef DLPACK_MAJOR_VERSION
// The same with DLPack 1's wrapper, whose version and flags count. A run refuses to write to a
// tensor that is read-only or a copy.
Result<DLPackBuffer> dlpack_buffer(const DLManagedTensorVersioned& tensor, const IntegerList& shape,
                                   Element element);
Result<DLPackShards> dlpack_shards(Span<const DLManagedTensorVersioned*> tensors,
                                   const Layout& layout, Element element);
#endif

SHARDMATH_NAMESPACE_END
