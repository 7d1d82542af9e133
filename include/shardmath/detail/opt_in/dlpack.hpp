// SPDX-License-Identifier: Apache-2.0
// Checks a DLPack tensor, and turns its strides into a BufferFormat.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/lowering/describe_buffer.hpp"
#include "shardmath/detail/support/bytes_access.hpp"
#include "shardmath/detail/support/dtype_kinds.hpp"
#include "shardmath/opt_in/dlpack.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline std::string name_of(DLDataType type) {
  const std::optional<DType> known = dtype_of(type);
  return known ? to_string(*known)
               : concat("DLPack type ", type.code, " of ", type.lanes, "x", type.bits, " bits");
}

// A tensor, and what its wrapper's flags say of it.
struct Export {
  const DLTensor* tensor;  // null for a shard that is left out
  bool one_element_per_byte;
  bool is_read_only;
};

inline Result<DimsView> dlpack_shape(const DLTensor& tensor, std::string_view what) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    return invalid(what, " has ndim ", tensor.ndim, tensor.ndim < 0 ? "" : " but a null shape");
  }
  const DimsView shape(tensor.shape, static_cast<std::size_t>(tensor.ndim));
  SHARDMATH_TRY(check_shape(shape, what));
  return shape;
}

inline Result<void> check_dlpack_storage(const DLTensor& tensor, Element element,
                                         std::string_view what) {
  SHARDMATH_TRY(check_element(element));
  if (dlpack_element(tensor.dtype) != element) {
    return fail(ErrorCode::kBufferMismatch, what, " has elements of ",
                tensor.dtype.bits * tensor.dtype.lanes, " bits, not of ", element.size(),
                element.is_packed() ? " bits" : " bytes");
  }
  // An unsigned integer stands for the bits of any type.
  const std::optional<DType> wanted = element.type();
  if (wanted && !is_unsigned_integer(*wanted) && wanted != dtype_of(tensor.dtype)) {
    return fail(ErrorCode::kBufferMismatch, what, " holds ", name_of(tensor.dtype), ", not ",
                to_string(*wanted),
                "; plan with a Conversion, or with Element::bytes to copy the bits as they are");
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
                                          bool one_element_per_byte, std::string_view what) {
  BufferFormat format;
  format.one_element_per_byte = element.is_packed() && one_element_per_byte;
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
inline Result<DLPackBuffer> view_dlpack(const Export& given, DimsView shape, Element element,
                                        std::string_view what) {
  const DLTensor& tensor = *given.tensor;
  SHARDMATH_TRY(check_dlpack_storage(tensor, element, what));
  Result<BufferFormat> format =
      dlpack_format(tensor, shape, element, given.one_element_per_byte, what);
  SHARDMATH_TRY(format);
  Addressing addressing;
  SHARDMATH_TRY(describe_buffer(addressing, shape, element, *format, Access::kRead, what));
  if (addressing.size_bytes == 0) return DLPackBuffer{std::move(*format), {}};

  if (tensor.data == nullptr) return invalid(what, " of shape ", shape, " has null data");
  if (!holds_bytes(PTRDIFF_MAX, addressing.size_bytes) || tensor.byte_offset > PTRDIFF_MAX) {
    return fail(ErrorCode::kLimitExceeded, what, " spans ", addressing.size_bytes,
                " bytes at offset ", tensor.byte_offset, ", more than this build can address");
  }
  std::byte* const origin = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const std::int64_t origin_bytes = addressing.origin;
  Bytes bytes(origin - origin_bytes, addressing.size_bytes);
  if (*format != BufferFormat{}) BytesAccess::mark_format(bytes, format_hash(addressing));
  if (given.is_read_only) BytesAccess::mark_read_only(bytes);
  return DLPackBuffer{std::move(*format), bytes};
}

// The shape of the tensor that is a shard's buffer.
inline Dims dlpack_shard_shape(const Shard& shard, bool padded) {
  const std::optional<FlatRange> flat = shard.flat_range();
  if (flat) return {padded ? flat->padded_extent : flat->extent};
  return padded ? shard.buffer_shape : shard.data_shape();
}

inline Result<DLPackBuffer> view_buffer(const Export& given, DimsView shape, Element element) {
  constexpr std::string_view kWhat = "the DLPack tensor";
  const Result<DimsView> actual = dlpack_shape(*given.tensor, kWhat);
  SHARDMATH_TRY(actual);
  if (*actual != shape) {
    return fail(ErrorCode::kBufferMismatch, kWhat, " has shape ", *actual, ", not ", shape);
  }
  return view_dlpack(given, shape, element, kWhat);
}

inline Result<DLPackShards> view_shards(Span<Export> tensors, const Layout& layout,
                                        Element element) {
  if (tensors.size() != layout.shards().size()) {
    return fail(ErrorCode::kBufferMismatch, tensors.size(), " DLPack tensors were given for ",
                layout.shards().size(), " shards");
  }
  DLPackShards shards;
  shards.buffers.resize(tensors.size());
  shards.formats.formats.resize(tensors.size());
  bool all_unpadded = true;
  bool all_default = true;
  const DLTensor* first = nullptr;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const DLTensor* const tensor = tensors[i].tensor;
    if (tensor == nullptr) continue;
    const std::string what = concat("the DLPack tensor of shard ", i);
    const Result<DimsView> shape = dlpack_shape(*tensor, what);
    SHARDMATH_TRY(shape);

    const Shard& shard = layout.shards()[i];
    const Dims padded_shape = dlpack_shard_shape(shard, /*padded=*/true);
    const Dims unpadded_shape = dlpack_shard_shape(shard, /*padded=*/false);
    shards.formats.padded = shards.formats.padded && *shape == padded_shape;
    all_unpadded = all_unpadded && *shape == unpadded_shape;
    if (!shards.formats.padded && !all_unpadded) {
      return fail(ErrorCode::kBufferMismatch, what, " has shape ", *shape,
                  "; all must be padded, here to ", DimsView(padded_shape),
                  ", or all unpadded, here ", DimsView(unpadded_shape));
    }
    if (shard.flat_range() && !is_row_major(*shape, tensor->strides)) {
      return fail(ErrorCode::kUnsupported, what, " has the stride ", tensor->strides[0],
                  ", but a flat shard must be contiguous");
    }

    Result<DLPackBuffer> buffer = view_dlpack(tensors[i], *shape, element, what);
    SHARDMATH_TRY(buffer);
    if (first == nullptr) first = tensor;
    if (first->dtype.code != tensor->dtype.code || first->dtype.bits != tensor->dtype.bits) {
      return fail(ErrorCode::kBufferMismatch, what, " holds ", name_of(tensor->dtype),
                  ", but an earlier one holds ", name_of(first->dtype),
                  "; convert the shards to one type first");
    }
    all_default = all_default && buffer->format == BufferFormat{};
    shards.formats.formats[i] = std::move(buffer->format);
    shards.buffers[i] = buffer->bytes;
  }
  if (all_default) shards.formats.formats.clear();
  return shards;
}

}  // namespace detail

inline Result<DLPackBuffer> dlpack_buffer(const DLTensor& tensor, const IntegerList& shape,
                                          Element element, const DLPackOptions& options) {
  return detail::view_buffer({&tensor, options.one_element_per_byte, false}, shape, element);
}

inline Result<DLPackShards> dlpack_shards(Span<const DLTensor*> tensors, const Layout& layout,
                                          Element element, const DLPackOptions& options) {
  detail::Vector<detail::Export> exports;
  for (const DLTensor* const tensor : tensors) {
    exports.push_back({tensor, options.one_element_per_byte, false});
  }
  return detail::view_shards(exports, layout, element);
}

#ifdef DLPACK_MAJOR_VERSION
namespace detail {

// Another major version may lay out everything after the deleter differently.
inline Result<Export> open_export(const DLManagedTensorVersioned& managed) {
  constexpr std::uint64_t kReadOnly = 1;
  constexpr std::uint64_t kIsCopied = 2;  // what is written to it would be lost
  constexpr std::uint64_t kIsSubbytePadded = 4;
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    return fail(ErrorCode::kUnsupported, "the tensor was exported as DLPack ",
                managed.version.major, ".", managed.version.minor,
                ", but this build reads version ", DLPACK_MAJOR_VERSION,
                "; ask the exporter for that with max_version");
  }
  return Export{&managed.dl_tensor, (managed.flags & kIsSubbytePadded) != 0,
                (managed.flags & (kReadOnly | kIsCopied)) != 0};
}

}  // namespace detail

inline Result<DLPackBuffer> dlpack_buffer(const DLManagedTensorVersioned& tensor,
                                          const IntegerList& shape, Element element) {
  const Result<detail::Export> opened = detail::open_export(tensor);
  SHARDMATH_TRY(opened);
  return detail::view_buffer(*opened, shape, element);
}

inline Result<DLPackShards> dlpack_shards(Span<const DLManagedTensorVersioned*> tensors,
                                          const Layout& layout, Element element) {
  detail::Vector<detail::Export> exports(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == nullptr) continue;
    const Result<detail::Export> opened = detail::open_export(*tensors[i]);
    SHARDMATH_TRY(opened);
    exports[i] = *opened;
  }
  return detail::view_shards(exports, layout, element);
}
#endif

SHARDMATH_NAMESPACE_END
