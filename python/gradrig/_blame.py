"""Decides whose fault an exception is: the code's, the case's, the machine's or gradrig's."""

import dis
import linecache
import mmap
import re
import traceback

from gradrig._faults import describe, is_users, lines_of, place_of
from gradrig._protocol import (
    Cause,
    HookError,
    InputError,
    MachineError,
    NeedsCudaError,
    NotOnGlooError,
    UnsupportedError,
)

NO_CUDA = "No CUDA GPUs are available"

_NEEDS_CUDA = re.compile(
    f"{NO_CUDA}|compiled with CUDA|no NVIDIA driver|CUDA driver|'CUDA' backend|dummy base class"
    r"|torch\.cuda\.\w+Tensor|'torch\._C' has no attribute '_cuda_|ATen_cuda|CUDAHooks"
    "|generator for CUDA|linked with support for cuda|access accelerator|NCCL built in"
)
_ASKS_FOR_CUDA = re.compile("cuda|nccl|gpu", re.IGNORECASE)
_NO_MEMORY = re.compile("MemoryError|allocate memory|bad_alloc")
_LEAST_FREE_BYTES = 1 << 27


def _memory_is_used_up() -> bool:
    """If not, an allocation that fails was too large, which is the code's fault."""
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


def _guard_of(error: BaseException) -> str | None:
    """The `assert`, or the `raise` with its `if`, by which the user's code raised on purpose."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not is_users((code := last.tb_frame.f_code).co_filename):
        return None
    if dis.opname[code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return None
    lines = [linecache.getline(code.co_filename, last.tb_lineno - i).strip() for i in range(4)]
    return next((line for line in lines if line.startswith(("assert", "if ", "elif "))), "")


def needs_cuda(error: BaseException) -> bool:
    guard = _guard_of(error)
    asks = guard is not None and _ASKS_FOR_CUDA.search(f"{guard} {error}")
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_cuda = frames and "/torch/cuda/" in frames[-1].f_code.co_filename
    records_stream = ".record_stream(" in place_of(error)
    return bool(asks or in_cuda or records_stream or _NEEDS_CUDA.search(str(error)))


def fault_of(error: BaseException, rank: int, *, in_setup: bool) -> Exception:
    """What the core is told about an exception on one rank."""
    from gradrig import _cuda

    if isinstance(error, UnsupportedError):
        return UnsupportedError(f"{error}{place_of(error)}")
    if isinstance(error, HookError | InputError):
        return error
    if limit := _machine_limit(error):
        return MachineError(limit)
    if isinstance(error, NotOnGlooError):
        return HookError(str(error), rank, lines_of(error), cause=Cause.NOT_ON_GLOO)
    if needs_cuda(error) and not _cuda.is_stood_in_for():
        return NeedsCudaError()
    if _NEEDS_CUDA.search(str(error)):
        return UnsupportedError(f"gradrig has no stand-in for this use of CUDA{place_of(error)}")
    if isinstance(error, ModuleNotFoundError):
        return UnsupportedError(f"the code needs the module {error.name}{place_of(error)}")
    if in_setup and isinstance(error, ValueError | NotImplementedError):
        return UnsupportedError(f"the hook is refused: {describe(error)}{place_of(error)}")
    cause = Cause.SETUP if in_setup else Cause.STEP
    if _guard_of(error) is not None:
        cause = Cause.REFUSED  # The core takes it for one only in a first step.
    lines = lines_of(error)
    message = f"{'the hook' if lines else 'DDP'} raised {describe(error)}"
    return HookError(message, rank, lines, cause=cause)
