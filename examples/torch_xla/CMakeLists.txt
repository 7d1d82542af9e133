# SPDX-License-Identifier: Apache-2.0
# These need no PyTorch/XLA. .ci/frameworks compares sharding_util.hpp with the real one.
foreach(name backend from_cpu_shards)
  shardmath_add_program(torch_xla_${name} ${name}.cpp)
  add_test(NAME example_torch_xla_${name} COMMAND torch_xla_${name})
endforeach()
