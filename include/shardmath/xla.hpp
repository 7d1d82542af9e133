// The notations of XLA, JAX, Shardy and PyTorch/XLA.
#pragma once

#include "shardmath/layout.hpp"

#include "shardmath/detail/notations/xla/cpu_shards.hpp"
#include "shardmath/detail/notations/xla/hlo_layout.hpp"
#include "shardmath/detail/notations/xla/hlo_parse.hpp"
#include "shardmath/detail/notations/xla/hlo_print.hpp"
#include "shardmath/detail/notations/xla/jax_parse.hpp"
#include "shardmath/detail/notations/xla/op_sharding.hpp"
#include "shardmath/detail/notations/xla/shape_parse.hpp"
#include "shardmath/detail/notations/xla/shape_tenstorrent.hpp"
#include "shardmath/detail/notations/xla/shardy.hpp"
#include "shardmath/detail/notations/xla/torch_xla.hpp"
