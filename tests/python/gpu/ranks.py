"""Runs a program on every rank, as a reducer."""

from pathlib import Path

import gradrig
import pytest
import torch.distributed as dist
from gradrig._device.gpu import Gpu


def _search(program, ranks):
    Path("model.csv").write_text("name,shape\nweight,2\n")
    flags = {"kind": "reducer", "only": "shapes,collectives,streams,kernels", "model": "model.csv"}
    flags |= {"ranks": ranks, "iterations": 1, "cases": 1, "supports": "float32"}
    gradrig.check(lambda _model: lambda: program(), **flags)


def findings_of(program, ranks=2):
    """Of one run, though a search has many."""
    found = {}

    def once():
        if dist.get_world_size() == ranks and dist.get_rank() not in found:
            program()
            found[dist.get_rank()] = Gpu.running.take_findings()
        dist.barrier()

    _search(once, ranks)
    assert len(found) == ranks
    return [finding for each in found.values() for finding in each]


def failure_of(program):
    with pytest.raises(gradrig.CheckError) as caught:
        _search(program, 2)
    return next(row["failure"] for row in caught.value.report["properties"] if "failure" in row)
