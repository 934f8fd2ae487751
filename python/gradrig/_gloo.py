"""A scenario on real processes, which talk through gloo on this machine."""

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
from gradrig._faults import fault_of
from gradrig._loading import Source
from gradrig._process import torchrun_variables
from gradrig._protocol import BucketRecord, Gradients, HookError, Job
from gradrig._replica import Replica, require_runnable, seed_generators

PATIENCE_SECONDS = 20


def _serve(job: Job, rank: int, source: Source, store: str, parent: Connection) -> None:
    def report(error: BaseException) -> None:
        fault = fault_of(error, rank)
        parent.send((type(fault), str(fault), vars(fault)))
        os._exit(1)

    def reporting(call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(*arguments: object) -> Any:
            try:
                return call(*arguments)
            except BaseException as error:
                report(error)

        return wrapped

    def around_hook(call: Callable[[], Any]) -> Any:
        future = reporting(call)()
        if job.one_bucket_at_a_time:
            future.wait()
        return future

    def steps() -> None:
        timeout = datetime.timedelta(seconds=2 * PATIENCE_SECONDS)
        dist.init_process_group("gloo", f"file://{store}", timeout, job.ranks, rank)
        replica = Replica(job, rank, source, around_hook)
        while True:
            replica.step(*parent.recv())
            parent.send(replica.records())

    os.environ.update(torchrun_variables(rank, job.ranks))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.dup2(sys.stderr.fileno(), 1)  # Gloo prints, and stdout is for the report.
    torch.set_num_threads(1)
    seed_generators(job, rank)
    with (
        _torch_private.callbacks_wrapped(reporting),
        _torch_private.replaced(torch.cuda, "is_available", lambda _: lambda: False),
    ):
        reporting(steps)()


class GlooRun:
    def __init__(self, job: Job, source: Source) -> None:
        self._job = job
        self._cleanup = contextlib.ExitStack()
        store = os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory()), "store")
        self._ranks: list[Connection] = []
        # A fork saves importing PyTorch again, and no thread has been started yet.
        context = multiprocessing.get_context("fork")
        for rank in range(job.ranks):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(job, rank, source, store, theirs), daemon=True
            )
            process.start()
            theirs.close()
            self._ranks.append(ours)
            self._cleanup.callback(process.join)
            self._cleanup.callback(process.kill)

    def begin(self, gradients: list[Gradients], resume: bool) -> None:
        require_runnable(self._job, gradients)
        for connection, own in zip(self._ranks, gradients, strict=True):
            with contextlib.suppress(BrokenPipeError):  # finish() says why.
                connection.send((own, resume))

    def finish(self) -> list[list[BucketRecord]]:
        records: dict[int, list[BucketRecord]] = {}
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

    def _receive(self, rank: int) -> list[BucketRecord]:
        try:
            answer = self._ranks[rank].recv()
        except (EOFError, ConnectionError):
            raise HookError(
                "the process died, as gloo makes it when calls do not match", rank, deadlock=True
            ) from None
        if isinstance(answer, list):
            return answer
        kind, message, fields = answer
        error = kind(message)
        vars(error).update(fields)
        raise error
