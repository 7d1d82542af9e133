// SPDX-License-Identifier: Apache-2.0
// A checker takes one row of a recorded file, and throws if shardmath answers otherwise.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>

#include "tsv.hpp"

namespace conformance {

struct Checker {
  const char* file_name;
  std::size_t column_count;
  void (*check)(const Row& row);
};

void check_cast(const Row& row);
void check_dtensor(const Row& row);
void check_embedding(const Row& row);
void check_fsdp_over_tp(const Row& row);
void check_hlo(const Row& row);
void check_hlo_text(const Row& row);
void check_hlo_text_lax(const Row& row);
void check_named_form(const Row& row);
void check_pasted_text(const Row& row);
void check_mesh(const Row& row);
void check_shardy(const Row& row);
void check_read_items(const Row& row);
void check_tiled(const Row& row);

inline constexpr Checker kCheckers[] = {
    {"casts.tsv", 4, check_cast},
    {"dtensor.tsv", 5, check_dtensor},
    {"fsdp_over_tp.tsv", 4, check_fsdp_over_tp},
    {"embedding.tsv", 7, check_embedding},
    {"hlo.tsv", 4, check_hlo},
    {"hlo_text.tsv", 3, check_hlo_text},
    {"hlo_text_lax.tsv", 3, check_hlo_text_lax},
    {"named_form.tsv", 5, check_named_form},
    {"pasted_text.tsv", 3, check_pasted_text},
    {"mesh.tsv", 6, check_mesh},
    {"shardy.tsv", 4, check_shardy},
    {"read_items.tsv", 4, check_read_items},
    {"tiled.tsv", 4, check_tiled},
    {"tiled_ttnn.tsv", 4, check_tiled},
};

inline void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

inline void require_equal(const std::string& what, const std::string& found,
                          const std::string& recorded) {
  require(found == recorded, what + "\n  recorded: " + recorded + "\n  found:    " + found);
}

}  // namespace conformance
