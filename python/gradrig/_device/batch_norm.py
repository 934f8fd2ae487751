"""The operators of SyncBatchNorm, which PyTorch has only for a GPU. Channels are dimension 1."""

from typing import Any

import torch

Tensor = torch.Tensor


def _wide(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _others(values: Tensor) -> list[int]:
    return [each for each in range(values.dim()) if each != 1]


def _along(values: Tensor, by_channel: Tensor | None, default: float = 0) -> Any:
    return default if by_channel is None else by_channel.view(-1, *[1] * (values.dim() - 2))


def _stats(values: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_wide(values), _others(values), correction=0)
    return mean, (variance + eps).rsqrt()


def _gather_stats_with_counts(
    _values: Tensor,
    means: Tensor,
    inverse_stds: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = _wide(counts).sum()
    shares = counts[:, None] / total
    mean = (shares * means).sum(0)
    variance = (shares * (inverse_stds**-2 - eps + (means - mean) ** 2)).sum(0)
    for running, new in ((running_mean, mean), (running_variance, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(new.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def _elemt(
    values: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    inverse_std: Tensor,
    _eps: float,
) -> Tensor:
    normal = (values - _along(values, mean)) * _along(values, inverse_std)
    result: Tensor = normal * _along(values, weight, 1) + _along(values, bias)
    return result.to(values.dtype)


def _backward_reduce(
    gradient: Tensor,
    values: Tensor,
    mean: Tensor,
    inverse_std: Tensor,
    weight: Tensor | None,
    *_wanted: bool,
) -> tuple[Tensor, ...]:
    total = _wide(gradient).sum(_others(values))
    weighed = (gradient * (values - _along(values, mean))).sum(_others(values))
    dtype = (mean if weight is None else weight).dtype
    return total, weighed, (weighed * inverse_std).to(dtype), total.to(dtype, copy=True)


def _backward_elemt(
    gradient: Tensor,
    values: Tensor,
    mean: Tensor,
    inverse_std: Tensor,
    weight: Tensor | None,
    total: Tensor,
    weighed: Tensor,
    counts: Tensor,
) -> Tensor:
    slope = _along(values, weighed * inverse_std**2 / counts.sum())
    centred = gradient - _along(values, total / counts.sum())
    scale = _along(values, inverse_std) * _along(values, weight, 1)
    result: Tensor = (centred - (values - _along(values, mean)) * slope) * scale
    return result.to(values.dtype)


KERNELS = {
    "batch_norm_stats": _stats,
    "batch_norm_gather_stats_with_counts": _gather_stats_with_counts,
    "batch_norm_elemt": _elemt,
    "batch_norm_backward_reduce": _backward_reduce,
    "batch_norm_backward_elemt": _backward_elemt,
}
