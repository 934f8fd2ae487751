"""Runs a scenario on real processes, which talk through gloo on this machine."""

import contextlib
import datetime
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

import torch
import torch.distributed as dist

from gradrig import _torch_private
from gradrig._generators import seed_generators
from gradrig._kinds.replica import MakeReplica, Runtime
from gradrig._modules import RankModules
from gradrig._process import replaced, torchrun_variables
from gradrig._protocol import Feed, HookError, Job, RankRecord

PATIENCE_SECONDS = 20


def _serve(job: Job, rank: int, make: MakeReplica, store: str, parent: Connection) -> None:
    """`rank` counts within DDP's group, and is negative for ranks outside it."""

    def reporting(call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(*arguments: object) -> Any:
            try:
                return call(*arguments)
            except BaseException as error:
                fault = replica.fault_of(error)
                parent.send((type(fault), str(fault), vars(fault)))
                os._exit(1)

        return wrapped

    def around_hook(call: Callable[[], Any]) -> Any:
        future = reporting(call)()
        if job.one_bucket_at_a_time:
            future.wait()
        return future

    def step(feed: Feed) -> RankRecord:
        replica.step(feed)
        replica.take_results()
        return replica.finish()

    size = job.outside_ranks + job.ranks
    os.environ.update(torchrun_variables(job.outside_ranks + rank, size))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.dup2(sys.stderr.fileno(), 1)  # Gloo prints, and stdout is for the report.
    torch.set_num_threads(1)
    seed_generators(job, rank)
    RankModules().enter()
    timeout = datetime.timedelta(seconds=2 * PATIENCE_SECONDS)
    dist.init_process_group("gloo", f"file://{store}", timeout, size, job.outside_ranks + rank)
    own = list(range(job.outside_ranks, size))
    group = dist.new_group(own) if job.outside_ranks else dist.group.WORLD
    replica = make(job, rank, Runtime(around_hook, group, torch.device("cpu")))
    future = _torch_private.Future
    with (
        _torch_private.callbacks_wrapped(reporting),
        replaced(future, "value", lambda value: value if job.like_gloo else future.wait),
    ):
        while True:
            parent.send(reporting(step)(parent.recv()))


class GlooRun:
    def __init__(self, job: Job, make: MakeReplica) -> None:
        self._job = job
        self._cleanup = contextlib.ExitStack()
        store = os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory()), "store")
        self._ranks: list[Connection] = []
        # A fork saves importing PyTorch again, and no thread has been started yet.
        context = multiprocessing.get_context("fork")
        for rank in range(-job.outside_ranks, job.ranks):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(job, rank, make, store, theirs), daemon=True
            )
            process.start()
            theirs.close()
            self._ranks += [ours] if rank >= 0 else []
            self._cleanup.callback(ours.close)
            self._cleanup.callback(process.join)
            self._cleanup.callback(process.kill)

    def begin(self, feeds: list[Feed]) -> None:
        for connection, feed in zip(self._ranks, feeds, strict=True):
            with contextlib.suppress(BrokenPipeError):  # finish() reports the cause.
                connection.send(feed)

    def finish(self) -> list[RankRecord]:
        records: dict[int, RankRecord] = {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while waiting := [each for rank, each in enumerate(self._ranks) if rank not in records]:
            if not wait(waiting, deadline - time.monotonic()):
                raise HookError(
                    f"deadlock: the step did not end in {PATIENCE_SECONDS} s", hung=True
                )
            for rank, connection in enumerate(self._ranks):
                if rank not in records and connection.poll():
                    records[rank] = self._receive(rank)
        return [records[rank] for rank in range(self._job.ranks)]

    def close(self) -> None:
        self._cleanup.close()

    def _receive(self, rank: int) -> RankRecord:
        try:
            answer = self._ranks[rank].recv()
        except (EOFError, ConnectionError):
            raise HookError(
                "the process died, as gloo makes it when calls do not match", rank, deadlock=True
            ) from None
        if isinstance(answer, RankRecord):
            return answer
        kind, message, fields = answer
        error = kind(message)
        vars(error).update(fields)
        raise error
