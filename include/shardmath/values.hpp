// SPDX-License-Identifier: Apache-2.0
// The small types that all of shardmath is written in. All the headers beside this
// one bring them in, but for tiling.hpp.
#pragma once

#include "shardmath/values/box.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/function_ref.hpp"
#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/values/shared_span.hpp"
#include "shardmath/values/to_string.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/support/values.hpp"
#include "shardmath/values/source_buffers.hpp"
#endif
