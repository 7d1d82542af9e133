# SPDX-License-Identifier: Apache-2.0
"""What the extension has to know of NumPy, PyTorch and JAX. It imports none that is not in use."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._error import Error

# Numbered as Library is in arrays.hpp.
NUMPY, TORCH, JAX = range(3)


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: a class whose module is not loaded has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def library_of(array: object, name: str) -> int:
    if isinstance(array, np.ndarray | np.generic):
        return NUMPY
    if is_instance(array, "torch", "Tensor"):
        return TORCH
    if is_instance(array, "jax", "Array"):
        return JAX
    raise TypeError(f"{name} must be a NumPy, PyTorch or JAX array, not {type(array).__name__}")


def name_of(dtype: Any) -> str:
    """The name that the libraries share, such as "bfloat16". A byte-swapped type has none."""
    if is_instance(dtype, "torch", "dtype"):
        return str(dtype).removeprefix("torch.")
    try:
        known = np.dtype(dtype)
    except TypeError:
        if isinstance(dtype, str):
            return dtype
        raise
    return str(known.name if known.isnative else known.str)


def _not_on_cpu(name: str, device: object) -> Error:
    return Error(
        f"{name} is on the device {device}, but this call copies only in the CPU's memory; "
        "shardmath.transfers lists the slices for its own framework to move",
        "unsupported",
    )


def as_ndarray(array: Any, name: str, is_written: bool) -> Any:
    """A view of a JAX array, of a NumPy scalar, or of a subclass of ndarray."""
    if is_instance(array, "numpy.ma", "MaskedArray"):
        raise Error(f"{name} is a masked array, whose mask would be lost", "unsupported")
    if is_written and not isinstance(array, np.ndarray):
        raise Error(f"{name} is immutable, as every JAX array and NumPy scalar is")
    if is_instance(array, "jax", "Array"):
        device, *others = array.sharding.device_set
        if device.platform != "cpu":
            raise _not_on_cpu(name, device)
        if others:
            raise Error(
                f"{name} lies on {1 + len(others)} devices; use shardmath.to_host", "unsupported"
            )
    return np.asarray(array)


def _check_holds_its_values(tensor: Any, name: str) -> None:
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        problem = f"is a {type(tensor).__name__}, with no memory of its own; pass a local tensor"
    elif not tensor.is_cpu:
        raise _not_on_cpu(name, tensor.device)
    elif tensor.layout != torch.strided or tensor.is_nested:
        problem = "is not a dense tensor"
    elif tensor.is_conj():
        problem = "has the conjugate bit set; call resolve_conj()"
    elif tensor.is_neg():
        problem = "has the negative bit set; call resolve_neg()"
    else:
        return
    raise Error(f"{name} {problem}", "unsupported")


def locate_tensor(tensor: Any, name: str, is_written: bool) -> tuple[int, Any, Any]:
    """Its address, its shape, and its strides in elements."""
    torch = sys.modules["torch"]
    _check_holds_its_values(tensor, name)
    if is_written:
        if tensor.requires_grad and torch.is_grad_enabled():
            raise Error(f"{name} requires grad; write to it under torch.no_grad()")
        # Autograd then notices that a tensor which it saved has changed.
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def _is_numpys_own(name: str) -> bool:
    return name == "bool" or hasattr(np, name)


def _numpy_dtype(name: str) -> Any:
    if _is_numpys_own(name):
        return np.dtype(name)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise Error(f"NumPy has no {name}, nor gets it from ml_dtypes", "unsupported") from None


def _torch_recipe(name: str) -> tuple[Any, Callable[[Any], Any]]:
    torch = sys.modules["torch"]
    dtype = getattr(torch, name, None)
    if dtype is None:
        raise Error(f"PyTorch has no {name}", "unsupported")
    if _is_numpys_own(name):
        return np.dtype(name), torch.from_numpy
    return np.dtype(f"i{dtype.itemsize}"), lambda bits: torch.from_numpy(bits).view(dtype)


def _to_jax(array: Any) -> Any:
    jax = sys.modules["jax"]
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        raise Error(f"JAX has no {array.dtype} unless jax_enable_x64 is set", "unsupported")
    return jax.device_put(array, jax.local_devices(backend="cpu")[0])


def result_recipe(library: int, name: str) -> tuple[Any, Callable[[Any], Any] | None]:
    """The NumPy dtype in which to write a result, and what hands that array to its library."""
    if library == TORCH:
        return _torch_recipe(name)
    return _numpy_dtype(name), _to_jax if library == JAX else None
