"""Finds the tensors and integers that the user's code keeps."""

import contextlib
import copyreg
import functools
import itertools
import re
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from gradrig._faults import is_users
from gradrig._tensors import FLOATS

_LEAVES = (type(None), bool, float, str, bytes, torch.dtype, torch.Size, torch.device)
_OF_ANY_MODULE = set(vars(torch.nn.Module())) - {"_buffers", "_modules", "_parameters"}

Children = Iterable[tuple[str, object]]


@functools.lru_cache(1024)
def _global_names(code: types.CodeType) -> tuple[str, ...]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return code.co_names + tuple(name for each in inner for name in _global_names(each))


def slots_of(value: object) -> list[str]:
    names: list[str] = vars(copyreg)["_slotnames"](type(value))
    return [name for name in names if hasattr(value, name)]


def _of_function(function: types.FunctionType, name: str) -> Iterator[tuple[str, object]]:
    code = function.__code__
    for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is still empty.
            yield variable, cell.cell_contents
    if not is_users(code.co_filename):
        return
    defaults = function.__defaults__ or ()
    yield from zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1], strict=False)
    yield from ((f"{name}.{key}", value) for key, value in vars(function).items())
    for key in _global_names(code):
        value = function.__globals__.get(key)
        if isinstance(value, type | types.ModuleType) and _is_of_the_user(value):
            named = (each for each in _global_names(code) if each in vars(value))
            yield from ((f"{key}.{each}", vars(value)[each]) for each in named)
        else:
            yield key, value


def _is_of_the_user(owner: type | types.ModuleType) -> bool:
    """Whether the user defined `owner`. This excludes loggers, process groups and the like."""
    module = sys.modules.get(owner.__module__) if isinstance(owner, type) else owner
    file = getattr(module, "__file__", None)
    return file is not None and is_users(file) and "/numpy/" not in file


def fields_of(value: object) -> dict[str, object]:
    """The fields of a user's object or a known container. Empty for anything else."""
    is_container = isinstance(value, torch.nn.Module | torch.optim.Optimizer | SimpleNamespace)
    if isinstance(value, type) or not (is_container or _is_of_the_user(type(value))):
        return {}
    fields = getattr(value, "__dict__", {}) | {key: getattr(value, key) for key in slots_of(value)}
    skipped = _OF_ANY_MODULE if isinstance(value, torch.nn.Module) else ()
    return {key: each for key, each in fields.items() if key not in skipped}


def _is_one_integer(value: object) -> bool:
    is_integral = isinstance(value, torch.Tensor) and value.dtype in (torch.int64, torch.int32)
    return is_integral and getattr(value, "shape", None) in ((), (1,))


def _has_floats(value: object) -> bool:
    """Excludes tensors without storage, such as those that FSDP has freed, and subclasses."""
    if type(value) is not torch.Tensor or value.dtype not in FLOATS:
        return False
    return (
        value.layout == torch.strided and not value.is_meta and value.untyped_storage().nbytes() > 0
    )


class StateFinder:
    def __init__(self, parameters: int) -> None:
        self._most_objects = 2000 + 30 * parameters
        self._names: dict[int, str] = {}
        self._left_out: list[object] = []

    def leave_out(self, own: object, name: str = "") -> None:
        """Excludes one of gradrig's own objects. Where it is a key, it is shown as `name`."""
        self._names[id(own)] = name
        self._left_out.append(own)

    def memo(self) -> dict[int, object]:
        """A memo that stops `deepcopy` from copying the excluded objects."""
        return {id(own): own for own in self._left_out}

    def walk(self, roots: dict[str, object]) -> Iterator[tuple[str, Any]]:
        """Integers and objects, breadth first, so that each gets its shortest name."""
        seen = set(self._names)
        queue = deque(roots.items())
        for _ in range(self._most_objects):
            if not queue:
                break
            name, value = queue.popleft()
            if isinstance(value, _LEAVES) or id(value) in seen:
                continue
            yield name, value
            if not isinstance(value, int):
                seen.add(id(value))
            if not isinstance(value, int | torch.Tensor):
                queue.extend(self._children(name, value))

    def find(self, roots: dict[str, object]) -> tuple[dict[str, torch.Tensor], dict[str, int]]:
        tensors: dict[str, torch.Tensor] = {}
        integers: dict[str, int] = {}
        for name, value in self.walk(roots):
            if type(value).__name__ == "ndarray" and value.dtype.char in "efd":
                value = torch.tensor(value.copy())
            if isinstance(value, int) or _is_one_integer(value):
                if abs(int(value)) < 2**62:
                    integers[name] = int(value)
            elif _has_floats(value):
                while name in tensors:
                    name += "'"  # Two functions have a variable of this name.
                tensors[name] = value
        return tensors, integers

    def _key(self, key: object, position: int) -> str:
        """Names a key in the same way on every rank, which an address would not do."""
        if name := self._names.get(key if isinstance(key, int) else id(key)):
            return name
        if isinstance(key, tuple):
            return ", ".join(self._key(each, position) for each in key)
        is_plain = isinstance(key, str | torch.dtype) or (isinstance(key, int) and key < 2**32)
        return repr(key) if is_plain else f"#{position}"

    def _children(self, name: str, value: Any) -> Children:
        if isinstance(value, dict):
            items = enumerate(value.items())
            return [(f"{name}[{self._key(key, place)}]", each) for place, (key, each) in items]
        if isinstance(value, list | tuple | deque):
            places = enumerate(itertools.islice(value, self._most_objects))
            length = [] if isinstance(value, tuple) else [(f"len({name})", len(value))]
            return length + [(f"{name}[{place}]", each) for place, each in places]
        if isinstance(value, types.FunctionType):
            return _of_function(value, name)
        if isinstance(value, types.MethodType):
            return [(type(value.__self__).__name__, value.__self__), (name, value.__func__)]
        if isinstance(value, functools.partial):
            return [(name, value.func), (f"{name}.args", value.args), *value.keywords.items()]
        if isinstance(value, itertools.count):
            return [(name, int(re.split(r"\W", repr(value))[1] or 0))]
        return [(f"{name}.{key}", each) for key, each in fields_of(value).items()]


def attributes_on(parameters: Iterable[tuple[str, torch.Tensor]]) -> dict[str, object]:
    """The attributes set on parameters, such as `parameter.residual`."""
    return {
        f"{name}.{key}": value for name, each in parameters for key, value in vars(each).items()
    }
