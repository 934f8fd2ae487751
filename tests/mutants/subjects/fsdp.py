"""Sound FSDP hooks to mutate."""

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel


def bfloat16_shards(model):
    def hook(_, flat, shard=None):
        shard = flat if shard is None else shard  # One rank has no shards.
        sent = (flat.double() / dist.get_world_size()).to(torch.bfloat16)
        total = sent.new_zeros(shard.shape)
        dist.reduce_scatter_tensor(total, sent)
        shard.copy_(total)

    sharded = FullyShardedDataParallel(model)
    sharded.register_comm_hook(None, hook)
    return sharded


def int8_shards(model):
    def hook(_, flat, shard=None):
        ranks = dist.get_world_size()
        rows = flat.double().view(ranks, -1)
        steps = (rows.abs().amax(1, keepdim=True) / 127).clamp_min(1e-300)
        codes = (rows / steps).round().to(torch.int8)
        their_codes, their_steps = torch.zeros_like(codes), torch.zeros_like(steps)
        dist.all_to_all_single(their_codes, codes)
        dist.all_to_all_single(their_steps, steps)
        mean = (their_codes * their_steps).sum(0) / ranks
        (flat if shard is None else shard).copy_(mean)

    sharded = FullyShardedDataParallel(model)
    sharded.register_comm_hook(None, hook)
    return sharded
