"""One rank, as jobs of the core's scheduler.

Its training step runs on a thread, which parks after each call of the hook. A job takes it to the
next such point, and then sees that bucket's collectives and callbacks through.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch

from gradrig import _rank_threads
from gradrig._device.gpu import Gpu, start_thread
from gradrig._distributed.work import Work
from gradrig._distributed.world import WHOLE_JOB, World
from gradrig._faults import lines_at
from gradrig._generators import Generators, seed_of
from gradrig._kinds.replica import MakeReplica, Runtime
from gradrig._modules import RankModules
from gradrig._protocol import Call, Cause, Feed, HookError, Job, RankRecord, Wait
from gradrig._rank_threads import RankThread
from gradrig._tensors import overlap

_ADVICE = f"if it is only slow, set {_rank_threads.PATIENCE} to more seconds"
_MOST_TIMEOUTS = 10_000


def _most_calls(job: Job) -> float:
    """The call limit. It allows a search of float64's exponents, a ring for each parameter, and
    small chunks."""
    each = 100 * job.ranks * len(job.parameters) + job.elements
    return each + 1100 * max(2, _rank_threads.patience_seconds())


def _line_of(call: Call) -> str:
    return f"{call.description}, at {call.file}:{call.line}"


class Rank:
    running: ClassVar["Rank | None"] = None
    """The rank whose process groups, random generators and modules are installed now."""

    def __init__(
        self, job: Job, number: int, make: MakeReplica, groups: dict[str, list[int]]
    ) -> None:
        self.job = job
        self.pending: dict[str, deque[Work]] = defaultdict(deque)
        """The calls that are issued but not yet carried out, by group."""
        self.carried_out: list[Work] = []
        """The calls that are carried out, but whose futures are not yet complete."""
        self.world = World(job, number, self._issue, groups)
        self.skipped_seconds = 0.0
        self._number = number
        self._error: Exception | None = None
        """The first error. PyTorch passes on a callback's exception only as text."""
        self._most_calls = _most_calls(job)
        self._elements = job.elements
        self._gpu = (
            Gpu(self.world.gpus, seed_of(job, number), job.gpu_rules) if job.on_gpu else None
        )
        self._enter_gpu()
        runtime = Runtime(self._around_hook, self.world.ddp_group, self.world.device)
        self._replica = make(job, number, runtime)
        self._generators = Generators(job, number)
        self._modules = RankModules()
        self._main: RankThread | None = None
        self._hooks_done = False
        self._threads: list[RankThread] = []
        self._own_threads: list[RankThread] = []
        self._adopted: list[Callable[[], None]] = []
        self._issued: list[Work] = []
        self._calls: list[Work] = []
        """This step's calls. Older PyTorch does not keep a Python Work alive."""
        self._timeouts = 0

    @classmethod
    def meanings_of(cls, value: int) -> set[str] | None:
        if cls.running is None or _rank_threads.current() is None:
            return None
        return cls.running._replica.meanings_of(value)

    def begin(self, feed: Feed) -> None:
        self._calls, self._timeouts = [], 0
        self._main = self._start(lambda: self._replica.step(feed))

    def next_job(self) -> Iterator[Wait]:
        issued: list[Work] = []
        if self._hooks_done:
            # Wait here, since the scheduler cannot see DDP wait for the futures in C++.
            self._hooks_done = False
            yield Wait([], None, blocking=True)
            while not all(future.done() for future in self._replica.futures):
                if not self._let_time_pass([]):
                    message = "deadlock: the future that the hook returned is never completed"
                    raise self._replica.fault(message, deadlock=True)
                yield from self._see_through([], issued)
            self._require_no_call_outside()
            self._enter_gpu()
            self._replica.take_results()
        if self._main is not None:
            yield from self._see_through(self._run(self._main), issued)

    def finish(self) -> RankRecord:
        self._enter_gpu()
        record = self._replica.finish()
        return record._replace(findings=self._gpu.take_findings()) if self._gpu else record

    def fail(self, error: BaseException) -> None:
        if self._error is not None:
            return
        self._error = self._call_outside() or self._replica.fault_of(error)
        if isinstance(self._error, HookError):
            self._error.lines.extend({group.gather_note for group in self.world.groups} - {""})

    def adopt(self, work: Callable[[], None]) -> None:
        self._adopted.append(work)

    def is_in_backward(self) -> bool:
        """Applies only to the kinds that are given a model."""
        return self._main is not None and self._main.is_synchronous

    def has_own_threads(self) -> bool:
        return bool(self._own_threads or self._adopted)

    def close(self) -> None:
        self._enter()
        for thread in self._threads:
            thread.abandon()
        self._replica.close()
        self.world.close()
        self._generators.close()
        self._modules.close()
        Rank.running = None
        vars(self).clear()  # C++ objects hold this rank in cycles that gc cannot see.

    def _see_through(self, parked: list[RankThread], issued: list[Work]) -> Iterator[Wait]:
        """Runs until no thread of the job is parked, and all its calls, `issued`, are done."""
        unfinished: set[int] = set()
        self._run_ready(parked)
        while parked or self._issued or unfinished:
            new, self._issued = self._issued, []
            unfinished.update(map(id, new))
            issued += new
            if unfinished:
                done = len(issued) - len(unfinished)
                yield Wait([work.call for work in new], done, blocking=bool(parked))
                work = next(each for each in self.carried_out if id(each) in unfinished)
                self.carried_out.remove(work)
                unfinished.remove(id(work))
                parked += self._complete(work)
            else:
                yield Wait([], None, blocking=True)
                if not self._next_ready(parked) and not self._let_time_pass(parked):
                    raise self._stuck(parked[0])
            self._run_ready(parked)

    def _next_ready(self, parked: list[RankThread]) -> RankThread | None:
        for thread in parked + self._own_threads:
            if thread.ready is None or thread.ready():
                return thread
        return None

    def _run_ready(self, parked: list[RankThread]) -> None:
        while True:
            while self._adopted:
                self._own_threads.append(self._start(self._adopted.pop(0), is_users=True))
                self._own_threads[-1].bucket = 0  # Its real bucket is unknown.
            if (thread := self._next_ready(parked)) is None:
                return
            among = parked if thread in parked else self._own_threads
            waits = self._run(thread)
            among.remove(thread)
            among += waits

    def _let_time_pass(self, parked: list[RankThread]) -> bool:
        """Advances simulated time to the next timeout, if there is one."""
        timed = {each: each.timeout for each in parked + self._own_threads if each.timeout}
        least = min(timed.values(), default=0)
        for thread, timeout in timed.items():
            thread.timeout = timeout - least
        self._timeouts += 1
        self.skipped_seconds += least
        return bool(timed) and self._timeouts < _MOST_TIMEOUTS

    def _stuck(self, thread: RankThread) -> HookError:
        lines = lines_at(thread.frame())
        if thread.ready is not None and not thread.on_lock:
            message = "deadlock: the hook waits for a future that nothing will complete"
            return HookError(message, self._number, lines, deadlock=True)
        message = "the hook blocks, or loops, outside any collective, as on a lock"
        return HookError(message, self._number, [*lines, _ADVICE], hung=True)

    def _call_outside(self) -> HookError | None:
        """A hook that uses only the default group was not written for a sub-group."""
        outside = [work.call for work in self._calls if WHOLE_JOB in work.call.group]
        if not outside:
            return None
        uses_both = any(each.in_hook for each in outside) and any(
            work.call.in_hook and WHOLE_JOB not in work.call.group for work in self._calls
        )
        return HookError(
            "deadlock: DDP is on a sub-group, and the hook waits for the ranks outside it"
            if uses_both
            else "the hook uses the default group, so DDP cannot be on a sub-group",
            self._number,
            [_line_of(outside[0])],
            deadlock=True,
            cause=Cause.STEP if uses_both else Cause.REFUSED,
        )

    def _require_no_call_outside(self) -> None:
        if self.job.outside_ranks and (error := self._call_outside()):
            raise error

    def _require_nothing_in_flight(self, future: Any) -> None:
        in_flight = [work for work in self._calls if not work.is_done]
        if not in_flight or not isinstance(result := future.value(), torch.Tensor):
            return
        for work in in_flight:
            if any(overlap(result, output) for output in work.request.operands.written):
                message = "the hook's result is ready before a collective that writes it is done"
                raise HookError(message, self._number, [_line_of(work.call)], deadlock=True)

    def _issue(self, work: Work) -> None:
        self._calls.append(work)
        if len(self._calls) > self._most_calls:
            message = "the hook loops around a collective, and never returns"
            lines = [
                *lines_at(sys._getframe()),
                f"it made {len(self._calls):,} calls in one step; {_ADVICE}",
            ]
            self.fail(HookError(message, self._number, lines, hung=True))
            raise _rank_threads.Abandoned
        if WHOLE_JOB in work.call.group:
            # The call would hang. Complete it, to see whether the hook also uses DDP's group.
            work.complete_alone()
            return
        self.pending[work.call.group].append(work)
        self._issued.append(work)

    def _around_hook(self, call: Callable[[], Any]) -> Any:
        thread = _rank_threads.current()
        assert thread is not None
        thread.bucket = len(self._replica.futures)
        try:
            future = call()
            if not all(work.is_done for work in self._calls) or not future.done():
                future.add_done_callback(self._require_nothing_in_flight)
        except BaseException as error:
            self.fail(error)
            raise
        thread.bucket = None
        self._hooks_done = self._replica.all_buckets_seen()
        if not (self._hooks_done and self.job.stand_in):  # Only the real DDP has more to do.
            thread.park()
        return future

    def _complete(self, work: Work) -> list[RankThread]:
        """Completes the work. Callbacks may block, so they run on a thread."""
        if work.may_have_callbacks:
            return self._run(self._start(work.complete))
        work.complete()
        return []

    def _start(self, work: Callable[[], None], is_users: bool = False) -> RankThread:
        def guarded() -> None:
            try:
                if self._gpu is not None:
                    # As in CUDA, a thread of the user's own starts on GPU 0.
                    start_thread(0 if is_users else self.world.device.index)
                work()
            except BaseException as error:
                if not thread.abandoned:
                    self.fail(error)

        thread = _rank_threads.start(guarded)
        self._threads.append(thread)
        return thread

    def _run(self, thread: RankThread) -> list[RankThread]:
        """Returns the thread, in a list, if it now waits for a future or for another thread."""
        self._enter()
        if not thread.resume(self._elements):
            raise self._stuck(thread)
        if self._error is not None:
            raise self._error
        if thread.work is None:
            self._threads.remove(thread)
            _rank_threads.release(thread)
            self._main = None if thread is self._main else self._main
        return [] if thread.ready is None else [thread]

    def _enter_gpu(self) -> None:
        if self._gpu is not None:
            self._gpu.enter()

    def _enter(self) -> None:
        self._enter_gpu()
        if Rank.running is self:
            return
        if Rank.running is not None:
            Rank.running._generators.leave()
            Rank.running._modules.leave()
        self._modules.enter()
        self._generators.enter()
        self.world.enter()
        Rank.running = self
