// SPDX-License-Identifier: Apache-2.0
// Finds a sharding in pasted HLO text, and reads it.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/xla/hlo_clauses.hpp"
#include "shardmath/detail/notations/xla/named_form_text.hpp"
#include "shardmath/detail/notations/xla/tuple_builder.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// From after its opening brace, for a sharding that is no tuple. Meaningless if the scanner has
// failed.
SHARDMATH_DETAIL_NOINLINE inline Sharding read_hlo_element(Scanner& in) {
  const std::size_t start = in.position();
  Shared<ShardingData> data = new_sharding_data();
  reject_if_failed(
      in, start,
      opens_named_form(in.next_word()) ? read_named_form(in, *data) : HloClauses(in, *data).read());
  return ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_COLD inline Sharding read_hlo_tuple(Scanner& in, std::size_t text_bytes) {
  TupleBuilder tuple(text_bytes);
  if (!in.sees("}")) {
    do {
      const std::size_t position = in.position();
      in.expect("{");
      reject_if_failed(in, position, tuple.add(read_hlo_element(in)));
    } while (in.accept(","));
  }
  close_list(in, "}");
  return std::move(tuple).build();
}

// At `{devices=[`, `{mesh[` or `{replicated}`, or at a tuple that starts with one.
SHARDMATH_DETAIL_COLD inline bool starts_unlabelled_hlo(std::string_view, std::string_view rest) {
  if (rest[0] != '{') return false;
  rest = without_leading(rest.substr(starts_with(rest, "{{") ? 2 : 1), "");
  const std::string_view word = leading_word(rest);
  rest.remove_prefix(word.size());
  for (const char* kind : kShardingKindNames) {
    if (word == kind) return !rest.empty() && (rest[0] == '}' || is_ascii_space(rest[0]));
  }
  if (word == "devices") return starts_with(rest, "=[");
  return opens_named_form(word) && starts_with(rest, "[");
}

// After a name such as `mhlo.sharding =` or `GSPMDSharding(`, or at the start of a string.
SHARDMATH_DETAIL_COLD inline bool starts_hlo_sharding(std::string_view before,
                                                      std::string_view rest) {
  if (rest[0] != '{') return false;
  if (ends_with(without_trailing(before, "=:(\"'\\"), "harding")) return true;
  if (!before.empty() && before.back() != '"' && before.back() != '\'') return false;
  const std::string_view word = leading_word(rest.substr(starts_with(rest, "{{") ? 2 : 1));
  for (const char* kind : kShardingKindNames) {
    if (word == kind) return true;
  }
  return word == "devices" || opens_named_form(word);
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Sharding> parse_hlo_sharding(std::string_view text) {
  Sharding sharding = detail::ShardingAccess::wrap(nullptr);
  const auto read = [&](detail::Scanner& in) {
    in.accept("sharding=");
    in.expect("{");
    sharding = in.sees("{") || in.sees("}") ? detail::read_hlo_tuple(in, text.size())
                                            : detail::read_hlo_element(in);
  };
  static constexpr std::string_view kParts[] = {"last_tile_dim", "shard_as", "shard_like",
                                                "unreduced=", "manual={"};
  const detail::Notation notation{"sharding", detail::starts_hlo_sharding,
                                  detail::starts_unlabelled_hlo, kParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return sharding;
}

SHARDMATH_NAMESPACE_END
