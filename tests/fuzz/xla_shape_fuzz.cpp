// SPDX-License-Identifier: Apache-2.0
#include "shardmath/detail/support/tile_check.hpp"
#include "xla_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace sm = shardmath;
  const auto shape = sm::parse_xla_shape({reinterpret_cast<const char*>(data), size});
  if (!shape.ok()) {
    fuzz::check_refusal(shape.error(), size);
    return 0;
  }
  const auto again = sm::parse_xla_shape(to_string(*shape));
  fuzz::require(again.ok() && *again == *shape, "a printed shape reads back the same");
  fuzz::require(std::hash<sm::XlaShape>()(*again) == std::hash<sm::XlaShape>()(*shape),
                "equal shapes hash alike");
  fuzz::require(!shape->dtype || sm::element_of(*shape->dtype) == shape->element,
                "the DType has the element's size");
  const auto slot_count = sm::detail::count_slots(shape->dims, shape->format, "the format");
  fuzz::require(slot_count.ok() && *slot_count >= sm::element_count(shape->dims),
                "every element has a slot");
  return 0;
}
