"""Collects what a job's processes have found, and merges it over the ranks."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gradrig._job.messages import Problem, Raised
from gradrig._protocol import Finding

_OF_STREAMS = ("stream-race", "collective-race", "host-race", "reused-memory")
"""Must match properties/checks/gpu.cpp."""


class _Entry(NamedTuple):
    problem: Problem
    processes: set[int]
    is_for_tests: bool = False
    """Marks a model's problem, which only tests need: the core reports it when the job ends."""


def _merged(problems: Iterable[Problem]) -> list[Problem]:
    """Merges problems with equal codes and source lines, whatever their sizes and streams."""
    merged: dict[object, Problem] = {}
    for each in problems:
        places = re.findall(r"\S+:\d+(?=, in |, block )", "\n".join(each.lines))
        key = (each.code, *(places or [each.message, *each.lines]))
        first = merged.setdefault(key, each)
        merged[key] = first._replace(ranks=sorted({*first.ranks, *each.ranks}))
    return list(merged.values())


class Problems:
    def __init__(self, folder: Path, skip: list[str]) -> None:
        self.ranks: dict[int, int] = {}
        self.lineages: dict[int, list[int]] = {}
        """`ranks` and `lineages` are keyed by process id."""
        self.gpu_users: set[int] = set()
        self._folder = folder
        self._skip = skip
        self._log_position = 0
        self._entries: list[_Entry] = []
        self._raised: list[tuple[Raised, int]] = []
        self._taken: dict[int, int] = {}
        self._earlier_crashes = 0

    def add(self, problem: Problem, processes: set[int], is_for_tests: bool = False) -> None:
        if problem.property not in self._skip:
            self._entries.append(_Entry(problem, processes, is_for_tests))

    def add_raised(self, raised: Raised, process: int) -> None:
        self._raised.append((raised, process))

    def has_new_crash(self) -> bool:
        """Whether a process has crashed since the latest test ended."""
        return self._count_crashes() > self._earlier_crashes

    def take(self, asker: int) -> list[Problem]:
        """The failures since `asker` last asked. A forked process may belong to any asker."""
        self._read_log()
        self._earlier_crashes = self._count_crashes()
        new = self._entries[self._taken.get(asker, 0) :]
        self._taken[asker] = len(self._entries)
        return _merged(
            self._with_ranks(entry)
            for entry in new
            if not entry.problem.excuse
            and any(asker in self.lineages.get(each, [asker]) for each in entry.processes)
        )

    def all(self, has_failed: bool) -> list[Problem]:
        """Includes exceptions only if the job `has_failed`, since a test may expect one."""
        self._read_log()
        entries = [each for each in self._entries if not each.is_for_tests]
        if has_failed:
            crashes = [_Entry(each.problem, {pid}) for each, pid in self._raised]
            of_ranks = [_Entry(e.problem, {pid}) for e, pid in self._raised if not e.is_of_launcher]
            fatal = [_Entry(e, {pid}) for pid in self.lineages for e in self._fatal_error(pid)]
            entries += fatal + of_ranks or ([] if entries else crashes)
        return _merged(map(self._with_ranks, entries))

    def _count_crashes(self) -> int:
        fatal = (each.stat().st_size > 0 for each in self._folder.glob("fatal-*"))
        return len(self._raised) + sum(fatal)

    def _with_ranks(self, entry: _Entry) -> Problem:
        ranks = [self.ranks[each] for each in entry.processes if each in self.ranks]
        return entry.problem._replace(ranks=entry.problem.ranks or ranks)

    def _fatal_error(self, process: int) -> list[Problem]:
        """Parses the output of Python's faulthandler."""
        path = self._folder / f"fatal-{process}"
        text = path.read_text(errors="replace") if path.exists() else ""
        frames = re.findall(r'File "(.*)", line (\d+) in (.*)', text)
        lines = [f"{file}:{line}, in {function}" for file, line, function in frames[7::-1]]
        return [Problem("exit", "crash", text.partition("\n")[0], lines)] if text else []

    def _read_log(self) -> None:
        with (self._folder / "findings").open("rb") as log:
            log.seek(self._log_position)
            *entries, rest = log.read().split(b"\n\n")
            self._log_position = log.tell() - len(rest)
        for entry in entries:
            process, _, text = entry.decode(errors="replace").partition("\n")
            self.gpu_users.add(int(process))
            if text:
                code, message, lines, excuse = Finding.parsed(text)
                name = "streams" if code in _OF_STREAMS else "kernels"
                self.add(Problem(name, code, message, lines, (), excuse), {int(process)})
