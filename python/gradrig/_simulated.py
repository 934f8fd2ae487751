"""All ranks in this process, under the core's scheduler."""

import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gradrig import _rank_threads, _torch_private
from gradrig._cores import cores_shared_out
from gradrig._device.gpu import Gpu, Unwatched
from gradrig._device.installation import start_autograd_without_gpus
from gradrig._distributed import collectives
from gradrig._faults import describe
from gradrig._generators import generators_kept
from gradrig._kinds.replica import MakeReplica
from gradrig._own_threads import own_threads_scheduled
from gradrig._process import replaced
from gradrig._protocol import Feed, HookError, Job, RankRecord, Run, Wait
from gradrig._rank import Rank


class _SimulatedRun:
    def __init__(self, job: Job, make: MakeReplica, folder: str) -> None:
        self._folder = folder
        self._is_large = job.ranks * job.elements > 2**20
        """Large runs need an explicit collection, since gc counts objects and not bytes."""
        self._earlier_gpu = Gpu.running
        if job.on_gpu:
            start_autograd_without_gpus(os.getpid())
        groups: dict[str, list[int]] = {}
        self._ranks = [Rank(job, number, make, groups) for number in range(job.ranks)]

    def begin(self, feeds: list[Feed]) -> None:
        if self._is_large:
            gc.collect()
        for rank, feed in zip(self._ranks, feeds, strict=True):
            rank.begin(feed)

    def job(self, rank: int) -> Iterator[Wait]:
        return self._ranks[rank].next_job()

    def communicate(self, group: str) -> None:
        works = []
        for rank in self._ranks:
            if rank.pending.get(group):
                works.append(rank.pending[group].popleft())
                rank.carried_out.append(works[-1])
        works.sort(key=lambda work: work.rank)
        operands = [work.request.operands for work in works]
        call, operation = works[0].call, works[0].request.operation
        try:
            with torch.no_grad(), Unwatched():
                if operation is None:
                    collectives.copy(operands)
                else:
                    collectives.reduce(operands, operation)
        except (RuntimeError, ValueError) as error:
            line = f"{call.description}, at {call.file}:{call.line}"
            raise HookError(
                f"the ranks' tensors do not fit together: {describe(error)}",
                None,
                [line],
                deadlock=True,
            ) from None

    def is_in_backward(self) -> bool:
        return any(rank.is_in_backward() for rank in self._ranks)

    def finish(self) -> list[RankRecord]:
        sys.stdout.flush()  # Worker processes are killed without flushing.
        return [rank.finish() for rank in self._ranks]

    def close(self) -> None:
        for rank in self._ranks:
            rank.close()
        if self._earlier_gpu is not None:
            self._earlier_gpu.enter()
        os.chdir(self._folder)
        if self._is_large:
            gc.collect()


def _running() -> Rank:
    assert Rank.running is not None
    return Rank.running


def _waiting_on_the_scheduler(wait: Any) -> Any:
    def patched(future: Any) -> Any:
        if not future.done() and (thread := _rank_threads.current()) is not None:
            thread.park(future.done)
        return wait(future)

    return patched


def _complete_as_on_nccl(value: Any) -> Any:
    """Makes `value` wait, since on NCCL a future is complete once its work is queued."""

    def patched(future: Any) -> Any:
        if not future.done() and _rank_threads.current() and not _running().job.like_gloo:
            future.wait()
        return value(future)

    return patched


def _in_its_own_bucket(callback: Any) -> Any:
    """Binds a callback to its bucket, since two buckets' calls may otherwise be identical."""
    origin, rank = _rank_threads.current(), Rank.running
    if origin is None or rank is None:
        return callback
    bucket = origin.bucket

    def wrapped(future: Any) -> Any:
        thread = _rank_threads.current() or origin
        outer, thread.bucket = thread.bucket, bucket
        try:
            return callback(future)
        except BaseException as error:
            if not thread.abandoned:
                rank.fail(error)
            return None
        finally:
            thread.bucket = outer

    return wrapped


@contextlib.contextmanager
def simulation() -> Iterator[Callable[[Job, MakeReplica], Run]]:
    """Prepares the process for the runs that it starts, and leaves it as it was."""
    _torch_private.require_private_names()
    folder = os.getcwd()
    with contextlib.ExitStack() as stack:
        stack.enter_context(_torch_private.world_kept())
        stack.enter_context(replaced(_torch_private.Future, "wait", _waiting_on_the_scheduler))
        stack.enter_context(replaced(_torch_private.Future, "value", _complete_as_on_nccl))
        stack.enter_context(_torch_private.callbacks_wrapped(_in_its_own_bucket))
        stack.enter_context(
            _torch_private.groups_made_by(lambda *group: _running().world.new_group(*group))
        )
        stack.enter_context(_torch_private.meshes_kept_apart())
        stack.enter_context(own_threads_scheduled(_running))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"torch\.|gradrig\._torch_private")
        stack.enter_context(generators_kept())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        # Freeze PyTorch's objects: scanning them is slow, and would copy their pages after a fork.
        gc.freeze()
        stack.callback(gc.unfreeze)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(20_000)
        pin = stack.enter_context(cores_shared_out())
        stack.enter_context(_rank_threads.threads_ended())

        def start(job: Job, make: MakeReplica) -> Run:
            pin()
            return _SimulatedRun(job, make, folder)

        yield start
