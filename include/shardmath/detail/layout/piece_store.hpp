// SPDX-License-Identifier: Apache-2.0
// Holds one shard's pieces until a LayoutBuilder takes them.
#pragma once

#include <cstddef>

#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/layout/shard.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class PieceStore {
 public:
  explicit PieceStore(std::size_t rank) : in_tensor_(rank), in_buffer_(rank) {}

  void add(BoxView box, DimsView buffer_offset) {
    in_tensor_.push_back(box);
    in_buffer_.push_back({buffer_offset, box.extent});
  }

  // The views are valid until the next add().
  Vector<Piece> list() const {
    Vector<Piece> pieces;
    for (std::size_t i = 0; i < in_tensor_.size(); ++i) {
      pieces.push_back({in_tensor_[i], in_buffer_[i].offset});
    }
    return pieces;
  }

 private:
  BoxList in_tensor_;
  BoxList in_buffer_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
