// SPDX-License-Identifier: Apache-2.0
// The containers that stand in for the standard library's, each against its model there.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "support/test.hpp"

TEST_CASE("Vector holds what a std::vector holds after the same calls") {
  test::for_each_seed(50, [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    sm::detail::Vector<std::uint64_t> ours;
    std::vector<std::uint64_t> model;
    for (int step = 0; step < 100; ++step) {
      const std::uint64_t value = random();
      const std::vector<std::uint64_t> items(value / 8 % 20, value);
      if (value % 8 == 0) {
        ours.resize(items.size(), value);
        model.resize(items.size(), value);
      } else if (value % 8 == 1) {
        ours.append(items);
        model.insert(model.end(), items.begin(), items.end());
      } else if (value % 8 == 2) {
        ours.assign(items.data(), items.data() + items.size());
        model = items;
      } else if (value % 8 == 3) {
        sm::detail::Vector<std::uint64_t> copy = ours;
        ours = {value};
        ours = std::move(copy);
      } else if (value % 8 == 4 && !model.empty()) {
        ours.push_back(ours[0]);
        model.push_back(model[0]);
      } else {
        ours.push_back(value);
        model.push_back(value);
      }
      REQUIRE(std::vector<std::uint64_t>(ours.begin(), ours.end()) == model);
    }
  });
}

TEST_CASE("sort_by gives the order of std::stable_sort") {
  test::for_each_seed(300, [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<std::uint64_t> ours(seed % 150);
    for (std::uint64_t& value : ours) value = random() % 1000;
    std::vector<std::uint64_t> model = ours;
    const auto by_tens = [](std::uint64_t a, std::uint64_t b) { return a / 10 < b / 10; };
    sm::detail::sort_by(ours.data(), ours.size(), by_tens);
    std::stable_sort(model.begin(), model.end(), by_tens);
    REQUIRE(ours == model);
  });
}

TEST_CASE("Numbering gives each key its place among the distinct ones, whatever hashes collide") {
  test::for_each_seed(20, [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    sm::detail::Numbering numbering;
    std::vector<std::uint32_t> keys;
    for (int step = 0; step < 500; ++step) {
      const auto key = static_cast<std::uint32_t>(random() % 300);
      const auto place = std::find(keys.begin(), keys.end(), key) - keys.begin();
      REQUIRE(numbering.number_of(key % 100, [&](std::uint32_t n) { return keys[n] == key; }) ==
              place);
      if (keys.begin() + place == keys.end()) keys.push_back(key);
    }
  });
}

TEST_CASE("the last Shared destroys its value") {
  using sm::detail::Shared;
  const auto value = std::make_shared<int>(7);
  auto first = Shared<std::shared_ptr<int>>::make(value);
  CHECK(**first == 7);
  Shared<const void> copy = first;
  Shared<const std::shared_ptr<int>> moved = std::move(first);
  CHECK(copy.get() == moved.get());
  moved = nullptr;
  CHECK(value.use_count() == 2);
  copy = nullptr;
  CHECK(value.use_count() == 1);
}

TEST_CASE("an ObjectVector keeps its items as it grows, and destroys each once") {
  using List = sm::detail::ObjectVector<std::shared_ptr<int>>;
  const auto value = std::make_shared<int>(7);
  {
    List list(2);
    for (int i = 0; i < 9; ++i) list.emplace_back(value);
    CHECK(list.size() == 11);
    CHECK(list[1] == nullptr);
    CHECK(list[2] == value);
    List copy = list;
    CHECK(value.use_count() == 19);
    copy = std::move(list);
    CHECK(value.use_count() == 10);
  }
  CHECK(value.use_count() == 1);
}

TEST_CASE("a Result owns exactly one side through copies, moves and assignments") {
  const auto value = std::make_shared<int>(7);
  const sm::Error error(sm::ErrorCode::kGap, "a message too long to be stored inside a string");
  {
    sm::Result<std::shared_ptr<int>> first = value;
    sm::Result<std::shared_ptr<int>> second = first;
    CHECK(value.use_count() == 3);
    first = error;
    CHECK(value.use_count() == 2);
    std::swap(first, second);
    CHECK(**first == 7);
    test::must_fail(second, sm::ErrorCode::kGap, {error.message()});
    second = first;
    CHECK(value.use_count() == 3);
  }
  CHECK(value.use_count() == 1);
}
