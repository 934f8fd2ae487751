"""The overlapped schedule refuses what real gloo refuses, and its futures hold what gloo's do."""

import json
import os
from pathlib import Path

import gradrig
import pytest
import torch
import torch.distributed as dist
from conftest import confirmed, failures, passes, target
from torch import ones
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

MEAN = {"expect": "lossless", "only": "exactness,shapes,collectives", "ranks": 2, "cases": 2}


def calls(rank):
    """Each function with its arguments, on one of two ranks."""
    for whole, part in [
        ((6,), (3,)),
        ((4, 3), (2, 3)),
        ((2, 3), (3,)),
        ((12,), (2, 3)),
        ((2,), ()),
    ]:
        yield dist.all_gather_into_tensor, ones(whole), ones(part)
        if part:
            yield dist.reduce_scatter_tensor, ones(part), ones(whole)
    yield dist.all_gather, [ones(3), ones(3)], ones(3)
    yield dist.all_gather, [ones(1, 3), ones(1, 3)], ones(3)
    yield dist.all_gather, [ones(1), ones(2)], ones(rank + 1)
    yield dist.all_gather_coalesced, [[ones(3), ones(2)], [ones(3), ones(2)]], [ones(3), ones(2)]
    yield dist.reduce_scatter, ones(rank + 1), [ones(1), ones(2)]
    yield dist.all_to_all, [ones(3), ones(3)], [ones(3), ones(3)]
    yield dist.all_to_all, [ones(rank + 1), ones(rank + 1)], [ones(1), ones(2)]
    yield dist.all_to_all_single, ones(4), ones(4)
    yield dist.all_to_all_single, ones(3, 2), ones(3, 2)
    yield dist.all_to_all_single, ones(2 * rank + 2), ones(3), [rank + 1] * 2, [1, 2]
    yield dist.broadcast, ones(3), 0
    yield dist.reduce, ones(3), 0
    yield dist.gather, ones(3), [ones(3), ones(3)] if rank == 0 else None, 0
    yield dist.scatter, ones(3), [ones(3), ones(3)] if rank == 0 else None, 0
    for dtype in (torch.bfloat16, torch.int8, torch.int16, torch.bool, torch.float8_e4m3fn):
        yield dist.all_gather_into_tensor, ones(6, dtype=dtype), ones(3, dtype=dtype)


def shapes_in(value):
    return list(value.shape) if torch.is_tensor(value) else list(map(shapes_in, value))


def outcome(function, *arguments):
    try:
        work = function(*arguments, async_op=True)
        work.wait()
    except RuntimeError:
        return "refused"
    try:
        return shapes_in((work.get_future() if isinstance(work, dist.Work) else work).value())
    except RuntimeError:
        return "no future"


def save_outcomes(path):
    seen = [[call[0].__name__, outcome(*call)] for call in calls(dist.get_rank())]
    if dist.get_rank() == 0:
        Path(path).write_text(json.dumps(seen))


def on_gloo(rank, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    save_outcomes(f"{folder}/real.json")
    dist.destroy_process_group()


@pytest.mark.skipif(torch.__version__ < "2.14", reason="the rules are those of today's gloo")
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_each_call_ends_as_on_real_gloo(tmp_path):
    def hook(_, bucket):
        save_outcomes(tmp_path / "simulated.json")
        return allreduce_hook(None, bucket)

    torch.multiprocessing.spawn(on_gloo, (str(tmp_path),), nprocs=2)
    flags = {"only": "shapes", "ranks": 2, "cases": 1, "schedule": "overlapped"}
    gradrig.check(lambda ddp: ddp.register_comm_hook(None, hook), **flags)
    real, simulated = (
        json.loads(Path(name).read_text()) for name in ("real.json", "simulated.json")
    )
    assert simulated == real


def test_a_hook_that_reads_nccls_future_fails_on_gloo():
    assert passes("exchanges:gathers_as_on_nccl", schedule="ordered", **MEAN)
    row = failures("exchanges:gathers_as_on_nccl", schedule="overlapped", **MEAN)["exactness"]
    assert confirmed(row)


@pytest.mark.parametrize("hook", ["uneven_lengths", "uneven_shapes"])
def test_an_uneven_gather_fails_only_where_gloo_is_asked_for(hook):
    report = gradrig.check(target(f"exchanges:{hook}"), device="cpu", **MEAN | {"cases": 12})
    assert "gloo's all-gather needs one shape" in report["refusals"][0]
    row = failures(f"exchanges:{hook}", schedule="overlapped", **MEAN)["shapes"]
    assert "exchanges.py" in row["failure"]["details"][0]


def test_what_nccl_refuses_too_always_fails():
    row = failures("exchanges:counts_in_int16", only="shapes", cases=1, device="cpu")["shapes"]
    assert "neither gloo nor NCCL has int16" in row["failure"]["message"]
