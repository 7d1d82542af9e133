// What the XLA family's parsers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/text/lists.hpp"
#include "shardmath/detail/notations/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Collects a tuple that is being read. The canonical form can turn a short iota into a long list,
// so the lists together may be only kMaxShards longer than the input.
class TupleBuilder {
 public:
  explicit TupleBuilder(std::size_t input_bytes) : ids_left_(kMaxShards + to_int64(input_bytes)) {}

  Result<void> add(Sharding element) {
    ids_left_ -= to_int64(ShardingAccess::order(element).list().size());
    if (ids_left_ < 0) {
      return fail(ErrorCode::kLimitExceeded, "the tuple's iotas expand to more than ", kMaxShards,
                  " device ids");
    }
    elements_.push_back(std::move(element));
    if (elements_.size() > kMaxTupleElements) return std::move(*this).build().error();
    return {};
  }

  Result<Sharding> build() && { return Sharding::tuple(std::move(elements_)); }

 private:
  std::int64_t ids_left_;
  std::vector<Sharding> elements_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
