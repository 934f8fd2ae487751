"""Code for CUDA whose counterexamples commit 28e13f1 saved. Each fails on one draw alone."""

import torch
import torch.distributed as dist


def adding_the_rank_on(ddp, draw):
    def hook(_, bucket):
        flat = bucket.buffer().div_(dist.get_world_size())
        dist.all_reduce(flat)
        done = torch.futures.Future()
        # The first draw of the CPU's generator with seed 7.
        done.set_result(flat + dist.get_rank() * (round(draw().item() * 1e4) == 5349))
        return done

    ddp.register_comm_hook(None, hook)


def with_own_generator(ddp):
    def draw():
        generator = torch.Generator(device="cuda").manual_seed(7)
        return torch.rand((), device="cuda", generator=generator)

    adding_the_rank_on(ddp, draw)


def with_seeded_default(ddp):
    def draw():
        torch.cuda.manual_seed(7)
        return torch.rand((), device="cuda")

    adding_the_rank_on(ddp, draw)
