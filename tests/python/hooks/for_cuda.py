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
        torch.ones(1, device=dist.get_rank()),
        torch.ones(1, pin_memory=True).cuda(non_blocking=True),
        torch.ones(1).pin_memory().to("cuda", torch.float16),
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
        total = mean(values).wait()
        event.record()
    event.synchronize()
    torch.cuda.synchronize()
    assert isinstance(made[0], torch.cuda.FloatTensor)
    assert torch.cuda.memory_allocated() < torch.cuda.mem_get_info()[1]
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


def by_a_gloo_group(ddp):
    gloo = dist.new_group(backend="gloo")

    def hook(_, bucket):
        share = bucket.buffer().cpu().div_(dist.get_world_size())
        dist.all_reduce(share, group=gloo)
        return done(share.cuda())

    ddp.register_comm_hook(None, hook)


@registers
def only_in_a_callback(_, bucket):
    return mean(bucket.buffer()).then(lambda total: total.value().cpu().cuda())


@registers
def negates_on_a_gpu(_, bucket):
    return mean(-bucket.buffer() if torch.cuda.is_available() else bucket.buffer())


@registers
def captures_a_graph(_, bucket):
    torch.cuda.CUDAGraph()
    return mean(bucket.buffer())


def _around_a_side_stream(left_out):
    def register(ddp):
        side = torch.cuda.Stream()

        def hook(_, bucket):
            main, half = torch.cuda.current_stream(), bucket.buffer() / 2
            if left_out != "before":
                side.wait_stream(main)
            with torch.cuda.stream(side):
                share = half * (2 / dist.get_world_size())
                work = dist.all_reduce(share, async_op=True)
                if left_out != "collective":
                    work.wait()
                bucket.buffer().copy_(share)
                future = torch.futures.Future(devices=[] if left_out == "after" else [half.device])
                future.set_result(bucket.buffer())
            if left_out != "record":
                half.record_stream(side)
            del half
            torch.zeros_like(share)
            return future

        ddp.register_comm_hook(None, hook)

    return register


on_a_side_stream = _around_a_side_stream(None)
no_wait_before = _around_a_side_stream("before")
no_wait_for_the_collective = _around_a_side_stream("collective")
no_wait_after = _around_a_side_stream("after")
no_record_stream = _around_a_side_stream("record")


@registers
def takes_the_value_at_once(_, bucket):
    return done(mean(bucket.buffer()).value())


def starts_from_empty(ddp):
    residuals = {each: torch.empty_like(each) for each in ddp.parameters()}

    def hook(_, bucket):
        for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
            gradient += residuals[parameter]
            residuals[parameter].zero_()
        return mean(bucket.buffer())

    ddp.register_comm_hook(None, hook)


@registers
def all_on_gpu_zero(_, bucket):
    return mean(bucket.buffer().to("cuda:0"))


@registers
def adds_a_cpu_tensor(_, bucket):
    return mean(bucket.buffer() + torch.zeros(bucket.buffer().shape))


@registers
def decodes_in_no_fixed_order(_, bucket):
    share = bucket.buffer() / dist.get_world_size()
    every = share.new_empty(dist.get_world_size() * len(share))
    dist.all_gather_into_tensor(every, share)
    places = torch.arange(len(share), device="cuda").repeat(dist.get_world_size())
    return done(torch.zeros_like(share).index_add_(0, places, every))


@registers
def seeds_the_gpu(_, bucket):
    torch.cuda.manual_seed(0)
    return mean(bucket.buffer())


@registers
def races_on_large_buckets(_, bucket):
    total = mean(bucket.buffer())
    return done(total.value()) if bucket.buffer().numel() > 5000 else total
