"""A team's own tests, which test_suite.py runs under `sanitize`. Forking ranks keeps them quick."""

import multiprocessing
import os

import pytest
import torch
import torch._dynamo  # DDP would import it anew in each rank.
import torch.distributed as dist
import torch.distributed.fsdp


def _as_rank(program, rank, ranks, file, options):
    os.environ["RANK"] = str(rank)
    torch.cuda.set_device(rank)
    options = {"backend": "nccl"} | options
    if options.pop("is_bound", False):
        options["device_id"] = torch.device("cuda", rank)
    dist.init_process_group(init_method=f"file://{file}", rank=rank, world_size=ranks, **options)
    program(rank)


@pytest.fixture
def on_ranks(tmp_path):
    def run(program, ranks=2, **options):
        fork = multiprocessing.get_context("fork")
        children = [
            fork.Process(target=_as_rank, args=(program, rank, ranks, tmp_path / "store", options))
            for rank in range(ranks)
        ]
        for child in children:
            child.start()
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0] * ranks

    return run
