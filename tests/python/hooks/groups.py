"""The mean, by the rest of `torch.distributed`."""

import os

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from common import done, registers
from torch.distributed.device_mesh import init_device_mesh

WORLD_SIZE = int(os.environ["WORLD_SIZE"])
RANK = int(os.environ["RANK"])


def _in_two_levels(groups, divisor=lambda: WORLD_SIZE):
    def register(ddp):
        near, far = groups(2 - WORLD_SIZE % 2)

        def hook(_, bucket):
            values = bucket.buffer().div_(divisor())
            dist.all_reduce(values, group=near)
            work = dist.all_reduce(values, group=far, async_op=True)
            work.wait()
            return work.get_future().then(lambda total: total.value()[0])

        ddp.register_comm_hook(None, hook)

    return register


def _rows_and_columns(width):
    columns = [list(range(first, WORLD_SIZE, width)) for first in range(width)]
    return dist.new_subgroups(width)[0], dist.new_subgroups_by_enumeration(columns)[0]


def _mesh(width):
    mesh = init_device_mesh("cpu", (WORLD_SIZE // width, width), mesh_dim_names=("far", "near"))
    return mesh.get_group("near"), mesh["far"].get_group()


def _only_its_own(_width):
    return dist.new_group([RANK]), None


two_levels = _in_two_levels(_rows_and_columns)
two_levels_by_mesh = _in_two_levels(_mesh)
two_levels_divided_by_the_nodes = _in_two_levels(_rows_and_columns, lambda: (WORLD_SIZE + 1) // 2)
creates_only_its_own_group = _in_two_levels(_only_its_own)


def _ring(exchange):
    def hook(_, bucket):
        parts = {RANK: bucket.buffer()}
        for hop in range(1, WORLD_SIZE):
            arrival = parts[(RANK - hop) % WORLD_SIZE] = torch.empty_like(bucket.buffer())
            passing = parts[(RANK - hop + 1) % WORLD_SIZE]
            exchange(passing, (RANK + 1) % WORLD_SIZE, arrival, (RANK - 1) % WORLD_SIZE)
        total = sum(parts[rank].double() / WORLD_SIZE for rank in range(WORLD_SIZE))
        return done(bucket.buffer().copy_(total))

    return registers(hook)


def _in_a_batch(sent, to, arrival, source):
    operations = [dist.P2POp(dist.isend, sent, to), dist.P2POp(dist.irecv, arrival, source)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()


def _by_two_tags(sent, to, arrival, source):
    """The first send is received last, after a barrier."""
    late = dist.isend(sent, to, tag=1)
    early = dist.isend(-sent, to, tag=2)
    dist.recv(arrival, source, tag=2)
    early.wait()
    dist.barrier()
    dist.recv(arrival, source, tag=1)
    late.wait()


def _sending_first(sent, to, arrival, source):
    dist.send(sent, to)
    dist.recv(arrival, source)


ring_in_batches = _ring(_in_a_batch)
ring_by_two_tags = _ring(_by_two_tags)
ring_that_sends_first = _ring(_sending_first)
ring_that_loses_the_sign = _ring(lambda sent, *rest: _by_two_tags(sent.abs(), *rest))


def _coalesced(divisor):
    def hook(_, bucket):
        bucket.buffer().div_(divisor)
        future = dist.all_reduce_coalesced(bucket.gradients(), async_op=True)
        return future.then(lambda _: bucket.buffer())

    return registers(hook)


coalesced = _coalesced(WORLD_SIZE)
coalesced_sum = _coalesced(1)


@registers
def under_a_coalescing_manager(_, bucket):
    with dist._coalescing_manager(async_ops=True) as works:
        for gradient in bucket.gradients():
            dist.all_reduce(gradient.div_(WORLD_SIZE))
    works.wait()
    return done(bucket.buffer())


def _functional(divisor):
    def hook(_, bucket):
        group, size = dist.group.WORLD, bucket.buffer().numel()
        padded = torch.nn.functional.pad(bucket.buffer() / divisor, (0, -size % WORLD_SIZE))
        for _there_and_back in range(2):
            padded = functional.all_to_all_single(padded, None, None, group)
        part = functional.reduce_scatter_tensor(padded, "sum", 0, group)
        whole = functional.all_gather_tensor(part, 0, group)
        return done(bucket.buffer().copy_(functional.all_reduce(whole, "max", group)[:size]))

    return registers(hook)


by_functional_collectives = _functional(WORLD_SIZE)
functional_sum = _functional(1)


def second_group_in_callbacks(ddp):
    """It would deadlock on one group, whose workers all wait."""
    other = dist.new_group()
    latest = [done(None)]

    def hook(_, bucket):
        def second(_):
            earlier.wait()
            dist.all_reduce(bucket.buffer().div_(WORLD_SIZE), group=other)
            return bucket.buffer()

        earlier = latest[0]
        latest[0] = dist.all_reduce(torch.zeros(1), async_op=True).get_future().then(second)
        return latest[0]

    ddp.register_comm_hook(None, hook)
