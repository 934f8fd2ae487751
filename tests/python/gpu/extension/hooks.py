from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.cpp_extension import load

codec = load("codec", [str(Path(__file__).with_name("codec.cu"))], extra_cuda_cflags=["-O3"])


def registering(quantised, fault):
    def hook(_state, bucket):
        share = bucket.buffer() / dist.get_world_size()
        done = dist.all_reduce(share, async_op=True).get_future()
        return done.then(lambda future: quantised(future.value()[0], fault))

    return lambda ddp: ddp.register_comm_hook(None, hook)


right = registering(torch.ops.gradrig_codec.quantised, "")
stream = registering(codec.quantised, "stream")
overrun = registering(codec.quantised, "overrun")
graph = registering(codec.quantised, "graph")
