"""Makes `torch.utils.cpp_extension` build CUDA code for the emulator."""

import contextlib
import inspect
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from gradrig._device.extension_builder import Extension, built_library
from gradrig._device.library import cache_folder, made_once
from gradrig._protocol import MachineError, UnsupportedError

_YEAR_1981 = 11 * 366 * 24 * 3600
"""A timestamp close to the earliest that a wheel can hold."""

_loaded: dict[object, object] = {}
"""Caches loaded extensions, since a hook's file runs again for each rank of each case."""


def _toolkit() -> str:
    """Build scripts ask the nvcc of CUDA_HOME for its version, which must be PyTorch's."""
    version = torch.version.cuda
    script = f"""#!/bin/sh
case $1 in
-V | --version) echo "Cuda compilation tools, release {version}, V{version}.0" ;;
*) echo "gradrig builds extensions only through torch.utils.cpp_extension" >&2 && exit 1 ;;
esac
"""

    def write(target: Path) -> None:
        target.write_text(script)
        target.chmod(0o755)

    folder = cache_folder("toolkits") / str(version)
    with contextlib.suppress(MachineError):  # Only a build needs nvcc, and reports the error.
        made_once(folder / "bin" / "nvcc", write)
    return str(folder)


def _has_cuda(sources: list[str]) -> bool:
    return any(Path(each).suffix in (".cu", ".cuh") for each in sources)


def _loading(module: Any) -> Callable[..., object]:
    original = module._jit_compile
    signature = inspect.signature(original)

    def load(*arguments: Any, **options: Any) -> object:
        given = signature.bind(*arguments, **options).arguments
        sources = list(map(os.fspath, given["sources"]))
        if not (given["with_cuda"] or _has_cuda(sources)):
            return original(*arguments, **options)
        if given["is_standalone"]:
            raise UnsupportedError("the virtual GPU cannot run a standalone extension")
        kinds = ("include_paths", "cflags", "cuda_cflags", "ldflags")
        extension = Extension(given["name"], sources, *(given[f"extra_{k}"] or [] for k in kinds))
        key = (repr(extension), os.getcwd(), *(Path(each).read_bytes() for each in sources))
        if key not in _loaded:
            folder = str(built_library(extension).parent)
            is_module = given["is_python_module"]
            _loaded[key] = module._import_module_from_library(extension.name, folder, is_module)
        return _loaded[key]

    return load


def _extension_of(declared: Any) -> Extension:
    """Converts a setuptools Extension."""
    flags = declared.extra_compile_args
    flags = flags if isinstance(flags, dict) else {"cxx": flags, "nvcc": flags}
    macros = [f"-D{n}" if v is None else f"-D{n}={v}" for n, v in declared.define_macros]
    macros += [f"-U{name}" for name in declared.undef_macros]
    own = {os.path.abspath(each) for each in _system_folders()}
    return Extension(
        declared.name.rpartition(".")[2],
        list(map(os.fspath, declared.sources)),
        [each for each in map(os.path.abspath, declared.include_dirs) if each not in own],
        list(map(shlex.quote, [*macros, *flags.get("cxx", [])])),
        list(map(shlex.quote, [*macros, *flags.get("nvcc", [])])),
        list(
            map(
                shlex.quote,
                [
                    *declared.extra_objects,
                    *(f"-L{each}" for each in declared.library_dirs),
                    *(f"-l{each}" for each in declared.libraries),
                    *declared.extra_link_args,
                ],
            )
        ),
    )


def _system_folders() -> list[str]:
    from torch.utils import cpp_extension

    return cpp_extension.include_paths("cuda")


def _building(module: Any, on_built: Callable[[str], None]) -> Callable[[Any], None]:
    original = module.BuildExtension.build_extensions

    def build_extensions(command: Any) -> None:
        declared = command.extensions
        on_gpu = [
            each for each in declared if "cudart" in each.libraries or _has_cuda(each.sources)
        ]
        for each in on_gpu:
            target = Path(command.get_ext_fullpath(each.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy(built_library(_extension_of(each)), target)
            # Backdate the library, so that a later build for a real GPU replaces it.
            os.utime(target, (_YEAR_1981, _YEAR_1981))
            on_built(each.name)
        if others := [each for each in declared if each not in on_gpu]:
            with mock.patch.object(command, "extensions", others):
                original(command)

    return build_extensions


@contextlib.contextmanager
def extensions_emulated(on_built: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Calls `on_built` with the name of each extension that is built for setuptools."""
    from torch.utils import cpp_extension

    with contextlib.ExitStack() as stack:
        for owner, name, value in [
            (cpp_extension, "CUDA_HOME", _toolkit()),
            (cpp_extension, "_jit_compile", _loading(cpp_extension)),
            (cpp_extension.BuildExtension, "build_extensions", _building(cpp_extension, on_built)),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        yield
