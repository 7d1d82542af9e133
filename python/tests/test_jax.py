# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

import shardmath
from reference import LAYOUTS, assert_same, numbered, sliced
from shardmath import Layout

jax = pytest.importorskip("jax")
ml_dtypes = pytest.importorskip("ml_dtypes")
jax.config.update("jax_num_cpu_devices", 2)

PADDED = LAYOUTS["padded"]
ARRAY = numbered((12, 8))
TYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "int4"]


@pytest.mark.parametrize("name", TYPES)
def test_ml_dtypes_in_numpy(name):
    array = (ARRAY % 7).astype(getattr(ml_dtypes, name))[::-1]
    assert_same(shardmath.scatter(PADDED, array), sliced(PADDED, array))
    assert_same(shardmath.gather(PADDED, sliced(PADDED, array)), array)


@pytest.mark.parametrize("name", ["float32", "bool", *TYPES])
def test_jax_arrays_give_jax_arrays(name):
    array = (ARRAY % 7).astype(name)
    shards = shardmath.scatter(PADDED, jax.numpy.asarray(array))
    result = shardmath.gather(PADDED, shards)
    assert all(isinstance(x, jax.Array) for x in [*shards, result])
    assert_same([np.asarray(shard) for shard in shards], sliced(PADDED, array))
    assert_same(np.asarray(result), array)


def test_jax_takes_over_a_large_results_pages():
    array = numbered((1024, 1024))
    layout = Layout.from_hlo("{replicated}", array.shape, 1)
    result = shardmath.gather(layout, [jax.numpy.asarray(array)])
    assert result.unsafe_buffer_pointer() % 4096 == 0
    assert_same(np.asarray(result), array)


@pytest.mark.parametrize("dtype", [jax.numpy.bfloat16, "float8_e4m3fn", ml_dtypes.float8_e5m2])
def test_converts_as_ml_dtypes_does(dtype):
    array = ARRAY * 13.37
    assert_same(shardmath.gather(PADDED, sliced(PADDED, array), dtype=dtype), array.astype(dtype))


def test_refusals():
    array = jax.numpy.asarray(ARRAY)
    with pytest.raises(shardmath.Error, match="out is immutable"):
        shardmath.gather(PADDED, sliced(PADDED, ARRAY), out=array)
    with pytest.raises(shardmath.Error, match="jax_enable_x64"):
        shardmath.scatter(PADDED, array, dtype="float64")
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
    spread = jax.device_put(array, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("x")))
    with pytest.raises(shardmath.Error, match="lies on 2 devices"):
        shardmath.scatter(PADDED, spread)
