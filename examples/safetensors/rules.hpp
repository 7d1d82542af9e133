// SPDX-License-Identifier: Apache-2.0
// How tensor parallelism cuts each tensor of GPT-2 and of Llama-style models.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <shardmath/layout.hpp>
#include <shardmath/torch.hpp>
#include <string_view>
#include <vector>

#include "errors.hpp"

namespace loader {

struct Parallelism {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
  std::int64_t head_size = 64;
};

enum class Cut {
  kNotLoaded,
  kWhole,
  kHeads,
  kKvHeads,     // repeated where the ranks outnumber them
  kFusedQkv,    // Q, K and V of equal size, each cut by head
  kEven,        // the last ranks are padded with zeros
  kVocabulary,  // likewise, and each rank has a multiple of kVocabularyMultiple rows
};

inline constexpr std::int64_t kVocabularyMultiple = 64;

struct Rule {
  std::string_view suffix;  // of the tensor's name
  Cut cut;
  std::size_t dim = 0;         // of the stored tensor
  bool is_transposed = false;  // stored as [in, out], while every parameter is [out, in]
  // Replaces the suffix. Tensors that then have one name are stacked, in the order of their rules.
  std::string_view joined_suffix = {};
};

inline constexpr Rule kRules[] = {
    {"wte.weight", Cut::kVocabulary},
    {"wpe.weight", Cut::kWhole},
    {".attn.bias", Cut::kNotLoaded},  // the causal mask
    {".attn.masked_bias", Cut::kNotLoaded},
    {"c_attn.weight", Cut::kFusedQkv, 1, true},
    {"c_attn.bias", Cut::kFusedQkv},
    {"attn.c_proj.weight", Cut::kHeads, 0, true},
    {"c_fc.weight", Cut::kEven, 1, true},
    {"c_fc.bias", Cut::kEven},
    {"mlp.c_proj.weight", Cut::kEven, 0, true},
    {"c_proj.bias", Cut::kWhole},
    {"ln_1.weight", Cut::kWhole},
    {"ln_1.bias", Cut::kWhole},
    {"ln_2.weight", Cut::kWhole},
    {"ln_2.bias", Cut::kWhole},
    {"ln_f.weight", Cut::kWhole},
    {"ln_f.bias", Cut::kWhole},

    {"embed_tokens.weight", Cut::kVocabulary},
    {"lm_head.weight", Cut::kVocabulary},
    {"q_proj.weight", Cut::kHeads, 0, false, "qkv_proj.weight"},
    {"k_proj.weight", Cut::kKvHeads, 0, false, "qkv_proj.weight"},
    {"v_proj.weight", Cut::kKvHeads, 0, false, "qkv_proj.weight"},
    {"o_proj.weight", Cut::kHeads, 1},
    {"gate_proj.weight", Cut::kEven, 0, false, "gate_up_proj.weight"},
    {"up_proj.weight", Cut::kEven, 0, false, "gate_up_proj.weight"},
    {"down_proj.weight", Cut::kEven, 1},
    {"norm.weight", Cut::kWhole},
};

// A scalar cannot be cut, so it needs no rule of its own.
inline constexpr Rule kScalarRule = {"", Cut::kWhole};

inline const Rule& rule_for(std::string_view name, sm::DimsView shape) {
  for (const Rule& rule : kRules) {
    const std::size_t size = rule.suffix.size();
    if (name.size() >= size && name.substr(name.size() - size) == rule.suffix) return rule;
  }
  if (shape.empty()) return kScalarRule;
  refuse("no rule says how to cut ", name);
}

inline sm::Layout cut_with_padding(sm::DimsView shape, std::size_t dim, std::int64_t world_size,
                                   std::int64_t multiple) {
  const std::int64_t size = shape[dim];
  const std::int64_t unit = world_size * multiple;
  if (size > sm::kMaxBytes) refuse("dim ", dim, " is too long: ", size);
  sm::Dims padded = shape;
  padded[dim] = (size / unit + (size % unit != 0 ? 1 : 0)) * multiple;
  std::vector<sm::ShardSpec> shards;
  for (std::int64_t rank = 0; rank < world_size; ++rank) {
    sm::Box box(sm::Dims::filled(shape.size(), 0), shape);
    box.offset[dim] = std::min(rank * padded[dim], size);
    box.extent[dim] = std::min(padded[dim], size - box.offset[dim]);
    shards.emplace_back(rank, box, padded);
  }
  return sm::layout_from_boxes(shape, shards).value();
}

inline sm::Layout cut_by_head(sm::DimsView shape, const Rule& rule, const Parallelism& parallel) {
  const std::int64_t part_count = rule.cut == Cut::kFusedQkv ? 3 : 1;
  const sm::FusedPart part{shape[rule.dim] / part_count / parallel.head_size, parallel.head_size,
                           /*may_repeat=*/rule.cut == Cut::kKvHeads};
  const std::vector<sm::FusedPart> parts(static_cast<std::size_t>(part_count), part);
  const sm::FusedSharding sharding{parallel.world_size, parts, static_cast<std::int64_t>(rule.dim)};
  return sm::make_layout(sharding, shape).value();
}

// One shard for each rank.
inline sm::Layout layout_for(const Rule& rule, sm::DimsView shape, const Parallelism& parallel) {
  const std::size_t least_dims = rule.is_transposed        ? 2
                                 : rule.cut == Cut::kWhole ? 0
                                                           : rule.dim + 1;
  if (shape.size() < least_dims || shape.size() > 2) refuse("it has ", shape.size(), " dims");
  if (rule.cut == Cut::kWhole) {
    std::vector<sm::ShardSpec> copies;
    copies.reserve(static_cast<std::size_t>(parallel.world_size));
    for (std::int64_t rank = 0; rank < parallel.world_size; ++rank) {
      copies.emplace_back(rank, sm::Box(sm::Dims::filled(shape.size(), 0), shape));
    }
    return sm::layout_from_boxes(shape, copies).value();
  }
  if (rule.cut == Cut::kEven || rule.cut == Cut::kVocabulary) {
    return cut_with_padding(shape, rule.dim, parallel.world_size,
                            rule.cut == Cut::kVocabulary ? kVocabularyMultiple : 1);
  }
  return cut_by_head(shape, rule, parallel);
}

}  // namespace loader
