// What the reference takes beside a plan's own options.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/options/conversion.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

using shardmath::ElementOrConversion;

// What a paged plan's with_pages() is given. A side without pages has an empty table.
struct ReferencePages {
  std::vector<std::int64_t> source_table;
  std::vector<std::int64_t> target_table;
  std::int64_t extent = 0;
};

}  // namespace testing
SHARDMATH_NAMESPACE_END
