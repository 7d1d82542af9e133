// SPDX-License-Identifier: Apache-2.0
// All of shardmath but the opt-in headers: dlpack.hpp, mpi.hpp, ostream.hpp, pages.hpp, testing.hpp
// and thread_executor.hpp.
#pragma once

#include "shardmath/all_to_all.hpp"
#include "shardmath/device.hpp"
#include "shardmath/draw.hpp"
#include "shardmath/plans.hpp"
#include "shardmath/tiling.hpp"
#include "shardmath/torch.hpp"
#include "shardmath/xla.hpp"
