"""Compiles a PyTorch extension's sources for the CUDA emulator, and keeps the results."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from gradrig._device.library import cache_folder, made_once
from gradrig._protocol import MachineError, UnsupportedError

_PACKAGE = Path(__file__).absolute().parent.parent
_LIBRARIES = _PACKAGE / "lib" / "gradrig"
_HEADERS = _PACKAGE / "include" / "gradrig" / "emulator"
_OF_PYTORCH = re.compile(r"(^|/)(torch|ATen|c10|pytorch)/")
_OF_CUDA = re.compile(r"-l(cu|nv|nccl|c10_cuda|torch_cuda)")
_INCLUDE = re.compile(rb'#\s*include\s*[<"]([^>"\n\0]+)')
_WITH_VALUE = ("-D", "-U", "-I", "-isystem", "-include")
_KEPT_SECONDS = 24 * 3600


@dataclasses.dataclass(frozen=True)
class Extension:
    name: str
    sources: Sequence[str]
    include_folders: Sequence[str]
    host_flags: Sequence[str]
    cuda_flags: Sequence[str]
    link_flags: Sequence[str]


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


def _compiler() -> str:
    if shutil.which("g++") is None:
        raise MachineError("an extension is built for the emulator with g++; install 11 or later")
    return "g++"


@functools.cache
def _folder() -> Path:
    """The cache folder for this combination of gradrig, PyTorch and compiler."""
    own = [_LIBRARIES / "compile-cuda"]
    own += (
        Path(top, name) for top, _, names in os.walk(_HEADERS, followlinks=True) for name in names
    )
    version = subprocess.run([_compiler(), "--version"], capture_output=True, check=False).stdout
    contents = (path.read_bytes() for path in sorted(own))
    name = _digest([_PACKAGE, torch.__file__, torch.__version__, version, *contents])
    folder = cache_folder("extensions") / name
    with contextlib.suppress(OSError):  # A later build reports the error.
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        # Remove unused caches, since a precompiled header takes half a gigabyte.
        for other in folder.parent.iterdir():
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(other)
    return folder


def _words(flags: Iterable[str]) -> list[str]:
    """PyTorch hands its flags to a shell, which splits them."""
    return [word for flag in flags for word in shlex.split(flag)]


def _kept_flags(flags: Iterable[str], prefixes: tuple[str, ...]) -> list[str]:
    """Filters the flags, since the emulator chooses the optimisation, standard and architecture."""
    kept, words = [], iter(_words(flags))
    for word in words:
        if word in _WITH_VALUE:
            kept += [word, next(words, "")]
        elif word.startswith(prefixes) and not word.startswith("-DPy_LIMITED_API"):
            kept.append(word)
    return kept


def _common_flags() -> list[str]:
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    own = ["-DGRADRIG_EXTENSION", "-DTORCH_API_INCLUDE_EXTENSION_H", f"-I{_HEADERS}"]
    return ["-std=gnu++20", "-fPIC", "-fno-gnu-unique", "-fvisibility-inlines-hidden", abi, *own]


def _system_folders() -> list[str]:
    from torch.utils import cpp_extension

    python = sysconfig.get_path("include", scheme="posix_prefix")
    return [f"-isystem{each}" for each in [*cpp_extension.include_paths(), python]]


def _run(command: Sequence[object], what: str) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").splitlines()
        errors = [line for line in lines if re.search("error|Error|required from here", line)]
        raise UnsupportedError(
            f"{what} cannot be built for the emulator; if nvcc builds it, it uses something that "
            "is not supported" + "".join(f"\n  {line}" for line in errors[:10] or lines)
        )


def _compiling(source: Path, flags: Sequence[str]) -> Callable[[Path], None]:
    command = [_LIBRARIES / "compile-cuda", _compiler(), *flags, *_system_folders(), "-c", source]
    return lambda target: _run([*command, "-o", target], str(source))


def _precompiled_prelude() -> Path:
    def compile_it(target: Path) -> None:
        print(
            "gradrig: precompiling PyTorch's headers for extensions. This takes about a minute, "
            "and happens once.",
            file=sys.stderr,
        )
        _compiling(prelude, _common_flags())(target)

    text = b"#include <pytorch/prelude.h>\n"
    prelude = made_once(_folder() / "prelude.h", lambda target: target.write_bytes(text))
    made_once(_folder() / "prelude.h.gch", compile_it)
    return prelude


def _dependencies(source: Path, flags: Sequence[str]) -> set[str]:
    """The dependencies of the host and device passes. PyTorch's headers are not read, for speed."""
    names = set()
    for of_pass in ([], ["-D__CUDA_ARCH__=900"]):
        command = [
            _compiler(),
            *flags,
            *of_pass,
            "-D__CUDACC__",
            "-M",
            "-MG",
            "-MT",
            "",
            "-x",
            "c++",
        ]
        text = subprocess.run([*command, source], capture_output=True, check=False).stdout
        words = re.findall(r"(?:\\ |[^\s\\])+", os.fsdecode(text).partition(":")[2])
        names |= {word.replace("\\ ", " ") for word in words}
    return names


def _with_every_include(files: Iterable[Path], flags: Sequence[str]) -> list[Path]:
    """Follows every `#include`, even a conditional one, since PyTorch's macros may enable it."""
    found = (re.fullmatch(r"(?:-I|-isystem)?([^-].*)", flag) for flag in flags)
    folders = [Path(each[1]) for each in found if each and each[1] != str(_HEADERS)]
    seen, unread = set(), list(files)
    while unread:
        if (path := unread.pop().resolve()) not in seen and path.is_file():
            seen.add(path)
            names = map(os.fsdecode, _INCLUDE.findall(path.read_bytes()))
            unread += (folder / name for name in names for folder in [path.parent, *folders])
    return sorted(seen)


def _object_of(source: Path, extension: Extension) -> Path:
    own = (
        _kept_flags(extension.cuda_flags, _WITH_VALUE)
        if source.suffix in (".cu", ".cuh")
        else _kept_flags(extension.host_flags, (*_WITH_VALUE, "-m", "-fopenmp"))
    )
    own += [f"-I{os.path.abspath(each)}" for each in extension.include_folders]
    flags = [*_common_flags(), f"-DTORCH_EXTENSION_NAME={extension.name}", *own]
    names = _dependencies(source, flags)
    files = _with_every_include([source, *map(Path, names)], flags)
    key = _digest([source, flags, *(path.read_bytes() for path in files)])

    def compile_it(target: Path) -> None:
        if any(map(_OF_PYTORCH.search, names)):
            prelude = _precompiled_prelude()
            with contextlib.suppress(UnsupportedError):  # The prelude covers only common headers.
                return _compiling(source, ["-include", str(prelude), *flags])(target)
        return _compiling(source, flags)(target)

    return made_once(_folder() / key / f"{source.stem}.o", compile_it)


def built_library(extension: Extension) -> Path:
    from torch.utils import cpp_extension

    sources = [Path(each).absolute() for each in extension.sources]
    _folder()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(lambda source: _object_of(source, extension), sources))
    folders = [_LIBRARIES, *cpp_extension.library_paths()]
    words = [
        *objects,
        *(flag for each in folders for flag in (f"-L{each}", f"-Wl,-rpath,{each}")),
        *(word for word in _words(extension.link_flags) if not _OF_CUDA.match(word)),
        *("-lgradrig_emulator", "-lc10", "-ltorch_cpu", "-ltorch_python"),
    ]
    return made_once(
        _folder() / _digest(words) / f"{extension.name}.so",
        lambda target: _run([_compiler(), "-shared", "-o", target, *words], extension.name),
    )
