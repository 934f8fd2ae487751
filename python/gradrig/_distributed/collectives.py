"""What each collective does to the ranks' tensors, once the scheduler has matched their calls."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch

from gradrig._device.gpu import launch
from gradrig._distributed import nccl_rules

Tensors = Sequence[torch.Tensor]

COMBINE: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "sum": torch.add,
    "avg": torch.add,
    "premul_sum": torch.add,
    "product": torch.mul,
    "max": torch.maximum,
    "min": torch.minimum,
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}


class Operands(NamedTuple):
    """One rank's side. A list has one tensor for all ranks, one for each, or none."""

    inputs: Tensors
    outputs: Tensors
    factor: float | None = None
    """Of a PREMUL_SUM."""


def _part(tensors: Tensors, rank: int) -> torch.Tensor:
    return tensors[rank if len(tensors) > 1 else 0]


def _deliver(output: torch.Tensor, values: torch.Tensor) -> None:
    if output.numel() != values.numel() or output.dtype != values.dtype:
        raise ValueError(
            f"{values.numel()} {values.dtype} values are sent to an output of "
            f"{output.numel()} {output.dtype}"
        )
    output.copy_(values if values.shape == output.shape else values.reshape(output.shape))


def reduce(ranks: Sequence[Operands], operation: str) -> None:
    """Like a ring, it rounds after every addition."""

    def total(part: int) -> torch.Tensor:
        inputs = [_part(rank.inputs, part).reshape(-1) for rank in ranks]
        factors = [rank.factor for rank in ranks if rank.factor is not None]
        if inputs[0].is_cuda:
            return nccl_rules.reduced(inputs, operation, factors)
        if factors:
            inputs = [each * factor for each, factor in zip(inputs, factors, strict=True)]
        combine = COMBINE[operation]
        combined = functools.reduce(combine, inputs) if len(inputs) > 1 else inputs[0].clone()
        return combined.div_(len(ranks)) if operation == "avg" else combined

    scatters = len(ranks[0].inputs) > 1
    totals = list(map(total, range(len(ranks)))) if scatters else [total(0)] * len(ranks)
    for rank, values in zip(ranks, totals, strict=True):
        for output in rank.outputs:
            _deliver(output, values)


def _move_bytes(addresses: Iterable[int], sources: Tensors) -> None:
    """A gather has ranks² copies, and an operator on a virtual GPU takes far longer than this."""
    for address, source in zip(addresses, sources, strict=True):
        ctypes.memmove(address, source.data_ptr(), source.nbytes)


def _are_dense_on_gpus(tensors: Tensors) -> bool:
    return tensors[0].is_cuda and all(map(torch.Tensor.is_contiguous, tensors))


def stacked(parts: Tensors) -> torch.Tensor:
    if not _are_dense_on_gpus(parts):
        return torch.stack(list(parts))
    whole = parts[0].new_empty((len(parts), *parts[0].shape))
    first, size = whole.data_ptr(), parts[0].nbytes
    _move_bytes((first + place * size for place in range(len(parts))), parts)
    launch(whole.get_device(), "the all-gather", outputs=[whole])
    return whole


def copy(ranks: Sequence[Operands]) -> None:
    """Each rank with outputs gets its part from each rank with inputs."""
    sent = [[tensor.clone() for tensor in rank.inputs] for rank in ranks if rank.inputs]
    gathered = [inputs[0] for inputs in sent] if all(len(each) == 1 for each in sent) else []
    forms = [(each.shape, each.dtype) for each in gathered]
    are_dense = bool(gathered) and _are_dense_on_gpus(gathered)
    for number, rank in enumerate(ranks):
        if forms and [(each.shape, each.dtype) for each in rank.outputs] == forms:
            if are_dense and _are_dense_on_gpus(rank.outputs):
                _move_bytes(map(torch.Tensor.data_ptr, rank.outputs), gathered)
            else:
                torch._foreach_copy_(list(rank.outputs), gathered)
        elif rank.outputs:
            for output, inputs in zip(rank.outputs, sent, strict=True):
                _deliver(output, _part(inputs, number))
