// SPDX-License-Identifier: Apache-2.0
// Runs load_share on small generated checkpoints, good and bad.

#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <fstream>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Json = nlohmann::json;
using Row = std::vector<std::uint16_t>;  // the bits of bf16 values
using Matrix = std::vector<Row>;
using Matrices = std::map<std::string, Matrix>;

constexpr std::size_t kRanks = 4;
constexpr std::size_t kHeadSize = 3;
constexpr std::size_t kHidden = 8 * kHeadSize;
constexpr std::size_t kInner = 10;       // the last rank has one row of its three
constexpr std::size_t kVocabulary = 70;  // the ranks have 64, 6, 0 and 0 of their 64
constexpr const char* kInput = "checkpoint.safetensors";
constexpr const char* kOutput = "share.safetensors";
constexpr const char* kLog = "load_share.log";

void require(bool holds, const std::string& message) {
  if (!holds) throw std::runtime_error(message);
}

// No two values are equal.
Matrices make_model() {
  std::uint16_t next = 0x3000;
  const auto matrix = [&](std::size_t rows, std::size_t columns) {
    Matrix values(rows, Row(columns));
    for (Row& row : values) {
      for (std::uint16_t& value : row) value = next++;
    }
    return values;
  };
  return {{"wte.weight", matrix(kVocabulary, kHidden)},
          {"wpe.weight", matrix(5, kHidden)},
          {"h.0.attn.c_attn.weight", matrix(kHidden, 3 * kHidden)},
          {"h.0.mlp.c_proj.weight", matrix(kInner, kHidden)},
          {"h.1.mlp.c_proj.weight", matrix(kInner, kHidden)},
          {"a.q_proj.weight", matrix(kHidden, kHidden)},
          {"a.k_proj.weight", matrix(2 * kHeadSize, kHidden)},
          {"a.v_proj.weight", matrix(2 * kHeadSize, kHidden)}};
}

// Rows past the end are zeros.
void add_rows(Matrix& to, const Matrix& from, std::size_t first, std::size_t count) {
  for (std::size_t i = first; i < first + count; ++i) {
    to.push_back(i < from.size() ? from[i] : Row(from[0].size()));
  }
}

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix[0].size());
  for (const Row& row : matrix) {
    for (std::size_t i = 0; i < row.size(); ++i) result[i].push_back(row[i]);
  }
  return result;
}

Matrices expected_share(const Matrices& model, std::size_t rank) {
  constexpr std::size_t kQueries = kHidden / kRanks;
  Matrices share{{"wpe.weight", model.at("wpe.weight")}};
  add_rows(share["wte.weight"], model.at("wte.weight"), rank * 64, 64);
  for (std::size_t part = 0; part < 3; ++part) {
    add_rows(share["h.0.attn.c_attn.weight"], transposed(model.at("h.0.attn.c_attn.weight")),
             part * kHidden + rank * kQueries, kQueries);
  }
  for (const char* name : {"h.0.mlp.c_proj.weight", "h.1.mlp.c_proj.weight"}) {
    Matrix rows;
    add_rows(rows, model.at(name), rank * 3, 3);
    share[name] = transposed(rows);
  }
  Matrix& qkv = share["a.qkv_proj.weight"];
  add_rows(qkv, model.at("a.q_proj.weight"), rank * kQueries, kQueries);
  add_rows(qkv, model.at("a.k_proj.weight"), rank / 2 * kHeadSize, kHeadSize);
  add_rows(qkv, model.at("a.v_proj.weight"), rank / 2 * kHeadSize, kHeadSize);
  return share;
}

template <class Integer>
std::string bytes_of(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct Checkpoint {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  std::string data;

  std::string bytes() const { return bytes_with_header(header.dump()); }
  std::string bytes_with_header(const std::string& text) const {
    return bytes_of<std::uint64_t>(text.size()) + text + data;
  }
};

// Each f32 lies just under its bf16, so that cutting off the low bits gives the wrong one.
Checkpoint store_as_f32(const Matrices& model) {
  Checkpoint file;
  for (const auto& [name, matrix] : model) {
    const std::size_t start = file.data.size();
    for (const Row& row : matrix) {
      for (const std::uint32_t value : row) file.data += bytes_of((value << 16) - 1);
    }
    file.header[name] = {{"dtype", "F32"},
                         {"shape", {matrix.size(), matrix[0].size()}},
                         {"data_offsets", {start, file.data.size()}}};
  }
  return file;
}

std::string read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Checkpoint read_output() {
  const std::string bytes = read_file(kOutput);
  std::size_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return {Json::parse(bytes.substr(8, length)), bytes.substr(8 + length)};
}

Matrices read_share() {
  const Checkpoint output = read_output();
  Matrices share;
  for (const auto& [name, entry] : output.header.items()) {
    std::size_t at = entry["data_offsets"][0].get<std::size_t>();
    share[name].assign(entry["shape"][0].get<std::size_t>(),
                       Row(entry["shape"][1].get<std::size_t>()));
    for (Row& row : share[name])
      at += output.data.copy(reinterpret_cast<char*>(row.data()), 2 * row.size(), at);
  }
  return share;
}

// Gives the exit status.
int run(const std::string& program, const std::string& checkpoint, const std::string& arguments,
        const std::string& save_path = kOutput) {
  std::remove(kOutput);
  std::ofstream(kInput, std::ios::binary) << checkpoint;
  const std::string command = "'" + program + "' " + kInput + " " + arguments + " --save " +
                              save_path + " >" + kLog + " 2>&1";
  const int status = std::system(command.c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void check_shares(const std::string& program) {
  const Matrices model = make_model();
  for (std::size_t rank = 0; rank < kRanks; ++rank) {
    for (const char* reading : {"", " --pread"}) {
      const std::string arguments = std::to_string(rank) + " 4 3" + reading;
      const int status = run(program, store_as_f32(model).bytes(), arguments);
      require(status == 0, read_file(kLog));
      require(read_share() == expected_share(model, rank), "a wrong share with " + arguments);
    }
  }
}

void check_scalars(const std::string& program) {
  for (const char* name : {"logit_scale", "ln_f.bias"}) {
    Checkpoint file;
    file.header[name] = {{"dtype", "F32"}, {"shape", Json::array()}, {"data_offsets", {0, 4}}};
    file.data = bytes_of(1.5F);
    for (const char* arguments : {"0 4 3", "3 4 3 --pread"}) {
      const int status = run(program, file.bytes(), arguments);
      require(status == 0, read_file(kLog));
      const Checkpoint output = read_output();
      require(output.header.at(name).at("shape") == Json::array() &&
                  output.data == bytes_of<std::uint16_t>(0x3fc0),
              std::string("a wrong scalar with ") + arguments);
    }
  }
}

void check_saving_onto_the_input(const std::string& program) {
  constexpr const char* kHardLink = "hard_link.safetensors";
  constexpr const char* kSoftLink = "soft_link.safetensors";
  const std::string bytes = store_as_f32(make_model()).bytes();
  std::ofstream(kInput, std::ios::binary) << bytes;
  std::remove(kHardLink);
  std::remove(kSoftLink);
  require(::link(kInput, kHardLink) == 0 && ::symlink(kInput, kSoftLink) == 0, "cannot make links");
  const std::string paths[] = {kInput, std::string("./") + kInput, kHardLink, kSoftLink};
  for (const std::string& path : paths) {
    const int status = run(program, bytes, "0 4 3", path);
    require(read_file(kInput) == bytes, "--save " + path + " changed the checkpoint");
    require(status == 1 && read_file(kLog).find("name another file") != std::string::npos,
            "--save " + path + " was not refused");
  }
}

void check_refusals(const std::string& program) {
  const auto refuses = [&](const std::string& bytes, const std::string& cause,
                           const char* arguments = "0 4 3", int expected_status = 1) {
    const int status = run(program, bytes, arguments);
    const std::string log = read_file(kLog);
    require(status == expected_status && log.find(cause) != std::string::npos,
            "expected \"" + cause + "\", not status " + std::to_string(status) + " and " + log);
  };
  const Checkpoint good = store_as_f32(make_model());
  const std::string bytes = good.bytes();
  const auto with = [&](const char* pointer, const Json& value) {
    Checkpoint changed = good;
    changed.header[Json::json_pointer(pointer)] = value;
    return changed.bytes();
  };
  const auto renaming = [&](const std::string& key, const std::string& new_key) {
    std::string text = good.header.dump();
    return good.bytes_with_header(text.replace(text.find(key), key.size(), new_key));
  };
  Checkpoint with_hole = good;
  with_hole.header.erase("a.k_proj.weight");

  refuses("", "too few for a header");
  refuses("This is a text file.", "not a safetensors file");
  refuses(bytes_of<std::uint64_t>(2) + "{]", "not a JSON object");
  refuses(bytes.substr(0, bytes.size() - 1), "wte.weight ends at byte");
  refuses(with("/wte.weight", 3), "wte.weight has no dtype");
  refuses(with("/wte.weight/dtype", "I32"), "wte.weight: its dtype is I32");
  refuses(with("/wte.weight/shape", "wide"), "wte.weight has no list shape");
  refuses(with("/wte.weight/shape/1", -1), "item 1 of shape is not a count");
  refuses(with("/wte.weight/shape/0", 71), "take 6816 bytes, but it has 6720");
  refuses(with("/wte.weight/shape/0", INT64_MAX), "wte.weight: ");
  refuses(with("/wte.weight/shape", Json::array()), "wte.weight: it has 0 dims");
  refuses(with("/wte.weight/data_offsets", {8, 4}), "is not a range");
  refuses(with("/a.k_proj.weight/shape", {12, 12}), "parts of a.qkv_proj.weight differ in width");
  refuses(renaming("wpe.weight", "surprise"), "no rule says how to cut surprise");
  refuses(renaming("a.k_proj.weight", "a.norm.weight"), "but not a.k_proj.weight");
  refuses(with("/ln_f.weight", good.header["wpe.weight"]), "ln_f.weight overlaps it");
  refuses(with_hole.bytes(), "bytes [0,576) of the data belong to no tensor");
  refuses(bytes + "tail", "belong to no tensor");
  refuses(renaming("h.0.mlp", "h.1.mlp"), "\"h.1.mlp.c_proj.weight\" twice");
  refuses(renaming("\"dtype\"", R"("dtype":"F16","dtype")"), "\"dtype\" twice");
  refuses(bytes, "equally among 3 ranks", "0 3 3");
  refuses(bytes, "Usage", "4 4 3", 2);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    require(argc == 2, "Usage: check_load_share PATH_OF_LOAD_SHARE");
    check_shares(argv[1]);
    check_scalars(argv[1]);
    check_saving_onto_the_input(argv[1]);
    check_refusals(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
