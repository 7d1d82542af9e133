// The kit for fuzz and property tests of sharding code. It is tied to no test framework.
#pragma once

#include "shardmath/testing/buffers.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/testing/fake_device.hpp"
#include "shardmath/testing/invariants.hpp"
#include "shardmath/testing/random_backend.hpp"
#include "shardmath/testing/random_conversion.hpp"
#include "shardmath/testing/random_layout.hpp"
#include "shardmath/testing/random_pages.hpp"
#include "shardmath/testing/random_reshard.hpp"
#include "shardmath/testing/random_tiles.hpp"
#include "shardmath/testing/reference.hpp"
#include "shardmath/testing/reference_conversion.hpp"
#include "shardmath/testing/search.hpp"
