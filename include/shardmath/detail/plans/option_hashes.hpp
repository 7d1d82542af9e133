// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>

#include "shardmath/detail/support/format_hash.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline void add_to_hash(Hasher& hasher, const CopyOptions& options) {
  hasher.add(options.instruction_set).add(options.streaming).add(options.tuning.get() != nullptr);
}

inline void add_to_hash(Hasher& hasher, const Padding& padding) {
  hasher.add(padding.is_kept());
  for (std::size_t i = 0; i < padding.value().size(); ++i) hasher.add(padding.value().data()[i]);
}

// The same in every process, so a custom converter counts only by its elements.
inline void add_to_hash(Hasher& hasher, const Conversion& conversion) {
  if (conversion.source_type()) hasher.add(*conversion.source_type());
  if (conversion.target_type()) hasher.add(*conversion.target_type());
  hasher.add(conversion.options().f8e4m3fn_overflow);
  hasher.add(std::hash<Element>()(conversion.target_element()));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
