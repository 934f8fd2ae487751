"""The integers in the user's state that gradrig can move forward."""

import contextlib
import functools
import operator
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from gradrig._faults import is_users
from gradrig._kinds.state import fields_of

_Place = tuple[object, object, Callable[[int], object]]
"""A key, its value, and a function that sets it."""


def _is_float_step(tensor: torch.Tensor) -> bool:
    """Whether the tensor looks like a step counter of torch.optim: a whole float32 scalar."""
    is_scalar = (
        type(tensor) is torch.Tensor and tensor.shape == () and tensor.dtype == torch.float32
    )
    return is_scalar and tensor.item() % 1 == 0


def _places_in(holder: Any) -> Iterator[_Place]:
    if isinstance(holder, dict | list):
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        for position, key in enumerate(keys):
            yield position, holder[key], functools.partial(operator.setitem, holder, key)
    elif isinstance(holder, types.FunctionType):
        for name, cell in zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The cell is still empty.
                yield name, cell.cell_contents, functools.partial(setattr, cell, "cell_contents")
        names = holder.__globals__ if is_users(holder.__code__.co_filename) else {}
        for name in names.keys() & holder.__code__.co_names:
            yield name, names[name], functools.partial(operator.setitem, names, name)
    elif isinstance(holder, torch.Tensor):
        is_integer = holder.numel() == 1 and holder.dtype in (torch.int32, torch.int64)
        if is_integer or _is_float_step(holder):
            yield "", int(holder), holder.fill_
    else:
        for name, value in fields_of(holder).items():
            yield name, value, functools.partial(object.__setattr__, holder, name)


class Counters:
    def __init__(self, state: Iterable[tuple[str, object]]) -> None:
        self._places = {
            (name, key): (value, assign)
            for name, holder in state
            for key, value, assign in _places_in(holder)
            if type(value) is int
        }

    def advance_those_past(self, earlier: "Counters", steps: int) -> None:
        for place, (value, assign) in self._places.items():
            if place in earlier._places and value > earlier._places[place][0]:
                assign(value + steps)
