# SPDX-License-Identifier: Apache-2.0
"""The package's tests of torch and JAX arrays, which CI skips because it has only NumPy."""

import sys

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main(["-q", "python/tests/test_torch.py", "python/tests/test_jax.py"]))
