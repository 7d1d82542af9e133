// SPDX-License-Identifier: Apache-2.0
// Reads XLA's text for an array's shape and layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/xla/comma_list.hpp"
#include "shardmath/detail/notations/xla/element_types.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/tile_check.hpp"
#include "shardmath/xla/shape.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// type[dims]{minor_to_major:properties}
class XlaShapeReader {
 public:
  explicit XlaShapeReader(Scanner& in) : in_(in) {}

  XlaShape read() && {
    const std::size_t start = in_.position();
    read_type();
    read_dims();
    const std::size_t layout_start = in_.position();
    if (in_.accept("{")) {
      read_order();
      if (in_.accept(":")) read_properties();
      in_.expect("}");
    }
    if (in_.ok())
      reject_if_failed(in_, layout_start, check_tiles(shape_.dims.size(), shape_.format, kLayout));
    if (in_.ok()) reject_if_failed(in_, start, check_size());
    if (shape_.format.tiles.empty()) shape_.format.tail_multiple = 1;  // as XLA ignores it
    find_dtype();
    return std::move(shape_);
  }

 private:
  static constexpr const char* kLayout = "the layout";

  void refuse_if_next(std::string_view token, const char* why) {
    if (in_.sees(token)) in_.reject(in_.position(), ErrorCode::kUnsupported, why);
  }

  // Calls read_item() for each item before `end`, which is left unread.
  template <class ReadItem>
  void read_list(std::string_view end, std::size_t limit, ReadItem read_item) {
    if (in_.sees(end)) return;
    std::size_t count = 0;
    do {
      has_room(in_, count++, limit);
      read_item();
    } while (in_.accept(","));
  }

  void read_type() {
    refuse_if_next("(", "a tuple has no buffer of its own: give the shape of one of its arrays");
    refuse_if_next("token", "a token is not an array");
    refuse_if_next("opaque", "an opaque value is not an array");
    const XlaType* type = find_xla_type(in_.next_word());
    if (type == nullptr) return in_.expected("an element type of XLA, such as f32, bf16 or pred");
    type_ = *type;
    shape_.type_name = in_.word("an element type");
    set_slot_bits(type_.usual_slot_bits());
  }

  void read_dims() {
    const std::size_t start = in_.position();
    in_.expect("[");
    read_list("]", kMaxRank, [this] {
      refuse_if_next("?", "a dim with no bound, '?', has no size in memory");
      if (in_.accept("<=")) shape_.dynamic_dims.push_back(to_int64(shape_.dims.size()));
      shape_.dims.push_back(in_.integer("a dim's size"));
    });
    close_list(in_, "]");
    reject_if_failed(in_, start, check_shape(shape_.dims));
  }

  void read_order() {
    const std::size_t start = in_.position();
    std::vector<std::int64_t>& order = shape_.format.minor_to_major;
    if (!in_.sees(":")) {
      read_list("}", kMaxRank, [&] { order.push_back(in_.integer("a dim's number")); });
    }
    if (!in_.sees(":") && !in_.sees("}")) in_.expected("',', ':' or '}'");
    const std::size_t rank = shape_.dims.size();
    std::uint32_t named = 0;
    for (const std::int64_t dim : order) named |= dim < to_int64(rank) ? 1U << dim : 0;
    if (order.size() != rank || named + 1 != 1U << rank) {
      in_.reject(start, ErrorCode::kInvalidArgument, "minor_to_major {", between_commas(order),
                 "} does not name each of the ", rank, " dims once");
    }
  }

  void read_properties() {
    if (in_.accept("D")) skip_level_types();
    const bool has_tile = in_.sees("T");
    if (in_.accept("T")) read_tiles();
    const std::size_t tail_start = in_.position();
    shape_.format.tail_multiple = read_number("L", 1);
    if (has_tile && shape_.format.tiles.empty() && shape_.format.tail_multiple > 1) {
      in_.reject(tail_start, ErrorCode::kUnsupported, "L(n) needs a tile that has sizes, not T()");
    }
    if (in_.accept("#")) skip_index_type();
    if (in_.accept("*")) skip_index_type();
    read_slot_bits();
    shape_.memory_space = read_number("S", 0);
    refuse_if_next("SC", "SC(..) splits the array across memories, so it is not one buffer");
    refuse_if_next("P", "P(..) keeps the array in another shape: give that physical shape instead");
    const std::size_t prefix_start = in_.position();
    if (const std::int64_t prefix_bytes = read_number("M", 0); prefix_bytes != 0) {
      in_.reject(prefix_start, ErrorCode::kUnsupported, "M(", prefix_bytes,
                 ") puts dynamic sizes before the elements: drop it, and skip those bytes");
    }
    if (!in_.sees("}")) in_.expected("'}', or a property in the order D, T, L, #, *, E, S");
  }

  // "L(16)"
  std::int64_t read_number(std::string_view property, std::int64_t if_absent) {
    if (!in_.accept(property)) return if_absent;
    in_.expect("(");
    const std::int64_t value = in_.integer("a number");
    in_.expect(")");
    return value;
  }

  // "(D,C+~)", which XLA drops too.
  void skip_level_types() {
    in_.expect("(");
    read_list(")", kMaxRank, [this] {
      if (!in_.accept("D") && !in_.accept("C") && !in_.accept("S") && !in_.accept("H")) {
        in_.expected("a level type: D, C, S or H");
      }
      in_.accept("+");
      in_.accept("~");
    });
    in_.expect(")");
  }

  void skip_index_type() {
    in_.expect("(");
    if (find_xla_type(in_.next_word()) == nullptr) in_.expected("an index type, such as s32");
    in_.word("an index type");
    in_.expect(")");
  }

  // An empty tile changes nothing, and is dropped.
  void read_tiles() {
    do {
      std::vector<std::int64_t> tile;
      in_.expect("(");
      read_list(")", kMaxTileSizes, [&] {
        refuse_if_next("*", "'*' in a tile, which folds a dim into the next, is not supported");
        tile.push_back(in_.integer("a tile's size"));
      });
      close_list(in_, ")");
      // One past the limit is enough for check_tiles to refuse.
      if (!tile.empty() && shape_.format.tiles.size() <= kMaxTileSizes) {
        shape_.format.tiles.push_back(std::move(tile));
      }
    } while (in_.sees("("));
  }

  void read_slot_bits() {
    const std::size_t start = in_.position();
    const std::int64_t bits = read_number("E", 0);
    if (bits == 0) return;
    if (bits < type_.size_bits && type_.name != "pred") {
      in_.reject(start, ErrorCode::kInvalidArgument, "E(", bits, ") is too narrow for ", type_.name,
                 ", which has ", type_.size_bits, " bits");
    } else if (!check_element(Element::bits(bits)).ok()) {
      in_.reject(start, ErrorCode::kUnsupported, "E(", bits,
                 ") is not supported: a slot has 1, 2 or 4 bits, or whole bytes");
    }
    set_slot_bits(bits);
  }

  void set_slot_bits(std::int64_t bits) {
    shape_.format.one_element_per_byte = bits == 8 && type_.size_bits <= 4;
    shape_.element = Element::bits(shape_.format.one_element_per_byte ? type_.size_bits : bits);
  }

  Result<void> check_size() const {
    SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t count,
                               count_slots(shape_.dims, shape_.format, kLayout));
    if (shape_.format.one_element_per_byte || shape_.element.bytes_for(count) >= 0) return {};
    return fail(ErrorCode::kLimitExceeded, to_string(shape_), " takes more than 2^62 ",
                shape_.element.is_packed() ? "bits" : "bytes");
  }

  void find_dtype() {
    for (int number = 0; number <= static_cast<int>(DType::kBool); ++number) {
      const auto dtype = static_cast<DType>(number);
      if (type_.name == to_string(dtype) && element_of(dtype) == shape_.element) {
        shape_.dtype = dtype;
      }
    }
  }

  Scanner& in_;
  XlaType type_ = {"u8", 8};
  XlaShape shape_;
};

// At "f32[", or at the bracket of a tuple, so that none of its arrays is taken for the whole.
inline bool starts_xla_shape(std::string_view before, std::string_view rest) {
  const bool opens = rest[0] == '(' && (before.empty() || !is_word_char(before.back()));
  if (opens) rest = trim_spaces(rest.substr(1));
  const std::string_view word = leading_word(rest);
  const bool has_dims = !word.empty() && starts_with(rest.substr(word.size()), "[");
  return opens ? has_dims || starts_with(rest, "(") : has_dims && find_xla_type(word) != nullptr;
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<XlaShape> parse_xla_shape(std::string_view text) {
  static constexpr std::string_view kParts[] = {"T(", "L(", "E(", ":T(", ":L(", ":E(", ":S("};
  XlaShape shape;
  const auto read = [&](detail::Scanner& in) { shape = detail::XlaShapeReader(in).read(); };
  SHARDMATH_TRY(
      detail::read_pasted(text, {"shape", detail::starts_xla_shape, nullptr, kParts}, read));
  return shape;
}

SHARDMATH_NAMESPACE_END
