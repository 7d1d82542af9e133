// The boxes of a ShardedTensor or of a TorchRec plan, as they print.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "shardmath/dialects/pasted.hpp"
#include "shardmath/dialects/python_text.hpp"
#include "shardmath/dialects/torch/placement_text.hpp"
#include "shardmath/layout/from_boxes.hpp"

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
  return shards;
}

// At the bracket, if there is one, so that a list that is cut short is refused.
inline bool starts_shard_metadata(std::string_view, std::string_view rest) {
  return starts_call(rest[0] == '[' ? trim_spaces(rest.substr(1, 256)) : rest, "ShardMetadata");
}

}  // namespace detail

// Reads a list of "ShardMetadata(shard_offsets=[0, 8], shard_sizes=[64, 8], placement=rank:1/cpu)",
// alone or in the text of a ShardedTensor or of one table's plan, for layout_from_boxes. Each
// shard's `device` is the rank in its placement.
inline Result<std::vector<ShardSpec>> parse_shard_metadata(
    std::string_view text, const PlacementTextOptions& options = {}) {
  SHARDMATH_DETAIL_TRY(detail::check_placement_options(options));
  std::vector<ShardSpec> shards;
  const auto read = [&](detail::Scanner& in) {
    shards = detail::read_shard_metadata_list(in, options);
  };
  SHARDMATH_DETAIL_TRY(
      detail::read_pasted(text, {"list of shards", detail::starts_shard_metadata}, read));
  return shards;
}

SHARDMATH_NAMESPACE_END
