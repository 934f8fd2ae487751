"""The same mean, or a cast of it, through different collectives."""

import torch
import torch.distributed as dist
from common import done, mean, registers


def _two_stages(splits):
    def hook(_, bucket):
        ranks, flat = dist.get_world_size(), bucket.buffer()
        sent = torch.nn.functional.pad(flat / ranks, (0, -flat.numel() % ranks))
        received = torch.empty_like(sent)
        sizes = [sent.numel() // ranks] * ranks if splits else None
        dist.all_to_all_single(received, sent, sizes, sizes)
        dist.all_gather_into_tensor(sent, received.view(ranks, sent.numel() // ranks).sum(0))
        return done(sent[: flat.numel()])

    return registers(hook)


two_stages = _two_stages(splits=False)
two_stages_with_splits = _two_stages(splits=True)


def _gathered(dtype, rows_of):
    def hook(_, bucket):
        ranks, flat = dist.get_world_size(), bucket.buffer()
        whole = flat.new_empty(ranks * flat.numel(), dtype=dtype)
        work = dist.all_gather_into_tensor(whole, flat.to(dtype), async_op=True)

        def average(future):
            rows = rows_of(future, whole).view(-1, flat.numel())
            return flat.copy_(rows.double().mean(0))

        return work.get_future().then(average)

    return registers(hook)


gathers_bfloat16 = _gathered(torch.bfloat16, lambda _, whole: whole)
gathers_as_on_nccl = _gathered(torch.float64, lambda future, _: future.value()[0])


def _beside_the_mean(shape_of):
    def hook(_, bucket):
        new = bucket.buffer().float()
        parts = [new.new_zeros(shape_of(rank)) for rank in range(dist.get_world_size())]
        dist.all_gather(parts, new.new_ones(shape_of(dist.get_rank())))
        assert all(part.all() for part in parts)
        return mean(bucket.buffer())

    return registers(hook)


uneven_lengths = _beside_the_mean(lambda rank: (rank + 1,))
uneven_shapes = _beside_the_mean(lambda rank: (2, 3) if rank % 2 else (3, 2))


@registers
def sums(_, bucket):
    return mean(bucket.buffer() * dist.get_world_size())


def _on_multiples_of_four(factor):
    def hook(_, bucket):
        nodes = bucket.buffer().new_ones(dist.get_world_size()).view(-1, 4)
        return mean(bucket.buffer() * factor(nodes))

    return registers(hook)


needs_four_ranks = _on_multiples_of_four(lambda _: 1)
needs_four_ranks_and_sums_the_nodes = _on_multiples_of_four(len)


def _on_only(ranks, divisor, compress=torch.clone):
    def register(ddp):
        assert dist.get_world_size() == ranks
        ddp.register_comm_hook(
            None, lambda _, bucket: mean(compress(bucket.buffer()) * ranks / divisor)
        )

    return register


averages_only_18_ranks = _on_only(18, 18)
sums_only_2_ranks = _on_only(2, 1)
sums_the_signs_of_only_2_ranks = _on_only(2, 1, torch.sign)


@registers
def counts_in_int16(_, bucket):
    dist.all_reduce(bucket.buffer().new_ones(1, dtype=torch.int16))
    return mean(bucket.buffer())
