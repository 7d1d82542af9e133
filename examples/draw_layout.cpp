// SPDX-License-Identifier: Apache-2.0
// Draws a sharding, given in any text notation, and lists its shards. With no arguments, it draws
// one example of each notation and checks that they all describe the same boxes.

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <shardmath/draw.hpp>
#include <shardmath/torch.hpp>
#include <shardmath/xla.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace sm = shardmath;

namespace {

constexpr const char* kUsage = R"usage(usage: draw_layout SHARDING SHAPE [options]

  HLO        '{devices=[2,4]<=[8]}' 10,7
  JAX        "x=2,y=4 P('x', 'y')" 10,7
  Shardy     '#sdy.sharding<mesh<["x"=2, "y"=4]>, [{"x"}, {"y"}]>' 10,7
  DTensor    '[Shard(0), Shard(1)]' 10,7 --mesh 2,4
  embedding  'column_wise(ranks=[3, 1])' 10,16

  --mesh SHAPE   the mesh of DTensor placements
  --cut RULE     nested, flat or fsdp, for an uneven _StridedShard
  --ids LIST     the device ids of a mesh that JAX printed, such as 0,1,3,2
  --devices N    the device count of HLO that names none, such as {replicated}; 1 by default
  --svg          print an SVG picture instead of the text and the table
)usage";

using Integers = std::vector<std::int64_t>;

struct Request {
  std::string_view sharding;
  Integers shape;
  std::optional<Integers> mesh_shape;
  std::optional<sm::StridedCut> strided_cut;
  std::optional<Integers> device_ids;
  std::optional<std::int64_t> device_count;
  bool wants_svg = false;
};

sm::Error bad_argument(const std::string& message) {
  return {sm::ErrorCode::kInvalidArgument, message};
}

std::string_view without(std::string_view around, std::string_view text) {
  const std::size_t first = text.find_first_not_of(around);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(around) - first + 1);
}

// "10,7", "10x7", "[10, 7]" or "(10,)"; "[]" for a scalar.
sm::Result<Integers> parse_integers(std::string_view text) {
  Integers values;
  for (std::string_view rest = without(" \t\r\n'\"[]()", text); !rest.empty();) {
    const std::size_t separator = rest.find_first_of(",x");
    const std::string_view digits = without(" \t\r\n", rest.substr(0, separator));
    const char* const end = digits.data() + digits.size();
    const std::from_chars_result read = std::from_chars(digits.data(), end, values.emplace_back());
    if (read.ec != std::errc() || read.ptr != end) {
      return bad_argument("expected integers such as 10,7, found '" + std::string(text) + "'");
    }
    rest = separator == std::string_view::npos ? "" : rest.substr(separator + 1);
  }
  return values;
}

sm::Result<sm::StridedCut> parse_cut(std::string_view text) {
  if (text == "nested") return sm::StridedCut::kNested;
  if (text == "flat") return sm::StridedCut::kFlat;
  if (text == "fsdp") return sm::StridedCut::kFsdp;
  return bad_argument("expected nested, flat or fsdp, found '" + std::string(text) + "'");
}

sm::Result<Request> parse_arguments(const std::vector<std::string_view>& arguments) {
  Request request;
  std::vector<std::string_view> positional;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string name(arguments[i]);
    if (name == "--svg") {
      request.wants_svg = true;
    } else if (name == "--cut") {
      if (++i == arguments.size()) return bad_argument(name + " needs a value");
      SHARDMATH_ASSIGN_OR_RETURN(request.strided_cut, parse_cut(arguments[i]));
    } else if (name == "--mesh" || name == "--ids" || name == "--devices") {
      if (++i == arguments.size()) return bad_argument(name + " needs a value");
      SHARDMATH_ASSIGN_OR_RETURN(const Integers values, parse_integers(arguments[i]));
      if (name == "--devices" && values.size() != 1) return bad_argument(name + " is one number");
      if (name == "--devices") request.device_count = values.front();
      if (name == "--mesh") request.mesh_shape = values;
      if (name == "--ids") request.device_ids = values;
    } else if (name.rfind("--", 0) == 0) {
      return bad_argument("unknown option " + name + "; see --help");
    } else {
      positional.push_back(arguments[i]);
    }
  }
  if (positional.size() != 2) return bad_argument("give a sharding and a shape; see --help");
  request.sharding = positional[0];
  SHARDMATH_ASSIGN_OR_RETURN(request.shape, parse_integers(positional[1]));
  return request;
}

sm::Result<sm::Layout> lay_out_hlo(const Request& request) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto sharding, sm::parse_hlo_sharding(request.sharding));
  const std::int64_t default_count = sharding.device_count() > 0 ? INT64_MAX : 1;
  return sm::make_layout(sharding, request.shape, request.device_count.value_or(default_count));
}

sm::Result<sm::Layout> lay_out_jax(const Request& request) {
  SHARDMATH_ASSIGN_OR_RETURN(auto sharding, sm::parse_named_sharding(request.sharding));
  if (request.device_ids) {
    SHARDMATH_ASSIGN_OR_RETURN(sharding.mesh, sharding.mesh.with_device_ids(*request.device_ids));
  }
  return sm::make_layout(sharding, request.shape);
}

sm::Result<sm::Layout> lay_out_shardy(const Request& request) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto sharding, sm::parse_shardy_sharding(request.sharding));
  return sm::make_layout(sharding, request.shape);
}

sm::Result<sm::Layout> lay_out_dtensor(const Request& request) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto placements, sm::parse_dtensor_placements(request.sharding));
  if (!request.mesh_shape) return bad_argument("DTensor placements need --mesh, as in --mesh 2,4");
  return sm::make_layout(sm::DTensorSharding(*request.mesh_shape, placements), request.shape,
                         {request.strided_cut});
}

sm::Result<sm::Layout> lay_out_embedding(const Request& request) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto sharding, sm::parse_embedding_sharding(request.sharding));
  return sm::make_layout(sharding, request.shape);
}

// The first notation whose grammar fits the text gives the answer.
sm::Result<sm::Layout> lay_out_any(const Request& request) {
  if (request.mesh_shape) return lay_out_dtensor(request);
  const std::pair<std::string, sm::Result<sm::Layout>> attempts[] = {
      {"HLO", lay_out_hlo(request)},
      {"JAX", lay_out_jax(request)},
      {"Shardy", lay_out_shardy(request)},
      {"DTensor", lay_out_dtensor(request)},
      {"embedding", lay_out_embedding(request)},
  };
  std::string complaints = "no notation reads this sharding";
  for (const auto& [notation, layout] : attempts) {
    if (layout.ok() || layout.error().code() != sm::ErrorCode::kParse) return layout;
    complaints += "\n  as " + notation + ", " + layout.error().message();
  }
  return sm::Error(sm::ErrorCode::kParse, complaints);
}

sm::Result<sm::Layout> draw(const std::vector<std::string_view>& arguments) {
  SHARDMATH_ASSIGN_OR_RETURN(const Request request, parse_arguments(arguments));
  SHARDMATH_ASSIGN_OR_RETURN(sm::Layout layout, lay_out_any(request));

  sm::DrawOptions options;
  options.title = request.sharding;
  const std::string drawing = request.wants_svg
                                  ? sm::draw_svg(layout, options)
                                  : sm::draw_grid(layout, options) + '\n' + sm::draw_table(layout);
  std::fputs(drawing.c_str(), stdout);
  return layout;
}

// Five ways to say that 10 rows go to 4 devices as 3, 3, 3 and 1.
bool notations_agree() {
  const std::vector<std::string_view> commands[] = {
      {"{devices=[4,1]<=[4]}", "10,8"},
      {"x=4 P('x', None)", "10x8"},
      {R"(#sdy.sharding<mesh<["x"=4]>, [{"x"}, {}]>)", "[10, 8]"},
      {"[Shard(0)]", "(10, 8)", "--mesh", "4"},
      {"row_wise(world_size=4)", "10,8"},
  };
  for (const std::vector<std::string_view>& command : commands) {
    const sm::Result<sm::Layout> layout = draw(command);
    std::putchar('\n');
    if (!layout.ok() || layout->shards().size() != 4) return false;
    for (const sm::Shard& shard : layout->shards()) {
      const std::int64_t rows = shard.device < 3 ? 3 : 1;
      if (shard.box != sm::Box({3 * shard.device, 0}, {rows, 8})) return false;
    }
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.empty()) {
    const bool agree = notations_agree();
    std::fputs(agree ? kUsage : "the notations disagree\n", stdout);
    return agree ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (arguments[0] == "--help") {
    std::fputs(kUsage, stdout);
    return EXIT_SUCCESS;
  }
  const sm::Result<sm::Layout> layout = draw(arguments);
  if (!layout.ok()) std::fprintf(stderr, "draw_layout: %s\n", layout.error().message().c_str());
  return layout.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
