// SPDX-License-Identifier: Apache-2.0
// Runs a batch through fake devices with random options, and checks every promise that
// DeviceOptions makes. No test framework.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/testing.hpp"
#include "shardmath/thread_executor.hpp"
#include "support/batches.hpp"

namespace test {

// Copies of some buffers in two files, in any order and with noise between them.
class Files {
 public:
  Files(kit::Choices& choices, const std::vector<sm::Bytes>& buffers, std::int64_t block_bytes)
      : places(buffers.size()), buffers_(buffers) {
    const auto count = static_cast<std::int64_t>(buffers.size());
    const bool is_aligned = choices.chance(40);
    for (const std::int64_t next : choices.distinct(count, count)) {
      const sm::Bytes buffer = buffers[static_cast<std::size_t>(next)];
      const std::size_t file = choices.index(2);
      std::vector<std::byte>& bytes = files_[file];
      do {
        bytes.push_back(kBetween);
      } while (is_aligned ? bytes.size() % static_cast<std::size_t>(block_bytes) != 0
                          : choices.chance(60));
      places[static_cast<std::size_t>(next)] = {static_cast<std::int64_t>(file),
                                                static_cast<std::int64_t>(bytes.size())};
      bytes.insert(bytes.end(), buffer.data(), buffer.data() + buffer.size());
    }
  }

  std::vector<sm::Bytes> bytes() { return {files_[0], files_[1]}; }

  // Moves each buffer back. False if anything between them has changed.
  bool take_back() {
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto first = files_[places[i].file].begin() + places[i].offset_bytes;
      std::copy_n(first, buffers_[i].size(), buffers_[i].data());
      std::fill_n(first, buffers_[i].size(), kBetween);
    }
    return files_[0] == std::vector(files_[0].size(), kBetween) &&
           files_[1] == std::vector(files_[1].size(), kBetween);
  }

  std::vector<sm::FilePlace> places;

 private:
  static constexpr std::byte kBetween{0xa5};

  const std::vector<sm::Bytes>& buffers_;
  std::vector<std::byte> files_[2];
};

class RandomBackend {
 public:
  RandomBackend(kit::Choices& choices, const BatchRun& batch, bool reads, bool writes)
      : choices_(choices), batch_(batch), plan_(batch.plan()) {
    const kit::Backend backend = kit::random_backend(choices, reads, writes);
    sources_ = backend.sources;
    targets_ = backend.targets;
    options_ = backend.options;
    static sm::ThreadExecutor executor(3);
    if (flag("an executor", 30)) options_.executor = &executor;
    options_.progress = [this](const sm::Progress& progress) {
      progress_.push_back(progress);
      return true;
    };
    // A fake device cannot tell where a whole buffer ends in a file.
    if (reads && options_.reads != Kind::kWholeBuffer && flag("sources in files", 35)) {
      options_.source_places =
          source_files_.emplace(choices, batch.sources, options_.read_block_bytes).places;
    }
    if (writes && options_.reads != Kind::kWholeBuffer && options_.writes != Kind::kWholeBuffer &&
        flag("targets in files", 25)) {
      options_.target_places = target_files_.emplace(choices, batch.targets, 1).places;
    }
  }

  // A refusal must name its remedy, and come before any transfer.
  sm::Result<void> run_until_accepted() {
    kit::FakeDevice source = device(/*is_target=*/false, options_.reads);
    kit::FakeDevice target = device(/*is_target=*/true, options_.writes);
    kit::FakeDevice read_back = device(/*is_target=*/true, options_.reads);
    const auto allow_read_back = [&] {
      options_.read_back = [&](const sm::ReadRequest& r) { return read_back.reader().start(r); };
    };
    if (flag("read_back", 25)) allow_read_back();
    const bool gives_staging = options_.max_staging_bytes < 1 << 24 && flag("given staging", 50);
    is_prepared_ = flag("prepared", 30);

    for (Random random = buffer_randomness(choices_);;) {
      if (gives_staging) {
        options_.staging =
            staging_.emplace(static_cast<std::size_t>(options_.max_staging_bytes), random).bytes();
      }
      sm::Result<void> result = run_once(source, target);
      if (result.ok()) break;
      const sm::ErrorCode code = result.error().code();
      if (source.transfers().size() + target.transfers().size() > 0) return result;
      if (code == sm::ErrorCode::kLimitExceeded && may_lack_staging()) {
        options_.max_staging_bytes *= 2;
      } else if (code == sm::ErrorCode::kUnsupported && !options_.read_back && may_read_back()) {
        allow_read_back();
      } else if (code == sm::ErrorCode::kInvalidArgument && is_prepared_ &&
                 options_.alignment_bytes > 1 && !options_.stage_everything) {
        options_.stage_everything = true;
      } else {
        return result;
      }
    }
    for (const kit::FakeDevice* used : {&source, &target, &read_back}) verify_requests(*used);
    if (!options_.read_back) verify_each_byte_written_once(target);
    verify_last_writes(target);
    verify_file_order(source);
    verify_progress(cost_of(source, target, read_back));
    expect(!target_files_ || target_files_->take_back(), "only the targets change in their files");
    return verdict_;
  }

 private:
  using Kind = sm::RequestKind;

  bool flag(const char* name, std::int64_t percent) {
    return kit::detail::random_flag(choices_, name, percent);
  }

  kit::FakeDevice device(bool is_target, Kind kind) {
    std::optional<Files>& files = is_target ? target_files_ : source_files_;
    const std::vector<sm::Bytes>& buffers = is_target ? batch_.targets : batch_.sources;
    return kit::FakeDevice(files ? files->bytes() : buffers,
                           {kind,
                            choices_.index(256),
                            {},
                            false,
                            is_target ? batch_.first_targets : batch_.first_sources,
                            files.has_value(),
                            is_target ? 1 : options_.read_block_bytes});
  }

  sm::Result<void> run_once(kit::FakeDevice& source, kit::FakeDevice& target) {
    const sm::DeviceReader reader =
        sources_ == sm::Reach::kBlocking ? source.reader() : source.asynchronous_reader();
    const sm::DeviceWriter writer =
        targets_ == sm::Reach::kBlocking ? target.writer() : target.asynchronous_writer();
    const auto run = [&](const auto& plan, const auto& options) {
      if (targets_ == sm::Reach::kMemory) return plan.run(reader, batch_.targets, options);
      if (sources_ == sm::Reach::kMemory) return plan.run(batch_.sources, writer, options);
      return plan.run(reader, writer, options);
    };
    if (!is_prepared_) return run(plan_, options_);
    const sm::Result<sm::PreparedRun> prepared = plan_.prepare(sources_, targets_, options_);
    SHARDMATH_TRY(prepared);
    promised_ = prepared->cost();
    return run(*prepared,
               sm::PreparedRunOptions{
                   {options_.executor}, options_.staging, options_.read_back, options_.progress});
  }

  // Calls visit(plan, addressing) for each buffer that steps are cut along, if they are targets.
  template <class Visit>
  void for_each_staged_target(Visit visit) const {
    sm::detail::Addressing buffer;
    for (const PlanRun& tensor : batch_.tensors) {
      const sm::detail::PlanData& whole = *sm::detail::PlanAccess::member(tensor.plan).plan;
      const sm::detail::PlanData& plan = whole.checks != nullptr ? *whole.checks : whole;
      if (plan.compares ? plan.target.is_written() : targets_ == sm::Reach::kMemory) continue;
      for (std::size_t i = 0; i < plan.target.buffer_count(); ++i) {
        if (plan.target.describe(i, buffer).ok()) visit(plan, buffer);
      }
    }
  }

  // Staging must hold a whole buffer if the backend moves nothing less, and otherwise one outermost
  // tile, or one page's extent, of a target, whose every element may be an aligned request.
  bool may_lack_staging() const {
    if (options_.reads == Kind::kWholeBuffer || options_.writes == Kind::kWholeBuffer) return true;
    const std::int64_t apart_bytes = std::max(options_.alignment_bytes, options_.read_block_bytes);
    std::int64_t most_bytes = std::max<std::int64_t>(apart_bytes * 3 / 2, 128);
    for_each_staged_target([&](const auto& plan, const sm::detail::Addressing& buffer) {
      std::int64_t count = buffer.capacity(buffer.rank);
      for (std::size_t dim = 0; dim < buffer.rank; ++dim) count *= buffer.granule(dim);
      const std::int64_t gap_bytes = apart_bytes + (plan.is_paged() ? 9 : -1);
      most_bytes = std::max(most_bytes, buffer.slot.bytes_for(count) + count * gap_bytes);
    });
    return options_.max_staging_bytes < 4 * most_bytes;
  }

  bool may_read_back() const {
    bool shares_bytes = false;
    for_each_staged_target([&](const auto&, const sm::detail::Addressing& buffer) {
      shares_bytes = shares_bytes || buffer.slot.is_packed();
    });
    return shares_bytes || options_.writes == Kind::kWholeBuffer;
  }

  void expect(bool holds, const char* promise) {
    if (!holds && verdict_.ok()) verdict_ = complaint("it is not so that ", promise);
  }

  void verify_requests(const kit::FakeDevice& device) {
    expect(device.in_flight() == 0, "nothing is left in flight");
    expect(device.most_in_flight() <= options_.max_in_flight, "max_in_flight is kept");
    for (const kit::FakeTransfer& transfer : device.transfers()) {
      const auto address = reinterpret_cast<std::uintptr_t>(transfer.host.data());
      const auto offset = address - reinterpret_cast<std::uintptr_t>(options_.staging.data());
      expect(address % static_cast<std::uintptr_t>(options_.alignment_bytes) == 0,
             "requests are aligned");
      expect(!options_.stage_everything || !staging_ || transfer.is_last ||
                 (offset < options_.staging.size() &&
                  transfer.host.size() <= options_.staging.size() - offset),
             "the backend sees only staging");
    }
  }

  void verify_each_byte_written_once(const kit::FakeDevice& device) {
    std::vector<std::vector<bool>> written;
    written.reserve(batch_.targets.size());
    for (const sm::Bytes target : batch_.targets) written.emplace_back(target.size());
    for (const kit::FakeTransfer& transfer : device.transfers()) {
      const sm::DeviceRequest& r = transfer.request;
      const std::size_t buffer = batch_.first_targets[r.tensor] + r.shard;
      const std::int64_t start =
          r.byte_offset - (target_files_ ? options_.target_places[buffer].offset_bytes : 0);
      for (std::int64_t i = 0; i < r.rows * r.row_bytes; ++i) {
        auto byte = written[buffer].at(static_cast<std::size_t>(
            start + i / r.row_bytes * r.shard_pitch_bytes + i % r.row_bytes));
        expect(!byte, "each byte is written once");
        byte = true;
      }
    }
  }

  void verify_last_writes(const kit::FakeDevice& device) {
    std::set<std::pair<std::size_t, std::size_t>> open;
    std::set<std::pair<std::size_t, std::size_t>> closed;
    std::size_t finished_count = 0;
    for (const kit::FakeTransfer& transfer : device.transfers()) {
      const std::pair buffer(transfer.request.tensor, transfer.request.shard);
      expect(closed.count(buffer) == 0, "nothing follows a last write");
      if (!transfer.is_last) {
        open.insert(buffer);
        finished_count = std::max(finished_count, *transfer.finished_after + 1);
        continue;
      }
      expect(*transfer.finished_after >= finished_count, "a last write ends after all others");
      open.erase(buffer);
      closed.insert(buffer);
    }
    expect(options_.mark_last_writes ? open.empty() : closed.empty(), "last writes are as asked");
  }

  // Neighbours may share a block, and a gather's checks read the files once more.
  void verify_file_order(const kit::FakeDevice& device) {
    if (!source_files_ || targets_ != sm::Reach::kMemory || options_.executor != nullptr) return;
    std::pair<std::int64_t, std::int64_t> last;
    for (const kit::FakeTransfer& transfer : device.transfers()) {
      const sm::DeviceRequest& r = transfer.request;
      const sm::detail::PlanData& plan =
          *sm::detail::PlanAccess::member(batch_.tensors[r.tensor].plan).plan;
      if (plan.checks != nullptr) return;
      const std::int64_t start =
          options_.source_places[batch_.first_sources[r.tensor] + r.shard].offset_bytes;
      // Reads may step back within a source that is not one box in plain strides.
      std::size_t box_count = 0;
      for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
        if (plan.transfers[i].source_shard == r.shard) ++box_count;
      }
      sm::detail::Addressing buffer;
      bool is_plain = box_count == 1 && !plan.is_paged() &&
                      plan.source.describe(r.shard, buffer).ok() && buffer.origin <= 0;
      for (std::size_t dim = 0; is_plain && dim < buffer.rank; ++dim) {
        is_plain = buffer.granule(dim) == 1 &&
                   (buffer.digits_of(dim)[0].stride > 0 || buffer.capacity(dim) == 1);
      }
      const std::pair place(r.file, is_plain ? std::max(start, r.byte_offset) : start);
      expect(place >= last, "reads come in file order");
      last = place;
    }
  }

  static sm::RunCost cost_of(const kit::FakeDevice& source, const kit::FakeDevice& target,
                             const kit::FakeDevice& read_back) {
    sm::RunCost cost;
    for (const kit::FakeDevice* device : {&source, &target, &read_back}) {
      for (const kit::FakeTransfer& transfer : device->transfers()) {
        ++(transfer.is_write ? cost.write_calls : cost.read_calls);
        (transfer.is_write ? cost.write_bytes : cost.read_bytes) +=
            transfer.request.rows * transfer.request.row_bytes;
      }
    }
    return cost;
  }

  void verify_progress(const sm::RunCost& made) {
    const auto counts = [](const sm::RunCost& cost) {
      return std::tie(cost.read_calls, cost.read_bytes, cost.write_calls, cost.write_bytes);
    };
    expect(!is_prepared_ || counts(made) == counts(promised_), "a prepared run knows its cost");
    expect(progress_.empty() == (made.read_bytes + made.write_bytes == 0), "progress is reported");
    expect(progress_.empty() || progress_.back().done_bytes == progress_.back().total_bytes,
           "progress ends at the total");
    expect(
        std::is_sorted(progress_.begin(), progress_.end(),
                       [](sm::Progress a, sm::Progress b) { return a.done_bytes < b.done_bytes; }),
        "progress only grows");
  }

  kit::Choices& choices_;
  const BatchRun& batch_;
  sm::BatchPlan plan_;
  sm::Reach sources_;
  sm::Reach targets_;
  sm::DeviceOptions options_;
  std::optional<Files> source_files_;
  std::optional<Files> target_files_;
  std::optional<GuardedBuffer> staging_;
  bool is_prepared_ = false;
  sm::RunCost promised_;
  std::vector<sm::Progress> progress_;
  sm::Result<void> verdict_;
};

// Either side is on devices, or more often both are.
inline sm::Result<void> run_through_callbacks(kit::Choices& choices, const BatchRun& batch) {
  const std::size_t sides = choices.index(4);
  return RandomBackend(choices, batch, sides != 1, sides != 0).run_until_accepted();
}

}  // namespace test
