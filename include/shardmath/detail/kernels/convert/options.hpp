// The choices on which the frameworks' conversions differ.
#pragma once

#include "shardmath/detail/support/hash.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What infinity, and a number that rounds past 448, becomes in f8e4m3fn, which has no infinity.
enum class Overflow {
  kSaturate,  // 448 with its sign, as in PyTorch
  kNan,       // as in XLA and ml_dtypes
};

struct ConversionOptions {
  Overflow f8e4m3fn_overflow = Overflow::kSaturate;

  friend constexpr bool operator==(const ConversionOptions& a, const ConversionOptions& b) {
    return a.f8e4m3fn_overflow == b.f8e4m3fn_overflow;
  }
  friend constexpr bool operator!=(const ConversionOptions& a, const ConversionOptions& b) {
    return !(a == b);
  }
};

namespace detail {

inline void add_to_hash(Hasher& hasher, const ConversionOptions& options) {
  hasher.add(options.f8e4m3fn_overflow);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
