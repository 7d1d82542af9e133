// SPDX-License-Identifier: Apache-2.0
// Reads an embedding sharding: a call of one of EmbeddingSharding's factories, or of TorchRec's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/notations/torch/embedding_recipe.hpp"
#include "shardmath/detail/notations/torch/placement_text.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Reads the arguments of a call one by one. Each may be written with its name, as in Python.
// TorchRec's arguments that choose devices and kernels may stand anywhere among them.
class CallArguments {
 public:
  CallArguments(Scanner& in, std::string_view kind) : in_(in), kind_(kind) {}

  void open() {
    in_.expect("(");
    read_extras();
  }

  // Whether the next argument has this name.
  bool sees(std::string_view name) const { return in_.sees(name); }
  bool at_end() const { return in_.sees(")"); }
  // Those read so far.
  Span<DeviceType> device_types() const { return device_types_; }

  // `alias` is TorchRec's name for the argument.
  std::int64_t number(std::string_view name, std::string_view alias = {}) {
    begin(name, alias);
    const std::int64_t value = in_.integer(concat("a number for ", name));
    end();
    return value;
  }

  // 0 if the call ends here.
  std::int64_t optional_number(std::string_view name) { return at_end() ? 0 : number(name); }

  // `option` if the call ends here, or goes on with `next`.
  std::int64_t number_or_option(std::string_view name, std::int64_t option,
                                std::string_view next = ")") {
    if (!in_.sees(next)) return number(name);
    if (option == 0) in_.expected(concat(name, ", in the call or in the options"));
    return option;
  }

  Vector<std::int64_t> list(std::string_view name, std::string_view alias = {}) {
    begin(name, alias);
    Vector<std::int64_t> values = read_list(name);
    end();
    return values;
  }

  // The sizes of TorchRec's `sizes_placement=([10, 5], "cuda")`.
  Vector<std::int64_t> sizes_with_devices() {
    begin("sizes_placement", {});
    in_.expect("(");
    Vector<std::int64_t> sizes = read_list("sizes");
    in_.expect(",");
    if (PythonItems::starts_at(in_)) {
      read_device_types();
    } else {
      device_types_ = Vector<DeviceType>(sizes.size(), read_device_type());
    }
    in_.accept(",");
    in_.expect(")");
    end();
    return sizes;
  }

 private:
  void begin(std::string_view name, std::string_view alias) {
    if (!accept_keyword(in_, name) && !alias.empty()) accept_keyword(in_, alias);
  }

  void end() {
    if (!at_end() && !in_.accept(",")) in_.expected("',' or ')'");
    read_extras();
  }

  DeviceType read_device_type() {
    const std::size_t position = in_.position();
    const DeviceType type = device_type_named(in_.quoted("a device type in quotes"), {});
    if (type == DeviceType::kUnspecified) {
      in_.reject(position, ErrorCode::kParse,
                 "expected a device type with no index, such as 'cpu' or 'cuda'; for another, "
                 "leave it out and set EmbeddingOptions::device_type");
    }
    return type;
  }

  void read_device_types() {
    if (!device_types_.empty()) in_.expected("the devices only once");
    for (PythonItems types(in_, to_size(kMaxShards)); types.next();) {
      device_types_.push_back(read_device_type());
    }
    if (device_types_.empty()) in_.expected("a device type for each shard");
  }

  // An argument of None is as good as absent.
  bool accept_none() {
    Scanner ahead = in_;
    ahead.word("a name");
    if (!ahead.accept("=") || !ahead.accept("None")) return false;
    in_ = ahead;
    return true;
  }

  bool accept_devices() {
    if (starts_with(kind_, "column_wise") && accept_keyword(in_, "device_types")) {
      read_device_types();
      return true;
    }
    if (kind_ != "table_wise" || !device_types_.empty()) return false;
    if (!in_.sees_quote() && !accept_keyword(in_, "device")) return false;
    device_types_.push_back(read_device_type());
    return true;
  }

  // A kernel changes neither a box nor a placement. Unnamed, it is a string that is no device's.
  bool accept_kernel() {
    if (accept_keyword(in_, "compute_kernel")) {
      skip_python_value(in_);
      return true;
    }
    Scanner ahead = in_;
    const std::string_view name = leading_word(ahead.quoted("a kernel"));
    if (name.empty() || device_type_named(name, {}) != DeviceType::kUnspecified) return false;
    in_ = ahead;
    return true;
  }

  void read_extras() {
    while (accept_none() || accept_devices() || accept_kernel()) {
      if (!at_end()) in_.expect(",");
    }
  }

  Vector<std::int64_t> read_list(std::string_view name) {
    if (!in_.accept("[")) in_.expected(concat("a list in square brackets for ", name));
    const std::string entry = concat("a number in ", name);
    Vector<std::int64_t> values;
    do {
      if (to_int64(values.size()) == kMaxShards) {
        in_.reject(in_.position(), ErrorCode::kLimitExceeded, name, " may have at most ",
                   kMaxShards, " entries");
      }
      values.push_back(in_.integer(entry));
    } while (in_.accept(",") && !in_.sees("]"));
    close_list(in_, "]");
    return values;
  }

  Scanner& in_;
  std::string_view kind_;
  Vector<DeviceType> device_types_;
};

inline constexpr std::string_view kEmbeddingKinds[] = {
    "table_wise",         "data_parallel",   "row_wise",          "row_wise_sizes",
    "row_wise_buckets",   "row_wise_memory", "column_wise",       "column_wise_sizes",
    "column_wise_blocks", "table_row_wise",  "table_column_wise", "grid",
    "grid_shard"};

inline bool is_embedding_kind(std::string_view word) {
  for (const std::string_view kind : kEmbeddingKinds) {
    if (word == kind) return true;
  }
  return false;
}

inline EmbeddingSharding read_row_wise(CallArguments& read, const EmbeddingTextOptions& options) {
  if (read.sees("sizes_placement") || read.sees("(")) {
    return EmbeddingSharding::row_wise_sizes(read.sizes_with_devices());
  }
  const bool has_buckets = read.sees("num_buckets");
  const std::int64_t world_size =
      read.number_or_option("world_size", options.world_size, has_buckets ? "num_buckets" : ")");
  return has_buckets ? EmbeddingSharding::row_wise_buckets(world_size, read.number("num_buckets"))
                     : EmbeddingSharding::row_wise(world_size);
}

// Arguments go through locals, which fixes the order they are read in.
inline EmbeddingSharding read_embedding_arguments(std::string_view kind, CallArguments& read,
                                                  const EmbeddingTextOptions& options) {
  using Sharding = EmbeddingSharding;
  if (kind == "table_wise") return Sharding::table_wise(read.number("rank"));
  if (kind == "data_parallel") {
    return Sharding::data_parallel(read.number_or_option("world_size", options.world_size));
  }
  if (kind == "row_wise") return read_row_wise(read, options);
  if (kind == "row_wise_sizes") return Sharding::row_wise_sizes(read.list("sizes"));
  if (kind == "column_wise_sizes" || (kind == "column_wise" && read.sees("size_per_rank"))) {
    return Sharding::column_wise_sizes(read.list("widths", "size_per_rank"));
  }
  if (kind == "column_wise") return Sharding::column_wise(read.list("ranks"));
  if (kind == "row_wise_buckets") {
    const std::int64_t world_size = read.number("world_size");
    return Sharding::row_wise_buckets(world_size, read.number("bucket_count"));
  }
  if (kind == "row_wise_memory") {
    const Vector<std::int64_t> memory_bytes = read.list("memory_bytes");
    return Sharding::row_wise_memory(memory_bytes, read.optional_number("bucket_count"));
  }
  if (kind == "column_wise_blocks") {
    const std::int64_t world_size = read.number("world_size");
    return Sharding::column_wise_blocks(world_size, read.optional_number("min_width"));
  }
  if (kind == "grid" || kind == "grid_shard") {
    const Vector<std::int64_t> hosts = read.list("hosts", "host_indexes");
    const std::int64_t local_size = read.number_or_option("local_size", options.local_size);
    return Sharding::grid(hosts, local_size, read.optional_number("min_width"));
  }
  const std::int64_t host = read.number("host", "host_index");
  const std::int64_t local_size = read.number_or_option("local_size", options.local_size);
  if (kind == "table_row_wise") return Sharding::table_row_wise(host, local_size);
  return Sharding::table_column_wise(host, local_size, read.optional_number("min_width"));
}

// Meaningless if the scanner has failed.
inline EmbeddingSharding read_embedding_call(Scanner& in, const EmbeddingTextOptions& options) {
  if (!is_embedding_kind(in.next_word())) {
    in.expected("a kind such as table_wise, row_wise, column_wise or grid");
  }
  const std::string_view kind = in.word("a kind");
  CallArguments read(in, kind);
  read.open();
  const EmbeddingSharding sharding = read_embedding_arguments(kind, read, options);
  in.expect(")");
  EmbeddingRecipe recipe = EmbeddingAccess::recipe(sharding);
  recipe.device_types.append(read.device_types());
  return EmbeddingAccess::wrap(std::move(recipe));
}

inline bool starts_embedding_call(std::string_view, std::string_view rest) {
  const std::string_view word = leading_word(rest);
  return is_embedding_kind(word) && starts_call(rest, word);
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<EmbeddingSharding> parse_embedding_sharding(
    std::string_view text, const EmbeddingTextOptions& options) {
  EmbeddingSharding sharding = EmbeddingSharding::table_wise(0);
  const auto read = [&](detail::Scanner& in) {
    sharding = detail::read_embedding_call(in, options);
  };
  static constexpr std::string_view kParts[] = {"device=", "device_types=", "num_buckets="};
  const detail::Notation notation{"sharding", detail::starts_embedding_call, nullptr, kParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return sharding;
}

SHARDMATH_NAMESPACE_END
