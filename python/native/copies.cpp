// SPDX-License-Identifier: Apache-2.0
// gather, scatter and reshard, and rows by id. Each borrows its arrays, finds its plan, and only
// then allocates its result.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <shardmath/plans.hpp>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "bindings.hpp"
#include "plan_cache.hpp"
#include "results.hpp"
#include "threads.hpp"

namespace native {
namespace {

using sm::ErrorCode;
using ThreadCount = std::optional<std::int64_t>;

PlanCache<sm::Plan> plans;
PlanCache<sm::RowPlan> row_plans;

// One side of a copy: a layout's shards, or with no layout one host array.
struct Side : ShardArrays {
  const sm::Layout* layout = nullptr;
};

Side shards_side(nb::handle arrays, const sm::Layout& layout, Access access, const char* argument) {
  return {borrow_shards(arrays, layout, access, argument), &layout};
}

Side host_side(nb::handle given, sm::DimsView shape, Access access, const char* argument) {
  Array array = borrow(given, access, {argument});
  if (sm::DimsView(array.shape) != shape) {
    refuse(ErrorCode::kBufferMismatch, "{} has shape {}, but must have shape {}", argument,
           to_tuple(array.shape), to_tuple(shape));
  }
  Side side;
  side.type = array.type;
  side.buffers = {array.bytes};
  if (!array.byte_strides.empty()) side.formats.formats = {array.format()};
  side.arrays.push_back(std::move(array));
  return side;
}

std::optional<Integers> given_devices(const Side& side) {
  const auto is_given = [](const Array& array) { return array.type != nullptr; };
  if (std::all_of(side.arrays.begin(), side.arrays.end(), is_given)) return std::nullopt;
  Integers devices;
  for (std::size_t i = 0; i < side.arrays.size(); ++i) {
    if (is_given(side.arrays[i])) devices.push_back(side.layout->shards()[i].device);
  }
  std::sort(devices.begin(), devices.end());
  devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
  return devices;
}

PlanSide to_key(const Side& side) {
  if (side.layout == nullptr) return {std::nullopt, side.formats, std::nullopt};
  return {*side.layout, side.formats, given_devices(side)};
}

template <class Options>
Options host_options(const PlanSide& host, const PlanSide& shards) {
  Options options;
  if (!host.formats.formats.empty()) options.host = host.formats.formats[0];
  options.shards = shards.formats;
  options.addressable_devices = shards.devices;
  return options;
}

sm::Result<sm::Plan> make_plan(const PlanKey& key) {
  const auto& [source, target, element] = key;
  if (!target.layout) {
    const auto options = host_options<sm::GatherOptions>(target, source);
    return sm::plan_gather(*source.layout, element, options);
  }
  if (!source.layout) {
    const auto options = host_options<sm::ScatterOptions>(source, target);
    return sm::plan_scatter(*target.layout, element, options);
  }
  sm::ReshardOptions options;
  options.source = source.formats;
  options.target = target.formats;
  return sm::plan_reshard(*source.layout, *target.layout, element, options);
}

const ElementType& type_of_source(const Side& source) {
  if (source.type == nullptr) refuse(ErrorCode::kBufferMismatch, "shards holds no array");
  return *source.type;
}

// For a side that has an array.
Library first_library(const Side& side) {
  const auto is_given = [](const Array& array) { return array.type != nullptr; };
  return std::find_if(side.arrays.begin(), side.arrays.end(), is_given)->library;
}

Library library_of_result(const Side& source) {
  const Library library = first_library(source);
  for (const Array& array : source.arrays) {
    if (array.type == nullptr || array.library == library) continue;
    refuse(ErrorCode::kInvalidArgument,
           "shards has arrays of both {} and {}; give out= to settle the result's library",
           to_string(library), to_string(array.library));
  }
  return library;
}

sm::ElementOrConversion element_for(const ElementType& from, const ElementType& to,
                                    Library library) {
  if (const auto conversion = conversion_between(from, to, library)) return *conversion;
  return from.element();
}

std::int64_t total_bytes(const Side& side) {
  std::size_t size_bytes = 0;
  for (const sm::Bytes& buffer : side.buffers) size_bytes += buffer.size();
  return static_cast<std::int64_t>(size_bytes);
}

// Gives a side with no arrays its new ones. `host_shape` counts only if it has no layout.
void allocate(Side& side, sm::DimsView host_shape, const ResultMaker& maker) {
  if (side.layout == nullptr) {
    side.arrays.push_back(maker.allocate(host_shape));
  } else {
    for (const sm::Shard& shard : side.layout->shards()) {
      side.arrays.push_back(maker.allocate(shard.buffer_shape));
    }
  }
  for (const Array& array : side.arrays) side.buffers.push_back(array.bytes);
}

nb::object finish(const Side& side, const ResultMaker& maker) {
  if (side.layout == nullptr) return maker.finish(side.arrays[0]);
  nb::list results;
  for (const Array& array : side.arrays) results.append(maker.finish(array));
  return std::move(results);
}

// The library takes None for an empty buffer, and its hints are about sizes.
void check_run(const sm::Result<void>& result, std::initializer_list<const Side*> sides) {
  if (result.ok()) return;
  const std::string& message = result.error().message();
  const std::size_t size_at = message.find(" has 0 bytes");
  for (const Side* const side : sides) {
    if (size_at == std::string::npos || !given_devices(*side)) continue;
    refuse(ErrorCode::kBufferMismatch, "{} is None or empty, but this call needs it",
           message.substr(0, size_at));
  }
  result.value();
}

// Runs the work with the GIL released.
template <class Work>
sm::Result<void> unlocked(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

// `layout` is that of the targets, or null for a host array of this shape.
nb::object copy(const Side& source, const sm::Layout* layout, sm::DimsView shape, nb::handle out,
                nb::handle dtype, Threads threads) {
  const ElementType& from = type_of_source(source);
  const ElementType& to = dtype.is_none() ? from : element_type_of(dtype);
  Side target = out.is_none()       ? Side{{}, layout}
                : layout == nullptr ? host_side(out, shape, Access::kWrite, "out")
                                    : shards_side(out, *layout, Access::kWrite, "out");
  if (target.type != nullptr && target.type != &to) {
    refuse(ErrorCode::kBufferMismatch, "out holds {}, but the result holds {}; dtype= converts",
           target.type->name, to.name);
  }
  const Library library =
      target.type == nullptr ? library_of_result(source) : first_library(target);
  const sm::Plan plan =
      plans.get({to_key(source), to_key(target), element_for(from, to, library)}, make_plan);

  const ResultMaker* const maker = out.is_none() ? &ResultMaker::of(library, to) : nullptr;
  if (maker != nullptr) allocate(target, shape, *maker);
  const auto run = [&] {
    return plan.run(source.buffers, target.buffers, threads.options_for(total_bytes(target)));
  };
  check_run(unlocked(run), {&source, &target});
  return maker != nullptr ? finish(target, *maker) : nb::borrow(out);
}

nb::object gather(const sm::Layout& layout, nb::handle shards, nb::handle out, nb::handle dtype,
                  ThreadCount threads) {
  const Side source = shards_side(shards, layout, Access::kRead, "shards");
  return copy(source, nullptr, layout.shape(), out, dtype, Threads(threads));
}

nb::object scatter(const sm::Layout& layout, nb::handle array, nb::handle out, nb::handle dtype,
                   ThreadCount threads) {
  const Side source = host_side(array, layout.shape(), Access::kRead, "array");
  return copy(source, &layout, layout.shape(), out, dtype, Threads(threads));
}

nb::object reshard(const sm::Layout& from, const sm::Layout& to, nb::handle shards, nb::handle out,
                   nb::handle dtype, ThreadCount threads) {
  const Side source = shards_side(shards, from, Access::kRead, "shards");
  return copy(source, &to, to.shape(), out, dtype, Threads(threads));
}

template <class Id>
Integers read_ids(const Array& array) {
  const std::int64_t count = array.shape[0];
  const std::int64_t stride_bytes =
      array.byte_strides.empty() ? std::int64_t{sizeof(Id)} : array.byte_strides[0];
  const std::byte* const first =
      array.bytes.data() - std::min<std::int64_t>(stride_bytes, 0) * (count - 1);
  Integers ids(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) {
    Id id = 0;
    std::memcpy(&id, first + i * stride_bytes, sizeof(Id));
    ids[static_cast<std::size_t>(i)] = id;
  }
  return ids;
}

// A mask would otherwise pass for the ids 0 and 1.
bool holds_bools(nb::handle items) {
  for (const nb::handle item : items) {
    if (PyLong_CheckExact(item.ptr())) continue;
    const nb::object value = nb::hasattr(item, "item") ? item.attr("item")() : nb::borrow(item);
    if (PyBool_Check(value.ptr())) return true;
  }
  return false;
}

// A copy, so that no other thread can change an id between its check and its use.
Integers to_ids(nb::handle given) {
  if (nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given) ||
      PyRange_Check(given.ptr())) {
    Integers ids;
    if (!holds_bools(given) && nb::try_cast(given, ids)) return ids;
    throw nb::type_error("ids must hold integers of at most 64 bits, and no bools");
  }
  const Array array = borrow(given, Access::kRead, {"ids"});
  if (array.shape.size() == 1) {
    if (array.type->convertible == sm::DType::kS32) return read_ids<std::int32_t>(array);
    if (array.type->convertible == sm::DType::kS64) return read_ids<std::int64_t>(array);
  }
  refuse(ErrorCode::kInvalidArgument, "ids must be a vector of int32 or int64, not {} of shape {}",
         array.type->name, to_tuple(array.shape));
}

sm::RowPlan row_plan(const Side& table) {
  const PlanKey key{{*table.layout, table.formats, {}}, {}, type_of_source(table).element()};
  return row_plans.get(key, [](const PlanKey& rows) {
    return sm::plan_rows(*rows.source.layout, rows.element.source_element(), {rows.source.formats});
  });
}

sm::Dims shape_of_rows(const sm::Layout& layout, const Integers& ids) {
  sm::Dims shape = layout.shape();
  shape[0] = static_cast<std::int64_t>(ids.size());
  return shape;
}

Side rows_side(nb::handle given, sm::DimsView shape, const Side& table, Access access,
               const char* argument) {
  Side rows = host_side(given, shape, access, argument);
  if (rows.type != table.type) {
    refuse(ErrorCode::kBufferMismatch, "{} holds {}, but the shards hold {}", argument,
           rows.type->name, table.type->name);
  }
  if (!rows.formats.formats.empty()) {
    refuse(ErrorCode::kUnsupported, "{} has the byte strides {}, but must be contiguous", argument,
           to_tuple(rows.arrays[0].byte_strides));
  }
  return rows;
}

nb::object gather_rows(const sm::Layout& layout, nb::handle given_ids, nb::handle shards,
                       nb::handle out, ThreadCount thread_count) {
  Threads threads(thread_count);
  const Integers ids = to_ids(given_ids);
  const Side table = shards_side(shards, layout, Access::kRead, "shards");
  const sm::RowPlan plan = row_plan(table);
  const sm::Dims shape = shape_of_rows(layout, ids);
  Side rows = out.is_none() ? Side{} : rows_side(out, shape, table, Access::kWrite, "out");

  const ResultMaker* const maker =
      out.is_none() ? &ResultMaker::of(library_of_result(table), *table.type) : nullptr;
  if (maker != nullptr) allocate(rows, shape, *maker);
  const auto run = [&] {
    return plan.gather(ids, table.buffers, rows.buffers[0], threads.options_for(total_bytes(rows)));
  };
  check_run(unlocked(run), {&table});
  return maker != nullptr ? finish(rows, *maker) : nb::borrow(out);
}

void scatter_rows(const sm::Layout& layout, nb::handle given_ids, nb::handle given_rows,
                  nb::handle shards, ThreadCount thread_count) {
  Threads threads(thread_count);
  const Integers ids = to_ids(given_ids);
  const Side table = shards_side(shards, layout, Access::kWrite, "shards");
  const sm::RowPlan plan = row_plan(table);
  const Side rows = rows_side(given_rows, shape_of_rows(layout, ids), table, Access::kRead, "rows");
  const auto run = [&] {
    return plan.scatter(ids, rows.buffers[0], table.buffers,
                        threads.options_for(total_bytes(rows)));
  };
  check_run(unlocked(run), {&table});
}

}  // namespace

void bind_copies(nb::module_& module) {
  using nb::arg;
  const auto out = arg("out") = nb::none();
  const auto dtype = arg("dtype") = nb::none();
  const auto threads = arg("threads") = nb::none();
  module.def("gather", gather, arg("layout"), arg("shards"), nb::kw_only(), out, dtype, threads,
             "The whole tensor, from one array for each shard.");
  module.def("scatter", scatter, arg("layout"), arg("array"), nb::kw_only(), out, dtype, threads,
             "One array for each shard, from the whole tensor.");
  module.def("reshard", reshard, arg("source"), arg("target"), arg("shards"), nb::kw_only(), out,
             dtype, threads, "The target's shards, straight from the source's.");
  module.def("gather_rows", gather_rows, arg("layout"), arg("ids"), arg("shards"), nb::kw_only(),
             out, threads, "tensor[ids], from the shards.");
  module.def("scatter_rows", scatter_rows, arg("layout"), arg("ids"), arg("rows"), arg("shards"),
             nb::kw_only(), threads, "tensor[ids] = rows, in every replica.");
  module.def("plan_counts", [] { return nb::make_tuple(plans.made_count(), plans.kept_count()); });
}

}  // namespace native
