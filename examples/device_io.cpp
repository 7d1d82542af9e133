// SPDX-License-Identifier: Apache-2.0
// Reaches shards through callbacks, with files standing in for devices. After each step of a loop,
// it scatters a tensor, reshards it into other files, and gathers it. The gather is prepared once,
// so its cost is known in advance, and its staging is allocated once.

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <shardmath/device.hpp>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <string>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr std::int64_t kRows = 1001;
constexpr std::int64_t kColumns = 259;
constexpr sm::DType kType = sm::DType::kU32;

void require(bool holds, const std::string& message) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(1);
}

// One temporary file for each shard. It is its own callback, for reads and for writes.
class ShardFiles {
 public:
  explicit ShardFiles(const sm::Layout& layout) {
    while (files_.size() < layout.shards().size()) {
      files_.emplace_back(std::tmpfile());
      require(files_.back() != nullptr, "cannot make a temporary file");
    }
  }

  sm::Result<void> operator()(const sm::ReadRequest& request) const {
    return repeat(pread, request, request.destination);
  }
  sm::Result<void> operator()(const sm::WriteRequest& request) const {
    return repeat(pwrite, request, request.source);
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  // Either call may move fewer bytes than it was asked to.
  template <class Call, class Memory>
  sm::Result<void> repeat(Call call, const sm::DeviceRequest& request, Memory memory) const {
    const int file = fileno(files_[request.shard].get());
    for (std::size_t done = 0; done < memory.size();) {
      const auto offset = static_cast<off_t>(request.byte_offset + static_cast<std::int64_t>(done));
      const ssize_t moved = call(file, memory.data() + done, memory.size() - done, offset);
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) {
        return sm::Error(sm::ErrorCode::kDevice, moved < 0 ? std::strerror(errno) : "end of file");
      }
      done += static_cast<std::size_t>(moved);
    }
    return {};
  }

  std::vector<std::unique_ptr<std::FILE, Closer>> files_;
};

sm::Layout layout_of(const char* hlo_text, std::int64_t device_count) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(hlo_text).value();
  return sm::make_layout(sharding, {kRows, kColumns}, device_count).value();
}

}  // namespace

int main() try {
  const sm::Layout grid = layout_of("{devices=[2,4]<=[8]}", 8);
  const sm::Layout columns = layout_of("{devices=[1,3]<=[3]}", 3);
  const ShardFiles grid_files(grid);
  const ShardFiles column_files(columns);
  const sm::ScatterPlan scatter = sm::plan_scatter(grid, kType).value();
  const sm::ReshardPlan reshard = sm::plan_reshard(grid, columns, kType).value();

  const sm::PreparedRun gather =
      sm::plan_gather(columns, kType).value().prepare(sm::Reach::kBlocking).value();
  const sm::RunCost cost = gather.cost();
  std::printf("Each gather makes %lld reads, through %lld KiB of staging.\n",
              static_cast<long long>(cost.read_calls),
              static_cast<long long>(cost.staging_bytes / 1024));

  // A real backend would pin this. Staging counts from its first multiple of 64.
  std::vector<std::byte> staging(static_cast<std::size_t>(cost.staging_bytes) + 63);
  sm::PreparedRunOptions options;
  options.staging = staging;

  std::vector<std::uint32_t> tensor(kRows * kColumns);
  std::vector<std::uint32_t> back(tensor.size());
  for (std::uint32_t step = 0; step < 3; ++step) {
    std::iota(tensor.begin(), tensor.end(), step);
    scatter.run(tensor, grid_files).value();
    reshard.run(grid_files, column_files).value();

    std::int64_t read_count = 0;
    const auto read = [&](const sm::ReadRequest& request) {
      ++read_count;
      return column_files(request);
    };
    gather.run(read, {sm::Bytes(back)}, options).value();
    require(back == tensor, "the gathered tensor is wrong");
    require(read_count == cost.read_calls, "the reads are not those that were prepared");
  }
  std::puts("Three tensors went through 8 files and then 3, and came back whole.");
} catch (const sm::Exception& error) {  // such as a full disk
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
