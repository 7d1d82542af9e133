// SPDX-License-Identifier: Apache-2.0
// Several tensors as one, so that one plan moves q, k and v, or a list of experts, to and from
// their fused form.
#pragma once

#include <cstdint>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The layout of the tensors joined end to end along `dim`; a negative one counts from the end.
//
//   concatenate({q, k, v}, /*dim=*/0)
//
// The shards are the first layout's, then the second's, and so on. Each keeps its device, placement
// and replica number, and its buffer has the bytes that it had. Gaps stay gaps.
//
// Flat ranges stay flat if all the layouts are flat and no dim before `dim` is longer than 1.
// Otherwise each becomes a buffer of one long row, with a piece for each row that it holds.
//
// Refuses an empty list, shapes that differ in another dim, and layouts whose values() differ. It
// also refuses (kUnsupported) to join quantized rows along their bytes, since each has its own
// scale, and to join the row states of different column blocks.
Result<Layout> concatenate(Span<Layout> layouts, std::int64_t dim);

// The same for tensors of one shape, along a new dim that is `dim` in the result. Each buffer gains
// a dim of extent 1 there, which a BufferFormat's order or strides must count.
Result<Layout> stack(Span<Layout> layouts, std::int64_t dim);

SHARDMATH_NAMESPACE_END
