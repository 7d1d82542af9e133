// SPDX-License-Identifier: Apache-2.0
// JAX's and Shardy's text.

#include <string_view>

#include "xla_checks.hpp"

namespace {

namespace sm = shardmath;

// A notation and its HLO form must give each device the same box.
void check_against_hlo(const sm::Layout& layout, const sm::Result<sm::Sharding>& hlo) {
  fuzz::require(hlo.ok(), "what has a layout has an HLO form");
  fuzz::check_sharding(*hlo, layout.rank());
  const std::int64_t highest_id = layout.shards().back().device;
  if (highest_id >= fuzz::kMaxDevices) return;
  const auto lowered = sm::make_layout(*hlo, layout.shape(), highest_id + 1);
  fuzz::require(lowered.ok(), "the HLO form has a layout");
  const sm::Shard* shard_on[fuzz::kMaxDevices] = {};
  for (const sm::Shard& shard : lowered->shards()) shard_on[shard.device] = &shard;
  for (const sm::Shard& shard : layout.shards()) {
    const sm::Shard* twin = shard_on[shard.device];
    fuzz::require(twin != nullptr && twin->box == shard.box, "the HLO form has the same boxes");
  }
  fuzz::require(layout.shards().size() == 1 || lowered->values() == layout.values(),
                "the HLO form has the same values");
}

void check_jax(std::string_view text) {
  auto sharding = sm::parse_named_sharding(text);
  if (!sharding.ok()) return fuzz::check_refusal(sharding.error(), text.size());
  if (sharding->mesh.device_count() > fuzz::kMaxDevices) return;
  if (sharding->mesh.hides_device_ids()) sharding->mesh = sharding->mesh.with_ascending_ids();
  const std::size_t rank = sharding->spec.dims.size();
  const auto layout = sm::make_layout(*sharding, fuzz::some_shape(rank, text.size()));
  fuzz::require(layout.ok(), "an accepted spec has a layout");
  check_against_hlo(*layout, sm::to_hlo_sharding(*sharding, rank, {/*use_device_ids=*/true}));
}

void check_shardy(std::string_view text) {
  const auto sharding = sm::parse_shardy_sharding(text);
  if (!sharding.ok()) return fuzz::check_refusal(sharding.error(), text.size());
  if (sharding->mesh().device_count() > fuzz::kMaxDevices) return;
  for (std::size_t rank = 0; rank <= sm::kMaxRank; ++rank) {
    const auto layout = sm::make_layout(*sharding, fuzz::some_shape(rank, text.size()));
    if (layout.ok()) return check_against_hlo(*layout, sm::to_hlo_sharding(*sharding));
  }
  fuzz::require(false, "an accepted sharding has a layout for some rank");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto mesh = sm::parse_mesh(text); !mesh.ok()) fuzz::check_refusal(mesh.error(), size);
  if (const auto spec = sm::parse_partition_spec(text); !spec.ok()) {
    fuzz::check_refusal(spec.error(), size);
  }
  check_jax(text);
  check_shardy(text);
  return 0;
}
