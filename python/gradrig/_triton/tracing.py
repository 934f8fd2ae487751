"""Records the array operations of a kernel, so that later launches skip Triton's type checks.

Those take most of a small launch's time. As with Triton's compiler, one recording serves all
launches with the same constants and types.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from gradrig._faults import quoted_line, users_frame

_MOST_STEPS = 5_000
"""A replay keeps every intermediate array, so a long loop is interpreted each time."""
_ONLY_OF_ARGUMENTS = ("get_", "create_make_range", "create_splat", "create_expand", "create_broad")
_USES_MEMORY = ("load", "store", "atomic")


class _Slot(NamedTuple):
    """Stands for the result of an earlier step, or for an argument of the kernel."""

    place: int
    kind: Any = None
    """The type of the tensor that wraps the handle, if there is one."""


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    options: dict[str, Any]
    line: str


class _Segment(NamedTuple):
    """The steps up to the next branch or loop. The last step computes its condition or bound."""

    steps: list[_Step]
    is_last: bool


def _handles(value: Any) -> list[Any]:
    if isinstance(value, TensorHandle):
        return [value]
    if isinstance(value, tl.tensor):
        return [value.handle]
    return [each for part in value for each in _handles(part)] if type(value) is tuple else []


def _filled(value: Any, handles: list[Any]) -> Any:
    if type(value) is _Slot:
        handle = handles[value.place]
        return handle if value.kind is None else tl.tensor(handle, value.kind)
    return tuple(_filled(each, handles) for each in value) if type(value) is tuple else value


class _Recorder:
    def __init__(self, arguments: list[Any]) -> None:
        self.segments: dict[tuple[Any, ...], _Segment] = {}
        self.is_whole = True
        """False once an unrecorded operation has produced a value."""
        self._path: tuple[Any, ...] = ()
        self._steps: list[_Step] = []
        self._count = len(arguments)
        self._has_slots = False
        # Keep the handles alive, so that their ids are not reused.
        self._known = {id(each): (each, place) for place, each in enumerate(arguments)}

    def add(self, step: _Step, result: Any, may_be_constant: bool) -> None:
        self._has_slots = False
        arguments = [self._with_slots(each) for each in step.arguments]
        options = {name: self._with_slots(each) for name, each in step.options.items()}
        is_constant = may_be_constant and not self._has_slots
        for handle in _handles(result):
            self._known[id(handle)] = handle, -1 if is_constant else self._count
            self._count += not is_constant
        if not is_constant:
            self._steps.append(step._replace(arguments=arguments, options=options))
        self.is_whole &= self._count < _MOST_STEPS

    def end_segment(self, *outcome: Any) -> None:
        self.segments[self._path] = _Segment(self._steps, is_last=not outcome)
        self._path, self._steps = self._path + outcome, []

    def _with_slots(self, value: Any) -> Any:
        if isinstance(value, tuple | tl.tuple) and any(map(_handles, value)):
            return tuple(map(self._with_slots, value))
        if not isinstance(value, TensorHandle | tl.tensor):
            return value
        _, place = self._known.get(id(_handles(value)[0]), (None, None))
        self.is_whole &= place is not None
        if place is None or place < 0:
            return value
        self._has_slots = True
        return _Slot(place, getattr(value, "type", None))


class Recording:
    """The recorded steps of one kernel with one set of constants and types."""

    line: ClassVar[str] = ""
    """The kernel's source line for the running load or store."""
    _recorder: ClassVar[_Recorder | None] = None
    _is_in_step: ClassVar[bool] = False

    def __init__(self) -> None:
        self._segments: dict[tuple[Any, ...], _Segment] = {}
        """Keyed by the outcomes of the branches that lead to each segment."""

    def record(self, kernel: Callable[[], object], arguments: Sequence[Any]) -> None:
        Recording._recorder = recorder = _Recorder(_handles(tuple(arguments)))
        try:
            kernel()
        finally:
            Recording._recorder = None
        recorder.end_segment()
        steps = sum(len(each.steps) for each in self._segments.values())
        if recorder.is_whole and steps < _MOST_STEPS:
            self._segments |= recorder.segments

    def replay(self, arguments: Sequence[Any]) -> bool:
        """Returns False if the replay stops early, on an unrecorded path or on an error."""
        handles, result = _handles(tuple(arguments)), None
        path: tuple[Any, ...] = ()
        Recording._is_in_step = True
        try:
            while (segment := self._segments.get(path)) is not None:
                for function, given, options, Recording.line in segment.steps:
                    named = {name: _filled(each, handles) for name, each in options.items()}
                    result = function(*[_filled(each, handles) for each in given], **named)
                    handles += _handles(result)
                if segment.is_last:
                    return True
                path += (result,)
        except Exception:  # The interpreter will raise it again, with the kernel's line.
            return False
        finally:
            Recording._is_in_step = False
        return False


def recorded(function: Callable[..., Any], name: str, *, branches: bool = False) -> Any:
    """`function` works on arrays. With `branches`, its result decides what the kernel does next."""
    uses_memory = any(word in name for word in _USES_MEMORY)
    may_be_constant = name.startswith(_ONLY_OF_ARGUMENTS)

    @functools.wraps(function)
    def step(*arguments: Any, **options: Any) -> Any:
        if Recording._is_in_step:
            return function(*arguments, **options)
        if uses_memory and (frame := users_frame(sys._getframe())) is not None:
            Recording.line = quoted_line(frame.f_code, frame.f_lineno)
        Recording._is_in_step = True
        try:
            result = function(*arguments, **options)
        finally:
            Recording._is_in_step = False
        if (recorder := Recording._recorder) is not None and recorder.is_whole:
            done = _Step(function, list(arguments), options, Recording.line)
            recorder.add(done, result, may_be_constant)
            if branches:
                recorder.end_segment(result)
        return result

    return step
