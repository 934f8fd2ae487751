"""What a job's processes and its coordinator say to each other."""

import dataclasses
import os
import socket
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from gradrig._protocol import Call, Values

FOLDER = "GRADRIG_JOB"
COORDINATOR = "GRADRIG_JOB_COORDINATOR"
GPUS = "GRADRIG_JOB_GPUS"
NODES = "GRADRIG_JOB_NODES"
SEED = "GRADRIG_JOB_SEED"
PLAIN = "GRADRIG_JOB_PLAIN"
"""Names of environment variables. PLAIN runs the job without its hooks."""

BUILT = "built"
"""The job's file that lists the extensions which setuptools has built."""

FAILED_CALL = "NCCL error: a collective cannot complete; gradrig's report says why"
"""Must match deferred.cpp."""

_FILES_AT_ONCE = 250
"""Linux limits the file descriptors in one message."""

CallId = tuple[int, int]
"""The process id, and the call's number within that process."""


def in_job_folder(name: str) -> Path:
    return Path(os.environ[FOLDER], name)


class Channel:
    """A message may come with open files, which hold the values of collectives."""

    def __init__(self, connected: socket.socket) -> None:
        connected.settimeout(None)  # The user's code may have set a default.
        self.socket = connected
        self._connection = Connection(os.dup(connected.fileno()))

    def send(self, message: object, files: Sequence[int] = ()) -> None:
        self._connection.send((message, len(files)))
        for start in range(0, len(files), _FILES_AT_ONCE):
            socket.send_fds(self.socket, [b"."], files[start : start + _FILES_AT_ONCE])

    def receive(self) -> tuple[Any, list[int]]:
        message, count = self._connection.recv()
        files: list[int] = []
        while len(files) < count:
            _, more, _, _ = socket.recv_fds(self.socket, 1, _FILES_AT_ONCE)
            if not more:
                raise EOFError
            files += more
        return message, files

    def close(self) -> None:
        self._connection.close()
        self.socket.close()


class Hello(NamedTuple):
    """The first message of each thread."""

    process: int
    is_main: bool
    """Whether the process ends with this connection."""


class Started(NamedTuple):
    """Announces that this thread is a rank of a default group."""

    rank: int
    ranks: int


class Joined(NamedTuple):
    communicator: str
    rank: int
    label: str
    global_ranks: Sequence[int]
    world: str
    """The communicator that `global_ranks` refers to."""


class Left(NamedTuple):
    communicator: str
    rank: int
    aborts: bool


class Stored(NamedTuple):
    """Where a tensor lies in a call's file."""

    offset: int
    shape: tuple[int, ...]


class Part(NamedTuple):
    """One rank's side of one collective or send."""

    communicator: str
    route: tuple[int, int] | None
    number: int
    """The position among the communicator's collectives, or among the route's sends."""
    rank: int
    description: str
    """Equal on all ranks, if their calls match."""
    is_receiver: bool
    gpu: str
    inputs: list[Stored]
    factor: float | None


class Issued(NamedTuple):
    """One call, or a batch of them."""

    call: CallId
    parts: list[Part]
    after: list[CallId]
    """The calls that must end before this one starts."""
    line: str


class Await(NamedTuple):
    """The answer is Done, False for a call that has failed, or None for one that has not ended."""

    call: CallId
    blocks: bool
    line: str
    is_only_thread: bool


class Side(NamedTuple):
    part: Part
    line: str
    file: int
    """The index among the files sent with the message."""


class Done(NamedTuple):
    sides: list[list[Side]]
    """For each part, the side of each of its ranks."""


class Stalled(NamedTuple):
    """The main thread is blocked in a call outside NCCL. With no line, it has resumed."""

    line: str | None


class Problem(NamedTuple):
    """One entry of the report."""

    property: str
    code: str
    message: str
    lines: list[str]
    ranks: Sequence[int] = ()
    excuse: str = ""
    """If set, the reason why the problem is only a warning."""


class Raised(NamedTuple):
    """An exception has ended a process, or a test. It counts only if the job then fails."""

    problem: Problem
    is_of_launcher: bool
    """Whether the exception only reports that a rank has died."""


class TakeProblems(NamedTuple):
    """Asks for the new problems of this process and its descendants."""


class WatchedBucket(NamedTuple):
    slots: list[tuple[int, str, int, int]]
    """The number, the name, the offset and the size of each parameter."""
    input: Values
    result: Values
    start: int
    """Where the result lies in the bucket, if each rank gets a shard."""


class WeightHash(NamedTuple):
    parameter: str
    shard: int
    hash: int
    later_hash: int
    """Replicas agree if either `hash` or `later_hash` matches."""


@dataclasses.dataclass
class Heading:
    """One rank's side of a DDP or FSDP model."""

    model: tuple[object, ...]
    """Identifies the model. Equal on all of its ranks."""
    name: str
    rank: int
    ranks: int
    hook: list[str]
    steps: int = 0
    """The number of finished steps."""


class Watched(NamedTuple):
    """One rank's record of one step. With no loss, it holds only the weights between steps."""

    heading: Heading
    position: tuple[int, int]
    """Identifies the step. Equal on all of the model's ranks."""
    weights: list[WeightHash]
    loss: float | None = None
    loss_scale: float = 0
    """0 with no loss scaler."""
    factor: float = 1
    """The multiple of the mean that the results should be."""
    buckets: Sequence[WatchedBucket] = ()
    state: Mapping[str, Values] = {}
    calls: Sequence[Call] = ()


class Outcome(NamedTuple):
    """What the core is told of a job that has ended."""

    problems: list[Problem]
    exit_status: int | None
    """None if gradrig ended the job, and negative if a signal did."""
    processes: int
    """The number of processes that used a GPU."""
    collectives: int
    nodes: int
    unjudged: list[str]
    """The models that took steps, none of which was seen on all of their ranks."""
    extensions: list[str]
    """The extensions that setuptools built for the emulator."""
