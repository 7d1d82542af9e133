// SPDX-License-Identifier: Apache-2.0
// Reads the boxes of a ShardedTensor or of a TorchRec plan, as they print.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/notations/torch/placement_text.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline ShardSpec read_shard_metadata(Scanner& in, const PlacementTextOptions& options) {
  const std::size_t start = in.position();
  ShardSpec shard;
  in.expect("ShardMetadata");
  in.expect("(");
  accept_keyword(in, "shard_offsets");
  shard.box.offset = read_python_dims(in, "an offset");
  in.expect(",");
  accept_keyword(in, "shard_sizes");
  shard.box.extent = read_python_dims(in, "a size");
  in.expect(",");
  accept_keyword(in, "placement");
  const std::string_view quote = leading_quote(in.rest());
  if (!quote.empty()) in.expect(quote);
  shard.placement = read_placement(in, options);
  shard.device = shard.placement->rank;
  if (!quote.empty()) in.expect(quote);
  in.accept(",");
  in.expect(")");
  if (shard.box.offset.size() != shard.box.extent.size()) {
    in.reject(start, ErrorCode::kInvalidArgument, "the offsets ", shard.box.offset,
              " do not fit the sizes ", shard.box.extent);
  }
  return shard;
}

inline std::vector<ShardSpec> read_shard_metadata_list(Scanner& in,
                                                       const PlacementTextOptions& options) {
  std::vector<ShardSpec> shards;
  const bool has_brackets = in.accept("[");
  do {
    if (!has_room(in, shards.size(), to_size(kMaxShards))) break;
    shards.push_back(read_shard_metadata(in, options));
    in.accept(",");
  } while (in.sees("ShardMetadata"));
  if (has_brackets) close_list(in, "]");
  if (!has_brackets && in.sees("]")) {
    in.reject(in.position(), ErrorCode::kParse,
              "this bracket closes a list of shards whose start is missing; give the whole list");
  }
  return shards;
}

// At the bracket, if there is one, so that a list that is cut short is refused.
inline bool starts_shard_metadata(std::string_view, std::string_view rest) {
  return starts_call(rest[0] == '[' ? trim_spaces(rest.substr(1, 256)) : rest, "ShardMetadata");
}

// At a ShardedTensor's "size=torch.Size([6, 4])", but not at a local "tensor(..., size=(3, 4))".
inline bool starts_global_size(std::string_view before, std::string_view rest) {
  const std::string_view value = after_label(rest, "size");
  if (value.empty() || !(is_one_of(value[0], "([") || starts_call(value, "torch.Size")))
    return false;
  const std::string_view nearby = last_bytes(before, 64);
  const std::size_t call = nearby.rfind("tensor(");
  return call == std::string_view::npos || is_one_of(')', nearby.substr(call));
}

// PyTorch's size is empty where none was given.
inline void check_global_size(Scanner& in, Span<ShardSpec> shards) {
  const std::size_t start = in.position();
  skip_label(in);
  const bool is_call = in.accept("torch.Size(");
  const Dims size = read_python_dims(in, "an extent");
  if (is_call) in.expect(")");
  if (size.empty() || !in.ok()) return;
  // ChunkShardingSpec may put an empty shard past the end.
  std::vector<ShardSpec> filled;
  for (const ShardSpec& shard : shards) {
    if (!shard.box.empty()) filled.push_back({shard.device, shard.box});
  }
  const Result<Layout> layout = layout_from_boxes(size, filled.empty() ? shards : filled);
  if (layout.ok()) return;
  in.reject(start, layout.error().code(), "the ", shards.size(), " shards do not make up the size ",
            size, ": ", layout.error().message(),
            "; give the whole list, or the list alone if it is meant to be a part");
}

// At "ranks=[3, 1]" in a table's plan, where it follows the compute_kernel.
inline bool starts_plan_ranks(std::string_view before, std::string_view rest) {
  return starts_with(after_label(rest, "ranks"), "[") &&
         last_bytes(before, 64).find("compute_kernel") != std::string_view::npos;
}

inline void read_plan_ranks(Scanner& in, std::vector<ShardSpec>& shards) {
  const std::size_t start = in.position();
  skip_label(in);
  std::size_t count = 0;
  for (PythonItems ranks(in, to_size(kMaxShards)); ranks.next(); ++count) {
    const std::int64_t rank = in.integer("a rank");
    if (count < shards.size()) shards[count].device = rank;
  }
  if (count == shards.size()) return;
  in.reject(start, ErrorCode::kInvalidArgument, "the plan has ", count, " ranks for ",
            shards.size(), " shards; give the whole text of one table's plan");
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<std::vector<ShardSpec>> parse_shard_metadata(
    std::string_view text, const PlacementTextOptions& options) {
  SHARDMATH_TRY(detail::check_placement_options(options));
  std::vector<ShardSpec> shards;
  const auto read = [&](detail::Scanner& in) {
    shards = detail::read_shard_metadata_list(in, options);
  };
  const detail::Notation notation{
      "list of shards", detail::starts_shard_metadata, nullptr, {}, /*is_list=*/true};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  const auto read_ranks = [&](detail::Scanner& in) { detail::read_plan_ranks(in, shards); };
  SHARDMATH_TRY(
      detail::read_beside(text, {"list of ranks", detail::starts_plan_ranks}, read_ranks));
  const auto check_size = [&](detail::Scanner& in) { detail::check_global_size(in, shards); };
  SHARDMATH_TRY(detail::read_beside(text, {"size", detail::starts_global_size}, check_size));
  return shards;
}

SHARDMATH_NAMESPACE_END
