// SPDX-License-Identifier: Apache-2.0
// Lays out the bytes of a row-wise quantized table, from the layout of its values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/torch/quantized.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline QuantizedRowFormat row_format(const Layout& table, std::size_t shard,
                                     const QuantizedOptions& options) {
  const std::vector<QuantizedRowFormat>& given = options.shard_formats;
  if (!given.empty()) return given[given.size() == 1 ? 0 : shard];
  const bool is_cuda = table.shards()[shard].placement.device_type == DeviceType::kCuda;
  return {ScaleBias::kBeforeCodes, is_cuda ? 16 : 1};
}

inline Result<void> check_quantized_table(const Layout& table, std::int64_t bits,
                                          const QuantizedOptions& options) {
  SHARDMATH_TRY(check_table_shape(table.shape()));
  if (bits != 8 && bits != 4 && bits != 2) return invalid("codes have 8, 4 or 2 bits, not ", bits);
  if (table.shape()[1] % (8 / bits) != 0) {
    return invalid(table.shape()[1], " columns of ", bits, " bits do not fill whole bytes");
  }
  if (checked_add(options.scale_bias_bytes, table.shape()[1]) == kOverflow) {
    return invalid("scale and bias cannot take ", options.scale_bias_bytes, " bytes");
  }
  const std::size_t format_count = options.shard_formats.size();
  if (format_count > 1 && format_count != table.shards().size()) {
    return invalid(format_count, " row formats were given for ", table.shards().size(), " shards");
  }
  SHARDMATH_TRY(check_enum("ScaleBias", options.host_scale_bias, ScaleBias::kAfterCodes));
  for (const QuantizedRowFormat& format : options.shard_formats) {
    SHARDMATH_TRY(check_enum("ScaleBias", format.scale_bias, ScaleBias::kAfterCodes));
    if (format.alignment_bytes < 1 || format.alignment_bytes > kMaxBytes) {
      return invalid("rows cannot be aligned to ", format.alignment_bytes, " bytes");
    }
  }
  return {};
}

inline Result<void> check_quantized_shard(const Shard& shard, std::size_t number,
                                          std::int64_t bits) {
  if (shard.piece_count() > 1 || shard.buffer_shape != shard.box.extent) {
    return fail(ErrorCode::kUnsupported, "shard ", number,
                " of a table to quantize is padded or has several boxes");
  }
  if (shard.box.offset[1] % (8 / bits) != 0 || shard.box.extent[1] % (8 / bits) != 0) {
    return invalid("shard ", number, "'s box ", shard.box, " of ", bits,
                   "-bit codes is cut inside a byte");
  }
  return {};
}

inline bool cuts_columns(const Layout& table) {
  for (const Shard& shard : table.shards()) {
    if (!shard.box.empty() && shard.box.extent[1] != table.shape()[1]) return true;
  }
  return false;
}

// If so, each shard is one box, and its rows are copied in one piece.
inline bool all_hold_host_rows(const Layout& table, const QuantizedOptions& options) {
  for (std::size_t i = 0; i < table.shards().size(); ++i) {
    if (table.shards()[i].box.extent[1] != table.shape()[1]) return false;
    if (row_format(table, i, options).scale_bias != options.host_scale_bias) return false;
  }
  return true;
}

}  // namespace detail

SHARDMATH_DETAIL_API const char* to_string(ScaleBias place) {
  static constexpr const char* kNames[] = {"before_codes", "after_codes"};
  return detail::name_among(kNames, place);
}

SHARDMATH_DETAIL_API Result<Layout> make_quantized_layout(const Layout& table, std::int64_t bits,
                                                          const QuantizedOptions& options) {
  SHARDMATH_TRY(detail::check_quantized_table(table, bits, options));
  const std::int64_t codes_per_byte = 8 / bits;
  const std::int64_t header_bytes = options.scale_bias_bytes;
  const std::int64_t host_code_bytes = table.shape()[1] / codes_per_byte;
  const bool header_leads_on_host = options.host_scale_bias == ScaleBias::kBeforeCodes;
  const bool has_host_rows = detail::all_hold_host_rows(table, options);

  detail::LayoutBuilder builder({table.shape()[0], host_code_bytes + header_bytes});
  const Box scales({0, header_leads_on_host ? 0 : host_code_bytes},
                   {table.shape()[0], header_bytes});
  const bool compares = options.compare_scales && !scales.empty() && detail::cuts_columns(table);
  builder.set_quantized({&scales, compares ? 1U : 0U});
  for (std::size_t i = 0; i < table.shards().size(); ++i) {
    const Shard& shard = table.shards()[i];
    SHARDMATH_TRY(detail::check_quantized_shard(shard, i, bits));
    const QuantizedRowFormat format = detail::row_format(table, i, options);
    const std::int64_t first_row = shard.box.offset[0];
    const std::int64_t rows = shard.box.extent[0];
    const std::int64_t code_bytes = shard.box.extent[1] / codes_per_byte;
    const std::int64_t row_bytes = code_bytes + header_bytes;
    const Dims buffer_shape{rows, detail::round_up(row_bytes, format.alignment_bytes)};
    if (has_host_rows || rows == 0) {
      builder.add_shard(shard.device, shard.placement, {{first_row, 0}, {rows, row_bytes}},
                        buffer_shape);
      continue;
    }
    const std::int64_t code_start =
        shard.box.offset[1] / codes_per_byte + (header_leads_on_host ? header_bytes : 0);
    const Box codes({first_row, code_start}, {rows, code_bytes});
    const Box header({first_row, scales.offset[1]}, {rows, header_bytes});
    const bool header_leads = format.scale_bias == ScaleBias::kBeforeCodes;
    builder.add_shard_of_pieces(shard.device, shard.placement,
                                {{codes, {0, header_leads ? header_bytes : 0}},
                                 {header, {0, header_leads ? 0 : code_bytes}}},
                                buffer_shape);
  }
  // Any gap is one that the table's own layout was allowed.
  Result<Layout> layout = std::move(builder).build(table.values(), /*allow_gaps=*/true);
  if (layout.ok() || layout.error().code() != ErrorCode::kOverlap) return layout;
  return detail::fail(ErrorCode::kUnsupported,
                      "column shards that share a row's scale and bias must hold the same rows: ",
                      layout.error().message());
}

SHARDMATH_NAMESPACE_END
