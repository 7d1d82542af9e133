// The notations of PyTorch and TorchRec.
#pragma once

#include "shardmath/layout.hpp"

#include "shardmath/detail/notations/torch/device_mesh_text.hpp"
#include "shardmath/detail/notations/torch/dtensor.hpp"
#include "shardmath/detail/notations/torch/dtensor_fit.hpp"
#include "shardmath/detail/notations/torch/dtensor_text.hpp"
#include "shardmath/detail/notations/torch/embedding.hpp"
#include "shardmath/detail/notations/torch/embedding_text.hpp"
#include "shardmath/detail/notations/torch/fused.hpp"
#include "shardmath/detail/notations/torch/placement_text.hpp"
#include "shardmath/detail/notations/torch/quantized.hpp"
#include "shardmath/detail/notations/torch/row_router.hpp"
#include "shardmath/detail/notations/torch/shard_metadata_text.hpp"
#include "shardmath/detail/notations/torch/stacked.hpp"
