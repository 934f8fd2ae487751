"""Follows the user's lines and comparisons, in this process and in its forks."""

import contextlib
import fcntl
import json
import linecache
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from gradrig._faults import is_local, short_name
from gradrig._lines.operands import UnreadableError, integer_of
from gradrig._lines.source import Comparison, comparisons_in, unreached_blocks
from gradrig._protocol import Quantity, Threshold, Unreached

Meanings = Callable[[int], set[str] | None]
"""Maps an integer to the keys of _QUANTITIES that it equals in this step. None between steps."""

_QUANTITIES: dict[str, tuple[Quantity, Callable[[int], int]]] = {
    "elements": (Quantity.ELEMENTS, lambda value: value),
    "bytes": (Quantity.ELEMENTS, lambda value: -(-value // 4)),
    "ranks": (Quantity.RANKS, lambda value: value),
    "rank": (Quantity.RANKS, lambda value: value + 1),
    "step": (Quantity.STEPS, lambda value: value),
}
_TOOLS = (4, 3)  # sys.monitoring reserves the others.

_Seen = tuple[int, bool, frozenset[str]]
"""For one operand: the other operand, the outcome, and the quantities that this one equals."""


def _merged(a: _Seen | None, b: _Seen | None) -> _Seen | None:
    """Merges two observations. Returns None if they rule out a threshold."""
    if a is None or b is None or a[:2] != b[:2] or not a[2] & b[2]:
        return None
    return a[0], a[1], a[2] & b[2]


def _place(file: str, first: int, last: int) -> str:
    lines = f"{first}" if first == last else f"{first}-{last}"
    return f"{short_name(file)}:{lines}: {linecache.getline(file, first).strip()}"


def _least_to_turn(comparison: Comparison, side: int, seen: _Seen) -> tuple[Quantity, int] | None:
    bound, outcome, meanings = seen
    quantity, needed = next(each for name, each in _QUANTITIES.items() if name in meanings)
    for value in (bound, bound + 1, 2 * bound):
        turns = comparison.relation(*(value, bound)[:: 1 - 2 * side]) != outcome
        if turns and 2 < value < 2**62:  # Generated cases cover smaller values.
            return quantity, needed(value)
    return None


class LineRecorder:
    """Each process appends its new observations to one shared file."""

    def __init__(self, log: int, meanings: Meanings) -> None:
        self._log = log
        self._meanings = meanings
        self._codes: list[CodeType] = []
        self._comparisons: dict[str, list[Comparison]] = {}
        self._watched: dict[tuple[str, int], list[tuple[int, int]]] = {}
        """By file and line: the (comparison, side) pairs that may still reveal a threshold."""
        self._seen: dict[tuple[str, int, int], _Seen | None] = {}

    @contextlib.contextmanager
    def recording(self, monitoring: Any, tool: int) -> Iterator[None]:
        def on_start(code: CodeType, _: int) -> object:
            if is_local(code.co_filename):
                self._codes.append(code)
                monitoring.set_local_events(tool, code, monitoring.events.LINE)
            return monitoring.DISABLE

        def on_line(code: CodeType, line: int) -> object:
            goes_on = self._on_line(code.co_filename, line, sys._getframe(1))
            return None if goes_on else monitoring.DISABLE

        monitoring.use_tool_id(tool, "gradrig")
        try:
            monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
            monitoring.register_callback(tool, monitoring.events.LINE, on_line)
            monitoring.restart_events()
            monitoring.set_events(tool, monitoring.events.PY_START)
            yield
        finally:
            monitoring.set_events(tool, 0)
            for code in self._codes:
                monitoring.set_local_events(tool, code, 0)
            monitoring.free_tool_id(tool)

    def unreached(self) -> Unreached:
        ran: dict[str, set[int]] = defaultdict(set)
        seen: dict[tuple[str, int, int], _Seen | None] = {}
        for entry in os.pread(self._log, os.fstat(self._log).st_size, 0).splitlines():
            match json.loads(entry):
                case [file, line]:
                    ran[file].add(line)
                case [file, number, side, found]:
                    now = found and (found[0], found[1], frozenset(found[2]))
                    seen[file, number, side] = _merged(seen.get((file, number, side), now), now)
        blocks = {file: unreached_blocks(file, lines) for file, lines in sorted(ran.items())}
        thresholds = []
        for file, number, side in sorted(seen):
            comparison, found = self._comparisons_in(file)[number], seen[file, number, side]
            if found and (least := _least_to_turn(comparison, side, found)):
                behind = (each for each in blocks[file] if each.guard is comparison.statement)
                place = _place(file, comparison.line, comparison.line)
                thresholds.append(Threshold(*least, place, any(each.acts(file) for each in behind)))
        lines = [
            _place(file, block.statements[0].lineno, block.statements[-1].end_lineno or 0)
            for file in blocks
            for block in blocks[file]
        ]
        return Unreached(lines, thresholds)

    def _comparisons_in(self, file: str) -> list[Comparison]:
        if file not in self._comparisons:
            linecache.checkcache(file)
            self._comparisons[file] = comparisons_in(file)
        return self._comparisons[file]

    def _write(self, *entry: object) -> None:
        os.write(self._log, f"{json.dumps(entry, default=list)}\n".encode())

    def _on_line(self, file: str, line: int, frame: FrameType) -> bool:
        """Returns whether the line still needs watching."""
        if (file, line) not in self._watched:
            self._write(file, line)
            numbers = (i for i, each in enumerate(self._comparisons_in(file)) if each.line == line)
            self._watched[file, line] = [(number, side) for number in numbers for side in (0, 1)]
        watched = self._watched[file, line]
        watched[:] = [each for each in watched if self._compare((file, *each), frame)]
        return bool(watched)

    def _compare(self, key: tuple[str, int, int], frame: FrameType) -> bool:
        file, number, side = key
        comparison = self._comparisons[file][number]
        now: _Seen | None = None
        try:
            values = [integer_of(operand, frame) for operand in comparison.operands]
            if (meanings := self._meanings(values[side])) is None:
                return True
            now = values[1 - side], comparison.relation(*values), frozenset(meanings)
        except UnreadableError:
            pass
        except Exception:
            return True  # An earlier `and` guards the operand, or a comprehension binds its names.
        now = _merged(self._seen.get(key, now), now)
        if key not in self._seen or now != self._seen[key]:
            self._seen[key] = now
            self._write(*key, now)
        return now is not None


@contextlib.contextmanager
def lines_recorded(meanings: Meanings) -> Iterator[Callable[[], Unreached]]:
    """Records nothing before Python 3.12, which added sys.monitoring."""
    with tempfile.TemporaryFile() as log:
        fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)
        recorder = LineRecorder(log.fileno(), meanings)
        monitoring = getattr(sys, "monitoring", None)
        free = [tool for tool in _TOOLS if monitoring and monitoring.get_tool(tool) is None]
        with recorder.recording(monitoring, free[0]) if free else contextlib.nullcontext():
            yield recorder.unreached
