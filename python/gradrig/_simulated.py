"""All ranks in this process, as jobs of the core's scheduler.

Each rank's training step runs on a thread, which parks after each call of the hook. A job takes it
to the next such point, and then sees that bucket's collectives and callbacks through.
"""

import contextlib
import math
import os
import random
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch

from gradrig import _collectives, _rank_threads, _torch_private
from gradrig._faults import describe, fault_of, lines_at
from gradrig._loading import Source
from gradrig._protocol import BucketRecord, Gradients, HookError, Job, Wait
from gradrig._rank_threads import RankThread
from gradrig._replica import Replica, require_runnable, seed_generators
from gradrig._tensors import overlap
from gradrig._work import Work
from gradrig._world import World

_ADVICE = f"if it is only slow, set {_rank_threads.PATIENCE} to more seconds"


def _generator_states() -> tuple[Any, Any, Any]:
    numpy = sys.modules.get("numpy")
    return torch.get_rng_state(), random.getstate(), numpy and numpy.random.get_state()


def _set_generator_states(states: tuple[Any, Any, Any]) -> None:
    torch.set_rng_state(states[0])
    random.setstate(states[1])
    if states[2] is not None:
        sys.modules["numpy"].random.set_state(states[2])


def _most_calls(job: Job) -> float:
    """Room for a search of float64's exponents, a ring for each parameter, and small chunks."""
    each = sum(100 * job.ranks + math.prod(parameter.shape) for parameter in job.parameters)
    return each + 1100 * max(2, _rank_threads.patience_seconds())


class _Rank:
    running: ClassVar["_Rank | None"] = None
    """Whose process groups and random generators the process has now."""

    def __init__(self, job: Job, number: int, source: Source, groups: dict[str, list[int]]) -> None:
        self.number = number
        self.pending: dict[str, deque[Work]] = defaultdict(deque)
        """Issued, and not yet carried out, by group."""
        self.carried_out: list[Work] = []
        """Their futures are yet to be completed."""
        self.world = World(job, number, self._issue, groups)
        self.records: list[BucketRecord] = []
        self.error: Exception | None = None
        """The first. PyTorch hands a callback's on only as text."""
        self._job = job
        self._most_calls = _most_calls(job)
        self._replica = Replica(job, number, source, self._around_hook)
        self._generators: tuple[Any, Any, Any] | None = None
        self._main: RankThread | None = None
        self._hooks_done = False
        self._threads: list[RankThread] = []
        self._issued: list[Work] = []
        self._unfinished: list[Work] = []
        self._calls: list[Work] = []
        """Those of this step. Older PyTorch does not keep a Python Work alive."""

    def begin(self, gradients: Gradients, resume: bool) -> None:
        self._hooks_done = False
        self._calls = []
        self._main = self._start(lambda: self._replica.step(gradients, resume))

    def job(self) -> Iterator[Wait]:
        if self._main is None:
            return
        if self._hooks_done:
            # DDP would wait for the futures in C++, unseen.
            yield Wait([], None, blocking=True)
            if not all(future.done() for future in self._replica.futures):
                raise self._replica.fault(
                    "deadlock: the future that the hook returned is never completed", deadlock=True
                )
            self._run(self._start(self._take_records))
        parked = self._run(self._main)
        unfinished: set[int] = set()
        done = 0
        while parked or self._issued or unfinished:
            new, self._issued = self._issued, []
            unfinished.update(map(id, new))
            if unfinished:
                yield Wait([work.call for work in new], done, blocking=bool(parked))
                work = next(each for each in self.carried_out if id(each) in unfinished)
                self.carried_out.remove(work)
                unfinished.remove(id(work))
                parked += self._complete(work)
                done += 1
            else:
                yield Wait([], None, blocking=True)
                if not any(thread.ready and thread.ready() for thread in parked):
                    message = "deadlock: the hook waits for a future that nothing will complete"
                    raise HookError(
                        message, self.number, lines_at(parked[0].frame()), deadlock=True
                    )
            while thread := next((each for each in parked if each.ready and each.ready()), None):
                parked.remove(thread)
                parked += self._run(thread)

    def fail(self, error: BaseException) -> None:
        if self.error is not None:
            return
        self.error = fault_of(error, self.number)
        if isinstance(self.error, HookError):
            self.error.lines.extend({group.gather_note for group in self.world.groups} - {""})

    def close(self) -> None:
        self._enter()
        for thread in self._threads:
            thread.abandon()
        self._replica.close()
        self.world.close()
        _Rank.running = None
        vars(self).clear()  # C++ objects hold this rank in cycles that no collector sees.

    def _require_nothing_in_flight(self, future: Any) -> None:
        result = future.value()
        self._unfinished = [work for work in self._unfinished if not work.future.done()]
        for work in self._unfinished if isinstance(result, torch.Tensor) else []:
            if any(overlap(result, output) for output in work.operands.outputs):
                line = f"{work.call.description}, at {work.call.file}:{work.call.line}"
                message = "the hook's result is ready before a collective that writes it is done"
                raise HookError(message, self.number, [line], deadlock=True)

    def _take_records(self) -> None:
        self.records = self._replica.records()

    def _issue(self, work: Work) -> None:
        self._calls.append(work)
        if len(self._calls) > self._most_calls:
            message = "the hook loops around a collective, and never returns"
            lines = [
                *lines_at(sys._getframe()),
                f"it made {len(self._calls):,} calls in one step; {_ADVICE}",
            ]
            self.fail(HookError(message, self.number, lines, hung=True))
            raise _rank_threads.Abandoned
        self.pending[work.call.group].append(work)
        self._issued.append(work)
        self._unfinished.append(work)

    def _around_hook(self, call: Callable[[], Any]) -> Any:
        thread = _rank_threads.current()
        assert thread is not None
        thread.bucket = len(self._replica.futures)
        try:
            future = call()
            future.add_done_callback(self._require_nothing_in_flight)
        except BaseException as error:
            self.fail(error)
            raise
        thread.bucket = None
        self._hooks_done = self._replica.all_buckets_seen()
        thread.park()
        return future

    def _complete(self, work: Work) -> list[RankThread]:
        """Callbacks may wait, so they need a thread."""
        if work.may_have_callbacks:
            return self._run(self._start(work.complete))
        work.complete()
        return []

    def _start(self, work: Callable[[], None]) -> RankThread:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                if not thread.abandoned:
                    self.fail(error)

        thread = _rank_threads.start(guarded)
        self._threads.append(thread)
        return thread

    def _run(self, thread: RankThread) -> list[RankThread]:
        """Returns the thread, in a list, if it now waits for a future."""
        self._enter()
        if not thread.resume():
            message = "the hook blocks, or loops, outside any collective, as on a lock"
            raise HookError(message, self.number, [*lines_at(thread.frame()), _ADVICE], hung=True)
        if self.error is not None:
            raise self.error
        if thread.work is None:
            self._threads.remove(thread)
            _rank_threads.release(thread)
            self._main = None if thread is self._main else self._main
        return [] if thread.ready is None else [thread]

    def _enter(self) -> None:
        if _Rank.running is self:
            return
        if _Rank.running is not None:
            _Rank.running._generators = _generator_states()
        if self._generators is None:
            seed_generators(self._job, self.number)
        else:
            _set_generator_states(self._generators)
        self.world.enter()
        _Rank.running = self


class SimulatedRun:
    def __init__(self, job: Job, source: Source) -> None:
        self._job = job
        self._folder = os.getcwd()
        groups: dict[str, list[int]] = {}
        self._ranks = [_Rank(job, number, source, groups) for number in range(job.ranks)]

    def begin(self, gradients: list[Gradients], resume: bool) -> None:
        require_runnable(self._job, gradients)
        for rank, own in zip(self._ranks, gradients, strict=True):
            rank.begin(own, resume)

    def job(self, rank: int) -> Iterator[Wait]:
        return self._ranks[rank].job()

    def communicate(self, group: str) -> None:
        works = []
        for rank in self._ranks:
            if rank.pending.get(group):
                works.append(rank.pending[group].popleft())
                rank.carried_out.append(works[-1])
        works.sort(key=lambda work: work.rank)
        operands = [work.operands for work in works]
        call, operation = works[0].call, works[0].operation
        try:
            with torch.no_grad():
                if operation is None:
                    _collectives.copy(operands)
                else:
                    _collectives.reduce(operands, operation)
        except (RuntimeError, ValueError) as error:
            line = f"{call.description}, at {call.file}:{call.line}"
            raise HookError(
                f"the ranks' tensors do not fit together: {describe(error)}",
                None,
                [line],
                deadlock=True,
            ) from None

    def finish(self) -> list[list[BucketRecord]]:
        sys.stdout.flush()  # A worker process is killed in the end.
        return [rank.records for rank in self._ranks]

    def close(self) -> None:
        for rank in self._ranks:
            rank.close()
        os.chdir(self._folder)


def _waiting_on_the_scheduler(wait: Any) -> Any:
    def patched(future: Any) -> Any:
        thread = _rank_threads.current()
        if thread is not None and not future.done():
            thread.park(future.done)
        return wait(future)

    return patched


def _in_its_own_bucket(callback: Any) -> Any:
    """Two buckets' calls can be equal in all else, so a callback carries its bucket along."""
    origin, rank = _rank_threads.current(), _Rank.running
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


def _new_group(ranks: list[int], backend: str, name: str) -> object:
    assert _Rank.running is not None
    return _Rank.running.world.new_group(ranks, backend, name)


@contextlib.contextmanager
def simulation() -> Iterator[None]:
    """Prepares the process for SimulatedRuns, and leaves it as it was."""
    _torch_private.require_private_names()
    replaced = _torch_private.replaced
    with contextlib.ExitStack() as stack:
        stack.enter_context(_torch_private.world_kept())
        stack.enter_context(replaced(_torch_private.Future, "wait", _waiting_on_the_scheduler))
        stack.enter_context(_torch_private.callbacks_wrapped(_in_its_own_bucket))
        stack.enter_context(_torch_private.groups_made_by(_new_group))
        # The buckets are on the CPU, whatever the machine has.
        stack.enter_context(replaced(torch.cuda, "is_available", lambda _: lambda: False))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"torch\.")
        stack.callback(_set_generator_states, _generator_states())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        stack.enter_context(_rank_threads.on_one_core())
        yield
