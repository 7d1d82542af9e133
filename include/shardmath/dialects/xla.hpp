// The notations of XLA, JAX, Shardy and PyTorch/XLA.
#pragma once

#include "shardmath/dialects/xla/cpu_shards.hpp"
#include "shardmath/dialects/xla/hlo_layout.hpp"
#include "shardmath/dialects/xla/hlo_parse.hpp"
#include "shardmath/dialects/xla/hlo_print.hpp"
#include "shardmath/dialects/xla/jax_parse.hpp"
#include "shardmath/dialects/xla/op_sharding.hpp"
#include "shardmath/dialects/xla/shape_parse.hpp"
#include "shardmath/dialects/xla/shape_tenstorrent.hpp"
#include "shardmath/dialects/xla/shardy.hpp"
#include "shardmath/dialects/xla/torch_xla.hpp"
