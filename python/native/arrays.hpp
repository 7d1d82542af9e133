// SPDX-License-Identifier: Apache-2.0
// The one way to borrow a NumPy, PyTorch or JAX array on the CPU. Nothing here copies one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "values.hpp"

namespace native {

// A row of a fixed table, so two types are equal if their addresses are.
struct ElementType {
  const char* name;  // as NumPy, ml_dtypes and PyTorch spell it
  std::int64_t size_bytes;
  std::optional<sm::DType> convertible;
  std::uint8_t dlpack_code;

  sm::Element element() const { return sm::Element::bytes(size_bytes); }
};

// From a dtype of any of the libraries, or its name. Refuses one that cannot be copied as bytes.
const ElementType& element_type_of(nb::handle dtype);

enum class Library { kNumpy, kTorch, kJax };
enum class Access { kRead, kWrite };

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

}  // namespace native
