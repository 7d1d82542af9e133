// SPDX-License-Identifier: Apache-2.0
// Tests a hand-written gather against the kit's reference. The gather has a planted bug, which even
// shapes hide; the kit finds it and shrinks it to a case that can be checked by eye.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <optional>
#include <shardmath/testing.hpp>
#include <vector>

namespace sm = shardmath;
namespace kit = shardmath::testing;

namespace {

// Gathers a matrix of bytes, row by row.
std::vector<std::byte> my_gather(const sm::Layout& layout, const kit::Buffers& buffers,
                                 bool has_bug) {
  std::vector<std::byte> matrix(static_cast<std::size_t>(sm::element_count(layout.shape())));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const sm::Shard& shard = layout.shards()[i];
    if (shard.box.empty()) continue;
    const std::int64_t width = shard.box.extent[1];
    // The bug: a padded shard's rows are longer than its data.
    const std::int64_t pitch = has_bug ? width : shard.buffer_shape[1];
    for (std::int64_t row = 0; row < shard.box.extent[0]; ++row) {
      const std::int64_t first = (shard.box.offset[0] + row) * layout.shape()[1];
      std::memcpy(matrix.data() + first + shard.box.offset[1], buffers[i].data() + row * pitch,
                  static_cast<std::size_t>(width));
    }
  }
  return matrix;
}

sm::Layout random_matrix_layout(kit::Choices& choices) {
  kit::RandomOptions options;
  options.min_rank = options.max_rank = 2;
  options.notations = {kit::Notation::kHlo};
  return kit::random_layout(choices, options);
}

// Scatters a matrix with the reference, and expects my_gather to give it back.
std::optional<kit::Failure> test_my_gather(bool has_bug) {
  return kit::find_failure([&](kit::Choices& choices) {
    const sm::Layout layout = random_matrix_layout(choices);
    const sm::Element element = sm::Element::bytes(1);
    const std::vector<std::byte> matrix = choices.noise(kit::reference_host_bytes(layout, element));
    kit::Buffers buffers = kit::random_shard_buffers(choices, layout, element);
    kit::reference_scatter(layout, element, matrix, kit::views_of(buffers));
    return kit::check_same_bytes("the matrix", my_gather(layout, buffers, has_bug), matrix);
  });
}

}  // namespace

int main() {
  const std::optional<kit::Failure> failure = test_my_gather(/*has_bug=*/true);
  if (!failure) {
    std::puts("The kit missed the bug.");
    return 1;
  }
  std::printf("With the bug:\n%s\n", to_string(*failure).c_str());

  // The bug needs two rows, and a shard with both data and padding: three columns cut in two.
  kit::Choices again = kit::Choices::replay(failure->record);
  const sm::Layout smallest = random_matrix_layout(again);
  if (smallest.shape() != sm::DimsView{2, 3} || smallest.shards().size() != 2) {
    std::puts("That is not the smallest case.");
    return 1;
  }

  const std::optional<kit::Failure> after_fix = test_my_gather(/*has_bug=*/false);
  std::printf("Without it: %s\n", after_fix ? to_string(*after_fix).c_str() : "every case passes.");
  return after_fix ? 1 : 0;
}
