// SPDX-License-Identifier: Apache-2.0
// Opt-in: an all-to-all over an MPI communicator. No other header includes MPI.
#pragma once

#include "shardmath/all_to_all.hpp"
#include "shardmath/opt_in/mpi.hpp"

// The compiled mode leaves these inline too, as its one file needs no other library.
#include "shardmath/detail/opt_in/mpi.hpp"
