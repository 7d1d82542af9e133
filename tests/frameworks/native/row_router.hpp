// SPDX-License-Identifier: Apache-2.0
// From row ids to ranks and local rows.
#pragma once

#include <cstdint>
#include <shardmath/torch.hpp>
#include <string_view>

#include "convert.hpp"

namespace checks {

inline void route_rows(const sm::RowRouter& router, const Source& ids, const Target& ranks,
                       const Target& local_rows) {
  const bool is_int32 = ids.dtype() == nb::dtype<std::int32_t>();
  const auto fits = [&](const auto& array) {
    return array.dtype() == (is_int32 ? nb::dtype<std::int32_t>() : nb::dtype<std::int64_t>()) &&
           array.size() == ids.size();
  };
  if (!fits(ids) || !fits(ranks) || !fits(local_rows)) {
    throw nb::value_error("ids, ranks and local_rows must be int32 or int64 arrays of one size");
  }
  const nb::gil_scoped_release unlocked;
  const sm::Result<void> routed =
      is_int32 ? router.route_int32({static_cast<const std::int32_t*>(ids.data()), ids.size()},
                                    static_cast<std::int32_t*>(ranks.data()),
                                    static_cast<std::int32_t*>(local_rows.data()))
               : router.route({static_cast<const std::int64_t*>(ids.data()), ids.size()},
                              static_cast<std::int64_t*>(ranks.data()),
                              static_cast<std::int64_t*>(local_rows.data()));
  routed.value();
}

inline void bind_row_router(nb::module_& module) {
  using nb::arg;
  nb::enum_<sm::RowIds>(module, "RowIds")
      .value("BOUNDED", sm::RowIds::kBounded)
      .value("WRAPPED", sm::RowIds::kWrapped)
      .value("UNBOUNDED", sm::RowIds::kUnbounded);
  nb::class_<sm::RowRouter>(module, "RowRouter")
      .def_static("of_text",
                  [](std::string_view text, std::int64_t rows, sm::RowIds ids) {
                    const auto sharding = sm::parse_embedding_sharding(text).value();
                    return sm::make_row_router(sharding, rows, {ids}).value();
                  })
      .def_static("of_layout",
                  [](const sm::Layout& table, sm::RowIds ids, std::int64_t bucket_count) {
                    return sm::make_row_router(table, {ids, bucket_count}).value();
                  })
      .def("route", route_rows, arg("ids").noconvert(), arg("ranks").noconvert(),
           arg("local_rows").noconvert());
}

}  // namespace checks
