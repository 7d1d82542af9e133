// Paged plans leave the same bytes as the reference, with pages on either side or on both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/plan_properties.hpp"

namespace test {

// A tensor, the dim that is paged, and each side's pool if it has one.
class PagedCase {
 public:
  PagedCase(kit::Choices& choices, kit::RandomOptions bounds) : choices_(choices) {
    bounds.min_rank = 1;
    shape = kit::random_shape(choices, bounds);
    dim = choices.index(shape.size());
    const std::size_t paged_sides = choices.index(3);
    if (paged_sides != 1) source = kit::random_paging(choices, dim, shape[dim]);
    if (paged_sides != 2) target = kit::random_paging(choices, dim, shape[dim]);
  }

  sm::BufferFormat format(const std::optional<sm::Paging>& paging, sm::DimsView buffer_shape,
                          sm::Element element, bool is_read) const {
    if (!paging) return random_format(choices_, buffer_shape, element, "a buffer", is_read);
    sm::Dims page_shape = buffer_shape;
    page_shape[dim] = paging->page_extent;
    if (!choices_.chance(20)) {
      return kit::random_paged_format(choices_, {page_shape}, element, *paging);
    }
    sm::BufferFormat strided = random_untiled_format(choices_, page_shape, element, "a page");
    strided.paging = paging;
    return strided;
  }

  sm::ShardFormats formats(const std::optional<sm::Paging>& paging, const sm::Layout& layout,
                           sm::Element element) const {
    if (!paging) return random_shard_formats(choices_, layout, element);
    sm::ShardFormats shards;
    shards.padded = !choices_.chance(25);
    if (!shards.padded) choices_.note("unpadded buffers");
    const std::vector<sm::Dims> shapes = buffer_shapes(layout, shards.padded);
    if (choices_.chance(25)) {
      for (const sm::Dims& one : shapes) {
        shards.formats.push_back(format(paging, one, element, /*is_read=*/false));
      }
    } else {
      shards.formats.push_back(kit::random_paged_format(choices_, shapes, element, *paging));
    }
    return shards;
  }

  sm::HostOptions host_options(const sm::Layout& layout, const kit::ElementOrConversion& types,
                               Direction direction) const {
    const bool gathers = direction == Direction::kGather;
    sm::HostOptions options;
    options.copy = random_copy_options(choices_);
    options.window = random_window(choices_, shape, dim);
    options.addressable_devices = random_addressable_devices(choices_, layout);
    options.host =
        format(gathers ? target : source, options.window ? options.window->extent : shape,
               host_element(types, direction), !gathers);
    options.shards = formats(gathers ? source : target, layout, shard_element(types, direction));
    return options;
  }

  kit::ReferencePages request() const {
    kit::ReferencePages pages;
    pages.extent = shape[dim] - (choices_.chance(70) ? choices_.integer(0, shape[dim]) : 0);
    choices_.note(sm::detail::concat("the first ", pages.extent, " indices"));
    if (source) {
      pages.source_table =
          kit::random_page_table(choices_, *source, pages.extent, /*is_read=*/true);
    }
    if (target) pages.target_table = kit::random_page_table(choices_, *target, pages.extent);
    return pages;
  }

  sm::Dims shape;
  std::size_t dim = 0;
  std::optional<sm::Paging> source;
  std::optional<sm::Paging> target;

 private:
  kit::Choices& choices_;
};

inline sm::Result<void> paged_gather_matches_reference(kit::Choices& choices,
                                                       const kit::RandomOptions& bounds,
                                                       const PlanRunner& runner = {}) {
  const PagedCase paged(choices, bounds);
  const sm::Layout layout = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const kit::ElementOrConversion types = random_types(choices);
  choices.note("paged gather");
  sm::GatherOptions options{paged.host_options(layout, types, Direction::kGather)};
  options.allow_missing = options.addressable_devices.has_value();
  Random random = buffer_randomness(choices);
  return compare_gather(layout, types, random, options, {}, paged.request(), runner);
}

inline sm::Result<void> paged_scatter_matches_reference(kit::Choices& choices,
                                                        const kit::RandomOptions& bounds,
                                                        const PlanRunner& runner = {}) {
  const PagedCase paged(choices, bounds);
  const sm::Layout layout = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const kit::ElementOrConversion types = random_types(choices);
  choices.note("paged scatter");
  const sm::ScatterOptions options{paged.host_options(layout, types, Direction::kScatter),
                                   random_padding(choices, types.target_element())};
  Random random = buffer_randomness(choices);
  return compare_scatter(layout, types, random, options, {}, paged.request(), runner);
}

inline sm::Result<void> paged_reshard_matches_reference(kit::Choices& choices,
                                                        const kit::RandomOptions& bounds,
                                                        const PlanRunner& runner = {}) {
  const PagedCase paged(choices, bounds);
  const sm::Layout from = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const sm::Layout to = kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds);
  const kit::ElementOrConversion types = random_types(choices);
  sm::ReshardOptions options;
  choices.note("paged reshard from");
  options.source = paged.formats(paged.source, from, types.source_element());
  choices.note("to");
  options.target = paged.formats(paged.target, to, types.target_element());
  options.padding = random_padding(choices, types.target_element());
  options.copy = random_copy_options(choices);
  Random random = buffer_randomness(choices);
  return compare_reshard(from, to, types, random, options, paged.request(), runner);
}

inline sm::Result<void> paged_copy_matches_reference(kit::Choices& choices,
                                                     const kit::RandomOptions& bounds,
                                                     const PlanRunner& runner = {}) {
  const PagedCase paged(choices, bounds);
  const kit::ElementOrConversion types = random_types(choices);
  choices.note("paged copy from");
  const sm::BufferFormat source =
      paged.format(paged.source, paged.shape, types.source_element(), /*is_read=*/true);
  choices.note("to");
  const sm::BufferFormat target =
      paged.format(paged.target, paged.shape, types.target_element(), /*is_read=*/false);
  const sm::CopyPlanOptions options{random_padding(choices, types.target_element()),
                                    random_copy_options(choices)};
  Random random = buffer_randomness(choices);
  return compare_copy(paged.shape, types, source, target, random, options, paged.request(), runner);
}

inline sm::Result<void> any_paged_plan_matches_reference(kit::Choices& choices,
                                                         const kit::RandomOptions& bounds,
                                                         const PlanRunner& runner = {}) {
  switch (choices.index(4)) {
    case 0:
      return paged_copy_matches_reference(choices, bounds, runner);
    case 1:
      return paged_gather_matches_reference(choices, bounds, runner);
    case 2:
      return paged_scatter_matches_reference(choices, bounds, runner);
    default:
      return paged_reshard_matches_reference(choices, bounds, runner);
  }
}

inline sm::Result<void> any_plan_matches_reference(kit::Choices& choices,
                                                   const kit::RandomOptions& bounds,
                                                   const PlanRunner& runner) {
  switch (choices.index(5)) {
    case 0:
      return copy_matches_reference(choices, bounds, runner);
    case 1:
      return gather_matches_reference(choices, kit::random_layout(choices, bounds), runner);
    case 2:
      return scatter_matches_reference(choices, kit::random_layout(choices, bounds), runner);
    case 3:
      return reshard_matches_reference(choices, bounds, runner);
    default:
      return any_paged_plan_matches_reference(choices, bounds, runner);
  }
}

}  // namespace test
