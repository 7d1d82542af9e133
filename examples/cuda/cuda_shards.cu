// Scatters a tensor to GPU buffers and gathers it back, through pinned staging and one stream for
// each shard. The shards go round the GPUs that there are. With none, it reports a skip.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <shardmath/shardmath.hpp>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr int kSkipped = 77;
constexpr std::size_t kStagingBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxInFlight = 64;

sm::Result<void> result_of(cudaError_t status) {
  if (status == cudaSuccess) return {};
  return sm::Error(sm::ErrorCode::kDevice, cudaGetErrorString(status));
}

template <class T>
sm::Result<T> checked(sm::Result<T> result) {
  if (result.ok()) return result;
  std::fprintf(stderr, "%s\n", result.error().message().c_str());
  std::exit(1);
}

void check(const sm::Result<void>& result) { static_cast<void>(checked(result)); }
void check(cudaError_t status) { check(result_of(status)); }

class GpuShard {
 public:
  GpuShard(int gpu, std::int64_t size_bytes) : gpu_(gpu) {
    check(cudaSetDevice(gpu_));
    check(cudaDeviceGetAttribute(&max_pitch_, cudaDevAttrMaxPitch, gpu_));
    check(cudaMalloc(&memory_, static_cast<std::size_t>(size_bytes)));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    for (cudaEvent_t& event : events_) {
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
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
  int max_pitch_ = 0;  // the most that CUDA promises cudaMemcpy2D takes, just under 2^31
  std::byte* memory_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t events_[kMaxInFlight] = {};
};

}  // namespace

int main() {
  int gpu_count = 0;
  const cudaError_t found = cudaGetDeviceCount(&gpu_count);
  if (found != cudaSuccess || gpu_count == 0) {
    std::printf("skipped: no GPU (%s)\n", cudaGetErrorString(found));
    return kSkipped;
  }

  const std::vector<std::int64_t> shape = {4095, 4093};
  const sm::Element element = sm::Element::of<std::uint32_t>();
  const sm::Sharding sharding = *checked(sm::parse_hlo_sharding("{devices=[2,4]<=[8]}"));
  const sm::Layout layout = *checked(sm::make_layout(sharding, shape, 8));
  const sm::ScatterPlan scatter = *checked(sm::plan_scatter(layout, element));
  const sm::GatherPlan gather = *checked(sm::plan_gather(layout, element));

  std::deque<GpuShard> shards;
  for (const sm::Shard& shard : layout.shards()) {
    shards.emplace_back(static_cast<int>(shard.device % gpu_count),
                        scatter.shard_bytes(shards.size()));
  }
  const auto start = [&](const auto& request) { return shards[request.shard].start(request); };
  const auto wait = [&](const auto& request) { return shards[request.shard].wait(request); };

  void* pinned = nullptr;
  check(cudaHostAlloc(&pinned, kStagingBytes, cudaHostAllocPortable));
  sm::DeviceOptions options;
  options.reads = options.writes = sm::RequestKind::kPitched;
  options.staging = {pinned, kStagingBytes};
  options.max_in_flight = kMaxInFlight;
  // The host buffers are pageable, and a copy to or from those would not overlap with others.
  options.stage_everything = true;

  std::vector<std::uint32_t> original(static_cast<std::size_t>(sm::element_count(shape)));
  std::iota(original.begin(), original.end(), 0U);
  std::vector<std::uint32_t> gathered(original.size());
  check(scatter.run(original, {start, wait}, options));
  check(gather.run({start, wait}, gathered, options));
  check(cudaFreeHost(pinned));

  std::printf("%s on %d GPUs\n", gathered == original ? "verified" : "WRONG", gpu_count);
  return gathered == original ? 0 : 1;
}
