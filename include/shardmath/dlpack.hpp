// SPDX-License-Identifier: Apache-2.0
// Opt-in: DLPack tensors as buffers. It needs dlpack.h.
#pragma once

#include "shardmath/layout.hpp"
#include "shardmath/opt_in/dlpack.hpp"

// The compiled mode leaves these inline too, as its one file needs no other library.
#include "shardmath/detail/opt_in/dlpack.hpp"
