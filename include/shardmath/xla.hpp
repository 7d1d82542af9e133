// SPDX-License-Identifier: Apache-2.0
// The notations of XLA, JAX, Shardy and PyTorch/XLA.
#pragma once

#include "shardmath/layout.hpp"
#include "shardmath/xla/mesh.hpp"
#include "shardmath/xla/named_sharding.hpp"
#include "shardmath/xla/shape.hpp"
#include "shardmath/xla/sharding.hpp"
#include "shardmath/xla/shardy.hpp"
#include "shardmath/xla/torch_xla.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/notations/xla/cpu_shards.hpp"
#include "shardmath/detail/notations/xla/hlo_layout.hpp"
#include "shardmath/detail/notations/xla/hlo_parse.hpp"
#include "shardmath/detail/notations/xla/hlo_print.hpp"
#include "shardmath/detail/notations/xla/jax_parse.hpp"
#include "shardmath/detail/notations/xla/layout_to_hlo.hpp"
#include "shardmath/detail/notations/xla/mesh.hpp"
#include "shardmath/detail/notations/xla/named_sharding.hpp"
#include "shardmath/detail/notations/xla/op_sharding.hpp"
#include "shardmath/detail/notations/xla/shape.hpp"
#include "shardmath/detail/notations/xla/shape_parse.hpp"
#include "shardmath/detail/notations/xla/shape_tenstorrent.hpp"
#include "shardmath/detail/notations/xla/sharding.hpp"
#include "shardmath/detail/notations/xla/shardy.hpp"
#include "shardmath/detail/notations/xla/torch_xla.hpp"
#endif
