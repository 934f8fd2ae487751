"""Tensors as bytes, without NumPy, which has no bfloat16."""

import functools
import math

import torch

from gradrig._device.gpu import Gpu, Unwatched, memory_of, write_gradient
from gradrig._protocol import Parameter, Values

FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
INTEGERS = (torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool)
"""Those that gloo and NCCL have."""


def is_fp8(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize == 1


@functools.cache
def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _values_of_dense(tensor: torch.Tensor) -> Values:
    return Values(dtype_name(tensor.dtype), bytes(memory_of(tensor)))


def values_of(tensor: torch.Tensor) -> Values:
    if tensor.is_contiguous() and (Gpu.running is None or tensor.is_cuda):
        return _values_of_dense(tensor)
    with Unwatched():  # A stream may still be using pinned memory.
        return _values_of_dense(tensor.detach().contiguous())


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A copy."""
    with Unwatched():
        return tensor.to("cpu", copy=True)


def gradient_of(parameter: Parameter, data: bytearray, device: torch.device) -> torch.Tensor:
    gradient = torch.empty(parameter.shape, dtype=getattr(torch, parameter.dtype), device=device)
    write_gradient(gradient, data)
    return gradient


def zero_bytes(parameter: Parameter) -> bytearray:
    return bytearray(math.prod(parameter.shape) * getattr(torch, parameter.dtype).itemsize)


def whole(tensor: torch.Tensor) -> torch.Tensor:
    """Gathers a DTensor."""
    gather = getattr(tensor, "full_tensor", None)
    return tensor if gather is None else gather()


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two contiguous tensors share memory."""
    if a.is_sparse or b.is_sparse or not (a.is_contiguous() and b.is_contiguous()):
        return False
    return max(a.data_ptr(), b.data_ptr()) < min(a.data_ptr() + a.nbytes, b.data_ptr() + b.nbytes)
