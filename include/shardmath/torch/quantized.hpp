// SPDX-License-Identifier: Apache-2.0
// The bytes of a row-wise quantized table: each row is its packed codes, a scale and a bias.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Where a row keeps its scale and bias.
enum class ScaleBias { kBeforeCodes, kAfterCodes };

// "before_codes" or "after_codes".
const char* to_string(ScaleBias place);

// How one shard stores a row.
struct QuantizedRowFormat {
  ScaleBias scale_bias = ScaleBias::kBeforeCodes;
  std::int64_t alignment_bytes = 1;  // each row is padded to a multiple of this
};

// The defaults are TorchRec's: the host has the quantizer's output, and the shards have the lookup
// kernel's storage.
struct QuantizedOptions {
  // Both together: 4 for fp16, 8 for fp32, or 0 if they are stored apart from the codes.
  std::int64_t scale_bias_bytes = 4;
  ScaleBias host_scale_bias = ScaleBias::kAfterCodes;
  // One for all shards, or one for each. If empty, scale and bias come first, and rows are aligned
  // to 16 bytes on CUDA devices only.
  std::vector<QuantizedRowFormat> shard_formats;
  // Column shards that were quantized apart have different scales, and cannot be joined. So a plan
  // that reads them compares their scales and biases first. Descriptors and plan_all_to_all cannot:
  // they need this to be false, which says that the table was quantized on whole rows.
  bool compare_scales = true;
};

// From a table's layout in values, gives the layout of its bytes with codes of 8, 4 or 2 bits. The
// shape is {rows, bytes of a host row}, to be copied with Element::bytes(1): a table of [100,64] at
// 4 bits gives [100,36]. A column shard has two pieces: its codes, and the scale and bias, of which
// each column shard holds a copy.
//
// Refuses a cut inside a byte. A shard with padding or several boxes is kUnsupported, and so are
// column shards with different row cuts.
Result<Layout> make_quantized_layout(const Layout& table, std::int64_t bits,
                                     const QuantizedOptions& options = {});

SHARDMATH_NAMESPACE_END
