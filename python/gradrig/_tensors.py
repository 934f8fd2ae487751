"""Tensors as bytes, without NumPy, which has no bfloat16."""

import ctypes

import torch

from gradrig._protocol import Parameter, Values


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def values_of(tensor: torch.Tensor) -> Values:
    dense = tensor.detach().cpu().contiguous()
    # string_at would keep only 32 bits of the size.
    memory = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
    return Values(dtype_name(dense), bytes(memory))


def gradient_of(parameter: Parameter, data: bytearray) -> torch.Tensor:
    dtype = getattr(torch, parameter.dtype)
    flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return flat.view(parameter.shape)


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two contiguous tensors share memory."""
    if not all(each.layout == torch.strided and each.is_contiguous() for each in (a, b)):
        return False
    return max(a.data_ptr(), b.data_ptr()) < min(a.data_ptr() + a.nbytes, b.data_ptr() + b.nbytes)
