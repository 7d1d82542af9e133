// SPDX-License-Identifier: Apache-2.0
// Opt-in: fresh memory that is cheap to write. It calls the operating system.
#pragma once

#include "shardmath/opt_in/pages.hpp"
#include "shardmath/values.hpp"

// The compiled mode leaves these inline too, as its one file needs no other library.
#include "shardmath/detail/opt_in/pages.hpp"
