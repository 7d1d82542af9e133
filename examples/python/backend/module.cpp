// SPDX-License-Identifier: Apache-2.0
// A Python extension that uses shardmath as a framework's backend would. Its types are given in
// ../shardmath_backend.pyi.
#include "all_to_all.hpp"
#include "convert.hpp"
#include "layouts.hpp"
#include "paged.hpp"
#include "results.hpp"
#include "sharding_util.hpp"
#include "transfers.hpp"

NB_MODULE(shardmath_backend, module) {
  backend::translate_errors();
  backend::bind_layout(module);
  backend::bind_xla_notations(module);
  backend::bind_torch_notations(module);
  backend::bind_transfers(module);
  backend::bind_all_to_all(module);
  backend::bind_paged(module);
  backend::bind_results(module);
  backend::bind_sharding_util(module);
}
