// SPDX-License-Identifier: Apache-2.0
// Reads PyTorch's placement strings, such as "rank:1/cuda:0".
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/layout/device_types.hpp"
#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline DeviceType device_type_named(std::string_view name, const PlacementTextOptions& options) {
  std::int32_t type = 0;
  for (const char* known : kDeviceTypeNames) {
    if (name == known) return static_cast<DeviceType>(type);
    ++type;
  }
  const bool is_renamed =
      name == "npu" || name == "mlu" || name == "musa" || name == options.backend_name;
  return is_renamed ? DeviceType::kPrivateUse1 : DeviceType::kUnspecified;
}

inline Placement read_device(Scanner& scanner, std::int64_t rank,
                             const PlacementTextOptions& options) {
  Placement placement{rank, device_type_named(scanner.next_word(), options)};
  if (placement.device_type == DeviceType::kUnspecified) {
    scanner.expected("a device type such as cpu, cuda or mtia, or the options' backend_name");
    return placement;
  }
  scanner.accept(scanner.next_word());
  if (!scanner.accept(":")) return placement;
  const std::size_t at = scanner.position();
  const std::int64_t index = scanner.integer("a device index");
  if (index > INT32_MAX) {
    scanner.reject(at, ErrorCode::kLimitExceeded, "device index ", index, " is not below 2^31");
  }
  placement.device_index = static_cast<std::int32_t>(index);
  return placement;
}

// The text that the next placement may take up.
inline std::string_view placement_ahead(const Scanner& scanner) {
  const std::string_view ahead = scanner.rest().substr(0, 256);
  return ahead.substr(0, ahead.find_first_of(",)\n"));
}

// Steps over "trainer/" and gives that worker's rank; or gives the current rank, for a bare device.
inline std::int64_t read_worker(Scanner& scanner, const PlacementTextOptions& options) {
  for (std::size_t rank = 0; rank < options.worker_names.size(); ++rank) {
    const std::string& name = options.worker_names[rank];
    Scanner ahead = scanner;
    if (name.empty() || !ahead.accept(name) || !ahead.accept("/")) continue;
    scanner = ahead;
    return to_int64(rank);
  }
  if (placement_ahead(scanner).find('/') != std::string_view::npos) {
    scanner.expected("'rank:' or one of the options' worker_names");
  }
  return options.current_rank;
}

inline Placement read_placement(Scanner& scanner, const PlacementTextOptions& options) {
  const std::size_t start = scanner.position();
  // Checked first because the scanner would skip "//cuda:0" as a comment.
  const std::string_view own = placement_ahead(scanner);
  if (const std::size_t slash = own.find('/'); slash != own.rfind('/')) {
    scanner.reject(start + own.find('/', slash + 1), ErrorCode::kParse,
                   "a placement has at most one '/'");
  }
  if (!scanner.accept("rank")) return read_device(scanner, read_worker(scanner, options), options);
  scanner.expect(":");
  const std::int64_t rank = scanner.integer("a rank");
  return scanner.accept("/") ? read_device(scanner, rank, options)
                             : Placement{rank, DeviceType::kCpu};
}

inline Result<void> check_placement_options(const PlacementTextOptions& options) {
  if (options.current_rank >= 0) return {};
  return invalid("the current rank, ", options.current_rank, ", is negative");
}

inline bool starts_placement(std::string_view before, std::string_view rest) {
  if (!is_word_char(rest[0])) return false;
  return starts_with(rest, "rank:") || (ends_with(without_trailing(before, "=:\"'"), "placement") &&
                                        !ends_with(without_trailing(before, ""), "placement"));
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Placement> parse_placement(std::string_view text,
                                                       const PlacementTextOptions& options) {
  SHARDMATH_TRY(detail::check_placement_options(options));
  Placement placement;
  const auto read = [&](detail::Scanner& in) { placement = detail::read_placement(in, options); };
  SHARDMATH_TRY(detail::read_pasted(text, {"placement", detail::starts_placement}, read));
  return placement;
}

SHARDMATH_NAMESPACE_END
