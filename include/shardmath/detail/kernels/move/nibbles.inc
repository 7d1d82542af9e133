// SPDX-License-Identifier: Apache-2.0
// 4-bit elements, between packed and one to a byte. Included into each namespace that supplies what
// transpose.inc needs, and:
//
//   Pairs             a register of 16-bit numbers
//   low_bytes(a, b)   in each lane, the numbers of a and then those of b, which are all under 256

inline bool unpack_nibbles(std::byte* target, const std::byte* source, std::int64_t byte_count) {
  constexpr std::int64_t kStep = sizeof(Lanes);
  if (byte_count < kStep) return false;
  for (std::int64_t at = 0;; at = smaller(at + kStep, byte_count - kStep)) {
    const auto packed = Pairs(load_register(source + at));
    const auto low = Lanes(packed & 0x0f0f);
    const auto high = Lanes(packed >> 4 & 0x0f0f);
    SHARDMATH_DETAIL_UNROLL(2)
    for (std::int64_t lane = 0; lane < kLaneCount; ++lane) {
      store_lane(target + 2 * (at + lane * kLaneBytes), zip_low<1>(low, high), lane);
      store_lane(target + 2 * (at + lane * kLaneBytes) + kLaneBytes, zip_high<1>(low, high), lane);
    }
    if (at == byte_count - kStep) return true;
  }
}

inline bool pack_nibbles(std::byte* target, const std::byte* source, std::int64_t byte_count) {
  constexpr std::int64_t kStep = sizeof(Lanes);
  if (byte_count < kStep) return false;
  for (std::int64_t at = 0;; at = smaller(at + kStep, byte_count - kStep)) {
    const std::byte* const first = source + 2 * at;
    const std::byte* const last = first + 2 * (kStep - kLaneBytes);
    const auto a = Pairs(load_lanes(first, last));
    const auto b = Pairs(load_lanes(first + kLaneBytes, last + kLaneBytes));
    store_register(target + at,
                   low_bytes((a & 0x0f) | (a >> 4 & 0xf0), (b & 0x0f) | (b >> 4 & 0xf0)));
    if (at == byte_count - kStep) return true;
  }
}
