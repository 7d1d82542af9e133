// SPDX-License-Identifier: Apache-2.0
// The parts of Python's syntax that the frameworks' reprs are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/text/find_value.hpp"
#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Bounds how deep lists nest, and how many arguments a call has.
inline constexpr std::size_t kMaxPythonNesting = 64;

// Steps through a Python tuple, list, set or argument list, which may end in a comma.
class PythonItems {
 public:
  PythonItems(Scanner& in, std::size_t limit) : in_(in), limit_(limit) {
    close_ = in.accept("[") ? "]" : in.accept("{") ? "}" : ")";
    if (close_ == ")") in.expect("(");
  }

  static bool starts_at(const Scanner& in) { return in.sees("(") || in.sees("[") || in.sees("{"); }

  // Whether there is another item for the caller to read.
  bool next() {
    if ((count_ > 0 && !in_.accept(",")) || in_.sees(close_)) {
      close_list(in_, close_);
      return false;
    }
    return has_room(in_, count_++, limit_);
  }

 private:
  Scanner& in_;
  std::size_t limit_;
  std::size_t count_ = 0;
  std::string_view close_;
};

// Steps over "name=", if that comes next.
inline bool accept_keyword(Scanner& in, std::string_view name) {
  if (!in.sees(name)) return false;
  Scanner ahead = in;
  ahead.accept(name);
  if (!ahead.accept("=")) return false;
  in = ahead;
  return true;
}

// What follows "name=", "name:" or "name':", if `text` starts so. Otherwise empty.
inline std::string_view after_label(std::string_view text, std::string_view name) {
  if (!starts_with(text, name)) return {};
  const std::string_view rest = without_leading(text.substr(name.size()), "\"'");
  if (rest.empty() || !is_one_of(rest[0], "=:")) return {};
  return without_leading(rest.substr(1), "");
}

// Steps to where after_label points.
inline void skip_label(Scanner& in) {
  in.word("a name");
  if (!in.accept("'")) in.accept("\"");
  if (!in.accept(":")) in.expect("=");
}

// Skips a value that has no effect on a layout: a string, a name, a number, a call or a list.
inline void skip_python_value(Scanner& in, std::size_t depth = 0) {
  if (!has_room(in, depth, kMaxPythonNesting)) return;
  if (in.sees_quote()) {
    in.quoted("a string");
    return;
  }
  if (!PythonItems::starts_at(in)) {
    in.accept("-");
    do {
      in.word("a value");
    } while (in.accept("."));
    if (in.accept("=")) return skip_python_value(in, depth + 1);
    if (!in.sees("(")) return;
  }
  for (PythonItems items(in, to_size(kMaxShards)); items.next();) skip_python_value(in, depth + 1);
}

// "[1, 2]" or "(1,)", with at most kMaxRank entries.
inline Dims read_python_dims(Scanner& in, const char* what) {
  Dims dims;
  for (PythonItems items(in, kMaxRank); items.next();) dims.push_back(in.integer(what));
  return dims;
}

// A flat or nested list of ids, as NumPy and PyTorch print a mesh's.
class IdGrid {
 public:
  // `list` names the whole and `id` one entry, for messages.
  IdGrid(const char* list, const char* id) : list_(list), id_(id) {}

  void read(Scanner& in, std::size_t depth = 0) {
    if (!has_room(in, depth, kMaxPythonNesting)) return;
    const std::size_t position = in.position();
    if (shape_.size() == depth && ids_.empty()) shape_.push_back(0);
    if (shape_.size() == depth) return in.expected(id_);
    std::int64_t count = 0;
    for (PythonItems items(in, to_size(kMaxShards)); items.next(); ++count) {
      if (depth + 1 < shape_.size() || PythonItems::starts_at(in)) {
        read(in, depth + 1);
      } else if (has_room(in, ids_.size(), to_size(kMaxShards))) {
        ids_.push_back(in.integer(id_));
      }
    }
    if (count == 0 || (shape_[depth] != 0 && shape_[depth] != count)) {
      in.reject(position, ErrorCode::kParse, "the rows of ", list_,
                " must be equally long and not empty");
    }
    shape_[depth] = count;
  }

  DimsView shape() const { return shape_; }
  Span<std::int64_t> ids() const { return ids_; }

 private:
  const char* list_;
  const char* id_;
  Vector<std::int64_t> shape_;
  Vector<std::int64_t> ids_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
