// SPDX-License-Identifier: Apache-2.0
// Opt-in: a pool of threads.
#pragma once

#include "shardmath/opt_in/thread_executor.hpp"

// The compiled mode leaves these inline too, as its one file needs no other library.
#include "shardmath/detail/opt_in/thread_executor.hpp"
