"""Each `right` must pass. Each `wrong` must fail with the words of its docstring, split at ";"."""

import concurrent.futures
import os
import time

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh


def full(value, size=4):
    return torch.full((size,), float(value), device="cuda")


def right_values_of_each_collective(rank):
    dist.all_reduce(total := full(rank + 1))
    dist.all_reduce(mean := full(rank), dist.ReduceOp.AVG)
    dist.broadcast(second := full(rank), 1)
    dist.reduce(most := full(rank), 0, dist.ReduceOp.MAX)
    assert [each[0].item() for each in (total, mean, second, most)] == [3, 0.5, 1, 1]
    dist.all_gather(parts := [full(9, 1), full(9, 2)], full(rank, rank + 1))
    assert torch.cat(parts).tolist() == [0, 1, 1]
    work = dist.all_gather([full(9, 1), full(9, 1)], full(rank, 1), async_op=True)
    assert work.get_future().wait()[0].tolist() == [[0], [1]]
    dist.reduce_scatter(own := full(9, 1), [full(rank, 1), full(10 * rank, 1)])
    assert own.item() == (1, 10)[rank]
    dist.group.WORLD.reduce_scatter([own], [[torch.arange(2.0, device="cuda")]]).wait()
    assert own.item() == 2 * rank
    sent = torch.arange(3.0, device="cuda") + 10 * rank
    dist.all_to_all_single(got := full(9, 2 + 2 * rank), sent, [rank + 1] * 2, [1, 2])
    assert got.tolist() == ([0, 10], [1, 2, 11, 12])[rank]
    dist.scatter(own, None if rank else [full(5, 1), full(6, 1)])
    dist.gather(own, parts := None if rank else [full(0, 1), full(0, 1)])
    assert rank or torch.cat(parts).tolist() == [5, 6]
    dist.all_gather_object(names := [None, None], f"rank {rank}")
    assert names == ["rank 0", "rank 1"]
    assert functional.all_reduce(full(1), "sum", dist.group.WORLD).tolist() == [2] * 4
    dist.barrier()
    dist.destroy_process_group()


def right_batch_of_sends(rank):
    sent, received, own = full(rank), full(9), full(9)
    calls = [(dist.isend, sent, 1 - rank), (dist.irecv, received, 1 - rank)]
    calls += [(dist.isend, sent, rank), (dist.irecv, own, rank)]
    for work in dist.batch_isend_irecv([dist.P2POp(*each) for each in calls]):
        work.wait()
    assert (received[0].item(), own[0].item()) == (1 - rank, rank)


def right_coalesced_calls(rank):
    tensors = [full(1), full(2, 3)]
    with dist._coalescing_manager(async_ops=True) as manager:
        for each in tensors:
            dist.all_reduce(each)
    manager.wait()
    assert [each[0].item() for each in tensors] == [2, 4]


def right_send_around_a_collective(rank):
    message = full(7 * (1 - rank))
    work = None if rank else dist.isend(message, 1)
    dist.all_reduce(total := full(1))
    dist.recv(message, 0) if rank else work.wait()
    assert (total + message).tolist() == [9] * 4


def right_host_goes_on_after_a_collective(rank):
    on_host = dist.new_group(backend="gloo")
    if rank == 1:
        dist.barrier(on_host)
    dist.all_reduce(total := full(1))
    other = full(3) * 2
    if rank == 0:
        dist.barrier(on_host)
    assert (total + other).tolist() == [8] * 4


def right_poll(rank):
    store = dist.distributed_c10d._get_default_store()
    if rank == 1:
        store.wait(["polled"])
    work = dist.all_reduce(total := full(1), async_op=True)
    if rank == 0:
        assert not work.is_completed()
        store.set("polled", "")
    while not work.is_completed():
        time.sleep(0.01)
    assert total.tolist() == [2] * 4


def right_slow_rank(rank):
    time.sleep(rank)
    dist.barrier()


def right_many_unread_sends(rank):
    for step in range(200):
        dist.broadcast(last := full(step * (1 - rank)), 0)
    assert last[0].item() == 199
    assert len(os.listdir("/proc/self/fd")) < 100


def right_late_values_leave_autograd_alone(rank):
    weight = full(2).requires_grad_()
    dist.all_reduce(total := full(1))
    (weight * total).sum().backward()
    assert weight.grad.tolist() == [2] * 4


def right_ranks_draw_apart(rank):
    dist.all_gather(draws := [full(0), full(0)], torch.rand(4, device="cuda"))
    assert not torch.equal(*draws)


def right_gloo_beside_nccl(rank):
    on_host = dist.new_group(backend="gloo")
    dist.all_reduce(total := full(1), group=on_host)
    assert total.tolist() == [2] * 4


def wrong_sizes(rank):
    """collectives/mismatch; rank 0: all-reduce (sum) of 4 float32, at; rank 1: all-reduce (sum) of
    5 float32; in wrong_sizes: dist.all_reduce(full(1, 4 + rank))"""
    dist.all_reduce(full(1, 4 + rank))


def wrong_kinds(rank):
    """collectives/mismatch; barrier; broadcast from rank 0"""
    dist.barrier() if rank else dist.broadcast(full(1), 0)


def wrong_splits(rank):
    """collectives/mismatch; do not fit together; in wrong_splits"""
    dist.all_to_all_single(full(0), full(1), [2, 2], [1, 3])


def wrong_size_of_recv(rank):
    """collectives/mismatch; send of 4 float32 to rank 1; recv of 3 float32 from rank 0"""
    dist.recv(full(0, 3), 0) if rank else dist.send(full(1), 1)


def wrong_sends_first(rank):
    """collectives/deadlock; rank 0: send of 4 float32 to rank 1; batch_isend_irecv"""
    works = [dist.isend(full(1), 1 - rank), dist.irecv(full(0), 1 - rank)]
    for work in works:
        work.wait()


def wrong_order_of_groups(rank):
    """collectives/deadlock; the ranks wait for each other; in wrong_order_of_groups"""
    groups = [dist.new_group(), dist.new_group()]
    works = [dist.all_reduce(full(1), group=g, async_op=True) for g in groups[:: 1 - 2 * rank]]
    for work in works:
        work.wait()


def wrong_waits_on_two_groups(rank):
    """collectives/deadlock; the ranks wait for each other"""
    groups = [dist.new_group(), dist.new_group()]
    dist.barrier(groups[rank])


def wrong_one_more_call(rank):
    """collectives/deadlock; rank 1: has ended; dist.all_reduce(full(1))"""
    for _ in range(2 - rank):
        dist.all_reduce(full(1))


def wrong_destroys_early(rank):
    """collectives/deadlock; rank 1: has destroyed the group"""
    if rank == 0:
        dist.barrier()
    dist.destroy_process_group()
    time.sleep(rank)


def wrong_gloo_against_nccl(rank):
    """collectives/deadlock; rank 1: waits outside NCCL; in wrong_gloo_against_nccl"""
    on_host = dist.new_group(backend="gloo")
    dist.barrier(on_host if rank else None)


def wrong_same_gpu(rank):
    """collectives/same-gpu; ranks 0, 1: on GPU 0"""
    dist.all_reduce(torch.ones(4, device="cuda:0"))


def wrong_read_before_wait(rank):
    """streams/collective-race; in wrong_read_before_wait: doubled = total * 2"""
    work = dist.all_reduce(total := full(1), async_op=True)
    doubled = total * 2
    work.wait()
    assert doubled is not None


@pytest.mark.parametrize(
    "program", [each for name, each in vars().items() if name.startswith(("right", "wrong"))]
)
def test_on_two_ranks(program, on_ranks):
    on_ranks(program)


def right_mesh(rank):
    mesh = init_device_mesh("cuda", (2, 2), mesh_dim_names=("across", "within"))
    dist.all_reduce(total := full(rank), group=mesh["across"].get_group())
    assert total[0].item() == 2 + 2 * (rank % 2)


@pytest.mark.parametrize("program", [right_mesh])
@pytest.mark.parametrize("is_bound", [False, True])
def test_on_four_ranks(program, is_bound, on_ranks):
    on_ranks(program, 4, is_bound=is_bound)


def on_threads(sizes):
    store = dist.HashStore()

    def as_rank(rank):
        group = dist.ProcessGroupNCCL(store, rank, 2, dist.ProcessGroupNCCL.Options())
        total = torch.ones(sizes[rank], device=f"cuda:{rank}")
        group.allreduce([total], dist.AllreduceOptions()).wait()
        return total.tolist()

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return list(pool.map(as_rank, range(2)))


def right_threads():
    assert on_threads([2, 2]) == [[2, 2]] * 2


def wrong_threads():
    """collectives/mismatch; of 3 float32"""
    on_threads([2, 3])


def wrong_in_the_test_itself():
    """streams/stream-race; in wrong_in_the_test_itself"""
    values = full(1)
    with torch.cuda.stream(torch.cuda.Stream()):
        values.add_(1)


def right_check_inside_a_job():
    import gradrig

    def register(ddp):
        from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook

        ddp.register_comm_hook(None, fp16_compress_hook)

    assert gradrig.check(register, only="dtype", cases=2)["verdict"] == "pass"
    assert full(1).sum().item() == 4


@pytest.mark.parametrize(
    "program",
    [right_threads, wrong_threads, wrong_in_the_test_itself, right_check_inside_a_job],
)
@pytest.mark.parametrize("turn", ["first", "again"])
def test_in_this_process(program, turn):
    program()
