"""Brings together the ranks' sides of each watched step, and hands them to the core."""

from typing import Protocol

from gradrig._job.messages import Problem, Watched

_MOST_OPEN = 4
"""A rank that has joined sends nothing, and the others' steps must not pile up."""


class Judge(Protocol):
    """Models are numbered from 0."""

    def add(self, model: int, sides: list[Watched]) -> None: ...

    def failures(self, model: int) -> list[Problem]:
        """The failures that would be reported if the job ended now."""


class Steps:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._open: dict[object, dict[object, dict[int, Watched]]] = {}
        self._numbers: dict[object, int] = {}
        self._processes: dict[object, set[int]] = {}
        self._unjudged: dict[object, str] = {}
        self._changed: set[object] = set()
        self._told: set[tuple[object, str]] = set()

    def add(self, side: Watched, process: int) -> None:
        model = side.heading.model
        self._processes.setdefault(model, set()).add(process)
        steps = self._open.setdefault(model, {})
        sides = steps.setdefault(side.position, {})
        sides[side.heading.rank] = side
        if side.loss is not None and side.heading.steps == 0:
            self._unjudged[model] = side.heading.name
        if len(sides) == side.heading.ranks:
            del steps[side.position]
            self._changed.add(model)
            if side.loss is not None:
                self._unjudged.pop(model, None)
            number = self._numbers.setdefault(model, len(self._numbers))
            self._judge.add(number, [sides[rank] for rank in sorted(sides)])
        elif len(steps) > _MOST_OPEN:
            del steps[next(iter(steps))]

    def unjudged(self) -> list[str]:
        return list(self._unjudged.values())

    def take_failures(self) -> list[tuple[Problem, set[int]]]:
        """Returns the new failures, each with the processes of its model."""
        new = []
        while self._changed:
            model = self._changed.pop()
            for problem in self._judge.failures(self._numbers[model]):
                if (model, problem.code) not in self._told:
                    self._told.add((model, problem.code))
                    new.append((problem, self._processes[model]))
        return new
