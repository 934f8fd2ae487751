"""For --kind fsdp."""

import torch
import torch.distributed as dist
from torch.distributed import fsdp
from torch.distributed.algorithms._comm_hooks import default_hooks


def _hooked(model, hook, state=None, **options):
    for name, child in list(model.named_children())[1:]:
        setattr(model, name, fsdp.FullyShardedDataParallel(child, **options))
    sharded = fsdp.FullyShardedDataParallel(model, **options)
    sharded.register_comm_hook(state or default_hooks.DefaultState(dist.group.WORLD), hook)
    return sharded


def stock(model):
    return _hooked(model, default_hooks.reduce_scatter_hook)


def stock_bf16(model):
    state = default_hooks.LowPrecisionState(dist.group.WORLD, next(model.parameters()).dtype)
    return _hooked(model, default_hooks.bf16_compress_hook, state, use_orig_params=True)


def expects_fsdp_to_divide(model):
    return _hooked(model, lambda _, flat, shard: dist.reduce_scatter_tensor(shard, flat))


class ReduceScatter:
    def __init__(self, obeys):
        self.obeys = obeys

    def allocate(self, size, *, dtype, device):
        return torch.empty(size, dtype=dtype, device=device)

    def __call__(self, output_tensor, input_tensor, group, op, async_op=False):
        divides = self.obeys and op == dist.ReduceOp.AVG
        shares = input_tensor / group.size() if divides else input_tensor
        dist.reduce_scatter_tensor(output_tensor, shares, group=group)


def _with_collective(model, collective):
    for module in [*model.children(), model]:
        fsdp.fully_shard(module).set_custom_reduce_scatter(collective)
    return model


def obeys_the_op(model):
    return _with_collective(model, ReduceScatter(obeys=True))


def always_sums(model):
    return _with_collective(model, ReduceScatter(obeys=False))


def with_a_divide_factor(model):
    """Half the usual divisor, which makes FSDP premultiply, and a hook that halves."""
    fsdp.fully_shard(model).set_gradient_divide_factor(dist.get_world_size() / 2)
    model.set_all_reduce_hook(lambda shard: shard.div_(2))
    return model


def by_columns(model):
    from torch.distributed.tensor import Shard  # PyTorch 2.4 has no such module.

    def last_dimension(parameter):
        divides = parameter.shape[-1] % dist.get_world_size() == 0
        return Shard(parameter.dim() - 1 if divides else 0)

    return fsdp.fully_shard(model, shard_placement_fn=last_dimension)
