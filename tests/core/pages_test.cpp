// SPDX-License-Identifier: Apache-2.0
#include "shardmath/pages.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <type_traits>
#include <vector>

#include "support/memory_cap.hpp"
#include "support/test.hpp"

namespace {

constexpr std::size_t kPagesMiB = std::size_t{1} << 20;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

TEST_CASE("prepare_pages changes no byte, whatever the range") {
  std::vector<unsigned char> memory(7 * kPagesMiB);
  for (std::size_t i = 0; i < memory.size(); ++i) memory[i] = static_cast<unsigned char>(i % 251);
  const std::vector<unsigned char> before = memory;
  sm::prepare_pages({});
  for (const std::size_t offset : {0U, 1U, 4095U}) {
    for (const std::size_t size : {0U, 1U, 4096U, 8191U, 2U << 20, (6U << 20) + 1}) {
      sm::prepare_pages({memory.data() + offset, size});
    }
  }
  CHECK((memory == before));
}

TEST_CASE("a PageBuffer is aligned, writable and converts to bytes") {
  for (const std::int64_t size : {0, 1, 100, 4096, 70000, (4 << 20) + 3}) {
    sm::PageBuffer buffer = sm::PageBuffer::allocate(size).value();
    const sm::Bytes bytes = buffer;
    const sm::ConstBytes view = std::as_const(buffer);
    CHECK(bytes.size() == static_cast<std::size_t>(size));
    CHECK(view.data() == buffer.data());
    CHECK(address_of(buffer.data()) % (size >= 4096 ? 4096 : 64) == 0);
    std::fill_n(bytes.data(), size, std::byte{9});
    CHECK(std::count(view.data(), view.data() + size, std::byte{9}) == size);
  }
  STATIC_REQUIRE(!std::is_convertible_v<const sm::PageBuffer&, sm::Bytes>);
  STATIC_REQUIRE(!std::is_copy_constructible_v<sm::PageBuffer>);
}

TEST_CASE("a PageBuffer holds zeros, not what was freed before it") {
  for (const std::int64_t size : {100, 5000, 100000, 3 << 20}) {
    for (int round = 0; round < 3; ++round) {
      sm::PageBuffer buffer = sm::PageBuffer::allocate(size).value();
      CHECK(std::count(buffer.data(), buffer.data() + size, std::byte{0}) == size);
      std::fill_n(buffer.data(), size, std::byte{9});
    }
  }
}

TEST_CASE("moving a PageBuffer moves its memory") {
  sm::PageBuffer first = sm::PageBuffer::allocate(10).value();
  const std::byte* const data = first.data();
  sm::PageBuffer second = sm::PageBuffer::allocate(20).value();
  second = std::move(first);
  CHECK(second.data() == data);
  CHECK(second.size() == 10);
  CHECK(first.size() == 0);  // NOLINT(bugprone-use-after-move): its state is documented
}

TEST_CASE("a PageBuffer that cannot be had is an Error") {
  test::must_fail(sm::PageBuffer::allocate(-1), sm::ErrorCode::kInvalidArgument, {"-1"});
  test::must_fail(sm::PageBuffer::allocate(INT64_MAX), sm::ErrorCode::kLimitExceeded,
                  {"9223372036854775807 bytes"});
#ifndef TEST_IS_SANITIZED  // whose malloc aborts instead
  test::must_fail(sm::PageBuffer::allocate(sm::kMaxBytes), sm::ErrorCode::kLimitExceeded,
                  {"no memory"});
#endif
}

#ifdef __linux__

// Untouched memory, or the start of a file.
class FreshMapping {
 public:
  explicit FreshMapping(std::size_t size, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1)
      : bytes_(::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0), size) {
    REQUIRE(static_cast<void*>(bytes_.data()) != MAP_FAILED);
  }
  ~FreshMapping() { ::munmap(bytes_.data(), bytes_.size()); }

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }

 private:
  sm::Bytes bytes_;
};

std::size_t small_page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

bool is_resident(std::byte* page) {
  unsigned char state = 0;
  REQUIRE(::mincore(page, 1, &state) == 0);
  return (state & 1) != 0;
}

bool system_can_populate() {
  const FreshMapping page(1);
  return ::madvise(page.data(), 1, 23) == 0 && is_resident(page.data());
}

// A field of the entry in /proc/self/smaps that holds `address`.
std::string mapping_field(const void* address, const std::string& field) {
  std::ifstream file("/proc/self/smaps");
  bool is_inside = false;
  for (std::string line; std::getline(file, line);) {
    if (is_inside && line.rfind(field, 0) == 0) return line;
    if (line.find('-') > line.find(' ')) continue;
    is_inside = std::stoull(line, nullptr, 16) <= address_of(address) &&
                address_of(address) < std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
  }
  return "";
}

bool has_flag(const void* address, const std::string& flag) {
  return mapping_field(address, "VmFlags").find(' ' + flag) != std::string::npos;
}

constexpr std::size_t kHugePageBytes = 2 * kPagesMiB;

// Says so if it has none.
bool system_has_huge_pages() {
  std::string mode;
  std::size_t huge = 0;
  std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled") >> std::ws, mode);
  std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> huge;
  const bool has_them = huge == kHugePageBytes &&
                        ::prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) != 1 &&
                        mode.find("[never]") == std::string::npos;
  if (!has_them) WARN("skipped: this system has no huge pages of 2 MiB");
  return has_them;
}

std::byte* next_huge_page(std::byte* address) {
  return address + kHugePageBytes - address_of(address) % kHugePageBytes;
}

TEST_CASE("without huge pages, the whole pages of the range are populated, and no others") {
  const std::size_t page = small_page_bytes();
  const std::size_t size = 8 * kPagesMiB;
  const FreshMapping memory(size);
  const bool opted_out = ::prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L) == 0;
  sm::prepare_pages({memory.data() + 1, size - 2});
  ::prctl(PR_SET_THP_DISABLE, 0L, 0L, 0L, 0L);
  if (!opted_out || !system_can_populate()) {
    WARN("skipped: this system cannot populate");
    return;
  }
  CHECK_FALSE(is_resident(memory.data()));
  CHECK(is_resident(memory.data() + page));
  CHECK(is_resident(memory.data() + size / 2));
  CHECK(is_resident(memory.data() + size - 2 * page));
  CHECK_FALSE(is_resident(memory.data() + size - page));
}

TEST_CASE("huge pages are asked for where the system gives them") {
  if (!system_has_huge_pages()) return;
  const FreshMapping memory(5 * kHugePageBytes);
  std::byte* const boundary = next_huge_page(memory.data()) + kHugePageBytes;
  sm::prepare_pages({boundary - kHugePageBytes / 2, 3 * kHugePageBytes});
  CHECK(has_flag(boundary, "hg"));
  CHECK(mapping_field(boundary, "Size").find(" 4096 kB") != std::string::npos);
  CHECK_FALSE(has_flag(boundary - 1, "hg"));
  CHECK_FALSE(is_resident(boundary));
  CHECK(is_resident(boundary - kHugePageBytes / 2) == system_can_populate());
  CHECK(is_resident(boundary + 2 * kHugePageBytes) == system_can_populate());
}

TEST_CASE("a PageBuffer's advice goes with it") {
  if (!system_has_huge_pages()) return;
  // Once it has freed a large block, malloc takes the next from the heap.
  for (int round = 0; round < 3; ++round) {
    auto buffer = sm::PageBuffer::allocate(4 << 20).value();
    const std::byte* const data = buffer.data();
    CHECK(address_of(data) % kHugePageBytes == 0);
    CHECK(has_flag(data, "hg"));
    buffer = {};
    CHECK_FALSE(has_flag(data, "hg"));
  }
}

TEST_CASE("the heap is prepared without advice") {
  if (!system_has_huge_pages()) return;
  constexpr std::intptr_t kSizeBytes = 3 * kHugePageBytes;
  // It stays with the heap, since malloc may have grown that by the end of the test.
  auto* const heap = static_cast<std::byte*>(::sbrk(kSizeBytes));
  if (address_of(heap) == UINTPTR_MAX) {
    WARN("skipped: the heap cannot grow");
    return;
  }
  sm::prepare_pages({heap, kSizeBytes});
  std::byte* const second_page = next_huge_page(heap) + small_page_bytes();
  CHECK_FALSE(has_flag(second_page, "hg"));
  CHECK_FALSE(has_flag(second_page, "nh"));
  CHECK(is_resident(second_page) == system_can_populate());
}

TEST_CASE("where its owner refused huge pages, memory gets small ones") {
  if (!system_has_huge_pages()) return;
  const FreshMapping memory(5 * kHugePageBytes);
  std::byte* const refused = next_huge_page(memory.data()) + kHugePageBytes;
  REQUIRE(::madvise(refused, kHugePageBytes, MADV_NOHUGEPAGE) == 0);
  sm::prepare_pages(memory);
  CHECK(has_flag(refused, "nh"));
  CHECK(is_resident(refused + kHugePageBytes / 2) == system_can_populate());
  CHECK(has_flag(refused - 1, "hg"));
  CHECK(has_flag(refused + kHugePageBytes, "hg"));
}

TEST_CASE("shared memory is populated throughout") {
  if (!system_can_populate()) {
    WARN("skipped: this system cannot populate");
    return;
  }
  const FreshMapping memory(8 * kPagesMiB, MAP_SHARED | MAP_ANONYMOUS);
  sm::prepare_pages(memory);
  for (std::size_t offset = 0; offset < memory.size(); offset += kPagesMiB) {
    CHECK(is_resident(memory.data() + offset));
  }
}

TEST_CASE("a shared file is not marked as changed") {
  const std::size_t size = GENERATE(kPagesMiB / 4, 5 * kPagesMiB + 8192);
  std::FILE* const stream = std::tmpfile();
  REQUIRE(stream != nullptr);
  const int file = ::fileno(stream);
  const timespec long_ago[] = {{1000, 0}, {1000, 0}};
  REQUIRE(::ftruncate(file, static_cast<off_t>(size)) == 0);
  REQUIRE(::futimens(file, long_ago) == 0);
  sm::prepare_pages(FreshMapping(size, MAP_SHARED, file));
  struct stat status = {};
  REQUIRE(::fstat(file, &status) == 0);
  CHECK(status.st_mtime == 1000);
  std::fclose(stream);
}

#endif

}  // namespace
