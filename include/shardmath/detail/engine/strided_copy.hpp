// SPDX-License-Identifier: Apache-2.0
// Lowers, compiles and runs one strided copy, with no plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/engine/compile.hpp"
#include "shardmath/detail/engine/execute.hpp"
#include "shardmath/detail/lowering/describe_buffer.hpp"
#include "shardmath/detail/lowering/find_clash.hpp"
#include "shardmath/detail/lowering/list_builder.hpp"
#include "shardmath/plans/strided_copy.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Where an array's buffer starts, and how long it is.
struct ArraySpan {
  std::int64_t origin_bytes;
  std::int64_t size_bytes;
  BytePattern elements;
};

SHARDMATH_DETAIL_NOINLINE inline Result<void> lower_arrays(ListBuilder& builder, DimsView shape,
                                                           Element element, DimsView source_strides,
                                                           DimsView target_strides,
                                                           ArraySpan (&spans)[2],
                                                           Vector<Digit>& loops) {
  Addressing from;
  Addressing to;
  from.slot = to.slot = element;
  SHARDMATH_TRY(describe_strided(from, shape, source_strides, Access::kRead, "the source"));
  SHARDMATH_TRY(describe_strided(to, shape, target_strides, Access::kWrite, "the target"));
  const auto span_of = [&](const Addressing& array) {
    return ArraySpan{
        array.origin, array.size_bytes,
        make_pattern(array.origin, element.size(), {array.digits, array.rank}, 1, loops)};
  };
  spans[0] = span_of(from);
  spans[1] = span_of(to);
  builder.add_copy(shape, {0, from}, zeros(shape.size()), {0, to}, zeros(shape.size()));
  return {};
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<void> strided_copy(const IntegerList& shape, Element element,
                                               ConstStridedArray source, StridedArray target,
                                               const StridedCopyOptions& options) {
  SHARDMATH_TRY(detail::check_shape(shape));
  SHARDMATH_TRY(detail::check_element(element));
  SHARDMATH_ASSIGN_OR_RETURN(const detail::Engine engine, detail::make_engine(options.copy));
  if (element.is_packed()) {
    return detail::invalid("byte strides cannot describe packed elements of ", element.size(),
                           " bits");
  }
  detail::ListBuilder builder;
  detail::ArraySpan spans[2];
  detail::Vector<detail::Digit> loops;
  SHARDMATH_TRY(detail::lower_arrays(builder, shape, element, source.byte_strides,
                                     target.byte_strides, spans, loops));
  const auto [from, to] = spans;
  if (to.size_bytes == 0) return {};
  if (source.data == nullptr || target.data == nullptr) {
    return detail::invalid(source.data == nullptr ? "the source" : "the target", " of shape ",
                           DimsView(shape), " is a null pointer");
  }
  const std::int64_t span_bytes = detail::larger(from.size_bytes, to.size_bytes);
  if (!detail::holds_bytes(PTRDIFF_MAX, span_bytes)) {
    return detail::fail(ErrorCode::kLimitExceeded, "an array that spans ", span_bytes,
                        " bytes is more than this build can address");
  }

  detail::Program program;
  detail::compile(program, builder.take(), engine);
  const ConstBytes source_bytes(static_cast<const std::byte*>(source.data) - from.origin_bytes,
                                from.size_bytes);
  const Bytes target_bytes(static_cast<std::byte*>(target.data) - to.origin_bytes, to.size_bytes);
  const detail::Claim claims[] = {
      {from.elements.at(detail::address_of(source_bytes.data()), loops), 0, 0, false},
      {to.elements.at(detail::address_of(target_bytes.data()), loops), 0, 1, true}};
  if (detail::ClashFinder::find(claims).written != nullptr) {
    return detail::clash_error("the target", "the source");
  }
  detail::execute(program, {{source_bytes}, {target_bytes}},
                  detail::cache_policy(engine, program.size_bytes), options.run.executor);
  return {};
}

SHARDMATH_NAMESPACE_END
