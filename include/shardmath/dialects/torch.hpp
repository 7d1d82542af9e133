// The notations of PyTorch and TorchRec.
#pragma once

#include "shardmath/dialects/torch/device_mesh_text.hpp"
#include "shardmath/dialects/torch/dtensor.hpp"
#include "shardmath/dialects/torch/dtensor_fit.hpp"
#include "shardmath/dialects/torch/dtensor_text.hpp"
#include "shardmath/dialects/torch/embedding.hpp"
#include "shardmath/dialects/torch/embedding_text.hpp"
#include "shardmath/dialects/torch/fused.hpp"
#include "shardmath/dialects/torch/placement_text.hpp"
#include "shardmath/dialects/torch/quantized.hpp"
#include "shardmath/dialects/torch/row_router.hpp"
#include "shardmath/dialects/torch/shard_metadata_text.hpp"
#include "shardmath/dialects/torch/stacked.hpp"
