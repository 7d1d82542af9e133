// SPDX-License-Identifier: Apache-2.0
// Shardy's text: mesh declarations, and the sharding that uses one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/xla/axis_text.hpp"
#include "shardmath/detail/notations/xla/mesh_data.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// As in <[], device_ids=[3]>.
inline bool is_maximal(const Mesh& mesh) {
  return mesh.axes().empty() && !mesh.device_ids().empty();
}

// <["x"=2, "y"=2], device_ids=[3, 1, 0, 2]>
inline Mesh read_shardy_mesh(Scanner& in) {
  const std::size_t start = in.position();
  MeshAxes axes;
  Vector<std::int64_t> device_ids;
  in.expect("<");
  read_mesh_axes(in, axes);
  if (in.accept(",")) {
    for (const char* token : {"device_ids", "=", "["}) in.expect(token);
    read_integers(in, "a device id", to_size(kMaxShards), device_ids);
    close_list(in, "]");
  }
  in.expect(">");
  reject_if_failed(in, start, axes.check_as_permutation(device_ids));
  return in.ok() ? MeshAccess::make(axes, device_ids) : Mesh();
}

// What follows the @ of a mesh's name.
inline std::string read_symbol(Scanner& in) {
  if (in.sees_quote()) return std::string(in.quoted("a mesh name"));
  std::string name(in.word("a mesh name"));
  while (in.accept(".")) name += concat(".", in.word("the rest of a mesh name"));
  return name;
}

// `sdy.mesh @name = <...>` in MLIR, or `name = #sdy.mesh<...>` in an HLO module's attributes.
inline bool starts_mesh_declaration(std::string_view before, std::string_view rest) {
  if (starts_with(rest, "sdy.mesh")) {
    return leading_word(rest.substr(4)) == "mesh" && !ends_with(before, "#");
  }
  const std::size_t name_size = leading_word(rest).size();
  return name_size > 0 && starts_with(rest.substr(name_size), " = #sdy.mesh<");
}

class DeclaredMeshes {
 public:
  // Reads every declaration in the text, wherever it stands.
  Result<void> read(std::string_view text) {
    constexpr std::size_t kMaxMeshes = 1024;
    for (std::size_t at = find_value(text, 0, starts_mesh_declaration); at < text.size();) {
      Scanner in(text, text.substr(at));
      const bool is_operation = in.accept("sdy.mesh");
      has_room(in, meshes_.size(), kMaxMeshes);
      const std::size_t position = in.position();
      if (is_operation) in.expect("@");
      std::string name = read_symbol(in);
      if (find(name) != nullptr) {
        in.reject(position, ErrorCode::kInvalidArgument, "two meshes are named ", quote_name(name));
      }
      in.expect("=");
      in.accept("#sdy.mesh");
      meshes_.emplace_back(Declaration{std::move(name), read_shardy_mesh(in)});
      SHARDMATH_TRY(in.status());
      at = find_value(text, in.position(), starts_mesh_declaration);
    }
    return {};
  }

  bool empty() const { return meshes_.empty(); }

  // Null if there is none.
  const Mesh* find(std::string_view name) const {
    for (const Declaration& declared : meshes_) {
      if (declared.name == name) return &declared.mesh;
    }
    return nullptr;
  }

 private:
  struct Declaration {
    std::string name;
    Mesh mesh;
  };

  ObjectVector<Declaration> meshes_;
};

inline bool starts_shardy_sharding(std::string_view before, std::string_view rest) {
  if (rest[0] != '<') return false;
  const std::string_view inner = trim_spaces(rest.substr(1, 64));
  return starts_with(inner, "@") || leading_word(inner) == "mesh" ||
         ends_with(without_trailing(before, ""), "#sdy.sharding");
}

// A sharding as far as its mesh: `<@name` or `<mesh<...>`.
inline Mesh read_shardy_head(Scanner& in, const DeclaredMeshes& declared) {
  if (!in.accept("#sdy.sharding") && !in.sees("<")) {
    in.expected(declared.empty() ? "'sdy.mesh' or '#sdy.sharding'"
                                 : "a sharding such as '#sdy.sharding<...>' as well as the meshes");
  }
  in.expect("<");
  if (in.accept("mesh")) return read_shardy_mesh(in);

  const std::size_t position = in.position();
  if (!in.accept("@")) in.expected("'@' or 'mesh'");
  const std::string name = read_symbol(in);
  if (const Mesh* mesh = declared.find(name)) return *mesh;
  in.reject(position, ErrorCode::kInvalidArgument, "no mesh is named ", quote_name(name),
            ": put its sdy.mesh line before the sharding");
  return {};
}

// The rest of it: , [{"x", ?}p1, {}], replicated={"y"}, unreduced={"z"}>
inline MeshCut read_shardy_cut(Scanner& in, const Mesh& mesh) {
  const MeshAxes axes = axes_of(mesh.axes());
  MeshCut cut(axes.sizes);
  AxisReader reader(in, axes, cut);
  in.expect(",");
  const std::size_t position = in.position();
  reader.read_dims();
  if (is_maximal(mesh) && !cut.tiles_per_dim().empty()) {
    in.reject(position, ErrorCode::kParse, "expected '[]', since a maximal mesh takes no dims");
  }
  while (in.accept(",")) {
    if (!reader.accept_list(AxisRole::kReplicated) && !reader.accept_list(AxisRole::kUnreduced)) {
      in.expected("'replicated' or 'unreduced', each at most once");
    }
  }
  close_list(in, ">");
  return cut;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
