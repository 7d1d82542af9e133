// SPDX-License-Identifier: Apache-2.0
// Opt-in: the kit for fuzz and property tests of sharding code, with all of shardmath.hpp. It is
// tied to no test framework.
#pragma once

#include "shardmath/shardmath.hpp"
#include "shardmath/testing/checks.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/testing/config.hpp"
#include "shardmath/testing/fake_device.hpp"
#include "shardmath/testing/random_buffers.hpp"
#include "shardmath/testing/random_layouts.hpp"
#include "shardmath/testing/random_pages.hpp"
#include "shardmath/testing/random_runs.hpp"
#include "shardmath/testing/random_shardings.hpp"
#include "shardmath/testing/reference.hpp"
#include "shardmath/testing/reference_conversion.hpp"
#include "shardmath/testing/search.hpp"

#ifdef SHARDMATH_DETAIL_KIT_WITH_DEFINITIONS
#include "shardmath/detail/testing/buffers.hpp"
#include "shardmath/detail/testing/choices.hpp"
#include "shardmath/detail/testing/fake_device.hpp"
#include "shardmath/detail/testing/invariants.hpp"
#include "shardmath/detail/testing/random_backend.hpp"
#include "shardmath/detail/testing/random_boxes.hpp"
#include "shardmath/detail/testing/random_checkpoints.hpp"
#include "shardmath/detail/testing/random_formats.hpp"
#include "shardmath/detail/testing/random_layout.hpp"
#include "shardmath/detail/testing/random_pages.hpp"
#include "shardmath/detail/testing/random_reshard.hpp"
#include "shardmath/detail/testing/random_shape.hpp"
#include "shardmath/detail/testing/random_tiles.hpp"
#include "shardmath/detail/testing/random_torch.hpp"
#include "shardmath/detail/testing/random_types.hpp"
#include "shardmath/detail/testing/random_xla.hpp"
#include "shardmath/detail/testing/reference.hpp"
#include "shardmath/detail/testing/reference_move.hpp"
#include "shardmath/detail/testing/search.hpp"
#endif
