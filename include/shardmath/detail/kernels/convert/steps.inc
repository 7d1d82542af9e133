// SPDX-License-Identifier: Apache-2.0
// The arithmetic of each step, written once for a std::uint32_t and for a vector of them. It is
// done on integers, so traps, flush-to-zero, the rounding mode and -ffast-math change nothing.
//
// The including namespace supplies Words, as_signed(Words), and f32_of_integer(Words), which gives
// the bits of an integer below 2^24 as an f32, and so never rounds.

// The halves of 64-bit elements.
struct Halves {
  Words low;
  Words high;
};

inline constexpr std::uint32_t kSign = 0x80000000;
inline constexpr std::uint32_t kF32Infinity = 0x7f800000;
inline constexpr std::uint32_t kF32QuietBit = 0x00400000;
inline constexpr std::uint32_t kF32One = 0x3f800000;
inline constexpr std::uint32_t kF64InfinityHigh = 0x7ff00000;
inline constexpr std::uint32_t kF64ExtraBias = 1023 - 127;

inline Words all(std::uint32_t value) { return Words{} + value; }

// These three compare as signed, which is all that AVX2 can do in one instruction.
inline Words if_above(Words value, std::uint32_t limit, Words then, Words otherwise) {
  return as_signed(value) > as_signed(all(limit)) ? then : otherwise;
}
inline Words at_most(Words value, std::uint32_t limit) {
  const auto a = as_signed(value);
  const auto b = as_signed(all(limit));
  return Words(a < b ? a : b);
}
inline Words at_least(Words value, std::uint32_t limit) {
  const auto a = as_signed(value);
  const auto b = as_signed(all(limit));
  return Words(a > b ? a : b);
}

inline Words one_unless_zero(Words value) { return value == 0U ? all(0) : all(1); }

// value / 2^shift, to the nearest and in a tie to the even one. For 0 < shift < 32.
inline Words shift_rounding(Words value, Words shift) {
  const Words under_half = all(0x7fffffff) >> (32U - shift);
  return (value + under_half + (value >> shift & 1U)) >> shift;
}

// A step has the sizes of its elements and a function of them. Those under 4 bytes arrive extended
// with zeros, and must leave so.
template <std::int64_t SourceBytes, std::int64_t TargetBytes>
struct Sizes {
  static constexpr std::int64_t kSourceBytes = SourceBytes;
  static constexpr std::int64_t kTargetBytes = TargetBytes;
};

// Rounding twice can go wrong: the first may land on a tie of the second. ToOdd instead cuts the
// fraction and sets its last bit if anything was cut, so the next step rounds as if from the f64.
template <bool ToOdd>
struct FromF64 : Sizes<8, 4> {
  static SHARDMATH_DETAIL_ALWAYS_INLINE Words apply(Halves bits) {
    const Words high = bits.high & ~kSign;
    const Words field = high >> 20;
    const Words exponent = field - kF64ExtraBias;
    // The leading bit, the f32's 23, and 6 more, of which the last stands for all the rest.
    const Words significand = at_most(field, 1) << 29 | (high & 0xfffffU) << 9 | bits.low >> 23 |
                              one_unless_zero(bits.low << 9);
    // A cut by 30 already leaves nothing. For SSE2, Clang shifts left by way of a float, which
    // traps at 2^31.
    const Words shift = at_most(7U - at_most(exponent, 1), ToOdd ? 30 : 31);
    const Words cut = significand >> shift;
    const Words rounded = ToOdd ? cut | one_unless_zero(significand - (cut << shift))
                                : shift_rounding(significand, shift);
    // The leading bit adds 1 to the exponent, and a carry out of the fraction another.
    const Words finite = ((at_most(at_least(exponent, 1), 254) - 1U) << 23) + rounded;
    const Words nan_bit =
        if_above(high | one_unless_zero(bits.low), kF64InfinityHigh, all(kF32QuietBit), all(0));
    return (bits.high & kSign) | if_above(exponent, 254, nan_bit | kF32Infinity, finite);
  }
};

struct ToF64 : Sizes<4, 8> {
  static SHARDMATH_DETAIL_ALWAYS_INLINE Halves apply(Words bits) {
    const Words magnitude = bits & ~kSign;
    // A subnormal is its fraction times 2^-149.
    const Words normal =
        if_above(magnitude, 0x7fffff, magnitude, f32_of_integer(magnitude & 0x7fffffU));
    const Words small_bias = if_above(magnitude, 0, all((kF64ExtraBias - 149) << 20), all(0));
    const Words large_bias = if_above(magnitude, kF32Infinity - 1, all(2 * kF64ExtraBias << 20),
                                      all(kF64ExtraBias << 20));
    const Words bias = if_above(magnitude, 0x7fffff, large_bias, small_bias);
    return {normal << 29, (bits & kSign) | ((normal >> 3) + bias)};
  }
};

struct FromBF16 : Sizes<2, 4> {
  static Words apply(Words bits) { return bits << 16; }
};

struct ToBF16 : Sizes<4, 2> {
  static SHARDMATH_DETAIL_ALWAYS_INLINE Words apply(Words bits) {
    const Words rounded = bits + 0x7fffU + (bits >> 16 & 1U);
    return if_above(bits & ~kSign, kF32Infinity, bits | kF32QuietBit, rounded) >> 16;
  }
};

// A float with fewer exponent bits than an f32. A code is its bits without the sign.
template <int ExponentBits, int FractionBits, bool HasInfinity>
struct NarrowFloat {
  static constexpr int kCodeBits = ExponentBits + FractionBits;
  static constexpr int kDroppedBits = 23 - FractionBits;
  static constexpr std::uint32_t kCodeMask = (1U << kCodeBits) - 1;
  static constexpr std::uint32_t kFractionMask = (1U << FractionBits) - 1;
  // Infinity, or else the one NaN.
  static constexpr std::uint32_t kOverflowCode = kCodeMask - (HasInfinity ? kFractionMask : 0);
  // The exponent field of the f32 that equals the smallest normal number.
  static constexpr std::uint32_t kFirstNormalField = 129 - (1U << (ExponentBits - 1));

  struct From : Sizes<(kCodeBits + 1) / 8, 4> {
    static SHARDMATH_DETAIL_ALWAYS_INLINE Words apply(Words bits) {
      const Words code = bits & kCodeMask;
      const Words normal = (code << kDroppedBits) + ((kFirstNormalField - 1) << 23);
      const Words subnormal =
          at_least(f32_of_integer(code) - ((127 + FractionBits - kFirstNormalField) << 23), 0);
      Words result = if_above(code, kFractionMask, normal, subnormal);
      result |= if_above(code, kOverflowCode - 1, all(kF32Infinity), all(0));
      if (HasInfinity) result |= if_above(code, kOverflowCode, all(kF32QuietBit), all(0));
      return bits >> kCodeBits << 31 | result;
    }
  };

  // The code nearest to an f32 without its sign, as if the codes had no end.
  static SHARDMATH_DETAIL_ALWAYS_INLINE Words nearest_code(Words magnitude) {
    // A normal result keeps its exponent, with the new bias, above the fraction. A subnormal one
    // keeps the leading bit there, and is shifted further.
    const Words field = at_most(magnitude >> 23, kFirstNormalField);
    const Words shift = at_most(kDroppedBits + kFirstNormalField - field, 31);
    return shift_rounding(magnitude - ((field - 1U) << 23), shift);
  }

  struct To : Sizes<4, (kCodeBits + 1) / 8> {
    static SHARDMATH_DETAIL_ALWAYS_INLINE Words apply(Words bits) {
      const Words magnitude = bits & ~kSign;
      Words code = at_most(nearest_code(magnitude), kOverflowCode);
      if (HasInfinity) {
        const Words payload = (magnitude | kF32QuietBit) >> kDroppedBits & kFractionMask;
        code |= if_above(magnitude, kF32Infinity, payload, all(0));
      }
      return bits >> 31 << kCodeBits | code;
    }
  };

  // For a type without infinity, whose NaN follows its largest number. Overflow gives that number.
  struct ToSaturated : Sizes<4, (kCodeBits + 1) / 8> {
    static SHARDMATH_DETAIL_ALWAYS_INLINE Words apply(Words bits) {
      const Words magnitude = bits & ~kSign;
      const Words finite = at_most(nearest_code(magnitude), kOverflowCode - 1);
      const Words code = finite + if_above(magnitude, kF32Infinity, all(1), all(0));
      return bits >> 31 << kCodeBits | code;
    }
  };
};

using F16 = NarrowFloat<5, 10, true>;
using F8E4M3FN = NarrowFloat<4, 3, false>;
using F8E5M2 = NarrowFloat<5, 2, true>;

template <int Bits, bool IsSigned>
struct FromInteger : Sizes<(Bits + 7) / 8, 4> {
  static Words apply(Words bits) {
    constexpr std::uint32_t kSignBit = IsSigned ? 1U << (Bits - 1) : 0;
    return ((Bits < 8 ? bits & ((1U << Bits) - 1) : bits) ^ kSignBit) - kSignBit;
  }
};

template <int Bits>
struct ToInteger : Sizes<4, (Bits + 7) / 8> {
  static Words apply(Words bits) { return bits & ((1U << Bits) - 1); }
};

// The low half, or with ToNonzero a word that is zero only if both halves are.
template <bool ToNonzero>
struct From64 : Sizes<8, 4> {
  static Words apply(Halves bits) { return ToNonzero ? bits.low | bits.high : bits.low; }
};

template <bool IsSigned>
struct To64 : Sizes<4, 8> {
  static Halves apply(Words bits) { return {bits, IsSigned ? 0U - (bits >> 31) : all(0)}; }
};

template <std::uint32_t True>
struct FromBool : Sizes<1, 4> {
  static Words apply(Words bits) { return if_above(bits, 0, all(True), all(0)); }
};

// True if any of the bits in Mask is set. A float's sign is not among them.
template <std::uint32_t Mask>
struct ToBool : Sizes<4, 1> {
  static Words apply(Words bits) { return one_unless_zero(bits & Mask); }
};

// A step that could trap has an overload, whose result prevents that for as long as it lives.
template <class Work>
constexpr std::nullptr_t keep_from_trapping(Work) {
  return nullptr;
}
