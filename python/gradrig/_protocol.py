"""What the C++ core and the Python side say to each other."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol


class InputError(Exception):
    """The user's arguments or file cannot be used."""


class UnsupportedError(Exception):
    """The hook, or this scenario, needs something that cannot be run here."""


class MachineError(Exception):
    """The request is sound, but this machine cannot serve it."""


class NotOnGlooError(RuntimeError):
    """Raised in the hook for a call that gloo rejects but NCCL accepts."""


class Cause(enum.IntEnum):
    STEP = 0
    SETUP = 1
    REFUSED = 2
    NOT_ON_GLOO = 3


class Collective(enum.IntEnum):
    """Determines how many bytes a ring sends for a call."""

    ALL_REDUCE = 0
    ALL_GATHER = 1
    REDUCE_SCATTER = 2
    ALL_TO_ALL = 3
    BROADCAST = 4


class HookError(Exception):
    """The hook raised, or cannot continue. `lines` quote the user's source."""

    def __init__(
        self,
        message: str,
        rank: int | None = None,
        lines: Sequence[str] = (),
        *,
        deadlock: bool = False,
        hung: bool = False,
        cause: Cause = Cause.STEP,
    ) -> None:
        super().__init__(message)
        self.rank = rank
        self.lines = list(lines)
        self.deadlock = deadlock or hung
        self.hung = hung
        self.cause = cause


class Parameter(NamedTuple):
    name: str
    shape: list[int]
    dtype: str


class Job(NamedTuple):
    """The part of a scenario that stays the same from step to step."""

    parameters: list[Parameter]
    ready_order: list[int]
    ranks: int
    outside_ranks: int
    """The number of idle ranks that come before DDP's own."""
    bucket_cap_mb: float | None
    static_graph: bool
    find_unused_parameters: bool
    no_sync: int
    has_join: bool
    like_gloo: bool
    one_bucket_at_a_time: bool
    seed: int
    reloads: bool
    """Whether a resume saves and loads the state, besides making a fresh DDP."""
    stand_in: bool
    finds_state: bool
    decodes_next_rank: bool
    skipped_steps: int
    leaves_out: bool
    """Whether an unused parameter gets no gradient. With a trace, only hooks see it missing."""
    frozen: int
    weights: float
    gloo_rules: bool = True
    """Whether gloo's restrictions apply, and its form of future for a gather into a tensor."""
    on_gpu: bool = False
    gpu_rules: bool = True
    """Whether the virtual GPUs run their checks, and NCCL's restrictions apply."""

    @property
    def elements(self) -> int:
        return sum(math.prod(parameter.shape) for parameter in self.parameters)


class Feed(NamedTuple):
    """What one rank is given in one step."""

    gradients: dict[int, bytearray]
    """Keyed by parameter id. Unused parameters have no entry."""
    resumes: bool
    joined: bool
    layout: list[list[int]]
    """For stand-ins: the parameters of each bucket."""


class Values(NamedTuple):
    dtype: str
    data: bytes


class BucketRecord(NamedTuple):
    parameters: list[int]
    input: Values
    result: Values
    weights: Values | None = None
    resolution: float = 0
    """How far rounding against the weights may have moved the result."""


class Call(NamedTuple):
    """One rank's side of a collective, as the scheduler matches it."""

    description: str
    kind: Collective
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


class Finding(NamedTuple):
    """A problem that the virtual GPU has found."""

    code: str
    message: str
    lines: list[str]
    excuse: str = ""
    """If set, the reason why the finding is only a warning."""

    @classmethod
    def parsed(cls, text: str) -> "Finding":
        """Parses the format of Finding::text in detector.hpp."""
        heading, message, *lines = text.split("\n")
        code, _, excuse = heading.partition(" ")
        return cls(code, message, lines, excuse)

    def text(self) -> str:
        return "\n".join([f"{self.code} {self.excuse}", self.message, *self.lines, "\n"])


class RankRecord(NamedTuple):
    buckets: list[BucketRecord]
    tensors: dict[str, Values]
    """These and `integers` are the state that was found."""
    integers: dict[str, int]
    is_own_share: bool
    """Whether the step's result is the mean of the ranks' results."""
    messages: list[Call]
    """What a codec would send."""
    notes: list[str]
    generators: dict[str, tuple[int, int]]
    """A hash of each global random generator, after set-up and now."""
    findings: Sequence[Finding] = ()


class Wait(NamedTuple):
    """A job issues `calls`, then waits until over `number` of its calls are done, or yields."""

    calls: list[Call]
    number: int | None
    blocking: bool


class Run(Protocol):
    """A scenario, a step at a time.

    If it also has `job(rank)`, an iterator of Waits, and `communicate(group)`, the core's scheduler
    calls those between `begin` and `finish`, and `is_in_backward()` after a deadlock.
    """

    def begin(self, feeds: list[Feed]) -> None: ...

    def finish(self) -> list[RankRecord]: ...

    def close(self) -> None: ...


class ParameterRecord(NamedTuple):
    """One parameter in one step. The ranks' values lie end to end."""

    name: str
    shape: list[int]
    gradients: Values
    results: Values


class Property(NamedTuple):
    """`start` returns a run's checker, which returns the lines of a failure or an empty list."""

    name: str
    summary: str
    start: Callable[[], Callable[[int, list[ParameterRecord]], list[str]]]


class Quantity(enum.IntEnum):
    ELEMENTS = 0
    RANKS = 1
    STEPS = 2


class Threshold(NamedTuple):
    """A comparison that has always gone one way, and the least value that would flip it."""

    quantity: Quantity
    value: int
    place: str
    guards_results: bool


class Unreached(NamedTuple):
    lines: list[str]
    thresholds: list[Threshold]


class Subject(NamedTuple):
    kind: str
    skipped_events: set[str]
    start: Callable[[Job], Run]
    constants: set[int]
    """The integers in its source files."""
    forks: bool
    """Whether it may run in forked worker processes."""
    unreached: Callable[[], Unreached]
    """Returns the code that no run has reached so far, in any process."""


class Host(Protocol):
    """Finds what the user names as FILE.py:FUNCTION."""

    def subject(self, name: str, kind: str, on_gloo: bool, **of_job: bool) -> Subject: ...

    def property(self, name: str) -> Property: ...

    def job(self, command: list[bytes], judge: object, **options: object) -> object:
        """Calls `run_job` of _job/launcher.py."""
