"""Sound hooks, written in many styles."""

import random

import torch
import torch.distributed as dist
from common import done, keeping, largest, mean, registers, with_feedback

calls = 0


def _at_random(values, step):
    order = torch.randperm(values.numel(), generator=torch.Generator().manual_seed(step))
    order = order.to(values.device)
    return keeping(values, order[: max(1, values.numel() // 4)])


def _scaled_signs(values, _step):
    return values.abs().mean() * torch.where(values < 0, -1, 1)


topk = with_feedback(largest)
late_topk = with_feedback(largest, start=10)
randomk = with_feedback(_at_random)
threshold = with_feedback(lambda values, _: values * (values.abs() >= 0.5))
scaled_signs = with_feedback(_scaled_signs)


@registers
def vote(_, bucket):
    return mean(torch.sign(bucket.buffer())).then(lambda votes: votes.value().sign())


@registers
def random_rounding(_, bucket):
    values = bucket.buffer()
    return mean(
        (values.double() + torch.rand(values.shape, device=values.device)).floor().to(values.dtype)
    )


@registers
def scaled_at_random(_, bucket):
    values = bucket.buffer()
    return mean(values * (torch.rand(values.shape, device=values.device) < 0.125) * 8)


@registers
def min_max(_, bucket):
    values = bucket.buffer()
    low, step = values.min(), values.max() - values.min()
    return mean(((values - low) / step.clamp_min(1e-30)).round() * step + low)


@registers
def saturating_integers(_, bucket):
    most = 127 // dist.get_world_size()
    return mean((bucket.buffer() * 64).round().clamp(-most, most) / 64)


@registers
def globals_and_generators(_, bucket):
    """Right only if each rank has its own globals and its own generators."""
    global calls
    calls += 1
    kept = random.getstate()
    with torch.random.fork_rng(devices=[]):
        random.seed(calls)
        torch.manual_seed(calls)
        dist.barrier()
        scale = 2 ** (random.randrange(2) + int(torch.randint(2, ())))
    random.setstate(kept)
    return mean(bucket.buffer() / scale).then(lambda total: total.value() * scale)


@registers
def other_collectives(_, bucket):
    ranks, size = dist.get_world_size(), bucket.buffer().numel()
    padded = torch.nn.functional.pad(bucket.buffer() / ranks, (0, -size % ranks))
    there, back = torch.empty_like(padded), torch.empty_like(padded)
    dist.all_to_all_single(there, padded)
    dist.all_to_all_single(back, there)
    part = padded.new_empty(padded.numel() // ranks)
    dist.reduce_scatter(part, list(back.view(ranks, part.numel())))
    parts = [torch.empty_like(part) for _ in range(ranks)]
    dist.gather(part, parts if dist.get_rank() == 0 else None)
    objects = [None] * ranks
    dist.all_gather_object(objects, dist.get_rank())
    assert objects == list(range(ranks))
    whole = torch.cat(parts)
    dist.broadcast(whole, 0)
    return done(whole[:size])


def chained_buckets(ddp):
    """Two all-reduces a bucket, kept in order by chaining each bucket on the one before."""
    latest = [done(None)]

    def hook(_, bucket):
        result = torch.futures.Future()

        def second(first):
            mean(first.value()).then(lambda again: result.set_result(again.value()))

        earlier, latest[0] = latest[0], result
        earlier.then(lambda _: mean(bucket.buffer()).then(second))
        return result

    ddp.register_comm_hook(None, hook)
