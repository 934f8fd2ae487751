"""The mutants of the built-in compressors."""

import dataclasses
import json
import os
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import cache
from pathlib import Path

import program
from judge import FLAGS, Outcome, judge
from rules import ROOT, Mutant

MUTATED = [
    "compressors/*/*.[ch]pp",
    "compressors/include/gradrig/wire.hpp",
    "reference/allreduce.cpp",
    "reference/elementwise.hpp",
    "reference/codecs/*.[ch]pp",
    "reference/methods/*.cpp",
    "reference/optimizers/*.[ch]pp",
    "reference/powersgd/*.[ch]pp",
    "gpu/allreduce.cpp",
    "gpu/codecs/*.cu*",
    "gpu/include/gradrig/*.cuh",
    "gpu/kernels/*.cu*",
    "gpu/methods/*.cu",
    "gpu/powersgd/*.cpp",
]
LEFT_OUT = (
    "fenced",  # It guards plugins' buffers.
    "reduce",  # It is part of a transport.
    "torch_powersgd",  # These copy PyTorch, faults and all, and are held to recordings of it.
    "torch_random",
)
EMULATED = ["--backend", "cuda-emulated"]


def mutated_files() -> list[str]:
    return [file for file in program.files(MUTATED) if Path(file).stem not in LEFT_OUT]


def _first_cases(hook: str, emulated: bool = False) -> list[str]:
    command = ["check", "--hook", hook, "--fail-fast", "--cases"]
    return [*command, "24", *EMULATED] if emulated else [*command, "128"]


@cache
def _hooks() -> dict[str, bool]:
    """Whether each has GPU code."""
    printed = subprocess.check_output([program.BUILD / program.PROGRAM, "list", "--json"])
    return {
        hook["name"]: len(hook["backends"]) > 1
        for hook in json.loads(printed)["hooks"]
        if not hook["name"].startswith("torch-")
    }


class Native:
    def __init__(self, folder: Path, pool: Executor, hook: str | None) -> None:
        self._unoptimised = program.precompile(folder)
        # For the few mutants of one hook, optimising costs more than it saves.
        flags = self._unoptimised if hook else []
        self._objects = program.compile_all(folder / "objects", flags, pool)
        saved = folder / f"coverage-{hook or 'all'}.json"
        if not saved.exists():
            hooks = [hook] if hook else list(_hooks())
            coverage = _measure_coverage(folder / "coverage", hooks, self._unoptimised, pool)
            saved.write_text(json.dumps(coverage))
        self._coverage: dict[str, dict[str, dict[str, int]]] = json.loads(saved.read_text())

    def _hooks_at(self, mutant: Mutant) -> list[str]:
        """Those that run its line, or else the nearest lines around it, the busiest first."""
        if mutant.file not in self._coverage:
            raise SystemExit(f"no chosen hook runs {mutant.file}; leave it out with --only")
        counts = {int(line): Counter(each) for line, each in self._coverage[mutant.file].items()}
        above = max((line for line in counts if line <= mutant.line), default=min(counts))
        below = min((line for line in counts if line >= mutant.line), default=max(counts))
        return [hook for hook, _ in (counts[above] | counts[below]).most_common()]

    def _build(self, mutant: Mutant, folder: Path, flags: list[str]) -> bool:
        overlay = folder / "overlay"
        (overlay / mutant.file).parent.mkdir(parents=True, exist_ok=True)
        (overlay / mutant.file).write_bytes(mutant.source)
        objects = dict(self._objects)
        for source in program.users_of(mutant.file, self._objects):
            objects[source] = folder / f"{source}.o"
            if not program.compile_to(objects[source], source, flags, overlay):
                return False
        program.link(folder, objects, [])
        return True

    def trial(self, mutant: Mutant, folder: Path, thorough: bool) -> Outcome:
        """Most mutants die in a search's first cases, so those come first, unoptimised."""
        hooks = self._hooks_at(mutant)
        gradrig = [str(folder / program.PROGRAM)]
        on_gpu = mutant.file.startswith("gpu/")

        def quick() -> Iterator[list[str]]:
            for hook in hooks:
                yield ["diff", "--hook", hook]
                if not on_gpu:
                    yield _first_cases(hook)
            if on_gpu:
                yield _first_cases(hooks[0], emulated=True)

        if not self._build(mutant, folder, self._unoptimised):
            unchanged = dataclasses.replace(mutant, source=(ROOT / mutant.file).read_bytes())
            if not self._build(unchanged, folder, self._unoptimised):
                raise SystemExit(f"the unchanged {mutant.file} does not compile as a mutant would")
            return Outcome("invalid")
        outcome = judge(gradrig, quick(), folder)
        if outcome.status == "killed" or not thorough:
            return outcome
        self._build(mutant, folder, [])
        whole = [["check", "--hook", hook, "--fail-fast"] for hook in hooks[:3]]
        emulated = [[*command, *EMULATED] for command in whole if _hooks()[command[2]]]
        last = judge(gradrig, emulated if on_gpu else [*whole, *emulated[:1]], folder)
        # The hook that it makes unusable need not be among these three.
        return outcome if (outcome.status, last.status) == ("invalid", "survived") else last


def _measure_coverage(
    folder: Path, hooks: list[str], unoptimised: list[str], pool: Executor
) -> dict[str, dict[str, dict[str, int]]]:
    """How often each hook runs each line of each file."""
    objects = program.compile_all(folder / "objects", [*unoptimised, "--coverage"], pool)
    program.link(folder, objects, ["--coverage"])
    gradrig = str(folder / program.PROGRAM)

    def reports_of(hook: str) -> list[str]:
        counts = folder / "counts" / hook
        shutil.rmtree(counts, ignore_errors=True)
        for emulated in {False, _hooks()[hook]}:
            subprocess.run(
                [gradrig, *_first_cases(hook, emulated), *FLAGS, "--skip", "unbiased"],
                env=os.environ | {"GCOV_PREFIX": str(counts)},
                stdout=subprocess.DEVNULL,
                check=True,
            )
        data = list(counts.rglob("*.gcda"))
        for file in data:
            notes = Path("/", file.relative_to(counts)).with_suffix(".gcno")
            file.with_suffix(".gcno").symlink_to(notes)
        words = ["gcov", "--json-format", "--stdout", "-r", "-s", str(ROOT), *map(str, data)]
        return subprocess.check_output(words, text=True).splitlines()

    coverage: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(Counter))
    for hook, reports in zip(hooks, pool.map(reports_of, hooks), strict=True):
        for entry in (entry for report in reports for entry in json.loads(report)["files"]):
            file = str((ROOT / entry["file"]).resolve().relative_to(ROOT))
            for line in entry["lines"]:
                if line["count"] > 0:
                    coverage[file][str(line["line_number"])][hook] += line["count"]
    return coverage
