// SPDX-License-Identifier: Apache-2.0
// How the copy engine calls a conversion.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/core/config.hpp"
#include "shardmath/detail/base/shared.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// `rows` runs of `count` contiguous elements, at any alignment. No other byte is touched, and the
// source may not overlap the target. Elements under a byte lie one to a byte, in the low bits.
struct ConvertJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t source_stride_bytes;
  std::int64_t target_stride_bytes;
};

using ConvertFunction = void (*)(const void* context, const ConvertJob&);

struct ConvertStreams;

// Call it as convert(context.get(), job), from any number of threads.
struct Converter {
  ConvertFunction convert = nullptr;
  Shared<const void> context;
  const ConvertStreams* streams = nullptr;  // null for most
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
