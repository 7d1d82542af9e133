// SPDX-License-Identifier: Apache-2.0
// Keeps each shard in a file, reached with pread and pwrite. With the process held to less memory
// than the tensor takes, it writes the tensor slab by slab, reshards it into other files, and reads
// it back.

#include <sys/resource.h>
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

constexpr std::int64_t kRows = 6001;
constexpr std::int64_t kColumns = 4099;
constexpr std::int64_t kSlabRows = 500;
constexpr std::size_t kTensorBytes = kRows * kColumns * sizeof(std::uint32_t);
constexpr std::size_t kMemoryCapBytes = std::size_t{64} << 20;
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

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER 1
#endif
#endif

void cap_memory() {
#ifdef HAS_SANITIZER
  std::printf("skipping the cap of %zu MiB: a sanitizer needs more address space\n",
              kMemoryCapBytes >> 20);
#else
  const rlimit limit{kMemoryCapBytes, kMemoryCapBytes};
  require(setrlimit(RLIMIT_AS, &limit) == 0, "cannot cap the process's memory");
  void* volatile whole_tensor = std::malloc(kTensorBytes);
  require(whole_tensor == nullptr, "the cap is not enforced");
  std::printf("memory is capped at %zu MiB\n", kMemoryCapBytes >> 20);
#endif
}

sm::Layout layout_of(const char* hlo_text, std::int64_t device_count) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(hlo_text).value();
  return sm::make_layout(sharding, {kRows, kColumns}, device_count).value();
}

sm::Box slab_from(std::int64_t first_row) {
  return {{first_row, 0},
          {first_row + kSlabRows < kRows ? kSlabRows : kRows - first_row, kColumns}};
}

// Each element is its own position in the tensor.
std::vector<std::uint32_t> values_of(const sm::Box& slab) {
  std::vector<std::uint32_t> values(static_cast<std::size_t>(sm::element_count(slab.extent)));
  std::iota(values.begin(), values.end(), static_cast<std::uint32_t>(slab.offset[0] * kColumns));
  return values;
}

void write_in_slabs(const sm::Layout& layout, const ShardFiles& files) {
  for (std::int64_t row = 0; row < kRows; row += kSlabRows) {
    sm::ScatterOptions options;
    options.window = slab_from(row);
    const std::vector<std::uint32_t> slab = values_of(slab_from(row));
    sm::plan_scatter(layout, kType, options).value().run(slab, files).value();
  }
}

void verify_in_slabs(const sm::Layout& layout, const ShardFiles& files) {
  for (std::int64_t row = 0; row < kRows; row += kSlabRows) {
    sm::GatherOptions options;
    options.window = slab_from(row);
    const std::vector<std::uint32_t> expected = values_of(slab_from(row));
    std::vector<std::uint32_t> slab(expected.size());
    sm::plan_gather(layout, kType, options).value().run(files, slab).value();
    require(slab == expected, "wrong values in the slab from row " + std::to_string(row));
  }
}

}  // namespace

int main() try {
  cap_memory();

  const sm::Layout grid = layout_of("{devices=[2,4]<=[8]}", 8);
  const ShardFiles grid_files(grid);
  write_in_slabs(grid, grid_files);
  verify_in_slabs(grid, grid_files);
  std::printf("wrote and read back %zu MiB in 8 files\n", kTensorBytes >> 20);

  const sm::Layout columns = layout_of("{devices=[1,3]<=[3]}", 3);
  const ShardFiles column_files(columns);
  sm::plan_reshard(grid, columns, kType).value().run(grid_files, column_files).value();
  verify_in_slabs(columns, column_files);
  std::printf("resharded it into 3 files\n");
} catch (const sm::Exception& error) {  // such as a full disk
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
