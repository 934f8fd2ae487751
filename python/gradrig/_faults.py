"""The user's own source lines, for a report."""

import functools
import linecache
import os
import sysconfig
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType

_FRAMEWORKS = ("triton", "_pytest", "pluggy")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


@functools.cache
def is_users(file: str) -> bool:
    """PyTorch's own hooks count as the user's, and the rest of PyTorch does not."""
    if "_comm_hooks" in file:
        return True
    in_library = file.startswith(_STANDARD_LIBRARY) and "site-packages" not in file
    ours = file.startswith(os.path.dirname(__file__) + os.sep)
    in_framework = "/torch/" in file or any(f"-packages/{each}/" in file for each in _FRAMEWORKS)
    return not (in_library or ours or in_framework or file.startswith("<frozen"))


def is_local(file: str) -> bool:
    """Whether the file is the user's own, and not part of an installed package."""
    return is_users(file) and "-packages/" not in file


@functools.cache
def short_name(file: str) -> str:
    relative = os.path.relpath(file)
    return file.rpartition("site-packages/")[2] if relative.startswith("..") else relative


def quoted_line(code: CodeType, number: int) -> str:
    text = linecache.getline(code.co_filename, number).strip()
    return f"{short_name(code.co_filename)}:{number}, in {code.co_name}: {text}"


def line_for_finding(code: CodeType, number: int) -> bytes | None:
    """Quotes the line, or gives None to use the caller's. FSDP's count, as it orders streams."""
    if is_users(code.co_filename) or "/torch/distributed/fsdp/" in code.co_filename:
        return quoted_line(code, number).encode(errors="replace")
    return None


def _lines(frames: Iterable[tuple[FrameType, int]]) -> list[str]:
    own = ((frame.f_code, number) for frame, number in frames if is_users(frame.f_code.co_filename))
    return [quoted_line(*each) for each in own][-8:]


def lines_of(error: BaseException) -> list[str]:
    return _lines(traceback.walk_tb(error.__traceback__))


def lines_at(frame: FrameType | None) -> list[str]:
    return [] if frame is None else _lines(reversed(list(traceback.walk_stack(frame))))


def users_frame(frame: FrameType | None) -> FrameType | None:
    """The innermost frame in the user's code."""
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def line_at(frame: FrameType | None) -> str:
    """Quotes the innermost line in the user's code."""
    frame = users_frame(frame)
    return "a line of PyTorch" if frame is None else quoted_line(frame.f_code, frame.f_lineno)


def call_site(frame: FrameType | None) -> tuple[str, int]:
    frame = users_frame(frame)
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
