"""What the C++ core and the Python side say to each other."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol


class InputError(Exception):
    """The user's arguments or file cannot be used."""


class UnsupportedError(Exception):
    """The hook, or this scenario, needs something that cannot be run here."""


class HookError(Exception):
    """The hook raised, or cannot go on. `lines` are of the user's source."""

    def __init__(
        self,
        message: str,
        rank: int | None = None,
        lines: Sequence[str] = (),
        *,
        deadlock: bool = False,
        hung: bool = False,
    ) -> None:
        super().__init__(message)
        self.rank = rank
        self.lines = list(lines)
        self.deadlock = deadlock or hung
        self.hung = hung


class Parameter(NamedTuple):
    name: str
    shape: list[int]
    dtype: str


class Job(NamedTuple):
    """The part of a scenario that stays the same from step to step."""

    parameters: list[Parameter]
    ready_order: list[int]
    ranks: int
    bucket_cap_mb: float | None
    static_graph: bool
    find_unused_parameters: bool
    no_sync: int
    like_gloo: bool
    one_bucket_at_a_time: bool
    seed: int


Gradients = dict[int, bytearray]
"""One rank's, by parameter. An unused parameter has none."""


class Values(NamedTuple):
    dtype: str
    data: bytes


class BucketRecord(NamedTuple):
    parameters: list[int]
    input: Values
    result: Values


class Call(NamedTuple):
    """One rank's side of a collective, as the scheduler matches it."""

    description: str
    reduces: bool
    dtype: str
    elements: int
    bucket: int
    in_hook: bool
    group: str
    """Empty for the default group. Sends from one rank to another have a group of their own."""
    group_size: int
    receives: bool
    file: str
    line: int


class Wait(NamedTuple):
    """A job issues `calls`. It waits until over `number` of its calls are done, or for its turn."""

    calls: list[Call]
    number: int | None
    blocking: bool


class Run(Protocol):
    """A scenario, a step at a time.

    If it also has `job(rank)`, an iterator of Waits, and `communicate(group)`, the core's scheduler
    calls those between `begin` and `finish`.
    """

    def begin(self, gradients: list[Gradients], resume: bool) -> None: ...

    def finish(self) -> list[list[BucketRecord]]: ...

    def close(self) -> None: ...


class ParameterRecord(NamedTuple):
    """One parameter in one step. The ranks' values lie end to end."""

    name: str
    shape: list[int]
    gradients: Values
    results: Values


class Property(NamedTuple):
    """`start` gives one run its checker, which returns the lines of a failure, or none."""

    name: str
    summary: str
    start: Callable[[], Callable[[int, list[ParameterRecord]], list[str]]]


class Hook(NamedTuple):
    start: Callable[[Job], Run]
    constants: set[int]
    """The integers in its source file."""
    forks: bool
    """Whether it may run in forked worker processes."""


class Host(Protocol):
    """Finds what the user names as FILE.py:FUNCTION."""

    def hook(self, name: str, on_gloo: bool) -> Hook: ...

    def property(self, name: str) -> Property: ...
