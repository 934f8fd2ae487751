"""Takes the user's state through its own saving and loading."""

import copy
import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any

from gradrig._faults import describe, is_users
from gradrig._generators import generators_kept
from gradrig._kinds.state import StateFinder, slots_of

Renewed = Iterable[tuple[object, object]]
"""Pairs of an old parameter and its replacement."""


def defines(value: object, *methods: str) -> bool:
    """Whether the user wrote any of `methods`, rather than inheriting it from PyTorch."""
    functions = (inspect.unwrap(getattr(type(value), name, defines)) for name in methods)
    codes = (getattr(function, "__code__", None) for function in functions)
    return any(code is not None and is_users(code.co_filename) for code in codes)


def has_own_state_dict(value: object) -> bool:
    names = ("state_dict", "load_state_dict")
    return all(hasattr(type(value), name) for name in names) and defines(value, *names)


def through_state_dict(
    state: Any, finder: StateFinder, new_model: Callable[[], Renewed], set_up: Callable[[], Any]
) -> None:
    """Reloads the state with new parameters, as after a restart. Saved references map to them."""
    saved = state.state_dict()
    successors = {id(old): new for old, new in new_model()}
    saved = copy.deepcopy(saved, finder.memo() | successors)
    with generators_kept():  # A real checkpoint restores the generators too.
        fresh = set_up()
    fresh.load_state_dict(saved)


def through_pickle(state: object, finder: StateFinder) -> list[str]:
    """Round-trips the state, or returns a note if it cannot be pickled. The result is moved into
    the original object, since the hook may hold other references to it."""
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)  # PyTorch's PowerSGDState warns each time.
    try:
        loaded = copy.deepcopy(state, finder.memo())  # deepcopy uses pickle's protocol.
    except Exception as error:
        return [f"the state cannot be pickled, so a resume kept it alive ({describe(error)})"]
    finally:
        logging.disable(silenced)
    if defines(state, "__getstate__", "__setstate__", "__reduce__", "__reduce_ex__"):
        for name in slots_of(state):
            delattr(state, name)
        for name in slots_of(loaded):
            setattr(state, name, getattr(loaded, name))
        if hasattr(state, "__dict__"):
            state.__dict__ = vars(loaded)
    return []
