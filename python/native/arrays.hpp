// SPDX-License-Identifier: Apache-2.0
// The one way to borrow a NumPy, PyTorch or JAX array on the CPU. Nothing here copies one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <shardmath/layout.hpp>
#include <shardmath/options.hpp>
#include <string>
#include <vector>

#include "values.hpp"

namespace native {

// A row of a fixed table, so two types are equal if their addresses are.
struct ElementType {
  const char* name;  // as NumPy, ml_dtypes and PyTorch spell it
  std::int64_t size_bytes;
  std::optional<sm::DType> convertible = {};

  sm::Element element() const { return sm::Element::bytes(size_bytes); }
};

// From a dtype of any of the libraries, or its name. Refuses one that cannot be copied as bytes.
const ElementType& element_type_of(nb::handle dtype);

enum class Library { kNumpy, kTorch, kJax };
enum class Access { kRead, kWrite };

// None between equal types. Refuses a pair that has none. Overflow follows `library`, which gets
// the result.
std::optional<sm::Conversion> conversion_between(const ElementType& from, const ElementType& to,
                                                 Library library);

// "numpy", "torch" or "jax".
const char* to_string(Library library);

// The module shardmath._arrays, which knows the libraries' own rules.
nb::handle array_rules();

// What errors call an array: "out", or with a position "shards[3]".
struct ArrayName {
  const char* argument;
  std::optional<std::size_t> position = {};

  std::string text() const;
};

// It keeps its memory alive, and must be destroyed with the GIL held.
struct Array {
  nb::object owner;
  Library library = Library::kNumpy;
  const ElementType* type = nullptr;
  sm::Dims shape;
  // Empty if the array is dense and row-major.
  Integers byte_strides;
  // From the lowest address to the highest, as a run takes it.
  sm::Bytes bytes;

  sm::BufferFormat format() const { return {byte_strides, {}}; }
};

// Raises TypeError for what is not an array. Refuses memory that is not the CPU's, values that are
// not simply their bytes, and for kWrite an array that must not change.
Array borrow(nb::handle array, Access access, const ArrayName& name);

// The arrays of a layout's shards. One that was given as None has no type and no bytes.
struct ShardArrays {
  std::vector<Array> arrays;
  sm::ShardFormats formats;
  std::vector<sm::Bytes> buffers;
  // That of all the arrays, or null if there are none.
  const ElementType* type = nullptr;
};

// Takes one array or None for each shard. All have one type, and either all have their buffer_shape
// or all their data_shape(). They may lack dims of extent 1, such as the one that stack() adds.
ShardArrays borrow_shards(nb::handle arrays, const sm::Layout& layout, Access access,
                          const char* argument);

}  // namespace native
