// Opt-in: DLPack tensors as host buffers and shards. It needs dlpack.h, version 0.6 or later; to
// use a framework's own copy of that, include it first.
#pragma once

#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/copy/plan/describe_buffer.hpp"
#include "shardmath/core/bytes.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// `format` goes into a plan's options and `bytes` to its run. The memory is still the tensor's.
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
  // For a tensor exported with DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED, which a DLTensor does
  // not record. Otherwise elements under a byte are packed.
  bool one_element_per_byte = false;
};

// All the lanes of a vector type make one element.
constexpr Element dlpack_element(DLDataType type) {
  return Element::bits(std::int64_t{type.bits} * type.lanes);
}

namespace detail {

inline Result<DimsView> dlpack_shape(const DLTensor& tensor, std::string_view what) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    return invalid(what, " has ndim ", tensor.ndim, tensor.ndim < 0 ? "" : " but a null shape");
  }
  const DimsView shape(tensor.shape, static_cast<std::size_t>(tensor.ndim));
  SHARDMATH_DETAIL_TRY(check_shape(shape, what));
  return shape;
}

inline Result<void> check_dlpack_storage(const DLTensor& tensor, Element element,
                                         std::string_view what) {
  SHARDMATH_DETAIL_TRY(check_element(element));
  if (dlpack_element(tensor.dtype) != element) {
    return fail(ErrorCode::kBufferMismatch, what, " has elements of ",
                tensor.dtype.bits * tensor.dtype.lanes, " bits, not of ", element.size(),
                element.is_packed() ? " bits" : " bytes");
  }
  // As a number: an exporter may know device types that this dlpack.h's enum cannot hold.
  constexpr std::int32_t kTpuHost = 20;
  std::int32_t device = 0;
  static_assert(sizeof(device) == sizeof(tensor.device.device_type));
  std::memcpy(&device, &tensor.device.device_type, sizeof(device));
  if (device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost ||
      device == kDLCUDAManaged || device == kTpuHost) {
    return {};
  }
  return fail(ErrorCode::kUnsupported, what, " is on DLPack device type ", device,
              ", whose memory the host cannot address; reach it through device callbacks");
}

// A dim of extent 1 may have any stride, and exporters differ in what they write there.
inline bool is_row_major(DimsView shape, const std::int64_t* element_strides) {
  if (element_strides == nullptr || element_count(shape) == 0) return true;
  std::int64_t dense_stride = 1;
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    if (shape[dim] > 1 && element_strides[dim] != dense_stride) return false;
    dense_stride *= shape[dim];
  }
  return true;
}

// A row-major tensor gets the default format, so that plans for such tensors are equal.
inline Result<BufferFormat> dlpack_format(const DLTensor& tensor, DimsView shape, Element element,
                                          const DLPackOptions& options, std::string_view what) {
  BufferFormat format;
  format.one_element_per_byte = element.is_packed() && options.one_element_per_byte;
  if (is_row_major(shape, tensor.strides)) return format;

  const DimsView strides(tensor.strides, shape.size());
  if (element.is_packed() && !format.one_element_per_byte) {
    return fail(ErrorCode::kUnsupported, what, " has packed elements and the strides ", strides,
                "; only row-major ones are supported");
  }
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const std::int64_t stride = shape[dim] > 1 ? strides[dim] : 0;
    if (checked_multiply(magnitude(stride), element.bytes_for(1)) == kOverflow) {
      return fail(ErrorCode::kLimitExceeded, what, " has the strides ", strides,
                  ", which span more than 2^62 bytes");
    }
    format.byte_strides.push_back(stride * element.bytes_for(1));
  }
  return format;
}

// `shape` is the tensor's own.
inline Result<DLPackBuffer> view_dlpack(const DLTensor& tensor, DimsView shape, Element element,
                                        const DLPackOptions& options, std::string_view what) {
  SHARDMATH_DETAIL_TRY(check_dlpack_storage(tensor, element, what));
  Result<BufferFormat> format = dlpack_format(tensor, shape, element, options, what);
  SHARDMATH_DETAIL_TRY(format);
  Addressing addressing;
  SHARDMATH_DETAIL_TRY(describe_buffer(addressing, shape, element, *format, Access::kRead, what));
  if (addressing.size_bytes == 0) return DLPackBuffer{std::move(*format), {}};

  if (tensor.data == nullptr) return invalid(what, " of shape ", shape, " has null data");
  if (!holds_bytes(PTRDIFF_MAX, addressing.size_bytes) || tensor.byte_offset > PTRDIFF_MAX) {
    return fail(ErrorCode::kLimitExceeded, what, " spans ", addressing.size_bytes,
                " bytes at offset ", tensor.byte_offset, ", more than this build can address");
  }
  std::byte* const origin = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const std::int64_t origin_bytes = addressing.origin;
  return DLPackBuffer{std::move(*format), {origin - origin_bytes, addressing.size_bytes}};
}

// The shape of the tensor that is a shard's buffer.
inline Dims dlpack_shard_shape(const Shard& shard, bool padded) {
  const std::optional<FlatRange> flat = shard.flat_range();
  if (flat) return {padded ? flat->padded_extent : flat->extent};
  return padded ? shard.buffer_shape : shard.data_shape();
}

}  // namespace detail

// A tensor as one buffer. It must have this shape, which for a host buffer is the layout's or the
// window's, and elements of this size.
inline Result<DLPackBuffer> dlpack_buffer(const DLTensor& tensor, DimsView shape, Element element,
                                          const DLPackOptions& options = {}) {
  constexpr std::string_view kWhat = "the DLPack tensor";
  const Result<DimsView> actual = detail::dlpack_shape(tensor, kWhat);
  SHARDMATH_DETAIL_TRY(actual);
  if (*actual != shape) {
    return detail::fail(ErrorCode::kBufferMismatch, kWhat, " has shape ", *actual, ", not ", shape);
  }
  return detail::view_dlpack(tensor, shape, element, options, kWhat);
}

// One tensor for each shard, in shards() order, or null for a shard that the plan will not touch.
// Either all have their shard's buffer_shape, or all have its data_shape(). That of a flat
// shard is a contiguous vector, of its range's padded_extent or extent.
inline Result<DLPackShards> dlpack_shards(Span<const DLTensor*> tensors, const Layout& layout,
                                          Element element, const DLPackOptions& options = {}) {
  if (tensors.size() != layout.shards().size()) {
    return detail::fail(ErrorCode::kBufferMismatch, tensors.size(),
                        " DLPack tensors were given for ", layout.shards().size(), " shards");
  }
  DLPackShards shards;
  shards.buffers.resize(tensors.size());
  shards.formats.formats.resize(tensors.size());
  bool all_unpadded = true;
  bool all_default = true;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == nullptr) continue;
    const std::string what = detail::concat("the DLPack tensor of shard ", i);
    const Result<DimsView> shape = detail::dlpack_shape(*tensors[i], what);
    SHARDMATH_DETAIL_TRY(shape);

    const Shard& shard = layout.shards()[i];
    const Dims padded_shape = detail::dlpack_shard_shape(shard, /*padded=*/true);
    const Dims unpadded_shape = detail::dlpack_shard_shape(shard, /*padded=*/false);
    shards.formats.padded = shards.formats.padded && *shape == padded_shape;
    all_unpadded = all_unpadded && *shape == unpadded_shape;
    if (!shards.formats.padded && !all_unpadded) {
      return detail::fail(ErrorCode::kBufferMismatch, what, " has shape ", *shape,
                          "; all must be padded, here to ", DimsView(padded_shape),
                          ", or all unpadded, here ", DimsView(unpadded_shape));
    }
    if (shard.flat_range() && !detail::is_row_major(*shape, tensors[i]->strides)) {
      return detail::fail(ErrorCode::kUnsupported, what, " has the stride ", tensors[i]->strides[0],
                          ", but a flat shard must be contiguous");
    }

    Result<DLPackBuffer> buffer = detail::view_dlpack(*tensors[i], *shape, element, options, what);
    SHARDMATH_DETAIL_TRY(buffer);
    all_default = all_default && buffer->format == BufferFormat{};
    shards.formats.formats[i] = std::move(buffer->format);
    shards.buffers[i] = buffer->bytes;
  }
  if (all_default) shards.formats.formats.clear();
  return shards;
}

SHARDMATH_NAMESPACE_END
