"""Tensors as bytes, without NumPy, which has no bfloat16."""

import ctypes
import functools
import math

import torch

from gradrig._protocol import Parameter, Values

FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)


@functools.cache
def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def values_of(tensor: torch.Tensor) -> Values:
    dense = (
        tensor if tensor.is_cpu and tensor.is_contiguous() else tensor.detach().cpu().contiguous()
    )
    # string_at would keep only 32 bits of the size.
    memory = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
    return Values(dtype_name(dense.dtype), bytes(memory))


def gradient_of(parameter: Parameter, data: bytearray) -> torch.Tensor:
    dtype = getattr(torch, parameter.dtype)
    flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return flat.view(parameter.shape)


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
