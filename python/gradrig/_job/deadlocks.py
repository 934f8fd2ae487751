"""Finds deadlocks by eliminating every call that can still complete."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from gradrig._job.matching import Call, Collective, Matcher, Thread, by_ranks, described
from gradrig._job.messages import Problem

_ORDER = (
    "all ranks must issue their collectives in one order, also across groups, and two that send "
    "to each other need batch_isend_irecv"
)


class Deadlock(NamedTuple):
    calls: list[Call]
    stalled: list[Thread]
    """The threads that wait outside NCCL."""
    ended: set[int]
    """The processes that others wait for, and that have ended."""
    problem: Problem


class _Search:
    def __init__(
        self, matcher: Matcher, ranks: dict[Thread, int], ended: Collection[int], is_patient: bool
    ) -> None:
        self._matcher = matcher
        self._ranks = ranks
        self._ended = ended
        self._is_patient = is_patient
        self.stuck = dict.fromkeys(matcher.running.values())
        self._some_rank_runs = False

    def run(self) -> None:
        """Each round frees the calls that depend only on calls and ranks that are already free."""
        while True:
            some_rank_runs = any(map(self.is_free, self._ranks))
            freed = [call for call in self.stuck if all(map(self._can_end, call.collectives))]
            if not freed and some_rank_runs == self._some_rank_runs:
                return
            self._some_rank_runs = some_rank_runs
            for call in freed:
                del self.stuck[call]

    def is_free(self, thread: Thread) -> bool:
        if thread.process in self._ended:
            return False
        if thread.line is None or (self._is_patient and not thread.is_only_thread):
            return True
        if thread.waits_for is None:
            return self._some_rank_runs
        return self._matcher.running.get(thread.waits_for) not in self.stuck

    def absent(self, collective: Collective) -> Iterator[tuple[int, Thread | None]]:
        """The global ranks that have not issued the collective, and the threads that should."""
        communicator = collective.communicator
        world = self._matcher.communicators.get(communicator.world, communicator)
        for rank in collective.ranks:
            if rank not in collective.sides:
                number = communicator.global_ranks[rank]
                of_world = world.threads.get(number) if world is not communicator else None
                yield number, communicator.threads.get(rank, of_world)

    def _can_end(self, collective: Collective) -> bool:
        earlier = (each for call in collective.calls() for each in self._matcher.earlier(call))
        return (
            not any(each in self.stuck for each in earlier)
            and not (collective.communicator.left - set(collective.sides)) & set(collective.ranks)
            and all(each is None or self.is_free(each) for _, each in self.absent(collective))
        )


def _activities(search: _Search, matcher: Matcher, ended: Collection[int]) -> list[tuple[int, str]]:
    """What each rank does: its first few calls that are stuck, or why it has none."""
    texts: dict[int, list[str]] = {}
    idle: dict[int, str] = {}
    for call in search.stuck:
        for collective, part in zip(call.collectives, call.issued.parts, strict=True):
            communicator = collective.communicator
            texts.setdefault(communicator.global_ranks[part.rank], []).append(
                f"{described(part, communicator)} in {communicator.label}, at {call.issued.line}"
            )
            for rank, thread in search.absent(collective):
                if thread is not None and thread.process in ended:
                    idle[rank] = "has ended"
                elif communicator.global_ranks.index(rank) in communicator.left:
                    idle[rank] = "has destroyed the group"
    return [*((rank, each) for rank, own in texts.items() for each in own[:3]), *idle.items()]


def find_deadlock(
    matcher: Matcher, ranks: dict[Thread, int], ended: Collection[int], is_patient: bool
) -> Deadlock | None:
    """With `is_patient`, assumes that another thread of a process may issue its missing call."""
    search = _Search(matcher, ranks, ended, is_patient)
    search.run()
    stalled = [
        each
        for each in ranks
        if each.waits_for is None and each.process not in ended and not search.is_free(each)
    ]
    if not search.stuck and not stalled:
        return None
    texts = _activities(search, matcher, ended)
    texts += [(ranks[each], f"waits outside NCCL, at {each.line}") for each in stalled]
    collectives = [each for call in search.stuck for each in call.collectives]
    awaited = [thread for each in collectives for _, thread in search.absent(each) if thread]
    gone = {thread.process for thread in awaited if thread.process in ended}
    never_comes = gone or any(each.communicator.left for each in collectives)
    problem = Problem(
        "collectives",
        "deadlock",
        "a rank waits for a call that another never makes"
        if never_comes
        else "the ranks wait for each other",
        by_ranks(texts) + ([] if never_comes else [_ORDER]),
        sorted({rank for rank, _ in texts}),
    )
    return Deadlock(list(search.stuck), stalled, gone, problem)
