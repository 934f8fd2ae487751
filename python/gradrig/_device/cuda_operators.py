"""Operators, and forms of operators, that PyTorch uses only on a GPU."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch

from gradrig._device import batch_norm

_aten: Any = torch.ops.aten


def _softmax(operator: Any, values: torch.Tensor, dim: int, widens: bool) -> Any:
    values = values.float() if widens else values
    return operator.out(values, dim, False, out=values.new_empty(values.shape))


def _softmax_backward(
    operator: Any, gradient: torch.Tensor, result: torch.Tensor, dim: int, dtype: torch.dtype
) -> Any:
    out = {operator.out._schema.arguments[-1].name: gradient.new_empty(gradient.shape)}
    return operator.out(gradient, result, dim, gradient.dtype, **out).to(dtype)


def _wide_product(left: torch.Tensor, right: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return left.to(dtype) @ right.to(dtype)


@contextlib.contextmanager
def cuda_operators() -> Iterator[None]:
    kernels: dict[str, Any] = {
        **batch_norm.KERNELS,
        "mm.dtype": _wide_product,
        "bmm.dtype": _wide_product,
        "_efficientzerotensor": torch.zeros,
    }
    for name in ("_softmax", "_log_softmax"):
        backward = f"{name}_backward_data"
        kernels[name] = functools.partial(_softmax, getattr(_aten, name))
        kernels[backward] = functools.partial(_softmax_backward, getattr(_aten, backward))
    with torch.library._scoped_library("aten", "IMPL") as library:
        for name, kernel in kernels.items():
            library.impl(name, kernel, "CUDA")
        # Autograd no longer looks inside a composite that has a CUDA kernel.
        if hasattr(_aten, "_fused_rms_norm"):
            library.impl("_fused_rms_norm", _aten._fused_rms_norm.default.decompose, "AutogradCUDA")
        yield
