"""Finds the virtual GPU's library for the installed PyTorch, or compiles it."""

import ctypes
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from gradrig._protocol import InputError, MachineError

OLDEST_PYTORCH = "2.8"

_FOLDER = Path(__file__).absolute().parent
_SOURCES = _FOLDER / "source"
_INSTEAD = "or give --device cpu to check the code on gloo, with no search for races"


def _name() -> str:
    """The library's name. PyTorch's C++ interface varies by release, but not between its builds."""
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCES.glob("*.?pp")))
    release = torch.__version__.partition("+")[0]
    abi = int(torch.compiled_with_cxx11_abi())
    return f"device-{release}-abi{abi}-{hashlib.sha256(sources).hexdigest()[:12]}.so"


def _compile(target: Path) -> None:
    from torch.utils import cpp_extension

    compiler = os.environ.get("CXX", "c++")
    if shutil.which(compiler) is None:
        raise MachineError(
            f"the virtual GPU must be compiled for PyTorch {torch.__version__}, and there is no "
            f"{compiler}; install g++ 11 or later, {_INSTEAD}"
        )
    print(
        f"gradrig: compiling the virtual GPU for PyTorch {torch.__version__}. This takes about a "
        "minute, and happens once.",
        file=sys.stderr,
    )
    command = [
        *(compiler, "-std=c++20", "-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-s"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{folder}" for folder in cpp_extension.include_paths()),
        *("-x", "c++", "-", "-o", str(target)),
        "-Wl,-soname,libgradrig_device.so",  # Must match framework.hpp.
        *(f"-L{folder}" for folder in cpp_extension.library_paths()),
        *("-lc10", "-ltorch_cpu"),
    ]
    # Compile one translation unit, so that PyTorch's headers are read only once.
    unit = b"".join(b'#include "%s"\n' % bytes(path) for path in sorted(_SOURCES.glob("*.cpp")))
    done = subprocess.run(command, input=unit, capture_output=True, check=False)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").splitlines()
        errors = "".join(f"\n  {line}" for line in [e for e in lines if "error" in e][:5] or lines)
        raise MachineError(
            f"{compiler} cannot compile the virtual GPU for PyTorch {torch.__version__}; use g++ "
            f"11 or later and PyTorch {OLDEST_PYTORCH} to 2.14, {_INSTEAD}{errors}"
        )


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gradrig", name)


def made_once(target: Path, make: Callable[[Path], object]) -> Path:
    """Creates `target` if it is missing. Other processes wait on a lock until it exists."""
    try:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(target.parent, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not target.exists():
                    make(partial := target.with_name(f"partial-{target.name}"))
                    partial.replace(target)
            finally:
                os.close(lock)
    except OSError as error:
        raise MachineError(
            f"cannot keep {target.name} in {target.parent}: {error.strerror}; set XDG_CACHE_HOME"
        ) from None
    return target


def compiled_in(folder: Path) -> Path:
    return made_once(folder / _name(), _compile)


@functools.cache
def library() -> ctypes.CDLL:
    if torch.__version__ < OLDEST_PYTORCH:
        raise InputError(
            f"virtual GPUs need PyTorch {OLDEST_PYTORCH} or later, and this is "
            f"{torch.__version__}; upgrade it, {_INSTEAD}"
        )
    path = _FOLDER / _name()
    if not path.exists():
        path = compiled_in(cache_folder("device"))
    loaded = ctypes.PyDLL(str(path))
    pointer, text, size, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int
    call = ctypes.c_uint64
    signatures: dict[str, tuple[type | None, list[type]]] = {
        "install": (None, [pointer]),
        "uninstall": (None, []),
        "new_rank": (pointer, [number, ctypes.c_uint64, ctypes.c_bool]),
        "delete_rank": (None, [pointer]),
        "enter": (None, [pointer]),
        "join_job": (None, [text, pointer]),
        "forget_findings": (None, []),
        "defer": (None, [call, number, text, size]),
        "forget_deferred": (None, [call]),
        "deferred_writing": (ctypes.POINTER(call), [text, size]),
        "deferred_before": (ctypes.POINTER(call), [number]),
        "start_thread": (None, [number]),
        "device_count": (number, []),
        "memory_use": (ctypes.POINTER(ctypes.c_int64), [number]),
        "watch": (ctypes.c_bool, [ctypes.c_bool]),
        "launch": (None, [number, text, text, size, size, ctypes.c_uint8]),
        "access": (None, [number, text, text, pointer, size, ctypes.c_uint8]),
        "move_bytes": (None, [text, size, size]),
        "bounds": (None, [pointer, pointer]),
        "record_stream": (None, [text, size, number, ctypes.c_int64]),
        "make_default": (None, [pointer]),
        "resize": (None, [pointer, size]),
        "note_collective": (None, []),
        "take_findings": (text, [pointer]),
    }
    for name, (result, arguments) in signatures.items():
        function = getattr(loaded, f"gradrig_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
