"""The user's own source lines, for a report."""

import functools
import linecache
import os
import sysconfig
import traceback
from collections.abc import Iterable
from types import FrameType

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


@functools.cache
def is_users(file: str) -> bool:
    """PyTorch's own hooks count as the user's, and the rest of PyTorch does not."""
    if "_comm_hooks" in file:
        return True
    in_library = file.startswith(_STANDARD_LIBRARY) and "site-packages" not in file
    ours = file.startswith(os.path.dirname(__file__) + os.sep)
    return not (in_library or ours or "/torch/" in file or file.startswith("<frozen"))


def is_local(file: str) -> bool:
    """The user's own, and not installed."""
    return is_users(file) and "-packages/" not in file


@functools.cache
def short_name(file: str) -> str:
    relative = os.path.relpath(file)
    return file.rpartition("site-packages/")[2] if relative.startswith("..") else relative


def _lines(frames: Iterable[tuple[FrameType, int]]) -> list[str]:
    lines = []
    for frame, number in frames:
        file = frame.f_code.co_filename
        if is_users(file):
            text = linecache.getline(file, number).strip()
            lines.append(f"{short_name(file)}:{number}, in {frame.f_code.co_name}: {text}")
    return lines[-8:]


def lines_of(error: BaseException) -> list[str]:
    return _lines(traceback.walk_tb(error.__traceback__))


def lines_at(frame: FrameType | None) -> list[str]:
    return [] if frame is None else _lines(reversed(list(traceback.walk_stack(frame))))


def call_site(frame: FrameType | None) -> tuple[str, int]:
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return ("DDP", 0) if frame is None else (short_name(frame.f_code.co_filename), frame.f_lineno)


def definition_of(function: object) -> list[str]:
    code = getattr(function, "__code__", None)
    if code is None:
        return []
    return [f"the hook is {code.co_name}, at {short_name(code.co_filename)}:{code.co_firstlineno}"]


def describe(error: BaseException) -> str:
    text = str(error).strip().partition("\n")[0]
    return type(error).__name__ + (f": {text}" if text else "")


def place_of(error: BaseException) -> str:
    return "".join(f", at {line}" for line in lines_of(error)[-1:])
