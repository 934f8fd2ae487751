"""Decides whose fault an exception is: the code's, the case's, the machine's or gradrig's."""

import dis
import mmap
import re
import traceback

from gradrig._faults import describe, is_users, lines_of, place_of
from gradrig._protocol import (
    Cause,
    HookError,
    InputError,
    MachineError,
    NotOnGlooError,
    UnsupportedError,
)

_LACKING = re.compile("the virtual GPU cannot run [^\n]*")
_OF_A_REAL_GPU = re.compile(
    r"no attribute '_cuda_|NVIDIA driver|libcuda\.so|0 active drivers|for this allocator"
    "|graphsafe|with CUDA enabled",
    re.IGNORECASE,
)
_ON_THE_HOST = re.compile(r"cuda.*\bcpu\b|\bcpu\b.*cuda", re.IGNORECASE)
_NO_MEMORY = re.compile("MemoryError|allocate memory|bad_alloc")
_LEAST_FREE_BYTES = 1 << 27


def _memory_is_used_up() -> bool:
    """Tells exhausted memory from one oversized allocation, which is the code's fault."""
    try:
        mmap.mmap(-1, _LEAST_FREE_BYTES, mmap.MAP_PRIVATE).close()
    except (OSError, MemoryError):
        return True
    return False


def _machine_limit(error: BaseException) -> str | None:
    if "can't start new thread" in str(error):
        return "this machine allows no more threads, and each rank needs one; use fewer ranks"
    if _NO_MEMORY.search(describe(error)) and _memory_is_used_up():
        return "out of memory; use fewer ranks or a smaller model"
    return None


def outside_the_hook(error: BaseException) -> str:
    """The message for an exception that none of the user's code has raised."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    where = "".join(f", at {place.filename}:{place.lineno}" for place in places)
    return _machine_limit(error) or f"gradrig could not simulate this: {describe(error)}{where}"


def _is_on_purpose(error: BaseException) -> bool:
    """Whether the error comes from an `assert` or a `raise` in the user's code."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not is_users((code := last.tb_frame.f_code).co_filename):
        return False
    return dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def lack_behind(error: BaseException) -> str | None:
    """Names the missing virtual GPU feature behind the error, unless the user's code raised it."""
    if isinstance(error, UnsupportedError):
        return str(error)
    if _is_on_purpose(error):
        return None
    if lacking := _LACKING.search(str(error)):
        return lacking[0]
    if _OF_A_REAL_GPU.search(str(error)):
        return f"this needs a real GPU: {describe(error)}"
    return None


def fault_of(error: BaseException, rank: int, *, in_setup: bool) -> Exception:
    """Converts an exception on one rank into the error that the core receives."""
    if isinstance(error, HookError | InputError):
        return error
    if lacking := lack_behind(error):
        return UnsupportedError(f"{lacking}{place_of(error)}")
    if limit := _machine_limit(error):
        return MachineError(limit)
    if isinstance(error, NotOnGlooError):
        return HookError(str(error), rank, lines_of(error), cause=Cause.NOT_ON_GLOO)
    if isinstance(error, ModuleNotFoundError):
        return UnsupportedError(f"the code needs the module {error.name}{place_of(error)}")
    if in_setup and isinstance(error, ValueError | NotImplementedError):
        return UnsupportedError(f"the hook is refused: {describe(error)}{place_of(error)}")
    cause = Cause.SETUP if in_setup else Cause.STEP
    if _is_on_purpose(error):
        cause = Cause.REFUSED  # The core counts this as a refusal only in a first step.
    lines = lines_of(error)
    message = f"{'the hook' if lines else 'DDP'} raised {describe(error)}"
    if _ON_THE_HOST.search(str(error)):
        lines.insert(0, "if the code is meant for gloo on the CPU, give --device cpu")
    return HookError(message, rank, lines, cause=cause)
