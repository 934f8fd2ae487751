"""What each collective does to the ranks' tensors, once their calls have been matched."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from gradrig._device.gpu import move_bytes
from gradrig._tensors import is_fp8

Tensors = Sequence[torch.Tensor]
Combine = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

COMBINE: dict[str, Combine] = {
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
# NCCL's max and min ignore NaN.
_COMBINE_OF_NCCL = COMBINE | {"max": torch.fmax, "min": torch.fmin}


class Operands(NamedTuple):
    """One rank's tensors. Each list holds one tensor for all ranks, one per rank, or none."""

    inputs: Tensors
    outputs: Tensors
    factor: float | None = None
    """The factor of a PREMUL_SUM."""
    stack: torch.Tensor | None = None
    """Receives a stacked copy of all the outputs."""

    @property
    def written(self) -> list[torch.Tensor]:
        return [*self.outputs] if self.stack is None else [*self.outputs, self.stack]


def _part(tensors: Tensors, rank: int) -> torch.Tensor:
    return tensors[rank if len(tensors) > 1 else 0]


def _deliver(output: torch.Tensor, values: torch.Tensor) -> None:
    if output.numel() != values.numel() or output.dtype != values.dtype:
        raise ValueError(
            f"{values.numel()} {values.dtype} values are sent to an output of "
            f"{output.numel()} {output.dtype}"
        )
    output.copy_(values if values.shape == output.shape else values.reshape(output.shape))


def _as_on_gloo(inputs: list[torch.Tensor], operation: str, factors: list[float]) -> torch.Tensor:
    if factors:
        inputs = [each * factor for each, factor in zip(inputs, factors, strict=True)]
    total = functools.reduce(COMBINE[operation], inputs) if len(inputs) > 1 else inputs[0].clone()
    return total.div_(len(inputs)) if operation == "avg" else total


def _as_on_nccl(inputs: list[torch.Tensor], operation: str, factors: list[float]) -> torch.Tensor:
    """Reduces as NCCL does. A floating-point mean first multiplies by a rounded 1/W."""
    dtype = inputs[0].dtype

    def rounded(values: torch.Tensor) -> torch.Tensor:
        if not is_fp8(dtype):
            return values
        return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype).float()

    terms = [each.float() for each in inputs] if is_fp8(dtype) else inputs
    if operation == "avg" and dtype.is_floating_point:
        factors = [1 / len(inputs)] * len(inputs)
    if factors:
        exact = torch.tensor(factors, dtype=torch.float64, device="cpu").to(dtype).tolist()
        terms = [rounded(each * factor) for each, factor in zip(terms, exact, strict=True)]
    total = terms[0].clone() if len(terms) == 1 else terms[0]
    for each in terms[1:]:
        total = rounded(_COMBINE_OF_NCCL[operation](total, each))
    if operation == "avg" and not dtype.is_floating_point:
        return total.div(len(inputs), rounding_mode="trunc")
    return total.to(dtype)


def reduce(ranks: Sequence[Operands], operation: str) -> None:
    """Reduces with a rounding after every addition, like a ring. GPUs use NCCL's arithmetic."""
    receivers = {number: rank.outputs[0] for number, rank in enumerate(ranks) if rank.outputs}
    factors = [rank.factor for rank in ranks if rank.factor is not None]
    scatters = len(ranks[0].inputs) > 1
    totals: dict[int, torch.Tensor] = {}
    for number, output in receivers.items():
        if (part := number * scatters) not in totals:
            inputs = [rank.inputs[part].reshape(-1) for rank in ranks]
            totals[part] = (_as_on_nccl if output.is_cuda else _as_on_gloo)(
                inputs, operation, factors
            )
    for number, output in receivers.items():
        _deliver(output, totals[number * scatters])


def _forms(tensors: Tensors) -> list[tuple[torch.Size, torch.dtype]]:
    return [(each.shape, each.dtype) for each in tensors]


def _gather(rank: Operands, parts: Tensors) -> None:
    """Copies raw bytes if possible, since ranks² operators on a virtual GPU would be slow."""
    if rank.outputs[0].is_cuda and all(map(torch.Tensor.is_contiguous, rank.outputs)):
        move_bytes(rank.outputs, parts)
    else:
        torch._foreach_copy_(list(rank.outputs), list(parts))


def copy(ranks: Sequence[Operands], may_overlap: bool = True) -> None:
    """Each rank with outputs gets its part from each rank with inputs."""
    sent = [rank.inputs for rank in ranks if rank.inputs]
    if may_overlap:
        dense = torch.contiguous_format
        sent = [[each.clone(memory_format=dense) for each in inputs] for inputs in sent]
    gathered = [inputs[0] for inputs in sent] if all(len(each) == 1 for each in sent) else []
    forms = _forms(gathered)
    for number, rank in enumerate(ranks):
        if forms and _forms(rank.outputs) == forms:
            _gather(rank, gathered)
        elif rank.outputs:
            for output, inputs in zip(rank.outputs, sent, strict=True):
                _deliver(output, _part(inputs, number))
        if rank.stack is not None and rank.stack.is_cuda:
            move_bytes([rank.stack], gathered)
        elif rank.stack is not None:
            torch.stack(list(rank.outputs), out=rank.stack)
