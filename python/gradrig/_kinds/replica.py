"""What all kinds of subject have in common."""

import abc
import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import torch

from gradrig import _blame
from gradrig._device.gpu import Unwatched, read_result
from gradrig._generators import generator_hashes
from gradrig._kinds.counters import Counters
from gradrig._kinds.state import StateFinder
from gradrig._loading import Source
from gradrig._protocol import (
    BucketRecord,
    Call,
    Feed,
    HookError,
    Job,
    RankRecord,
    UnsupportedError,
    Values,
)
from gradrig._tensors import FLOATS, gradient_of, values_of, zero_bytes


class Runtime(NamedTuple):
    """Where a replica runs: in the simulation, or on gloo."""

    around_hook: Callable[[Callable[[], Any]], Any]
    """Wraps each call of the user's hook, and returns the hook's future."""
    group: Any
    """DDP's process group."""
    device: torch.device


class Replica(abc.ABC):
    """One rank's model, with prescribed gradients and the user's code."""

    argument: ClassVar[str | None] = "the model"
    """What the user's function takes."""
    skipped_events: ClassVar[set[str]] = {
        "unused",
        "no-sync",
        "join",
        "sub-group",
        "resume",
        "frozen",
        "weights",
    }
    is_own_share: ClassVar[bool] = False
    """See RankRecord.is_own_share."""

    def __init__(self, source: Source, job: Job, rank: int, runtime: Runtime) -> None:
        self.futures: list[Any] = []
        """The hook's future for each bucket."""
        self._source = source
        self._job = job
        self._rank = rank
        self._runtime = runtime
        self._device = runtime.device
        self._steps = 0
        self._has_missed_steps = False
        self._in_setup = False
        self._buckets: list[BucketRecord] = []
        self._messages: list[Call] = []
        self._notes: list[str] = []
        sizes = [math.prod(parameter.shape) for parameter in job.parameters]
        self._sizes = {*sizes, sum(sizes)}
        """The sizes of the tensors that the user's code receives."""
        self._finder = StateFinder(len(job.parameters))
        self._counters: Counters | None = None
        self._generators_at_setup: dict[str, int] = {}
        self._generators: dict[str, tuple[int, int]] = {}

    @classmethod
    def make(cls, source: Source, job: Job, rank: int, runtime: Runtime) -> "Replica":
        return cls(source, job, rank, runtime)

    @classmethod
    def prepared(cls) -> contextlib.AbstractContextManager[None]:
        """Prepares the whole process for this kind."""
        return contextlib.nullcontext()

    def step(self, feed: Feed) -> None:
        if self._job.outside_ranks and "sub-group" in self.skipped_events:
            raise UnsupportedError("only a hook is told of a sub-group")
        self._steps += 1
        self._has_missed_steps |= feed.resumes or self._job.has_join or self._job.leaves_out
        self._buckets, self._messages, self._notes = [], [], []
        if self._job.skipped_steps:
            with Unwatched():
                self._skip_warm_up()
        self._step(feed)
        if self._generators_at_setup:
            now = generator_hashes(self._device)
            self._generators = {k: (v, now[k]) for k, v in self._generators_at_setup.items()}

    def meanings_of(self, value: int) -> set[str]:
        job = self._job
        # A counter may lag, or count each parameter of each pass.
        calls = range(
            self._steps - 3, (self._steps + 1) * len(job.parameters) * (job.no_sync + 1) + 1
        )
        equals = {
            "elements": value in self._sizes,
            "bytes": any(value / width in self._sizes for width in (2, 4, 8)),
            "ranks": value in (job.ranks, job.ranks + job.outside_ranks),
            "rank": value in (self._rank, self._rank + job.outside_ranks),
            "step": self._has_missed_steps or value in calls or value - job.skipped_steps in calls,
        }
        return {name for name, holds in equals.items() if holds}

    def all_buckets_seen(self) -> bool:
        return True

    def take_results(self) -> None:  # noqa: B027
        """Called once the futures are done, and before DDP sees their values."""

    def finish(self) -> RankRecord:
        with Unwatched():
            tensors, integers = self._finder.find(self._roots() if self._job.finds_state else {})
        found = {name: values_of(tensor) for name, tensor in tensors.items()}
        # With no reference here, the core frees each tensor as soon as it has sent it.
        buckets, self._buckets = self._buckets, []
        return RankRecord(
            buckets,
            found,
            integers,
            self.is_own_share,
            self._messages,
            self._notes,
            self._generators,
        )

    def fault(self, message: str, *, deadlock: bool = False) -> HookError:
        return HookError(message, self._rank, deadlock=deadlock)

    def fault_of(self, error: BaseException) -> Exception:
        return _blame.fault_of(error, self._rank, in_setup=self._in_setup)

    def close(self) -> None:  # noqa: B027
        """Breaks the reference cycles that the garbage collector cannot see."""

    @abc.abstractmethod
    def _step(self, feed: Feed) -> None: ...

    @abc.abstractmethod
    def _roots(self) -> dict[str, object]:
        """The named objects from which the user's state can be reached."""

    @contextlib.contextmanager
    def _setting_up(self) -> Iterator[None]:
        self._in_setup = self._steps == 1
        yield
        if self._in_setup and self._job.finds_state and self._rank < 2:
            self._generators_at_setup = generator_hashes(self._device)
        self._in_setup = False

    def _skip_warm_up(self) -> None:
        """Advances the integers that grow in the third step, after the rebuild: step counters."""
        if self._steps == 3:
            self._counters = Counters(self._finder.walk(self._roots()))
        elif self._steps == 4 and self._counters is not None:
            steps = self._job.skipped_steps
            Counters(self._finder.walk(self._roots())).advance_those_past(self._counters, steps)
            self._notes.append(f"its step counters were moved on by {steps:,} steps")

    def _given(self, feed: Feed) -> list[tuple[Values, torch.Tensor]]:
        """Each parameter's gradient, as a record and a tensor. An unused one gets zeros."""
        given = []
        for number, parameter in enumerate(self._job.parameters):
            data = feed.gradients.get(number) or zero_bytes(parameter)
            gradient = gradient_of(parameter, data, self._device)
            given.append((Values(parameter.dtype, bytes(data)), gradient))
        return given

    def _result(self, result: object, what: str) -> Values:
        if not isinstance(result, torch.Tensor):
            raise self.fault(f"{what} a {type(result).__name__}, not a tensor")
        if result.dtype not in FLOATS or result.layout != torch.strided:
            raise self.fault(f"{what} a {result.type()}, not dense floats")
        read_result(result)
        return values_of(result)


MakeReplica = Callable[[Job, int, Runtime], Replica]
