# SPDX-License-Identifier: Apache-2.0
"""What is installed, and its manual."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import shardmath

ROOT = Path(__file__).parents[2]


def test_the_headers_compile(tmp_path):
    source = tmp_path / "extension.cpp"
    source.write_text("#include <shardmath/tiling.hpp>\n")
    include = f"-I{shardmath.get_include()}"
    subprocess.run(["c++", "-std=c++17", "-fsyntax-only", include, source], check=True)


def test_has_every_header_and_the_stubs():
    def headers(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*")}

    assert headers(Path(shardmath.get_include())) == headers(ROOT / "include")
    for name in ("py.typed", "_native.pyi"):
        assert Path(shardmath.__file__).with_name(name).exists()


def test_has_the_librarys_version():
    try:
        version = metadata.version("shardmath")
    except metadata.PackageNotFoundError:
        pytest.skip("the package is built in place, not installed")
    assert f"project(shardmath VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


def test_imports_no_framework():
    program = """
import sys, numpy, shardmath
shardmath.scatter(shardmath.Layout.from_hlo("{replicated}", (), 2), numpy.int8(1))
assert not {"jax", "ml_dtypes", "torch", "torch_xla", "torchrec"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_manual_runs():
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S
    )
    assert blocks
    exec("\n".join(blocks), {})
