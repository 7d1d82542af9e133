// SPDX-License-Identifier: Apache-2.0
// From a CopyList to a Program, one pass at a time.

#include "passes/text.hpp"
#include "shardmath/detail/engine/compile.hpp"

namespace passes {
namespace {

// The same on every processor.
detail::Engine portable_engine() {
  const sm::Tuning tuning;
  return detail::engine_of(detail::portable::kKernels, sm::Streaming::kBySize, &tuning);
}

detail::Program compiled(const detail::CopyList& list) {
  detail::Program program;
  detail::compile(program, list, portable_engine());
  return program;
}

detail::CopyList transposed_bytes(sm::DimsView shape, const std::vector<std::int64_t>& order) {
  const detail::Addressing source = buffer_of(shape, kByte, {{}, order});
  detail::ListBuilder builder;
  add_box(builder, {0, source}, detail::whole_box(shape), detail::Access::kRead);
  return builder.take();
}

// The copies of each band, with "+" between those that lie side by side in the target.
std::string bands_text(const detail::CopyList& list) {
  detail::Program program;
  program.list = list;
  program.engine = portable_engine();
  detail::BandFinder(program, detail::kMaxStrips).find();
  std::string text;
  for (const detail::Band& band : program.bands) {
    text += "[";
    for (const detail::Strip& strip : program.strips_of(band)) {
      text += concat(text.back() == '[' ? "" : strip.follows_in_target ? "+" : " ", strip.copy);
    }
    text += "]";
  }
  return text;
}

TEST_CASE("BandFinder joins copies that lie side by side in a target, or else in a source") {
  detail::CopyList list = gather_columns(4, {3, 5, 2});
  CHECK(bands_text(list) == "[0+1+2]");

  detail::CopyList scatter = list;
  for (detail::Copy& copy : scatter.copies) std::swap(copy.source, copy.target);
  for (detail::Loop& loop : scatter.loops) std::swap(loop.source_stride, loop.target_stride);
  CHECK(bands_text(scatter) == "[0 1 2]");

  list.loops[2].count = 3;
  CHECK(bands_text(list) == "[0+1][2]");
}

TEST_CASE("PanelFinder puts the bands that share the host's rows together, from left to right") {
  // Two shards of 4,200 columns, the right one first. Each has whole tiles, an edge and a bottom.
  const detail::Addressing host = buffer_of({25, 8400}, kByte);
  const detail::Addressing shard = buffer_of({25, 4200}, kByte, in_tiles({{8, 128}}));
  detail::ListBuilder builder;
  builder.add_copy({25, 4200}, {0, shard}, {0, 0}, {0, host}, {0, 4200});
  builder.add_copy({25, 4200}, {1, shard}, {0, 0}, {0, host}, {0, 0});
  detail::Program program;
  program.list = builder.take();
  program.engine = portable_engine();
  detail::BandFinder(program, detail::kMaxStrips).find();
  detail::PanelFinder(program).find();

  std::string text;
  for (const detail::Band& band : program.bands) {
    text += concat(program.copy_of(program.strips_of(band)[0]).target.offset, ":",
                   band.panel.band_count, "x", band.panel.turn_count, " ");
  }
  CHECK(text == "0:4x3 4096:4x3 4200:4x3 8296:4x3 205800:1x1 209896:1x1 201600:1x1 205696:1x1 ");
}

TEST_CASE("choose_strategies gives a band one for the cache and one for larger runs") {
  using Strategy = detail::Strategy;
  const auto strategies = [](const detail::CopyList& list) {
    const detail::Band band = compiled(list).bands[0];
    return std::pair(band.in_cache, band.past_cache);
  };
  CHECK(strategies(gather_columns(9, {4096, 4096})) ==
        std::pair(Strategy::kStrips, Strategy::kLongRuns));
  CHECK(strategies(gather_columns(9000, {16, 16, 5})) ==
        std::pair(Strategy::kColumns, Strategy::kBlocks));
  CHECK(strategies(gather_columns(9, {3, 5})) == std::pair(Strategy::kStrips, Strategy::kBlocks));
  CHECK(strategies(transposed_bytes({300, 300}, {0, 1})) ==
        std::pair(Strategy::kBlocks, Strategy::kBlocks));
  CHECK(strategies(transposed_bytes({50, 3, 3}, {1, 2, 0})).first == Strategy::kOffsetTable);
}

TEST_CASE("plan_columns joins the first strips, as far as they are alike") {
  const detail::ColumnPlan plan = compiled(gather_columns(9000, {16, 16, 16, 5})).bands[0].columns;
  CHECK(plan.join == detail::portable::find_join(16));
  CHECK(plan.joined_count == 3);
}

TEST_CASE("list_calls gives a small program of strips a call for each, and any other none") {
  std::string text;
  const detail::Program program = compiled(gather_columns(9, {3, 5}));
  for (const detail::KernelCall& call : program.calls) {
    text += concat(call.matrix.inner.count, " x ", call.matrix.run_bytes, " from ", call.source,
                   " to ", call.target_offset, "\n");
  }
  CHECK(text == "9 x 3 from 0 to 0\n9 x 5 from 1 to 3\n");
  CHECK(compiled(gather_columns(9, {16, 16})).calls.empty());
}

TEST_CASE("TilePlanner finds the loop from tile to tile, and where a gather's steps lie") {
  if (!sm::is_supported(sm::InstructionSet::kAvx2)) {
    WARN("skipped: only the AVX2 kernels stream tiles, and this processor lacks them");
    return;
  }
  const sm::Element element = sm::Element::bytes(2);
  const detail::Addressing tiled = buffer_of({24, 2048}, element, in_tiles({{4, 64}, {2, 1}}));
  const detail::Addressing rows = buffer_of({24, 2048}, element);
  detail::ListBuilder builder;
  builder.add_copy({24, 2048}, {0, tiled}, {0, 0}, {0, rows}, {0, 0});
  detail::Program program;
  program.list = builder.take();
  sm::Tuning tuning;
  tuning.target_range_bytes = 256;
  program.engine = detail::make_engine({sm::InstructionSet::kAvx2, {}, tuning}).value();
  REQUIRE(detail::TilePlanner(program, program.list.copies[0], /*writes_tiles=*/false).plan());

  std::string text;
  for (const detail::Loop& loop : program.tile_loops)
    text += concat(loop.count, " x (", loop.source_stride, ",", loop.target_stride, "), ");
  const detail::FromTiles& from = program.tile_plans[0].shape.from;
  text += concat("groups ", from.groups[0], " ", from.groups[1], ", steps");
  for (std::size_t i = 0; i < 8; ++i) text += concat(" ", from.steps[i]);
  CHECK(text ==
        "32 x (512,128), 6 x (16384,16384), groups 0 256, steps 0 64 128 192 512 576 640 704");
}

TEST_CASE("plan_offset_table lists where a short range of the target finds its runs") {
  const detail::Program program = compiled(transposed_bytes({50, 3, 3}, {1, 2, 0}));
  CHECK(sm::to_string(sm::DimsView(program.source_offsets)) == "[0,3,6,1,4,7,2,5,8]");
}

TEST_CASE("BlockShaper makes a block long on both sides, and leaves the list as it was") {
  const detail::CopyList list = transposed_bytes({1000, 7, 1000}, {0, 1, 2});
  const detail::Program program = compiled(list);
  const detail::BlockPlan& block = program.bands[0].block;
  const detail::Loop* const loops = program.loops_of(program.list.copies[0]);
  CHECK(concat(block.counts[0], " x (", loops[0].source_stride, ",", loops[0].target_stride, "), ",
               block.counts[1], " x (", loops[1].source_stride, ",", loops[1].target_stride,
               ")") == "128 x (7000,1), 128 x (1,7000)");
  CHECK(to_text(program.list) == to_text(list));
}

TEST_CASE("RecipeWriter copies a block in the cache with one action for each strip") {
  const detail::Program program = compiled(gather_columns(9000, {3, 5}));
  const detail::Band& band = program.bands[0];
  detail::Workspace workspace;
  std::vector<std::byte> memory(workspace.lay_out(0, program.workspace, {}));
  workspace.lay_out(detail::address_of(memory.data()), program.workspace, {});
  detail::Recipe& recipe = workspace.recipes[0];
  recipe.program = &program;
  recipe.band = &band;
  for (std::size_t i = 0; i < detail::kBlockLoops; ++i) recipe.counts[i] = band.block.counts[i];
  detail::RecipeWriter(recipe, workspace).write();

  std::string text;
  for (const detail::Action& action :
       sm::Span<detail::Action>(recipe.actions, recipe.action_count)) {
    const detail::Loop& rows = action.matrix.inner;
    text += concat(action.matrix.run_bytes, " from cursor ", action.source_cursor, " to ",
                   action.target_cursor, ", ", rows.count, " x (", rows.source_stride, ",",
                   rows.target_stride, ")\n");
  }
  CHECK(text == "3 from cursor 1 to 3, 512 x (3,8)\n5 from cursor 2 to 4, 512 x (5,8)\n");
}

}  // namespace
}  // namespace passes
