// What the reference takes beside a plan's own options.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/plans/conversion.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// An Element or a Conversion, for code that works with either. The reference knows only
// conversions between two DTypes.
class ElementOrConversion {
 public:
  ElementOrConversion(Element element) : source_(element), target_(element) {}
  ElementOrConversion(const Conversion& conversion)
      : source_(conversion.source_element()),
        target_(conversion.target_element()),
        conversion_(conversion) {}

  Element source_element() const { return source_; }
  Element target_element() const { return target_; }
  const std::optional<Conversion>& conversion() const { return conversion_; }

 private:
  Element source_;
  Element target_;
  std::optional<Conversion> conversion_;
};

// What a paged plan's with_pages() is given. A side without pages has an empty table.
struct ReferencePages {
  std::vector<std::int64_t> source_table;
  std::vector<std::int64_t> target_table;
  std::int64_t extent = 0;
};

}  // namespace testing
SHARDMATH_NAMESPACE_END
