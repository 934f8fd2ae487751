"""Builds gradrig with one source file changed, from the commands of the build in build/.

The compressors' files are compiled one by one. Their objects go first on the link lines, so the
linker takes nothing of them from the libraries.
"""

import json
import shlex
import subprocess
from concurrent.futures import Executor
from functools import cache
from pathlib import Path

from rules import ROOT

BUILD = ROOT / "build"
PROGRAM, MODULE = "bin/gradrig", "lib/gradrig/cuda-emulated.so"
TARGETS = {
    "compressors": "gradrig_compressors",
    "reference": "gradrig_reference",
    "gpu": "gradrig_gpu_emulated",
}
LINKED_INTO = {PROGRAM: ("compressors/", "reference/"), MODULE: ("compressors/", "gpu/")}
SOURCES = [
    "compressors/*/*.cpp",
    "reference/codecs/*.cpp",
    "reference/methods/*.cpp",
    "reference/optimizers/*.cpp",
    "reference/powersgd/*.cpp",
    "gpu/allreduce.cpp",
    "gpu/codecs/*.cu",
    "gpu/kernels/*.cu",
    "gpu/methods/*.cu",
    "gpu/powersgd/*.cpp",
    # The rest is not mutated, but shares a batch of the build with what is.
    "reference/*.cpp",
    "reference/contracts/*.cpp",
    "reference/formulas/*.cpp",
    "gpu/registry.cpp",
    "gpu/bugs/*.cpp",
    "gpu/runtime/*.cpp",
]


def files(patterns: list[str]) -> list[str]:
    return sorted(str(file.relative_to(ROOT)) for each in patterns for file in ROOT.glob(each))


@cache
def _compiler(folder: str) -> list[str]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    command = next(e["command"] for e in entries if f"/{TARGETS[folder]}.dir/" in e["command"])
    words = shlex.split(command)
    return [*words[: words.index("-o")], "-w", "-x", "c++"]


@cache
def _linker(output: str) -> list[str]:
    commands = subprocess.check_output(["ninja", "-t", "commands", "-s", output], cwd=BUILD)
    return shlex.split(commands.decode().split("&&")[1].replace("\\$", "$"))


def compile_to(target: Path, source: str, flags: list[str], overlay: Path | None = None) -> bool:
    """Files under `overlay` stand in for the project's."""
    compiler, *options = _compiler(source.split("/")[0])
    path = ROOT / source
    if overlay:
        includes = overlay.glob("*/include")
        options = [f"-I{folder}" for folder in (overlay, *includes)] + options
        path = overlay / source if (overlay / source).exists() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    launcher = [] if overlay else ["ccache"]
    # A kernel that is instrumented may not write the counters of coverage.
    if source.endswith(".cu") and "--coverage" not in flags:
        launcher, flags = [str(BUILD / "lib/gradrig/compile-cuda"), *launcher], []
    outputs = ["-MMD", "-MF", str(target.with_suffix(".d")), "-o", str(target)]
    words = [*launcher, compiler, *options, *flags, *outputs, "-c", str(path)]
    return subprocess.run(words, capture_output=bool(overlay)).returncode == 0


def precompile(folder: Path) -> list[str]:
    """Returns the flags for an unoptimised build. Half of its time would go on library headers."""
    header = folder / "libraries.hpp"
    # Eigen's intrinsics do not compile at -O0 if they come after a precompiled header.
    libraries = ["bits/stdc++.h", "fmt/format.h", "Eigen/Core"]
    header.write_text("".join(f"#include <{library}>\n" for library in libraries))
    words = [
        *_compiler("reference"),
        "-O0",
        "-x",
        "c++-header",
        "-c",
        str(header),
        "-o",
        f"{header}.gch",
    ]
    subprocess.run(words, check=True)
    return ["-O0", "-include", str(header)]


def compile_all(folder: Path, flags: list[str], pool: Executor) -> dict[str, Path]:
    objects = {source: folder / f"{source}.o" for source in files(SOURCES)}
    if not all(pool.map(lambda source: compile_to(objects[source], source, flags), objects)):
        raise SystemExit("the unchanged sources do not compile")
    return objects


def users_of(file: str, objects: dict[str, Path]) -> list[str]:
    """The sources that are the file, or include it."""
    return [
        source for source, path in objects.items() if file in path.with_suffix(".d").read_text()
    ]


def link(folder: Path, objects: dict[str, Path], flags: list[str]) -> None:
    """Makes an installation in `folder`."""
    for output, prefixes in LINKED_INTO.items():
        compiler, *words = _linker(output)
        (folder / output).parent.mkdir(parents=True, exist_ok=True)
        words[words.index("-o") + 1] = str(folder / output)
        own = [str(path) for source, path in objects.items() if source.startswith(prefixes)]
        subprocess.run([compiler, "-fuse-ld=gold", *flags, *own, *words], cwd=BUILD, check=True)
    for shared in ("share", "lib/gradrig/libgradrig_emulator.so"):
        (folder / shared).unlink(missing_ok=True)
        (folder / shared).symlink_to(BUILD / shared)
