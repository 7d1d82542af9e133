// SPDX-License-Identifier: Apache-2.0
// DeviceOptions, checked and resolved for one way of reaching the two sides.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/check_overlaps.hpp"
#include "shardmath/detail/plans/run_in_memory.hpp"
#include "shardmath/device/callbacks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

inline constexpr std::int64_t kMaxAlignmentBytes = std::int64_t{1} << 24;
// Sizes stop here, so that they can still be counted in bits and added up.
inline constexpr std::int64_t kHugeBytes = std::int64_t{1} << 56;
inline constexpr std::int64_t kDefaultMaxGapBytes = 64 << 10;
// About what a call costs, in bytes read.
inline constexpr std::int64_t kFreeGapBytes = 4 << 10;

struct Setup {
  Reach sources;
  Reach targets;
  const DeviceOptions& options;
  // The low bits that are set in the address of any buffer in memory, if those are known, and in
  // the offset of any source in its file.
  std::int64_t address_bits = 0;
  std::int64_t file_offset_bits = 0;

  bool reads() const { return sources != Reach::kMemory; }
  bool writes() const { return targets != Reach::kMemory; }
  bool is_asynchronous() const {
    return sources == Reach::kAsynchronous || targets == Reach::kAsynchronous;
  }
  bool reads_whole_buffers() const { return options.reads == RequestKind::kWholeBuffer; }
  bool writes_whole_buffers() const { return options.writes == RequestKind::kWholeBuffer; }
  bool has_whole_buffers() const { return reads_whole_buffers() || writes_whole_buffers(); }
  bool is_in_file_order() const { return !writes() && !options.source_places.empty(); }

  // A blocking backend leaves a small request in the cache for us. An asynchronous one cannot, and
  // has a latency to hide.
  std::int64_t request_bytes() const {
    if (options.request_bytes > 0) return smaller(options.request_bytes, kHugeBytes);
    return is_asynchronous() ? 256 << 10 : 128 << 10;
  }

  // Slots of staging start at multiples of this.
  std::int64_t slot_alignment_bytes() const {
    return larger(larger(options.alignment_bytes, options.read_block_bytes), kLineBytes);
  }

  FilePlace place_of(std::size_t buffer, bool is_target) const {
    const std::vector<FilePlace>& places =
        is_target ? options.target_places : options.source_places;
    return places.empty() ? FilePlace{} : places[buffer];
  }
};

inline Setup make_setup(Reach sources, Reach targets, const DeviceOptions& options,
                        std::int64_t address_bits) {
  Setup setup{sources, targets, options, address_bits};
  for (const FilePlace& place : options.source_places) setup.file_offset_bits |= place.offset_bytes;
  return setup;
}

inline Result<void> check_places(Span<FilePlace> places, std::size_t buffer_count,
                                 const char* name) {
  if (!places.empty() && places.size() != buffer_count) {
    return invalid(name, " has ", places.size(), " entries for ", buffer_count, " buffers");
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i].offset_bytes >= 0 && places[i].offset_bytes <= kHugeBytes) continue;
    return invalid(name, "[", i, "] has the offset ", places[i].offset_bytes,
                   "; it must be from 0 to 2^56");
  }
  return {};
}

// Callbacks stand for every target, so there must be some, and no two may lie in one place.
inline Result<void> check_written_places(const Setup& setup, Span<Member> members) {
  for (const Member& member : members) {
    const PlanData& plan = *member.plan;
    if (plan.why_no_targets.empty() || plan.only_sends) continue;
    return invalid("a writer was given, but nothing would be written: ", plan.why_no_targets,
                   ". If that is meant, skip the run");
  }
  if (setup.options.target_places.empty()) return {};
  const auto locate = [&](bool is_target, std::size_t position) {
    const FilePlace place = setup.place_of(position, is_target);
    return BufferStart{place.file, static_cast<std::uint64_t>(place.offset_bytes)};
  };
  const Result<void> apart =
      OverlapCheck(members, /*has_sources=*/false, /*has_targets=*/true, locate).check();
  if (apart.ok()) return {};
  return fail(apart.error().code(), "by target_places, ", apart.error().message());
}

inline Result<void> check_setup(const Setup& setup, Span<Member> members) {
  const DeviceOptions& options = setup.options;
  SHARDMATH_TRY(check_has_tables(members));
  SHARDMATH_TRY(check_enum("Reach", setup.sources, Reach::kAsynchronous));
  SHARDMATH_TRY(check_enum("Reach", setup.targets, Reach::kAsynchronous));
  if (!setup.reads() && !setup.writes()) {
    return invalid("both sides are Reach::kMemory, and a run in memory needs no preparing");
  }
  using Field = std::pair<const char*, std::int64_t>;
  for (const auto& [name, size_bytes] : {Field{"alignment_bytes", options.alignment_bytes},
                                         Field{"read_block_bytes", options.read_block_bytes}}) {
    if (size_bytes >= 1 && size_bytes <= kMaxAlignmentBytes &&
        (size_bytes & (size_bytes - 1)) == 0) {
      continue;
    }
    return invalid(name, " is ", size_bytes, "; it must be a power of two up to ",
                   kMaxAlignmentBytes);
  }
  SHARDMATH_TRY(check_enum("RequestKind", options.reads, RequestKind::kWholeBuffer));
  SHARDMATH_TRY(check_enum("RequestKind", options.writes, RequestKind::kWholeBuffer));
  if (options.read_block_bytes > 1 && options.reads != RequestKind::kByteRange) {
    return invalid("read_block_bytes is ", options.read_block_bytes,
                   ", which only reads of RequestKind::kByteRange can honour");
  }
  if (options.max_in_flight == 0) return invalid("max_in_flight is 0; it must be at least 1");
  for (const auto& [name, size_bytes] : {Field{"max_staging_bytes", options.max_staging_bytes},
                                         Field{"request_bytes", options.request_bytes},
                                         Field{"max_gap_bytes", options.max_gap_bytes}}) {
    if (size_bytes < 0) return invalid(name, " is negative: ", size_bytes);
  }
  const Tensor totals = count_tensors(members);
  SHARDMATH_TRY(check_places(options.source_places, totals.first_source, "source_places"));
  SHARDMATH_TRY(check_places(options.target_places, totals.first_target, "target_places"));
  return setup.writes() ? check_written_places(setup, members) : Result<void>();
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
