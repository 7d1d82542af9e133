// SPDX-License-Identifier: Apache-2.0
// New arrays of any of the libraries, whose first write is cheap.
#pragma once

#include "arrays.hpp"

namespace native {

// Every result starts as a NumPy array, and its library takes that over once it has been written.
class ResultMaker {
 public:
  // Refuses a type that the library lacks.
  static const ResultMaker& of(Library library, const ElementType& type);

  // Dense, and not yet written.
  Array allocate(sm::DimsView shape) const;
  nb::object finish(const Array& written) const;

 private:
  const ElementType* type_ = nullptr;
  nb::handle empty_;
  nb::handle numpy_dtype_;
  nb::handle take_over_;  // None for NumPy itself
};

}  // namespace native
