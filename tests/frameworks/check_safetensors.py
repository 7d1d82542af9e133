# SPDX-License-Identifier: Apache-2.0
"""The load_share example against NumPy and ml_dtypes, on real checkpoints, and against the
safetensors package on which files are valid.
"""

import json
import math
import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from cases import require_equal
from checkpoints import GPT2, HEAD_SIZE, SMOLLM2, VOCABULARY_MULTIPLE, download, load_share

Tensors = dict[str, Any]


def rows_of(tensor: Any, rank: int, ranks: int, multiple: int = 1) -> Any:
    count = math.ceil(len(tensor) / (ranks * multiple)) * multiple
    rows = tensor[rank * count : (rank + 1) * count]
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]), rows.dtype)])


def gpt2_share(tensors: Tensors, rank: int, ranks: int) -> Tensors:
    share = {}
    for name, tensor in tensors.items():
        if name.endswith(".attn.bias"):
            continue
        if name == "wte.weight":
            share[name] = rows_of(tensor, rank, ranks, VOCABULARY_MULTIPLE)
        elif "c_attn" in name:
            share[name] = np.concatenate([rows_of(p, rank, ranks) for p in np.split(tensor.T, 3)])
        elif "c_fc" in name:
            share[name] = rows_of(tensor.T, rank, ranks)
        elif "c_proj.weight" in name:
            share[name] = rows_of(tensor, rank, ranks).T
        else:
            share[name] = tensor
    return share


def llama_share(tensors: Tensors, rank: int, ranks: int) -> Tensors:
    def kv_rows(name: str) -> Any:
        heads = tensors[name].reshape(-1, HEAD_SIZE, tensors[name].shape[1])
        repeated = np.repeat(heads, max(1, ranks // len(heads)), axis=0)
        return np.concatenate(rows_of(repeated, rank, ranks))

    share = {}
    for name, tensor in tensors.items():
        if "embed_tokens" in name:
            share[name] = rows_of(tensor, rank, ranks, VOCABULARY_MULTIPLE)
        elif "q_proj" in name:
            kv = [kv_rows(name.replace("q_proj", part)) for part in ("k_proj", "v_proj")]
            parts = [rows_of(tensor, rank, ranks), *kv]
            share[name.replace("q_proj", "qkv_proj")] = np.concatenate(parts)
        elif "gate_proj" in name:
            up = tensors[name.replace("gate_proj", "up_proj")]
            parts = [rows_of(tensor, rank, ranks), rows_of(up, rank, ranks)]
            share[name.replace("gate_proj", "gate_up_proj")] = np.concatenate(parts)
        elif "o_proj" in name or "down_proj" in name:
            share[name] = rows_of(tensor.T, rank, ranks).T
        elif "norm" in name:
            share[name] = tensor
    return share


def check(
    model: str, share_of: Callable[[Tensors, int, int], Tensors], cases: list[tuple[int, int]]
) -> None:
    checkpoint = download(model)
    tensors = load_file(checkpoint)
    for rank, ranks in cases:
        expected = share_of(tensors, rank, ranks)
        for options in ([], ["--pread"]):
            with tempfile.TemporaryDirectory() as folder:
                saved = Path(folder) / "share.safetensors"
                load_share(checkpoint, rank, ranks, *options, "--save", saved)
                share = load_file(saved)
            what = f"{model}, rank {rank} of {ranks} {options}"
            require_equal(f"{what}: the names", sorted(share), sorted(expected))
            for name, ours in share.items():
                theirs = expected[name].astype(ml_dtypes.bfloat16)
                require_equal(
                    f"{what}, {name}", (ours.shape, ours.dtype), (theirs.shape, theirs.dtype)
                )
                wrong = np.argwhere(ours.view(np.uint16) != theirs.view(np.uint16))
                require_equal(f"{what}, {name}: the first that differ", wrong[:4].tolist(), [])
    print(f"{model}, read by safetensors {version('safetensors')}: {len(cases)} shares agree")


def who_reads(what: str, header: str, data_bytes: int) -> tuple[bool, bool]:
    """Whether load_share takes the file, and whether the package does."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{what}.safetensors"
        path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(data_bytes))
        ours = theirs = True
        try:
            load_share(path, 0, 1)
        except subprocess.CalledProcessError:
            ours = False
        try:
            load_file(path)
        except SafetensorError:
            theirs = False
    return ours, theirs


def entry(name: str, begin: int, end: int) -> str:
    fields = {"dtype": "F32", "shape": [(end - begin) // 4], "data_offsets": [begin, end]}
    return f'"{name}.norm.weight":{json.dumps(fields)}'


def check_validity() -> None:
    for what, entries, data_bytes in [
        ("in_order", [entry("a", 0, 8), entry("b", 8, 16)], 16),
        ("out_of_order", [entry("a", 8, 16), entry("b", 0, 8)], 16),
        ("empty_between", [entry("a", 0, 8), entry("b", 8, 16), entry("c", 8, 8)], 16),
        ("empty_inside", [entry("a", 0, 8), entry("b", 4, 4)], 8),
        ("no_tensors", [], 0),
        ("overlap", [entry("a", 0, 8), entry("b", 4, 12)], 12),
        ("alias", [entry("a", 0, 8), entry("b", 0, 8)], 8),
        ("hole_first", [entry("a", 4, 8)], 8),
        ("hole_between", [entry("a", 0, 4), entry("b", 8, 12)], 12),
        ("hole_last", [entry("a", 0, 8)], 12),
        ("name_twice", [entry("a", 0, 8), entry("a", 8, 16)], 16),
        ("field_twice", [entry("a", 0, 8).replace("{", '{"dtype":"I32",')], 8),
    ]:
        header = "{" + ",".join(entries) + "}"
        require_equal(f"whether {what} is read", *who_reads(what, header, data_bytes))
    print(f"safetensors {version('safetensors')} takes and refuses the same files")


def check_scalar() -> None:
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, saved = Path(folder) / "model.safetensors", Path(folder) / "share.safetensors"
        save_file({"logit_scale": np.array(2.5, np.float32)}, checkpoint)
        load_share(checkpoint, 1, 2, "--save", saved)
        scalar = load_file(saved)["logit_scale"]
    require_equal("a scalar", (scalar.shape, float(scalar)), ((), 2.5))


if __name__ == "__main__":
    check_validity()
    check_scalar()
    check(GPT2, gpt2_share, [(0, 1), (1, 2), (0, 4), (3, 4), (11, 12)])
    check(SMOLLM2, llama_share, [(1, 3), (0, 9), (5, 9), (8, 9)])
