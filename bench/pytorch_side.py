"""Prints the seconds that PyTorch takes for the work of figures.py, or inf if it lacks a GPU."""

import argparse
import csv
import itertools
import math
import os
import statistics
import tempfile
import threading
import time
import timeit
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import GradBucket, HashStore
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.multiprocessing.spawn import start_processes
from torch.nn.parallel import DistributedDataParallel

WARM_UP = 4


class Layout(torch.nn.Module):
    """The parameters of a layout file, with fixed gradients that become ready in its order."""

    def __init__(self, path: Path, device: str) -> None:
        super().__init__()
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        shapes = [[int(length) for length in row["shape"].split("x")] for row in rows]
        self.weights = torch.nn.ParameterList(torch.zeros(s, device=device) for s in shapes)
        self.gradients = [torch.randn(shape, device=device) for shape in shapes]
        self.order = sorted(range(len(rows)), key=lambda i: -int(rows[i]["ready_order"]))

    def forward(self) -> torch.Tensor:
        terms = [(self.weights[i] * self.gradients[i]).sum() for i in self.order]
        return torch.stack(terms).sum()


def hook_seconds(path: Path, device: str, rank: int, iterations: int) -> list[float]:
    """The time inside PowerSGD's hook, in each iteration."""
    seconds: list[float] = []

    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed(state: Any, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
        start = now()
        result: torch.futures.Future[torch.Tensor] = powerSGD_hook.powerSGD_hook(state, bucket)
        result.wait()
        seconds[-1] += now() - start
        return result

    model = DistributedDataParallel(Layout(path, device))
    state = powerSGD_hook.PowerSGDState(None, rank, start_powerSGD_iter=2)
    model.register_comm_hook(state, timed)
    for _ in range(iterations):
        seconds.append(0.0)
        model.zero_grad()
        model().backward()
    return seconds


def step_on_rank(rank: int, ranks: int, path: Path, device: str, folder: str) -> None:
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=ranks)
    seconds = hook_seconds(path, device, 4, WARM_UP + 11)
    if rank == 0:
        print(statistics.median(seconds[WARM_UP:]), flush=True)
    dist.barrier()
    dist.destroy_process_group()


def step(path: Path, device: str, ranks: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = (ranks, path, device, folder)
        start_processes(step_on_rank, arguments, ranks, start_method="fork")


def tiny_case(path: Path, ranks: int) -> None:
    """On PyTorch's threaded group, which is its quickest way to start a job."""
    from torch.testing._internal.distributed.multi_threaded_pg import _install_threaded_pg

    _install_threaded_pg()
    torch._C._distributed_c10d._set_thread_isolation_mode(True)  # type: ignore[attr-defined]
    store = HashStore()
    ends: list[float] = []

    def cases(rank: int) -> None:
        dist.init_process_group("threaded", store=store, rank=rank, world_size=ranks)
        for _ in range(60):
            hook_seconds(path, "cpu", 1, 5)
            if rank == 0:
                ends.append(time.perf_counter())

    threads = [threading.Thread(target=cases, args=(rank,)) for rank in range(ranks)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(statistics.median(b - a for a, b in itertools.pairwise(ends)))


def top_percent(size: int) -> None:
    values = torch.randn(size)
    print(
        statistics.median(
            timeit.repeat(lambda: values.abs().topk(size // 100, sorted=False), number=1)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["step", "tiny-case", "top-percent"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int)
    parser.add_argument("--one-core", action="store_true", help="threads of one GIL run faster so")
    given = parser.parse_args()
    if given.one_core:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    # Any other way of asking would start CUDA, which the forked ranks could then not use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(len(os.sched_getaffinity(0)) if given.work == "top-percent" else 1)
    if given.device == "cuda" and not torch.cuda.is_available():
        print(math.inf)
    elif given.work == "step":
        step(given.model, given.device, given.ranks)
    elif given.work == "tiny-case":
        tiny_case(given.model, given.ranks)
    else:
        top_percent(given.size)


if __name__ == "__main__":
    main()
