"""NCCL's rules. Each program runs on every rank."""

import runpy

import gradrig
import pytest
import torch
import torch.distributed as dist
from conftest import ROOT
from ranks import failure_of, findings_of

Op = dist.ReduceOp


def ones(*shape, dtype=None):
    return torch.ones(shape or 4, dtype=dtype, device="cuda")


def reduced(values, op, dtype=torch.float32):
    """Of this rank's own value."""
    tensor = torch.tensor([values[dist.get_rank()]], device="cuda").to(dtype)
    dist.all_reduce(tensor, op)
    return tensor.float().item()


def test_it_computes_as_nccl_does():
    def program():
        assert reduced([1, torch.nan, 3], Op.MAX) == 3
        assert reduced([60_000.0] * 3, Op.AVG, torch.float16) == pytest.approx(60_000, 2e-3)
        assert reduced([0, 0, 191], Op.AVG, torch.bfloat16) == 63.75  # 1/3 is rounded up.
        assert reduced([256, 1, 1], Op.SUM, torch.bfloat16) == 256
        assert reduced([-1, -2, -2], Op.AVG, torch.int32) == -1
        assert reduced([256.0] * 3, Op.SUM, torch.float8_e4m3fn) == 448
        assert reduced([1, 1, 1], dist._make_nccl_premul_sum(2.0 ** dist.get_rank())) == 7

    assert findings_of(program, 3) == []


def test_it_allows_uneven_parts_and_objects():
    def program():
        rank, parts = dist.get_rank(), [ones(1), ones(2)]
        dist.all_gather(parts, ones(rank + 1) * rank)
        share = ones(rank + 1)
        dist.reduce_scatter(share, parts)
        assert share.tolist() == [[0], [2, 2]][rank]
        names = [None, None]
        dist.all_gather_object(names, f"rank {rank}")
        assert names == ["rank 0", "rank 1"]

    assert findings_of(program) == []


def test_a_callback_runs_inside_then_on_a_stream_of_its_own():
    def program():
        seen = []
        future = dist.all_reduce(ones(), async_op=True).get_future()
        future.then(lambda _: seen.append(torch.cuda.current_stream()))
        assert len(seen) == 1
        assert seen[0] != torch.cuda.current_stream()

    assert findings_of(program) == []


def test_it_ignores_tags_and_strides():
    def program():
        values = torch.arange(4.0, device="cuda").view(2, 2)
        if dist.get_rank() == 0:
            dist.send(values.T, 1, tag=1)
        else:
            dist.recv(values.zero_(), 0, tag=2)
            assert values.tolist() == [[0, 1], [2, 3]]

    assert findings_of(program) == []


def sends_before_it_receives():
    other = 1 - dist.get_rank()
    for work in [dist.isend(ones(), other), dist.irecv(ones(), other)]:
        work.wait()


def uses_two_groups_in_its_own_order():
    groups = [dist.new_group(), dist.new_group()][:: 1 - 2 * dist.get_rank()]
    for work in [dist.all_reduce(ones(), group=each, async_op=True) for each in groups]:
        work.wait()


def gives_gloo_a_download_too_early():
    dist.all_reduce(ones().to("cpu", non_blocking=True), group=dist.new_group(backend="gloo"))


def frees_after_waiting_on_another_stream():
    values, side = ones(), torch.cuda.Stream()
    work = dist.all_reduce(values, async_op=True)
    with torch.cuda.stream(side):
        work.wait()
    del values, work
    ones()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda: dist.all_reduce(ones(dtype=torch.int16)), "NCCL has no int16"),
        (lambda: dist.all_reduce(ones(dtype=torch.uint8), Op.BOR), "no ReduceOp.BOR"),
        (lambda: dist.all_reduce(ones(dtype=torch.bool), Op.AVG), "no ReduceOp.AVG of bool"),
        (lambda: dist.all_reduce(ones(2, 3).T), "must be contiguous"),
        (lambda: dist.all_gather_into_tensor(ones(16)[::2], ones()), "must be contiguous"),
        (lambda: dist.all_gather_coalesced([[ones()]] * 2, [ones()]), "no all_gather_coalesced"),
        (lambda: dist.send(ones()[::2], 1 - dist.get_rank()), "non-overlapping and dense"),
        (lambda: dist.all_to_all_single(*[ones()] * 2), "input and output overlap"),
        (lambda: dist.all_gather_into_tensor(whole := ones(), whole[:2]), "output overlap"),
        (gives_gloo_a_download_too_early, "the host uses pinned memory"),
        (sends_before_it_receives, "deadlock"),
        (uses_two_groups_in_its_own_order, "deadlock"),
        (frees_after_waiting_on_another_stream, "can be reused"),
    ],
)
def test_it_fails(program, message):
    assert message in failure_of(program)["message"]


def test_a_collective_that_is_never_awaited_keeps_its_memory():
    def program():
        dist.all_reduce(ones(), async_op=True)
        ones()

    assert findings_of(program) == []


def test_a_maximum_of_scales_loses_one_ranks_nan():
    def hook(_, bucket):
        values = bucket.buffer()
        peak = values.abs().max().clamp(min=1e-3).reshape(1)
        dist.all_reduce(peak, Op.MAX)
        levels = (values / peak * 100).nan_to_num(0).round()
        work = dist.all_reduce(levels, Op.AVG, async_op=True)
        return work.get_future().then(lambda _: levels * peak / 100)

    flags = {"only": "overflow", "nan_at": "1/1", "ranks": 2, "cases": 2}
    with pytest.raises(gradrig.CheckError, match="fail: overflow"):
        gradrig.check(lambda ddp: ddp.register_comm_hook(None, hook), "overflow-safe", **flags)


RACES = runpy.run_path(str(ROOT / "bench/races.py"))["PROGRAMS"]


@pytest.mark.parametrize("kind", RACES)
def test_each_program_for_real_gpus_has_the_finding_that_it_is_to_show(kind):
    assert findings_of(lambda: RACES[kind](True), 1) == []
    assert [each.code for each in findings_of(lambda: RACES[kind](False), 1)] == [kind]
