// Valid options for the plans, drawn from the kit's choices and noted in its description.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardmath/testing/random_conversion.hpp"
#include "shardmath/testing/random_tiles.hpp"
#include "support/plan_types.hpp"

namespace test {

inline kit::RandomOptions all_layout_kinds() {
  kit::RandomOptions bounds;
  bounds.allow_holes = bounds.allow_flat_ranges = bounds.allow_cut_overlaps = true;
  return bounds;
}

inline kit::ElementOrConversion random_types(kit::Choices& choices) {
  if (choices.chance(30)) return kit::random_conversion(choices);
  return kit::random_element(choices);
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
    {"ahead_bytes", &sm::Tuning::ahead_bytes, 64, 4096},
    {"block_bytes", &sm::Tuning::block_bytes, 64, 16384},
    {"source_range_bytes", &sm::Tuning::source_range_bytes, 64, 16384},
    {"target_range_bytes", &sm::Tuning::target_range_bytes, 64, 16384},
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

inline bool random_spread(kit::Choices& choices, sm::Element element, const std::string& what) {
  const bool is_spread = element.is_packed() && choices.chance(30);
  if (is_spread) choices.note(what + " has one element per byte");
  return is_spread;
}

// Dense in any order, or with gaps and reversed dims. A buffer that is only read may repeat.
inline sm::BufferFormat random_untiled_format(kit::Choices& choices, sm::DimsView shape,
                                              sm::Element element, const std::string& what,
                                              bool is_read = false) {
  sm::BufferFormat format;
  format.one_element_per_byte = random_spread(choices, element, what);
  if (!choices.chance(40)) return format;

  const auto rank = static_cast<std::int64_t>(shape.size());
  std::vector<std::int64_t> order = choices.distinct(rank, rank);
  for (std::int64_t& dim : order) dim = rank - 1 - dim;
  if ((element.is_packed() && !format.one_element_per_byte) || !choices.chance(50)) {
    format.minor_to_major = order;
    choices.note(what + " has minor_to_major " + sm::to_string(order));
    return format;
  }
  format.byte_strides.resize(shape.size());
  std::int64_t step_bytes = element.bytes_for(1);
  for (const std::int64_t next : order) {
    const auto dim = static_cast<std::size_t>(next);
    if (choices.chance(30)) step_bytes += choices.size(1, 9);
    format.byte_strides[dim] = choices.chance(20) ? -step_bytes : step_bytes;
    if (is_read && choices.chance(8)) format.byte_strides[dim] = 0;
    step_bytes *= shape[dim];
  }
  choices.note(what + " has byte strides " + sm::to_string(format.byte_strides));
  return format;
}

// One format, tiled or not, for buffers of all these shapes.
inline sm::BufferFormat random_common_format(kit::Choices& choices, sm::Span<sm::Dims> shapes,
                                             sm::Element element, const std::string& what,
                                             bool is_read) {
  if (choices.chance(25)) {
    choices.note(what + " is tiled:");
    sm::BufferFormat format = kit::random_tiled_format(choices, shapes);
    format.one_element_per_byte = random_spread(choices, element, what);
    return format;
  }
  sm::Box largest = sm::detail::whole_box(shapes[0]);
  for (const sm::Dims& shape : shapes) sm::detail::enclose(largest, sm::detail::whole_box(shape));
  return random_untiled_format(choices, largest.extent, element, what, is_read);
}

inline sm::BufferFormat random_format(kit::Choices& choices, sm::DimsView shape,
                                      sm::Element element, const std::string& what,
                                      bool is_read = false) {
  return random_common_format(choices, {sm::Dims(shape)}, element, what, is_read);
}

inline std::vector<sm::Dims> buffer_shapes(const sm::Layout& layout, bool padded) {
  std::vector<sm::Dims> shapes;
  for (const sm::Shard& shard : layout.shards()) {
    shapes.emplace_back(padded ? shard.buffer_shape : shard.data_shape());
  }
  return shapes;
}

inline sm::ShardFormats random_shard_formats(kit::Choices& choices, const sm::Layout& layout,
                                             sm::Element element, bool is_read = false) {
  sm::ShardFormats shards;
  shards.padded = !choices.chance(25);
  if (!shards.padded) choices.note("unpadded buffers");
  const std::vector<sm::Dims> shapes = buffer_shapes(layout, shards.padded);
  if (layout.shards()[0].flat_range()) {
    shards.formats.emplace_back().one_element_per_byte =
        random_spread(choices, element, "every shard");
  } else if (choices.chance(25)) {
    for (const sm::Dims& shape : shapes) {
      const std::string name = "shard " + std::to_string(shards.formats.size());
      shards.formats.push_back(random_format(choices, shape, element, name, is_read));
    }
  } else {
    shards.formats.push_back(
        random_common_format(choices, shapes, element, "every shard", is_read));
  }
  return shards;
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
  choices.note("addressable devices " + sm::to_string(devices));
  return devices;
}

inline sm::HostOptions random_host_options(kit::Choices& choices, const sm::Layout& layout,
                                           const kit::ElementOrConversion& types,
                                           Direction direction) {
  const bool gathers = direction == Direction::kGather;
  sm::HostOptions options;
  options.copy = random_copy_options(choices);
  options.window = random_window(choices, layout.shape());
  const sm::DimsView host_shape =
      options.window ? sm::DimsView(options.window->extent) : layout.shape();
  options.host =
      random_format(choices, host_shape, host_element(types, direction), "the host", !gathers);
  options.shards = random_shard_formats(choices, layout, shard_element(types, direction), gathers);
  options.addressable_devices = random_addressable_devices(choices, layout);
  return options;
}

inline sm::Padding random_padding(kit::Choices& choices, sm::Element element) {
  if (!choices.chance(50)) return sm::Padding::zero();
  const bool keeps = choices.chance(50);
  choices.note(keeps ? "padding is kept" : "padding is not zero");
  return keeps ? sm::Padding::keep()
               : sm::Padding::bytes(choices.noise(sm::detail::to_size(element.bytes_for(1))));
}

}  // namespace test
