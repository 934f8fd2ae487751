"""Hooks that name CUDA."""

import numpy as np
import torch
import torch.distributed as dist
from common import done, mean, registers


@registers
def every_idiom(_, bucket):
    values = bucket.buffer()
    assert values.is_cuda
    assert dist.get_backend() == "nccl"
    assert values.device == torch.device("cuda", torch.cuda.current_device())
    assert torch.device(type="cuda", index=dist.get_rank()) == torch.cuda.current_stream().device
    assert values.get_device() == dist.get_rank() < torch.cuda.device_count()
    assert not torch.zeros(1).is_cuda
    assert not (values.cpu() * 2).is_cuda
    assert not torch.from_numpy(np.zeros(1)).is_cuda
    generator = torch.Generator(device="cuda").manual_seed(0)
    made = [
        torch.rand(1, device="cuda", generator=generator),
        torch.tensor([1.0], device=values.device),
        torch.ones(1, device=0),
        torch.ones(1, pin_memory=True).cuda(non_blocking=True),
        torch.ones(1).pin_memory().to("cuda:0", torch.float16),
        torch.ones(1).to(device=torch.device("cuda")),
        torch.ones(1).to(values),
        torch.ones(1).type("torch.cuda.HalfTensor"),
        torch.cuda.FloatTensor([1]),
        torch.zeros_like(values),
    ]
    assert [each.is_cuda for each in made] == [True] * len(made)
    stream, event = torch.cuda.Stream(), torch.cuda.Event(enable_timing=True)
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(values.device), torch.cuda.stream(stream):
        values.record_stream(stream)
        total = mean(values).value()
        event.record()
    event.synchronize()
    torch.cuda.synchronize()
    future = torch.futures.Future(devices=[values.device])
    future.set_result(total)
    return future


@registers
def moves_what_is_there_already(_, bucket):
    dist.all_reduce(bucket.buffer().cuda().div_(dist.get_world_size()))
    return done(bucket.buffer())


@registers
def reduces_a_copy(_, bucket):
    torch.cuda.synchronize()
    dist.all_reduce(bucket.buffer().cpu().div_(dist.get_world_size()))
    return done(bucket.buffer())


@registers
def only_in_a_callback(_, bucket):
    return mean(bucket.buffer()).then(lambda total: total.value().cpu().cuda())


@registers
def can_do_without(_, bucket):
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return mean(bucket.buffer())


@registers
def captures_a_graph(_, bucket):
    torch.cuda.CUDAGraph()
    return mean(bucket.buffer())
