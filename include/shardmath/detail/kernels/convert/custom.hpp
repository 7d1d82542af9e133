// Runs a converter of the caller's on a job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "shardmath/detail/lowering/convert_job.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/detail/base/shared.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting {

template <class Function>
struct Custom {
  Function function;
  std::int64_t source_bytes;
  std::int64_t target_bytes;

  static void convert(const void* context, const ConvertJob& job) {
    const auto& self = *static_cast<const Custom*>(context);
    for (std::int64_t row = 0; job.count > 0 && row < job.rows; ++row) {
      self.function(
          ConstBytes(job.source + row * job.source_stride_bytes, job.count * self.source_bytes),
          Bytes(job.target + row * job.target_stride_bytes, job.count * self.target_bytes));
    }
  }
};

// Empty for a null pointer or an empty std::function.
template <class Function>
Converter make_custom(Element source, Element target, Function function) {
  if constexpr (std::is_null_pointer_v<Function>) {
    return {};
  } else {
    static_assert(std::is_invocable_v<const Function&, ConstBytes, Bytes>,
                  "a converter is called, as const, with (ConstBytes source, Bytes target)");
    // A lambda without captures converts to bool too, but implicitly, and is never null.
    if constexpr (std::is_pointer_v<Function> || (std::is_constructible_v<bool, Function> &&
                                                  !std::is_convertible_v<Function, bool>)) {
      if (!function) return {};
    }
    Custom<Function> custom = {std::move(function), source.is_packed() ? 1 : source.size(),
                               target.is_packed() ? 1 : target.size()};
    return {Custom<Function>::convert, Shared<Custom<Function>>::make(std::move(custom))};
  }
}

}  // namespace detail::converting
SHARDMATH_NAMESPACE_END
