// SPDX-License-Identifier: Apache-2.0
// Scatters a tensor to GPU buffers and gathers it back, through pinned staging and one stream for
// each shard, and prints the speeds beside cudaMemcpy's. The shards go round the GPUs that there
// are. With none, it reports a skip.
//
// From here:
//   nvcc -std=c++17 -O2 -I../../include cuda_shards.cu

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <numeric>
#include <shardmath/device.hpp>
#include <shardmath/plans.hpp>
#include <shardmath/thread_executor.hpp>
#include <shardmath/xla.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr int kSkipped = 77;
constexpr std::int64_t kSide = 8192;
constexpr std::size_t kCount = kSide * kSide;
constexpr std::size_t kBytes = kCount * sizeof(std::uint32_t);
constexpr std::size_t kStagingBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxInFlight = 64;

sm::Result<void> result_of(cudaError_t status) {
  if (status == cudaSuccess) return {};
  return sm::Error(sm::ErrorCode::kDevice, cudaGetErrorString(status));
}

class GpuShard {
 public:
  GpuShard(int gpu, std::int64_t size_bytes)
      : gpu_(gpu), size_bytes_(static_cast<std::size_t>(size_bytes)) {
    result_of(cudaSetDevice(gpu_)).value();
    result_of(cudaDeviceGetAttribute(&max_pitch_, cudaDevAttrMaxPitch, gpu_)).value();
    result_of(cudaMalloc(&memory_, size_bytes_)).value();
    result_of(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)).value();
    for (cudaEvent_t& event : events_) {
      result_of(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)).value();
    }
  }

  GpuShard(const GpuShard&) = delete;
  GpuShard& operator=(const GpuShard&) = delete;

  ~GpuShard() {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    cudaStreamDestroy(stream_);
    cudaFree(memory_);
  }

  sm::Result<void> start(const sm::ReadRequest& r) {
    return copy(r, r.destination.data(), r.host_pitch_bytes, memory_ + r.byte_offset,
                r.shard_pitch_bytes, cudaMemcpyDeviceToHost);
  }
  sm::Result<void> start(const sm::WriteRequest& r) {
    return copy(r, memory_ + r.byte_offset, r.shard_pitch_bytes, r.source.data(),
                r.host_pitch_bytes, cudaMemcpyHostToDevice);
  }
  sm::Result<void> wait(const sm::DeviceRequest& r) {
    return result_of(cudaEventSynchronize(events_[r.ticket]));
  }

  void clear() {
    result_of(cudaSetDevice(gpu_)).value();
    result_of(cudaMemsetAsync(memory_, 0xff, size_bytes_, stream_)).value();
    result_of(cudaStreamSynchronize(stream_)).value();
  }
  std::vector<std::uint32_t> contents() const {
    std::vector<std::uint32_t> values(size_bytes_ / sizeof(std::uint32_t));
    result_of(cudaMemcpy(values.data(), memory_, size_bytes_, cudaMemcpyDeviceToHost)).value();
    return values;
  }

 private:
  sm::Result<void> copy(const sm::DeviceRequest& r, std::byte* to, std::int64_t to_pitch,
                        const std::byte* from, std::int64_t from_pitch, cudaMemcpyKind kind) {
    const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    cudaError_t status = cudaSetDevice(gpu_);
    const bool is_pitched = r.rows > 1 && to_pitch <= max_pitch_ && from_pitch <= max_pitch_;
    if (is_pitched && status == cudaSuccess) {
      status = cudaMemcpy2DAsync(to, size(to_pitch), from, size(from_pitch), size(r.row_bytes),
                                 size(r.rows), kind, stream_);
    }
    for (std::int64_t row = 0; !is_pitched && row < r.rows && status == cudaSuccess; ++row) {
      status = cudaMemcpyAsync(to + row * to_pitch, from + row * from_pitch, size(r.row_bytes),
                               kind, stream_);
    }
    if (status == cudaSuccess) status = cudaEventRecord(events_[r.ticket], stream_);
    // A start that fails is not waited for, so it must leave nothing in flight.
    if (status != cudaSuccess) cudaStreamSynchronize(stream_);
    return result_of(status);
  }

  int gpu_;
  std::size_t size_bytes_;
  int max_pitch_ = 0;  // the most that CUDA promises cudaMemcpy2D takes, just under 2^31
  std::byte* memory_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t events_[kMaxInFlight] = {};
};

// Each element of the tensor is its own row-major index.
bool holds_box(const std::vector<std::uint32_t>& values, sm::BoxView box) {
  std::size_t next = 0;
  for (std::int64_t row = box.offset[0]; row < box.end(0); ++row) {
    for (std::int64_t column = box.offset[1]; column < box.end(1); ++column) {
      if (values[next++] != row * kSide + column) return false;
    }
  }
  return true;
}

// In GB/s, the median of several runs.
template <class Copy>
double speed_of(Copy copy) {
  double seconds[7];
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    copy();
    result_of(cudaDeviceSynchronize()).value();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(std::begin(seconds), std::end(seconds));
  return kBytes / seconds[3] / 1e9;
}

}  // namespace

int main() try {
  int gpu_count = 0;
  const cudaError_t found = cudaGetDeviceCount(&gpu_count);
  if (found != cudaSuccess || gpu_count == 0) {
    std::printf("skipped: no GPU (%s)\n", cudaGetErrorString(found));
    return kSkipped;
  }

  const sm::Sharding sharding = sm::parse_hlo_sharding("{devices=[2,4]<=[8]}").value();
  const sm::Layout layout = sm::make_layout(sharding, {kSide, kSide}, 8).value();
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, sm::DType::kU32).value();
  const sm::GatherPlan gather = sm::plan_gather(layout, sm::DType::kU32).value();

  std::deque<GpuShard> shards;
  for (const sm::Shard& shard : layout.shards()) {
    shards.emplace_back(static_cast<int>(shard.device % gpu_count),
                        scatter.shard_bytes(shards.size()));
  }
  const auto start = [&](const auto& request) { return shards[request.shard].start(request); };
  const auto wait = [&](const auto& request) { return shards[request.shard].wait(request); };

  void* staging = nullptr;
  std::uint32_t* pinned = nullptr;
  void* whole = nullptr;  // what cudaMemcpy copies to and from
  result_of(cudaHostAlloc(&staging, kStagingBytes, cudaHostAllocPortable)).value();
  result_of(cudaHostAlloc(&pinned, kBytes, cudaHostAllocPortable)).value();
  result_of(cudaMalloc(&whole, kBytes)).value();
  std::vector<std::uint32_t> pageable(kCount);

  std::printf("%zu MiB in %zu shards on %d GPUs, %s kernels, GB/s\n", kBytes >> 20, shards.size(),
              gpu_count, sm::is_supported(sm::InstructionSet::kAvx2) ? "AVX2" : "no AVX2");
  std::printf("%-9s %7s %8s %10s %8s %10s\n", "host", "threads", "scatter", "cudaMemcpy", "gather",
              "cudaMemcpy");

  const auto round_trip = [&](std::uint32_t* host, std::size_t thread_count) {
    sm::ThreadExecutor threads(thread_count);
    sm::DeviceOptions options;
    if (thread_count > 1) options.executor = &threads;
    options.reads = options.writes = sm::RequestKind::kPitched;
    options.staging = {staging, kStagingBytes};
    options.max_in_flight = kMaxInFlight;
    // A copy to or from pageable memory would not overlap with others.
    options.stage_everything = host != pinned;

    const sm::Bytes bytes(host, kBytes);
    std::iota(host, host + kCount, 0U);
    for (GpuShard& shard : shards) shard.clear();
    const double up = speed_of([&] { scatter.run(bytes, {start, wait}, options).value(); });
    const double plain_up = speed_of(
        [&] { result_of(cudaMemcpy(whole, host, kBytes, cudaMemcpyHostToDevice)).value(); });
    const double plain_down = speed_of(
        [&] { result_of(cudaMemcpy(host, whole, kBytes, cudaMemcpyDeviceToHost)).value(); });
    std::fill_n(host, kCount, ~0U);
    const double down = speed_of([&] { gather.run({start, wait}, bytes, options).value(); });

    bool is_right = true;
    for (std::size_t i = 0; i < kCount; ++i) is_right &= host[i] == i;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      is_right &= holds_box(shards[i].contents(), layout.shards()[i].box);
    }
    std::printf("%-9s %7zu %8.1f %10.1f %8.1f %10.1f  %s\n", host == pinned ? "pinned" : "pageable",
                thread_count, up, plain_up, down, plain_down, is_right ? "verified" : "WRONG");
    return is_right;
  };
  bool is_right = round_trip(pinned, 1);
  is_right &= round_trip(pageable.data(), 1);
  is_right &= round_trip(pageable.data(), 4);

  result_of(cudaFree(whole)).value();
  result_of(cudaFreeHost(pinned)).value();
  result_of(cudaFreeHost(staging)).value();
  return is_right ? 0 : 1;
} catch (const sm::Exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
