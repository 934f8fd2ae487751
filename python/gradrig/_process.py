"""Lends the process to the user's code, and takes it back as it was."""

import contextlib
import os
import sys
from collections.abc import Iterator


def torchrun_variables(rank: int, ranks: int) -> dict[str, str]:
    """As on one machine."""
    values = dict.fromkeys(("RANK", "LOCAL_RANK", "ROLE_RANK"), rank)
    values |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), ranks)
    values |= {"GROUP_RANK": 0, "GROUP_WORLD_SIZE": 1}
    return {name: str(value) for name, value in values.items()}


@contextlib.contextmanager
def as_under_torchrun() -> Iterator[None]:
    """As the only rank, until a run says otherwise."""
    with contextlib.ExitStack() as stack:
        for name, value in torchrun_variables(0, 1).items():
            if name in os.environ:
                stack.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                stack.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield


@contextlib.contextmanager
def folder_kept() -> Iterator[None]:
    """Output files are named from the folder in which gradrig started."""
    folder = os.getcwd()
    try:
        yield
    finally:
        os.chdir(folder)


@contextlib.contextmanager
def hard_exit_raises() -> Iterator[None]:
    """`os._exit(0)` would end gradrig with the status of a pass. Forked children may still exit."""
    original, own = os._exit, os.getpid()
    vars(os)["_exit"] = lambda status: (sys.exit if os.getpid() == own else original)(status)
    try:
        yield
    finally:
        os._exit = original
