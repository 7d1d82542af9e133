// Text as it is printed or pasted, beside its clean twin.

#include <string>

#include "checkers.hpp"
#include "shardmath/dialects/torch.hpp"
#include "shardmath/dialects/xla.hpp"

namespace conformance {
namespace pasted {

namespace sm = shardmath;

std::string with_line_ends(std::string text) {
  for (std::size_t at = 0; (at = text.find("\\n", at)) != std::string::npos;) {
    text.replace(at, 2, "\n");
  }
  return text;
}

std::string describe(const sm::Mesh& mesh) {
  std::string text;
  for (const sm::MeshAxis& axis : mesh.axes()) {
    text += axis.name + '=' + std::to_string(axis.size) + ' ';
  }
  return text + "ids " + join(mesh.device_ids());
}

std::string describe(const sm::PartitionSpec& spec) {
  std::string text;
  for (const sm::PartitionSpec::Dim& dim : spec.dims) {
    for (const std::string& axis : dim.axes) text += axis + ' ';
    text += "| ";
  }
  for (const std::string& axis : spec.unreduced) text += "unreduced " + axis + ' ';
  return text + "reduction " + std::to_string(static_cast<int>(spec.reduction));
}

// All that the named parser reads from the text, in words.
std::string meaning(const std::string& parser, const std::string& text) {
  if (parser == "hlo") return to_string(value_of(sm::parse_hlo_sharding(text)));
  if (parser == "mesh") return describe(value_of(sm::parse_mesh(text)));
  if (parser == "spec") return describe(value_of(sm::parse_partition_spec(text)));
  if (parser == "dtensor") return to_string(value_of(sm::parse_dtensor_placements(text)));
  if (parser == "placement") return to_string(value_of(sm::parse_placement(text)));
  if (parser == "named") {
    const sm::NamedSharding sharding = value_of(sm::parse_named_sharding(text));
    return describe(sharding.mesh) + ' ' + describe(sharding.spec);
  }
  require(parser == "shardy", "unknown parser " + parser);
  const sm::ShardySharding sharding = value_of(sm::parse_shardy_sharding(text));
  return describe(sharding.mesh()) + ' ' + to_string(value_of(to_hlo_sharding(sharding)));
}

}  // namespace pasted

void check_pasted_text(const Row& row) {
  require_equal("meaning", pasted::meaning(row[0], pasted::with_line_ends(row[1])),
                pasted::meaning(row[0], pasted::with_line_ends(row[2])));
}

}  // namespace conformance
