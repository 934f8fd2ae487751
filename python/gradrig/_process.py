"""Changes process-wide state for the user's code, and restores it afterwards."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any


@contextlib.contextmanager
def replaced(owner: object, name: str, make: Callable[[Any], object]) -> Iterator[None]:
    """Temporarily replaces an attribute with `make(original)`."""
    original = getattr(owner, name)
    stored = vars(owner).get(name, original)  # getattr would unwrap a class's descriptors.
    setattr(owner, name, make(original))
    try:
        yield
    finally:
        setattr(owner, name, stored)


def torchrun_variables(rank: int, ranks: int, per_node: int | None = None) -> dict[str, str]:
    """The variables that torchrun would set. By default, all ranks are on one machine."""
    local = min(per_node or ranks, ranks)
    values = {"RANK": rank, "ROLE_RANK": rank, "WORLD_SIZE": ranks, "ROLE_WORLD_SIZE": ranks}
    values |= {"LOCAL_RANK": rank % local, "LOCAL_WORLD_SIZE": local}
    values |= {"GROUP_RANK": rank // local, "GROUP_WORLD_SIZE": -(-ranks // local)}
    return {name: str(value) for name, value in values.items()}


def variable_setter(variables: Mapping[str, str]) -> Callable[[], None]:
    """Ranks take turns too often for `putenv`, so only Python sees these."""
    encoded = {name.encode(): value.encode() for name, value in variables.items()}
    table = vars(os.environ)["_data"]
    return lambda: table.update(encoded)


@contextlib.contextmanager
def variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, value in variables.items():
            if name in os.environ:
                stack.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                stack.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield


@contextlib.contextmanager
def folder_kept() -> Iterator[None]:
    """Restores the working directory, since output paths are relative to it."""
    folder = os.getcwd()
    try:
        yield
    finally:
        os.chdir(folder)


def hard_exit_raises() -> contextlib.AbstractContextManager[None]:
    """`os._exit(0)` would end gradrig with the status of a pass. Forked children may still exit."""
    own = os.getpid()
    return replaced(
        os, "_exit", lambda end: lambda status: (sys.exit if os.getpid() == own else end)(status)
    )
