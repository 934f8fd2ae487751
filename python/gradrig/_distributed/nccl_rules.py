"""Calls that PyTorch's NCCL back end rejects, according to the sources of PyTorch and NCCL."""

import torch

from gradrig._distributed.collectives import Operands, Tensors
from gradrig._distributed.rules import Rules
from gradrig._tensors import FLOATS, INTEGERS, dtype_name, is_fp8, overlap

_FP8_SUMS = (torch.float8_e4m3fn, torch.float8_e5m2)
_LAYOUTS = (torch.channels_last, torch.channels_last_3d)
_OVERLAP = "NCCL's input and output overlap, but not as an in-place call needs"


class NcclError(RuntimeError):
    """A real job would raise this too, or NCCL would end it."""


def _as_in_memory(tensor: torch.Tensor, is_transfer: bool) -> torch.Tensor:
    """NCCL sees only an address and a count. A send accepts dimensions in any order."""
    if is_transfer:
        order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
        if not tensor.permute(order).is_contiguous():
            raise NcclError("NCCL's tensors for a send must be non-overlapping and dense")
    elif not any(tensor.is_contiguous(memory_format=each) for each in _LAYOUTS):
        raise NcclError("NCCL's tensors must be contiguous")
    return tensor.as_strided((tensor.numel(),), (1,))


class NcclRules(Rules):
    has_tags = False
    joins_scattered_lists = True

    def __init__(self, own_gpu: int | None) -> None:
        """If `own_gpu` is None, each call may choose its GPU."""
        super().__init__()
        self._own_gpu = own_gpu

    def in_place(self, tensors: Tensors, is_transfer: bool = False) -> Tensors:
        return [
            each if each.is_sparse or each.is_contiguous() else _as_in_memory(each, is_transfer)
            for each in tensors
        ]

    def require_operands(
        self, operands: Operands, dtype: torch.dtype, operation: str | None, is_transfer: bool
    ) -> None:
        self._require_one_gpu([*operands.inputs, *operands.outputs])
        name = dtype_name(dtype)
        if dtype not in FLOATS and dtype not in INTEGERS and not is_fp8(dtype):
            raise NcclError(f"NCCL has no {name}")
        if operation in ("band", "bor", "bxor"):
            raise NcclError(f"NCCL has no ReduceOp.{operation.upper()}")
        if operation is not None and (
            (is_fp8(dtype) and dtype not in _FP8_SUMS)
            or (operation == "avg" and dtype == torch.bool)
            or (operation == "premul_sum" and dtype not in FLOATS)
        ):
            raise NcclError(f"NCCL has no ReduceOp.{operation.upper()} of {name}")

    def require_parts(
        self, kind: str, whole: torch.Tensor, own: torch.Tensor, rank: int, ranks: int
    ) -> None:
        """In an in-place call, a rank's tensor must be its own slice of `whole`."""
        if overlap(own, whole) and own.data_ptr() != whole.data_ptr() + rank * own.nbytes:
            raise NcclError(_OVERLAP)

    def require_all_to_all(
        self, whole: torch.Tensor, output: torch.Tensor, split_evenly: Tensors, ranks: int
    ) -> None:
        self.in_place([whole, output])
        if ranks > 1 and overlap(whole, output):
            raise NcclError(_OVERLAP)

    def require_coalesced_gather(self) -> None:
        raise NcclError("NCCL has no all_gather_coalesced")

    def _require_one_gpu(self, tensors: Tensors) -> None:
        devices = set(map(torch.Tensor.get_device, tensors))
        if -1 in devices:
            raise NcclError("NCCL takes only CUDA tensors, and this one is on the CPU")
        own = min(devices, default=0) if self._own_gpu is None else self._own_gpu
        if others := devices - {own}:
            raise NcclError(
                f"NCCL needs each rank on its own GPU, and this rank's is cuda:{own}, but its "
                f"tensor is on cuda:{min(others)}"
            )
