// SPDX-License-Identifier: Apache-2.0
// The kernels of one instruction set: each step in a loop over a job. The including namespace has
// steps.inc, and supplies convert_group(step, source, target) for kGroupElements elements, and
// find_streams<Step>().

// Where a group takes a few cycles, so does the loop over a run: runs of one group go without it.
template <class Work>
inline constexpr bool kSkipsInnerLoop =
    std::is_same_v<Work, ToBF16> || std::is_same_v<Work, FromBF16>;

template <class Work>
void convert_rows(const void* /*context*/, const ConvertJob& given) {
  if (given.count < kGroupElements) {
    return convert_short_runs({convert_rows<Work>, Work::kSourceBytes, Work::kTargetBytes}, given);
  }
  [[maybe_unused]] const auto guard = keep_from_trapping(Work{});
  const ConvertJob job = given;  // which no store can change, so it stays in registers
  const std::int64_t last = job.count - kGroupElements;
  if (kSkipsInnerLoop<Work> && last == 0) {
    for (std::int64_t row = 0; row < job.rows; ++row) {
      convert_group(Work{}, job.source + row * job.source_stride_bytes,
                    job.target + row * job.target_stride_bytes);
    }
    return;
  }
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const std::byte* source = job.source + row * job.source_stride_bytes;
    std::byte* target = job.target + row * job.target_stride_bytes;
    const std::byte* const last_source = source + last * Work::kSourceBytes;
    std::byte* const last_target = target + last * Work::kTargetBytes;
    for (;;) {
      do {
        convert_group(Work{}, source, target);
        source += kGroupElements * Work::kSourceBytes;
        target += kGroupElements * Work::kTargetBytes;
      } while (source <= last_source);
      if (source == last_source + kGroupElements * Work::kSourceBytes) break;
      // What is left after the whole groups takes one more, which overlaps the one before.
      source = last_source;
      target = last_target;
    }
  }
}

// A template, so that the kernels are compiled only where find() is called.
template <int Deferred>
struct KernelTable {
  template <class Work>
  static constexpr Kernel kOf = {convert_rows<Work>, Work::kSourceBytes, Work::kTargetBytes,
                                 find_streams<Work>()};

  static Kernel find(Step step) {
    // In the order of Step.
    static constexpr Kernel kKernels[] = {{nullptr, kWordBytes, kWordBytes},
                                          kOf<FromF64<false>>,
                                          kOf<FromF64<true>>,
                                          kOf<F16::From>,
                                          kOf<FromBF16>,
                                          kOf<F8E4M3FN::From>,
                                          kOf<F8E5M2::From>,
                                          kOf<FromBool<kF32One>>,
                                          kOf<ToF64>,
                                          kOf<F16::To>,
                                          kOf<ToBF16>,
                                          kOf<F8E4M3FN::ToSaturated>,
                                          kOf<F8E4M3FN::To>,
                                          kOf<F8E5M2::To>,
                                          kOf<ToBool<~kSign>>,
                                          kOf<FromInteger<4, true>>,
                                          kOf<FromInteger<8, true>>,
                                          kOf<FromInteger<16, true>>,
                                          kOf<FromInteger<4, false>>,
                                          kOf<FromInteger<8, false>>,
                                          kOf<FromInteger<16, false>>,
                                          kOf<From64<false>>,
                                          kOf<From64<true>>,
                                          kOf<FromBool<1>>,
                                          kOf<ToInteger<4>>,
                                          kOf<ToInteger<8>>,
                                          kOf<ToInteger<16>>,
                                          kOf<To64<true>>,
                                          kOf<To64<false>>,
                                          kOf<ToBool<~0U>>};
    static_assert(sizeof(kKernels) / sizeof(Kernel) == std::size_t(Step::kIntegerToBool) + 1);
    return kKernels[static_cast<int>(step)];
  }
};
