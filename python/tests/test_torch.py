# SPDX-License-Identifier: Apache-2.0
import pytest

import shardmath
from reference import LAYOUTS, numbered
from shardmath import Layout

torch = pytest.importorskip("torch")

GRID = LAYOUTS["grid"]
TENSOR = torch.from_numpy(numbered((12, 8)))
TYPES = ["bool", "int64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "complex64"]


def views(tensor, layout=GRID):
    return [tensor[shard.slices] for shard in layout.shards]


def assert_same(actual, expected):
    assert type(actual) is torch.Tensor
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert torch.equal(*(t.contiguous().view(torch.uint8) for t in (actual, expected)))


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(12, 8), (2048, 1024)])
def test_strided_tensors_give_tensors(name, shape):
    layout = Layout.from_hlo("{devices=[2,4]<=[8]}", shape)
    tensor = torch.randn(shape[::-1]).to(getattr(torch, name)).T
    assert_same(shardmath.gather(layout, views(tensor, layout)), tensor)
    for actual, view in zip(shardmath.scatter(layout, tensor), views(tensor, layout), strict=True):
        assert_same(actual, view)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.float8_e4m3fn])
def test_converts_as_torch_does(dtype):
    tensor = TENSOR * 4.1
    assert_same(shardmath.gather(GRID, views(tensor), dtype=dtype), tensor.to(dtype))


def test_overflow_saturates():
    result = shardmath.gather(GRID, views(TENSOR * 1000), dtype="float8_e4m3fn")
    assert result.float().unique().tolist() == [448]


def test_empty_tensors_and_scalars():
    for tensor in (torch.empty(0, 3, dtype=torch.bfloat16), torch.tensor(2, dtype=torch.bfloat16)):
        layout = Layout.from_hlo("{replicated}", tensor.shape, 2)
        assert torch.equal(shardmath.gather(layout, shardmath.scatter(layout, tensor)), tensor)


def test_rows_by_id():
    ids, table = torch.tensor([7, 1]), TENSOR.clone()
    assert_same(shardmath.gather_rows(GRID, ids, views(table)), table[ids])
    shardmath.scatter_rows(GRID, ids, torch.zeros(2, 8), views(table))
    assert_same(table, TENSOR.index_fill(0, ids, 0))


def test_mixed_libraries_need_out():
    shards = [views(TENSOR)[0].numpy(), *views(TENSOR)[1:]]
    with pytest.raises(shardmath.Error, match="both numpy and torch; give out="):
        shardmath.gather(GRID, shards)
    assert_same(shardmath.gather(GRID, shards, out=torch.empty(8, 12).T), TENSOR)


def test_a_parameter_is_read_but_written_only_without_grad():
    weight = torch.nn.Parameter(TENSOR.clone())
    assert not shardmath.scatter(GRID, weight)[0].requires_grad
    loss = (weight * weight).sum()
    with pytest.raises(shardmath.Error, match="out requires grad"):
        shardmath.gather(GRID, views(-TENSOR), out=weight)
    with torch.no_grad():
        shardmath.gather(GRID, views(-TENSOR), out=weight)
    assert_same(weight.data, -TENSOR)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_writes_in_inference_mode():
    with torch.inference_mode():
        assert_same(shardmath.gather(GRID, views(TENSOR), out=torch.empty(12, 8)), TENSOR)


def freed():
    tensor = TENSOR.clone()
    tensor.untyped_storage().resize_(0)
    return tensor


def fake():
    from torch._subclasses.fake_tensor import FakeTensorMode

    return FakeTensorMode().from_tensor(TENSOR)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TENSOR.to("meta"), "array is on the device meta.*shardmath.transfers"),
        (lambda: TENSOR.cfloat().conj(), "resolve_conj"),
        (lambda: TENSOR.cfloat().conj().imag, "resolve_neg"),
        (TENSOR.to_sparse, "not a dense tensor"),
        (fake, "is a FakeTensor"),
        (freed, "has no memory"),
    ],
    ids=["meta", "conj", "neg", "sparse", "fake", "freed"],
)
def test_refuses_a_tensor_whose_bytes_are_not_its_values(make, message):
    # After the first tensor, plain ones take the quick way where PyTorch has it.
    shardmath.scatter(GRID, TENSOR)
    with pytest.raises(shardmath.Error, match=message):
        shardmath.scatter(GRID, make())
