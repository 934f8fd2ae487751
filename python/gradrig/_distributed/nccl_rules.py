"""What PyTorch's NCCL back end refuses, and how NCCL computes. From the source of both."""

from collections.abc import Callable, Sequence

import torch

from gradrig._tensors import FLOATS, dtype_name, overlap

_INTEGERS = (torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool)
_FP8_SUMS = ("float8_e4m3fn", "float8_e5m2")


class NcclError(RuntimeError):
    """A real job would raise this too, or NCCL would end it."""


def require_on_own_gpu(tensors: Sequence[torch.Tensor], device: torch.device) -> None:
    for tensor in tensors:
        if not tensor.is_cuda:
            raise NcclError("NCCL takes only CUDA tensors, and this one is on the CPU")
        if tensor.get_device() != device.index:
            raise NcclError(
                f"NCCL needs each rank on its own GPU, and this rank's is {device}, but its "
                f"tensor is on {tensor.device}"
            )


def require_contiguous(tensors: Sequence[torch.Tensor]) -> None:
    for tensor in tensors:
        if not (
            tensor.is_contiguous()
            or tensor.is_contiguous(memory_format=torch.channels_last)
            or tensor.is_contiguous(memory_format=torch.channels_last_3d)
        ):
            raise NcclError("NCCL's tensors must be contiguous")


def require_dense(tensors: Sequence[torch.Tensor]) -> None:
    """A send takes its dimensions in any order."""
    for tensor in tensors:
        order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
        if not tensor.permute(order).is_contiguous():
            raise NcclError("NCCL's tensors for a send must be non-overlapping and dense")


def require_apart(one: torch.Tensor, parts: Sequence[torch.Tensor], own: int | None) -> None:
    """In place, a rank's tensor must be its own part of the whole."""
    for place, part in enumerate(parts):
        if overlap(one, part) and (place != own or one.data_ptr() != part.data_ptr()):
            raise NcclError("NCCL's input and output overlap, but not as an in-place call needs")


def require_operation(dtype: torch.dtype, operation: str | None) -> None:
    name = dtype_name(dtype)
    is_small_float = dtype.is_floating_point and dtype.itemsize == 1
    if dtype not in FLOATS and dtype not in _INTEGERS and not is_small_float:
        raise NcclError(f"NCCL has no {name}")
    if operation in ("band", "bor", "bxor"):
        raise NcclError(f"NCCL has no ReduceOp.{operation.upper()}")
    if operation is not None and (
        (is_small_float and name not in _FP8_SUMS)
        or (operation == "avg" and dtype == torch.bool)
        or (operation == "premul_sum" and dtype not in FLOATS)
    ):
        raise NcclError(f"NCCL has no ReduceOp.{operation.upper()} of {name}")


def as_in_memory(tensor: torch.Tensor) -> torch.Tensor:
    """NCCL is given an address and a count, and knows nothing of strides."""
    if tensor.is_contiguous():
        return tensor
    return tensor.as_strided((tensor.numel(),), (1,))


_COMBINE: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "product": torch.mul,
    "max": torch.fmax,  # These two drop a NaN.
    "min": torch.fmin,
}


def reduced(inputs: list[torch.Tensor], operation: str, factors: list[float]) -> torch.Tensor:
    """Like a ring, it rounds at every hop. A mean of floats multiplies by a rounded 1/W first."""
    dtype = inputs[0].dtype
    is_fp8 = dtype.is_floating_point and dtype.itemsize == 1

    def rounded(values: torch.Tensor) -> torch.Tensor:
        if not is_fp8:
            return values
        return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype).float()

    terms = [each.float() for each in inputs] if is_fp8 else inputs
    if operation == "avg" and dtype.is_floating_point:
        factors = [1 / len(inputs)] * len(inputs)
    if factors:
        exact = torch.tensor(factors, dtype=torch.float64).to(dtype).tolist()
        terms = [rounded(each * factor) for each, factor in zip(terms, exact, strict=True)]
    total = terms[0].clone() if len(terms) == 1 else terms[0]
    for each in terms[1:]:
        total = rounded(_COMBINE.get(operation, torch.add)(total, each))
    if operation == "avg" and not dtype.is_floating_point:
        return total.div(len(inputs), rounding_mode="trunc")
    return total.to(dtype)
