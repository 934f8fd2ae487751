"""Has `torch.distributed` make its groups with the job's back ends."""

import contextlib
import functools
import os
import threading
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device.torch_cuda import lacking
from gradrig._distributed.nccl_work import NcclWork
from gradrig._job import messages
from gradrig._job.rank import link, stalls
from gradrig._job.rank.backend import GlooOnGpu, ProcessGroupNCCL

_GPU = torch.device("cuda")
_OF_WORK = ("is_completed", "result", "synchronize", "block_current_stream")

_asked = threading.local()


def _serve_gpu_tensors(group: Any, store: Any, global_ranks: list[int]) -> None:
    """Replaces gloo for GPU tensors, where it needs a real GPU. CPU tensors still use real gloo."""
    if _GPU in group._device_types and group._get_backend(_GPU).name() == "gloo":
        options = GlooOnGpu.Options()
        options.global_ranks_in_group = global_ranks
        own = GlooOnGpu(
            torch._C._distributed_c10d.PrefixStore("gpu", store),
            group.rank(),
            group.size(),
            options,
        )
        group._register_backend(_GPU, dist.ProcessGroup.BackendType.CUSTOM, own)


def _follow_new_groups(c10d: Any) -> None:
    make = c10d._new_process_group_helper

    @functools.wraps(make)
    def followed(size: int, rank: int, global_ranks: list[int], *rest: Any, **options: Any) -> Any:
        if not global_ranks:
            link.tell(messages.Started(rank, size))
            stalls.start_sampling(os.getpid())
        group, store = make(size, rank, global_ranks, *rest, **options)
        if type(group) is dist.ProcessGroup:
            _serve_gpu_tensors(group, store, global_ranks)
        return group, store

    c10d._new_process_group_helper = followed


def _work_behind(holder: Any) -> NcclWork | None:
    """Recovers the Python Work from PyTorch's wrapper, which has only `wait` and `get_future`."""
    _asked.work = None
    with contextlib.suppress(RuntimeError):
        holder.get_future()
    work: NcclWork | None = vars(_asked).pop("work")
    return work


def _pass_on_all_methods() -> None:
    get_future = NcclWork.get_future

    def noted(work: NcclWork) -> Any:
        if hasattr(_asked, "work"):
            _asked.work = work
        return get_future(work)

    def passed_on(name: str, original: Any) -> Any:
        return lambda work: getattr(own, name)() if (own := _work_behind(work)) else original(work)

    setattr(NcclWork, "get_future", noted)  # noqa: B010
    for name in filter(functools.partial(hasattr, dist.Work), _OF_WORK):
        setattr(dist.Work, name, passed_on(name, getattr(dist.Work, name)))


def refuse_symmetric_memory(module: Any) -> None:
    """Allows `set_backend`, which tests call even if they never use symmetric memory."""
    module.set_backend = lambda _name: None
    for name in ("empty", "rendezvous", "get_mem_pool"):
        setattr(module, name, lacking(f"symmetric memory's {name}"))


def replace_backends() -> None:
    c10d = dist.distributed_c10d
    for module in (dist, c10d, torch._C._distributed_c10d):
        vars(module)["ProcessGroupNCCL"] = ProcessGroupNCCL
    for module in (c10d, dist.constants):
        vars(module)["default_pg_nccl_timeout"] = ProcessGroupNCCL.Options()._timeout
    _follow_new_groups(c10d)
    _pass_on_all_methods()
