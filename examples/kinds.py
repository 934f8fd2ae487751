"""One small compressor for each `--kind` other than a hook."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel


def codec() -> tuple[Callable[..., Any], Callable[..., Any]]:
    def compress(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x.sign().to(torch.int8), x.abs().mean()

    return compress, lambda signs, scale: signs * scale


def reducer(model: torch.nn.Module) -> Callable[[], None]:
    def reduce() -> None:
        for parameter in model.parameters():
            share = (parameter.grad / dist.get_world_size()).bfloat16()
            dist.all_reduce(share)
            parameter.grad.copy_(share)

    return reduce


def optimizer(model: torch.nn.Module) -> torch.optim.Optimizer:
    from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
    from torch.distributed.optim import PostLocalSGDOptimizer

    local = torch.optim.SGD(model.parameters(), lr=0.1)
    return PostLocalSGDOptimizer(local, PeriodicModelAverager(period=2))


def fsdp(model: torch.nn.Module) -> torch.nn.Module:
    def hook(ranks: int, flat: torch.Tensor, shard: torch.Tensor | None = None) -> None:
        shard = flat if shard is None else shard  # On one rank, FSDP does not shard.
        total = torch.empty_like(shard, dtype=torch.bfloat16)
        dist.reduce_scatter_tensor(total, (flat / ranks).bfloat16())
        shard.copy_(total)

    sharded = FullyShardedDataParallel(model)
    sharded.register_comm_hook(dist.get_world_size(), hook)
    return sharded
