// SPDX-License-Identifier: Apache-2.0
// pick<Index...>(a, b) takes items from the list of a's followed by b's. Each set of kernels has
// its own, compiled for its instructions.

template <std::size_t... Index, class Vector>
inline Vector pick(Vector a, Vector b) {
#if !defined(__clang__)
  return __builtin_shuffle(a, b, Vector{Index...});
#elif !defined(__NVCC__)
  return __builtin_shufflevector(a, b, Index...);
#else
  // nvcc drops the dots from that call. Clang finds the same shuffle in this.
  constexpr std::size_t kCount = sizeof...(Index);
  return Vector{(Index < kCount ? a : b)[Index % kCount]...};
#endif
}
