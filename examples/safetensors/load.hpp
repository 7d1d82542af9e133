// SPDX-License-Identifier: Apache-2.0
// One plan that cuts, transposes, pads and converts every tensor on its way from file to parameter.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <shardmath/device.hpp>
#include <shardmath/pages.hpp>
#include <shardmath/plans.hpp>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "errors.hpp"
#include "header.hpp"
#include "input_file.hpp"
#include "rules.hpp"

namespace loader {

// bf16 and row-major.
struct Parameter {
  std::string name;
  std::vector<std::int64_t> shape;
  std::int64_t offset_bytes = 0;  // in the share's memory
  std::int64_t size_bytes = 0;
};

struct Share {
  std::vector<Parameter> parameters;
  sm::PageBuffer memory;
};

enum class Reading { kMapped, kPread };

// What one stored tensor gives the rank: a parameter, or some of its rows.
struct Part {
  sm::ScatterPlan plan;
  std::vector<std::int64_t> shape;
  std::int64_t size_bytes = 0;
};

struct PlacedPart {
  Part part;
  const StoredTensor* source = nullptr;
  std::int64_t offset_bytes = 0;  // in the share's memory
};

// The stored tensor is the host buffer of a scatter, of which only this rank's shard is written.
inline Part plan_part(const Rule& rule, const StoredTensor& tensor, const Parallelism& parallel) {
  const sm::Layout layout = layout_for(rule, tensor.shape, parallel);
  sm::ScatterOptions options;
  options.addressable_devices = std::vector<std::int64_t>{parallel.rank};
  sm::BufferFormat format;
  if (rule.is_transposed) format.minor_to_major = {0, 1};
  options.shards.formats = {format};
  const sm::Conversion to_bf16(float_type_of(tensor), sm::DType::kBF16);
  const sm::ScatterPlan plan = sm::plan_scatter(layout, to_bf16, options).value();

  const auto shard = static_cast<std::size_t>(parallel.rank);
  const sm::DimsView local_shape = layout.shards()[shard].buffer_shape;
  Part part{plan, {local_shape.begin(), local_shape.end()}, plan.shard_bytes(shard)};
  if (rule.is_transposed) std::reverse(part.shape.begin(), part.shape.end());
  return part;
}

// Layers that are alike share one plan.
class PartPlanner {
 public:
  explicit PartPlanner(const Parallelism& parallel) : parallel_(parallel) {}

  const Part& plan(const std::string& name, const Rule& rule, const StoredTensor& tensor) try {
    const Key key(&rule, tensor.type, tensor.shape);
    auto found = parts_.find(key);
    if (found == parts_.end())
      found = parts_.emplace(key, plan_part(rule, tensor, parallel_)).first;
    const std::int64_t needed_bytes = found->second.plan.host_bytes();
    if (needed_bytes != tensor.size_bytes) {
      refuse("its shape and dtype take ", needed_bytes, " bytes, but it has ", tensor.size_bytes);
    }
    return found->second;
  } catch (const std::runtime_error& error) {
    refuse(name, ": ", error.what());
  }

 private:
  using Key = std::tuple<const Rule*, std::string, std::vector<std::int64_t>>;

  Parallelism parallel_;
  std::map<Key, Part> parts_;
};

// Each parameter's name, with the rules of the tensors that make it up, and their names.
using Recipes = std::map<std::string, std::map<const Rule*, std::string>>;

inline Recipes find_recipes(const Header& header) {
  Recipes recipes;
  for (const auto& [name, tensor] : header) {
    const Rule& rule = rule_for(name, tensor.shape);
    if (rule.cut == Cut::kNotLoaded) continue;
    if (rule.joined_suffix.empty()) {
      recipes[name][&rule] = name;
      continue;
    }
    const std::string prefix = name.substr(0, name.size() - rule.suffix.size());
    for (const Rule& sibling : kRules) {
      if (sibling.joined_suffix != rule.joined_suffix) continue;
      const std::string needed = prefix + std::string(sibling.suffix);
      if (header.count(needed) == 0) refuse("it has ", name, " but not ", needed);
    }
    recipes[prefix + std::string(rule.joined_suffix)][&rule] = name;
  }
  return recipes;
}

inline void stack(Parameter& parameter, const Part& part) {
  if (parameter.shape.empty()) {
    parameter.shape = part.shape;
  } else if (std::equal(part.shape.begin() + 1, part.shape.end(), parameter.shape.begin() + 1,
                        parameter.shape.end())) {
    parameter.shape[0] += part.shape[0];
  } else {
    refuse("the parts of ", parameter.name, " differ in width");
  }
  parameter.size_bytes += part.size_bytes;
}

// Lists the parameters and allocates their memory.
inline std::vector<PlacedPart> lay_out(const Header& header, const Parallelism& parallel,
                                       Share& share) {
  constexpr std::int64_t kAlignmentBytes = 64;
  PartPlanner planner(parallel);
  std::vector<PlacedPart> parts;
  std::int64_t end_bytes = 0;
  for (const auto& [parameter_name, recipe] : find_recipes(header)) {
    Parameter parameter{parameter_name, {}, end_bytes};
    for (const auto& [rule, name] : recipe) {
      const StoredTensor& tensor = header.at(name);
      const Part& part = planner.plan(name, *rule, tensor);
      parts.push_back({part, &tensor, end_bytes + parameter.size_bytes});
      stack(parameter, part);
    }
    end_bytes += (parameter.size_bytes + kAlignmentBytes - 1) / kAlignmentBytes * kAlignmentBytes;
    share.parameters.push_back(std::move(parameter));
  }
  share.memory = sm::PageBuffer::allocate(end_bytes).value();
  return parts;
}

inline Share load_share(const std::string& path, const Parallelism& parallel, Reading reading) {
  InputFile file(path);
  const Header header = read_header(file);
  Share share;
  const std::vector<PlacedPart> parts = lay_out(header, parallel, share);

  std::vector<sm::BatchEntry> entries;
  std::vector<sm::Bytes> targets;  // for each tensor, one for each rank; the others' stay empty
  for (const PlacedPart& placed : parts) {
    entries.emplace_back(placed.part.plan);
    const std::size_t first = targets.size();
    targets.resize(first + static_cast<std::size_t>(parallel.world_size));
    targets[first + static_cast<std::size_t>(parallel.rank)] = {
        share.memory.data() + placed.offset_bytes, placed.part.size_bytes};
  }
  const sm::BatchPlan batch = sm::plan_batch(entries).value();

  if (reading == Reading::kMapped) {
    std::vector<sm::ConstBytes> sources;
    sources.reserve(parts.size());
    for (const PlacedPart& placed : parts) {
      sources.emplace_back(file.map() + placed.source->offset_bytes, placed.source->size_bytes);
    }
    batch.run(sources, targets).value();
  } else {
    sm::DeviceOptions options;
    for (const PlacedPart& placed : parts) {
      options.source_places.push_back({/*file=*/0, placed.source->offset_bytes});
    }
    const auto read = [&](const sm::ReadRequest& request) {
      return file.read(request.byte_offset, request.destination);
    };
    batch.run(read, targets, options).value();
  }
  return share;
}

}  // namespace loader
