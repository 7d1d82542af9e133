// SPDX-License-Identifier: Apache-2.0
// The notations of PyTorch and TorchRec. In their layouts, a shard's `device` is its process rank,
// and its buffer is its local tensor.
//
// A call refuses bad values as kInvalidArgument, and what passes a limit as kLimitExceeded, unless
// its comment names another code. A parser refuses malformed text as kParse, with the position.
#pragma once

#include "shardmath/layout.hpp"
#include "shardmath/torch/device_mesh.hpp"
#include "shardmath/torch/dtensor.hpp"
#include "shardmath/torch/embedding.hpp"
#include "shardmath/torch/fused.hpp"
#include "shardmath/torch/quantized.hpp"
#include "shardmath/torch/row_router.hpp"
#include "shardmath/torch/row_state.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/notations/torch/device_mesh_text.hpp"
#include "shardmath/detail/notations/torch/dtensor.hpp"
#include "shardmath/detail/notations/torch/dtensor_fit.hpp"
#include "shardmath/detail/notations/torch/dtensor_text.hpp"
#include "shardmath/detail/notations/torch/dtensor_values.hpp"
#include "shardmath/detail/notations/torch/embedding.hpp"
#include "shardmath/detail/notations/torch/embedding_cut.hpp"
#include "shardmath/detail/notations/torch/embedding_sharding.hpp"
#include "shardmath/detail/notations/torch/embedding_text.hpp"
#include "shardmath/detail/notations/torch/fused.hpp"
#include "shardmath/detail/notations/torch/make_row_router.hpp"
#include "shardmath/detail/notations/torch/placement_text.hpp"
#include "shardmath/detail/notations/torch/quantized.hpp"
#include "shardmath/detail/notations/torch/row_router.hpp"
#include "shardmath/detail/notations/torch/row_state.hpp"
#include "shardmath/detail/notations/torch/shard_metadata_text.hpp"
#include "shardmath/detail/notations/torch/stacked.hpp"
#endif
