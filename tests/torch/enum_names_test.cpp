// SPDX-License-Identifier: Apache-2.0
#include "helpers.hpp"

namespace {

// Of the values from -1 to `last` + 1.
template <class Enum>
std::string names_around(Enum last) {
  std::string text = sm::to_string(static_cast<Enum>(-1));
  for (int value = 0; value <= static_cast<int>(last) + 1; ++value) {
    text += ' ';
    text += sm::to_string(static_cast<Enum>(value));
  }
  return text;
}

}  // namespace

TEST_CASE("each enum of PyTorch's notations has names") {
  CHECK(names_around(sm::DTensorPlacement::Kind::kPartial) ==
        "unknown replicate shard strided_shard partial unknown");
  CHECK(names_around(sm::StridedCut::kFsdp) == "unknown nested flat fsdp unknown");
  CHECK(names_around(sm::MeshOrder::kAscendingRank) == "unknown as_listed ascending_rank unknown");
  CHECK(names_around(sm::RowIds::kUnbounded) == "unknown bounded wrapped unbounded unknown");
  CHECK(names_around(sm::ScaleBias::kAfterCodes) == "unknown before_codes after_codes unknown");
}
