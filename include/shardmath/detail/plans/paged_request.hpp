// SPDX-License-Identifier: Apache-2.0
// A paged plan with its tables.
//
// The paged dim is cut into segments wherever a page ends on either side. With pages of 6 and 4:
//
//   source   | page 7          | page 2          |
//   target   | page 0    | page 9    | page 5    |
//   segments | 4         | 2   | 2   | 4         |
//
// Segments that are as long, and start at like places in their pages, differ only in where their
// buffers start. In memory they share one program, so a request compiles a few whatever its length.
// Everything else lowers a paged transfer whole, through the tables in its two Addressings.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/page_tables.hpp"
#include "shardmath/detail/plans/plan_data.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Where a segment starts on one side. A side without pages is all page 0.
struct PagePlace {
  std::int64_t page;
  std::int64_t index;  // in that page
  std::int64_t steps;  // how many whole PagedSide::step that is
};

struct Segment {
  std::int64_t first;
  std::int64_t count;
  PagePlace source;
  PagePlace target;
  std::size_t program;
};

struct PagedSide {
  // Moving this far within a page moves each buffer's elements by a fixed number of bytes.
  std::int64_t step = 1;
  Vector<PageStrides> strides;  // by buffer

  PageShift shift(const PagePlace& place) const {
    return {strides.data(), place.page, place.steps};
  }
};

struct PagedRequest {
  KeptTables tables;
  PagedSide source;
  PagedSide target;
  Vector<Segment> segments;
  ObjectVector<Program> programs;
  std::int64_t size_bytes = 0;
  WorkspaceSize workspace;
};

// The part of each transfer that lies in one segment, counted from where its buffers then start.
SHARDMATH_DETAIL_NOINLINE inline TransferList clip_to_segment(const TransferList& transfers,
                                                              const PlanData& plan,
                                                              const PagedRequest& request,
                                                              const Segment& segment) {
  const std::size_t dim = *plan.source.paged_dim;
  TransferList clips(transfers.rank());
  clips.reserve(transfers.size());
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    Clip clip(transfers[i]);
    clip.box.offset[dim] = segment.first;
    clip.box.extent[dim] = segment.count;
    clip.source_offset[dim] = segment.source.index % request.source.step;
    clip.target_offset[dim] = segment.target.index % request.target.step;
    clips.add(clip);
  }
  return clips;
}

SHARDMATH_DETAIL_NOINLINE inline PagedSide measure_pages(const Side& side,
                                                         const BufferNeeds& needs) {
  const std::size_t dim = *side.paged_dim;
  const std::size_t page_digits = side.paging() != nullptr ? 1 : 0;
  AddressingCache cache(side);
  PagedSide paged{1, Vector<PageStrides>(side.buffer_count())};
  for (const bool has_step : {false, true}) {
    for (const BufferNeed& need : needs) {
      const Addressing& addressing = cache.of(need.buffer);
      const Span<Digit> digits = addressing.digits_of(dim);
      const std::int64_t per_byte = units_per_byte(addressing.slot);
      const std::size_t top = digits.size() - 1 - page_digits;
      std::int64_t place = 1;
      for (std::size_t i = 0; i < top; ++i) place *= digits[i].count;
      if (!has_step) {
        const std::int64_t own =
            checked_multiply(place, digits[top].stride % per_byte == 0 ? 1 : 8);
        paged.step = own > 0 ? least_common_multiple(paged.step, own) : kOverflow;
        if (paged.step == kOverflow) paged.step = kMaxBytes;
      } else {
        paged.strides[need.buffer] = {
            page_digits > 0 ? digits.back().stride / per_byte : 0,
            advanced(0, paged.step / place, digits[top].stride) / per_byte};
      }
    }
  }
  return paged;
}

SHARDMATH_DETAIL_NOINLINE inline Result<void> compile_segment(const PlanData& plan,
                                                              PagedRequest& request,
                                                              const Segment& segment) {
  const TransferList clips = clip_to_segment(plan.transfers, plan, request, segment);
  const TransferList holes = clip_to_segment(plan.holes, plan, request, segment);
  TransferLowering lowering(plan);
  lowering.builder.reserve(clips.size());
  for (std::size_t i = 0; i < clips.size(); ++i) {
    lowering.add_transfer(clips[i]);
    SHARDMATH_TRY(lowering.foresee_limit(clips));
  }
  for (std::size_t i = 0; i < holes.size(); ++i) lowering.add_padding(holes[i], /*is_hole=*/true);
  return lowering.compile_into(request.programs.emplace_back());
}

// Walks one side's pages.
class PageCursor {
 public:
  PageCursor(Span<std::int64_t> table, const Paging* paging, std::int64_t step, std::int64_t first)
      : table_(table),
        extent_(paging != nullptr ? paging->page_extent : INT64_MAX),
        step_(step),
        entry_(to_size(first / extent_)),
        index_(first % extent_) {}

  std::int64_t left_in_page() const { return extent_ - index_; }
  PagePlace place() const {
    return {table_.empty() ? 0 : table_[entry_], index_, step_ == 1 ? index_ : index_ / step_};
  }
  void advance(std::int64_t count) {
    if ((index_ += count) < extent_) return;
    index_ = 0;
    ++entry_;
  }

 private:
  Span<std::int64_t> table_;
  std::int64_t extent_;
  std::int64_t step_;
  std::size_t entry_;
  std::int64_t index_;
};

inline Result<KeptTables> keep_tables(const PlanData& plan, const PageTables& tables) {
  const std::size_t dim = *plan.source.paged_dim;
  const std::int64_t longest = plan.source.shape()[dim];
  if (tables.extent < 0) {
    return invalid("the extent is ", tables.extent,
                   "; set PageTables::extent to the number of indices to move");
  }
  if (tables.extent > longest) {
    return invalid("the extent is ", tables.extent, ", but the paged dim ", dim,
                   " was planned for ", longest, " indices");
  }
  if (tables.skip < 0 || tables.skip > tables.extent) {
    return invalid("the skip is ", tables.skip, "; it must be from 0 to the extent, ",
                   tables.extent);
  }
  SHARDMATH_TRY(
      check_table(tables.source, plan.source.paging(), tables.extent, false, tables.skip));
  SHARDMATH_TRY(check_table(tables.target, plan.target.paging(), tables.extent, true, tables.skip));
  if (tables.skip == tables.extent) return KeptTables{};
  const auto used_entries = [&](const PageTable& table, const Paging* paging) {
    if (paging == nullptr) return Vector<std::int64_t>();
    Vector<std::int64_t> entries(to_size(ceil_div(tables.extent, paging->page_extent)));
    const std::size_t first = first_used_entry(*paging, tables.skip, tables.extent);
    for (std::size_t i = first; i < entries.size(); ++i) entries[i] = table[i];
    return entries;
  };
  return KeptTables{used_entries(tables.source, plan.source.paging()),
                    used_entries(tables.target, plan.target.paging()), tables.extent, tables.skip};
}

inline Result<void> make_request(const PlanData& plan, const PageTables& given,
                                 PagedRequest& request) {
  SHARDMATH_ASSIGN_OR_RETURN(request.tables, keep_tables(plan, given));
  const KeptTables& tables = request.tables;
  request.source = measure_pages(plan.source, plan.source_needs);
  request.target = measure_pages(plan.target, plan.target_needs);

  PageCursor source(tables.source, plan.source.paging(), request.source.step, tables.skip);
  PageCursor target(tables.target, plan.target.paging(), request.target.step, tables.skip);
  struct Kind {
    std::int64_t values[3];
  };
  Vector<Kind> kinds;
  Numbering numbers;
  for (std::int64_t first = tables.skip; first < tables.extent;) {
    const std::int64_t count =
        smaller(tables.extent - first, smaller(source.left_in_page(), target.left_in_page()));
    Segment segment{first, count, source.place(), target.place(), 0};
    const Kind kind{{count, segment.source.index - segment.source.steps * request.source.step,
                     segment.target.index - segment.target.steps * request.target.step}};
    const DimsView key = kind.values;
    segment.program = numbers.number_of(Hasher().add(key).value(), [&](std::uint32_t seen) {
      return DimsView(kinds[seen].values) == key;
    });
    if (segment.program == kinds.size()) {
      kinds.push_back(kind);
      SHARDMATH_TRY(compile_segment(plan, request, segment));
      request.workspace.include(request.programs.back().workspace);
    }
    request.size_bytes =
        saturating_add(request.size_bytes, request.programs[segment.program].size_bytes);
    request.segments.push_back(segment);
    source.advance(count);
    target.advance(count);
    first += count;
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
