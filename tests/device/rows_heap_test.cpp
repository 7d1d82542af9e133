// SPDX-License-Identifier: Apache-2.0
// It lies in this suite because the suite watches the heap.

#include <cstdint>
#include <vector>

#include "device/fixture.hpp"
#include "device/heap.hpp"

TEST_CASE("rows by id allocate nothing in a run") {
  const sm::RowPlan plan = sm::plan_rows(test::grid(1, 2, {8, 4}), test::kFloat).value();
  const std::vector<std::int64_t> ids(1000, 5);
  std::vector<float> left(16);
  std::vector<float> right(16);
  std::vector<float> host(4000);
  const test::HeapWatch watch;
  const bool has_run =
      plan.scatter(ids, host, {left, right}).ok() && plan.gather(ids, {left, right}, host).ok();
  const std::int64_t allocated_bytes = watch.total_bytes();
  CHECK(has_run);
  CHECK(allocated_bytes == 0);
}
