// SPDX-License-Identifier: Apache-2.0
// Valid options for the plans, drawn from the kit's choices and noted in its description.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/testing.hpp"
#include "shardmath/unstable/tuning.hpp"
#include "support/plan_types.hpp"

namespace test {

inline kit::RandomOptions all_layout_kinds() {
  kit::RandomOptions bounds;
  bounds.allow_holes = bounds.allow_flat_ranges = bounds.allow_cut_overlaps = true;
  bounds.allow_skips = true;
  return bounds;
}

struct TuningRange {
  const char* name;
  std::int64_t sm::Tuning::*field;
  std::int64_t least;
  std::int64_t most;
};

inline constexpr TuningRange kTuningRanges[] = {
    {"streaming_bytes", &sm::Tuning::streaming_bytes, 0, INT64_MAX},
    {"long_run_bytes", &sm::Tuning::long_run_bytes, 64, 4096},
    {"ahead_bytes", &sm::Tuning::ahead_bytes, 64, 16384},
    {"contiguous_ahead_bytes", &sm::Tuning::contiguous_ahead_bytes, 64, 4096},
    {"column_ahead_bytes", &sm::Tuning::column_ahead_bytes, 64, 4096},
    {"column_stagger_bytes", &sm::Tuning::column_stagger_bytes, 0, 4096},
    {"gather_round_bytes", &sm::Tuning::gather_round_bytes, 64, 4096},
    {"scatter_round_bytes", &sm::Tuning::scatter_round_bytes, 64, 4096},
    {"tile_ahead_bytes", &sm::Tuning::tile_ahead_bytes, 0, 16384},
    {"library_run_bytes", &sm::Tuning::library_run_bytes, 1024, INT64_MAX},
    {"block_bytes", &sm::Tuning::block_bytes, 64, 16384},
    {"source_range_bytes", &sm::Tuning::source_range_bytes, 64, 16384},
    {"target_range_bytes", &sm::Tuning::target_range_bytes, 64, 16384},
    {"swept_range_bytes", &sm::Tuning::swept_range_bytes, 0, 16384},
    {"task_bytes", &sm::Tuning::task_bytes, 1, INT64_MAX}};

// A row of tuning_rows(), or each value at an end of its range or at some odd place between.
inline sm::Tuning random_tuning(kit::Choices& choices) {
  if (!choices.chance(80)) {
    const sm::TuningRow& row = sm::tuning_rows()[choices.index(sm::tuning_rows().size())];
    choices.note(sm::detail::concat("tuning ", row.name));
    return row.tuning;
  }
  sm::Tuning tuning;
  tuning.prefetch = static_cast<sm::Prefetch>(choices.index(4));
  std::string text = sm::detail::concat("tuning with prefetch ", static_cast<int>(tuning.prefetch));
  for (const TuningRange& range : kTuningRanges) {
    tuning.*range.field = choices.chance(30)
                              ? choices.size(range.least, std::min<std::int64_t>(range.most, 16384))
                              : choices.pick({range.most, range.least});
    text += sm::detail::concat(", ", range.name, " ", tuning.*range.field);
  }
  tuning.streams_in_order = !choices.chance(30);
  tuning.streams_transposed_columns = choices.chance(70);
  if (tuning.streams_transposed_columns) text += ", streaming transposed columns";
  tuning.spreads_prefetches = choices.chance(50);
  if (tuning.spreads_prefetches) text += ", spreading prefetches";
  tuning.streams_words = choices.chance(50);
  if (tuning.streams_words) text += ", streaming words";
  choices.note(text + (tuning.streams_in_order ? "" : ", not streaming in order"));
  return tuning;
}

// A set that this processor lacks gives way to the portable one, so that a case makes the same
// choices everywhere.
inline sm::CopyOptions random_copy_options(kit::Choices& choices) {
  using Set = sm::InstructionSet;
  const Set set = choices.pick({Set::kBest, Set::kPortable, Set::kAvx2, Set::kBest});
  const bool streams = choices.chance(40);
  choices.note(sm::detail::concat(to_string(set), " kernels", streams ? ", streaming" : ""));
  sm::CopyOptions options{sm::is_supported(set) ? set : Set::kPortable,
                          streams ? sm::Streaming::kAlways : sm::Streaming::kBySize};
  if (choices.chance(40)) options.tuning = random_tuning(choices);
  return options;
}

// Usually none. It spans `whole_dim`, if that is a dim.
inline std::optional<sm::Box> random_window(kit::Choices& choices, sm::DimsView shape,
                                            std::size_t whole_dim = sm::kMaxRank) {
  if (!choices.chance(25)) return std::nullopt;
  sm::Box window = sm::detail::whole_box(shape);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (dim == whole_dim) continue;
    if (choices.chance(60)) window.extent[dim] -= choices.size(0, window.extent[dim]);
    window.offset[dim] = choices.integer(0, shape[dim] - window.extent[dim]);
  }
  choices.note("window " + sm::to_string(window));
  return window;
}

inline std::optional<std::vector<std::int64_t>> random_addressable_devices(
    kit::Choices& choices, const sm::Layout& layout) {
  if (!choices.chance(15)) return std::nullopt;
  std::vector<std::int64_t> devices;
  for (const sm::Shard& shard : layout.shards()) {
    if (!choices.chance(35)) devices.push_back(shard.device);
  }
  // A scatter to no device at all takes no targets.
  if (devices.empty()) devices.push_back(layout.shards()[0].device);
  choices.note("addressable devices " + sm::to_string(devices));
  return devices;
}

inline sm::HostOptions random_host_options(kit::Choices& choices, const sm::Layout& layout,
                                           const sm::ElementOrConversion& types,
                                           Direction direction) {
  const bool gathers = direction == Direction::kGather;
  sm::HostOptions options;
  options.copy = random_copy_options(choices);
  options.window = random_window(choices, layout.shape());
  const sm::DimsView host_shape =
      options.window ? sm::DimsView(options.window->extent) : layout.shape();
  options.host =
      kit::random_format(choices, host_shape, host_element(types, direction), "the host", !gathers);
  options.shards =
      kit::random_shard_formats(choices, layout, shard_element(types, direction), gathers);
  options.addressable_devices = random_addressable_devices(choices, layout);
  return options;
}

}  // namespace test
