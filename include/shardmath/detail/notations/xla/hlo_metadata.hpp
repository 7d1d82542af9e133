// SPDX-License-Identifier: Apache-2.0
// What follows `metadata=` in a sharding's HLO text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/xla/device_checks.hpp"
#include "shardmath/detail/notations/xla/reduction_metadata.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Reads the fields of one OpMetadata up to its closing brace. Only a reduction is kept.
SHARDMATH_DETAIL_COLD inline void read_metadata_fields(Scanner& in, Reduction& reduction) {
  static constexpr std::string_view kKeys[] = {
      "op_type=",         "op_name=",           "source_file=",    "deduplicated_name=",
      "scheduling_name=", "metadata_payload=",  "source_line=",    "source_end_line=",
      "source_column=",   "source_end_column=", "stack_frame_id=", "profile_type="};
  constexpr std::size_t kStringKeys = 6;
  std::string_view strings[kStringKeys];
  unsigned seen = 0;
  while (in.ok() && !in.accept("}")) {
    in.accept(",");
    const std::size_t position = in.position();
    std::size_t key = 0;
    while (key < std::size(kKeys) && !in.accept(kKeys[key])) ++key;
    if (key == std::size(kKeys)) return in.expected("a metadata key such as 'op_name=', or '}'");
    if ((seen >> key & 1U) != 0) {
      return in.reject(position, ErrorCode::kParse, "'", kKeys[key], "' is given twice");
    }
    seen |= 1U << key;
    if (key < kStringKeys) {
      strings[key] = in.quoted("a string in quotes");
    } else if (kKeys[key] != "profile_type=") {
      in.signed_integer("a number");
    } else {
      Vector<std::int64_t> types;
      in.expect("{");
      if (!in.sees("}")) read_integers(in, "a number", kMaxGridDims, types);
      close_list(in, "}");
    }
  }
  note_reduction(strings[0], strings[1], reduction);
}

SHARDMATH_DETAIL_COLD inline void read_metadata(Scanner& in, Reduction& reduction) {
  in.expect("{");
  if (!in.sees("{")) return read_metadata_fields(in, reduction);
  do {
    in.expect("{");
    read_metadata_fields(in, reduction);
  } while (in.accept(","));
  close_list(in, "}");
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
