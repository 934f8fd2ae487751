"""Matches the ranks' calls, as NCCL does: by their order within each communicator."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from gradrig._job.messages import CallId, Done, Issued, Joined, Part, Problem, Side

Key = tuple[str, tuple[int, int] | None, int]


@dataclasses.dataclass(eq=False)
class Thread:
    process: int
    waits_for: CallId | None = None
    line: str | None = None
    """The line at which the thread waits. Without `waits_for`, the wait is outside NCCL."""
    is_only_thread: bool = False


@dataclasses.dataclass
class Communicator:
    label: str
    global_ranks: Sequence[int]
    world: str
    threads: dict[int, Thread] = dataclasses.field(default_factory=dict)
    """For each rank, the thread that last used the communicator."""
    left: set[int] = dataclasses.field(default_factory=set)
    is_broken: bool = False


@dataclasses.dataclass(eq=False)
class Call:
    issued: Issued
    file: int
    state: Literal["running", "done", "failed"] = "running"
    is_taken: bool = False
    """Whether the issuing rank has received its answer."""
    collectives: list["Collective"] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False)
class Collective:
    """A collective, or a send with its receive."""

    communicator: Communicator
    ranks: Sequence[int]
    sides: dict[int, tuple[Part, Call]] = dataclasses.field(default_factory=dict)

    def calls(self) -> Iterator[Call]:
        return (call for _, call in self.sides.values())


def described(part: Part, communicator: Communicator) -> str:
    if part.route is None:
        return part.description
    source, destination = (communicator.global_ranks[each] for each in part.route)
    if part.is_receiver:
        return f"{part.description.replace('send', 'recv', 1)} from rank {source}"
    return f"{part.description} to rank {destination}"


def by_ranks(texts: Iterable[tuple[int, str]]) -> list[str]:
    """Merges ranks that have the same text into one line."""
    groups: dict[str, dict[int, None]] = {}
    for rank, text in sorted(texts, key=lambda pair: pair[0]):
        groups.setdefault(text, {})[rank] = None
    return [
        f"rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}: {text}"
        for text, ranks in groups.items()
    ]


class Matcher:
    def __init__(
        self, report: Callable[[Problem, set[int]], None], close: Callable[[int], None]
    ) -> None:
        """`report` gets each problem and its processes. `close` gets each file no longer needed."""
        self.communicators: dict[str, Communicator] = {}
        self.calls: dict[CallId, Call] = {}
        self.running: dict[CallId, Call] = {}
        self.matched = 0
        self._report = report
        self._close = close
        self._open: dict[Key, Collective] = {}

    def join(self, joined: Joined, thread: Thread) -> None:
        new = Communicator(joined.label, joined.global_ranks, joined.world)
        self.communicators.setdefault(joined.communicator, new).threads[joined.rank] = thread

    def issue(self, issued: Issued, file: int, thread: Thread) -> None:
        call = self.calls[issued.call] = self.running[issued.call] = Call(issued, file)
        for part in issued.parts:
            communicator = self.communicators[part.communicator]
            communicator.threads[part.rank] = thread
            ranks = part.route or range(len(communicator.global_ranks))
            key = (part.communicator, part.route, part.number)
            collective = self._open.setdefault(key, Collective(communicator, ranks))
            collective.sides[part.rank] = part, call
            call.collectives.append(collective)
            if len(collective.sides) == len(collective.ranks):
                self.matched += 1
                del self._open[key]
            if not communicator.is_broken:
                self._require_match(collective)
        self.advance()

    def abort(self, communicators: Iterable[Communicator]) -> None:
        for communicator in communicators:
            communicator.is_broken = True
        self.advance()

    def advance(self) -> None:
        while ended := [(call, end) for call in self.running.values() if (end := self._end(call))]:
            for call, end in ended:
                call.state = end
                del self.running[call.issued.call]

    def take(self, call: Call) -> tuple[Done | bool, list[int]]:
        """Returns the answer and the files of a call that has ended."""
        call.is_taken = True
        if call.state == "failed":
            return False, []
        files: dict[int, int] = {}
        sides = [
            [
                Side(part, other.issued.line, files.setdefault(other.file, len(files)))
                for _, (part, other) in sorted(each.sides.items())
            ]
            for each in call.collectives
        ]
        return Done(sides), list(files)

    def release(self, call: Call) -> None:
        """Closes each file that all its readers have received. Call it after sending an answer."""
        for other in {each for collective in call.collectives for each in collective.calls()}:
            readers = (each for collective in other.collectives for each in collective.calls())
            if all(each.is_taken for each in readers) and other.issued.call in self.calls:
                del self.calls[other.issued.call]
                self._close(other.file)

    def earlier(self, call: Call) -> Iterator[Call]:
        """The running calls that `call` must wait for."""
        return (self.running[each] for each in call.issued.after if each in self.running)

    def _end(self, call: Call) -> Literal["done", "failed"] | None:
        if all(len(each.sides) == len(each.ranks) for each in call.collectives):
            partners = (other for each in call.collectives for other in each.calls())
            if not any(other.state == "failed" or any(self.earlier(other)) for other in partners):
                return "done"
        return "failed" if any(each.communicator.is_broken for each in call.collectives) else None

    def _require_match(self, collective: Collective) -> None:
        parts = [part for part, _ in collective.sides.values()]
        if parts[-1].description != parts[0].description:
            self._fail(collective, "mismatch", "the ranks' calls do not match", described)
        elif parts[-1].gpu in (part.gpu for part in parts[:-1]):
            message = "two ranks use one GPU, which NCCL refuses; call torch.cuda.set_device"
            self._fail(collective, "same-gpu", message, lambda part, _: f"on {part.gpu}")

    def _fail(
        self, collective: Collective, code: str, message: str, text: Callable[..., str]
    ) -> None:
        communicator = collective.communicator
        texts = [
            (communicator.global_ranks[rank], f"{text(part, communicator)}, at {call.issued.line}")
            for rank, (part, call) in collective.sides.items()
        ]
        ranks = sorted(rank for rank, _ in texts)
        processes = {call.issued.call[0] for call in collective.calls()}
        self._report(Problem("collectives", code, message, by_ranks(texts), ranks), processes)
        communicator.is_broken = True
        for call in collective.calls():
            call.state = "failed"
            self.running.pop(call.issued.call, None)
