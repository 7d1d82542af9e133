// SPDX-License-Identifier: Apache-2.0
// A plan in words.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "shardmath/detail/plans/plan_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline std::string describe_traffic(const RankTraffic& traffic) {
  return concat("rank ", traffic.rank, " sends ", traffic.sent_bytes, " bytes, receives ",
                traffic.received_bytes, " and keeps ", traffic.kept_bytes);
}

SHARDMATH_DETAIL_COLD inline std::string describe_transfer(const PlanData& plan,
                                                           const Transfer& transfer) {
  return concat(transfer.box, " from ", plan.source.name(transfer.source_shard), " to ",
                plan.target.name(transfer.target_shard));
}

// One line for the whole plan, and one for each transfer.
SHARDMATH_DETAIL_COLD inline std::string describe_plan(std::string_view title,
                                                       const PlanData& plan) {
  const Program& program = plan.program;
  const Element element = plan.source.element;
  std::string text = concat(title, ": ", plan.transfers.size(), " transfers of ", element.size(),
                            element.is_packed() ? "-bit" : "-byte", " elements, ");
  if (plan.converter.convert != nullptr) text += "converted, ";
  text += plan.is_paged()
              ? "paged"
              : concat(program.size_bytes, " bytes in ", program.bands.size(), " bands");
  std::string strategies;
  for (const Band& band : program.bands) {
    const std::string entry = concat(", ", strategy_name(band));
    if (concat(strategies, ",").find(entry + ",") == std::string::npos) strategies += entry;
  }
  if (!strategies.empty()) text += concat(" (", std::string_view(strategies).substr(2), ")");
  text += concat(", ", to_string(plan.engine.kernels->instruction_set),
                 plan.engine.streams(program.size_bytes) ? ", streaming\n" : "\n");
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
    text += concat("  ", describe_transfer(plan, plan.transfers[i]), "\n");
  }
  for (std::size_t i = 0; i < plan.holes.size(); ++i) {
    text += concat("  padding only to ", plan.target.name(plan.holes[i].target_shard), "\n");
  }
  for (std::size_t i = 0; i < plan.outgoing.size(); ++i) {
    text += concat("  to send: ", describe_transfer(plan, plan.outgoing[i]), "\n");
  }
  for (const RankTraffic& entry : plan.traffic) text += concat("  ", describe_traffic(entry), "\n");
  return text;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
