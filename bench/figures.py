"""Measures the figures of docs/reference/performance.md, and prints them as its tables."""

import argparse
import contextlib
import csv
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TINY = {"a": "8x8", "b": "8", "c": "6x10", "d": "6"}
DIGITS_CNN = ["8x1x3x3", "8", "24x128", "24", "10x24", "10"]
BUCKET_ELEMENTS = 25 * 2**20 // 4
MIB = 2**20


@dataclass
class Run:
    report: dict[str, Any]
    seconds: float
    peak_bytes: int


class Bench:
    def __init__(self, program: Path, folder: Path, rounds: int) -> None:
        self.program = program
        self.folder = folder
        self.rounds = rounds

    def run(self, words: str, model: Path | str) -> Run:
        command = [str(self.program), *words.split(), "--model", str(model), "--json", "--timing"]
        start = time.perf_counter()
        with (self.folder / "out").open("w+") as out, (self.folder / "log").open("w+") as log:
            child = subprocess.Popen(command, stdout=out, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit(f"`{' '.join(command)}` failed: {(self.folder / 'log').read_text()}")
        return Run(json.loads((self.folder / "out").read_text()), seconds, usage.ru_maxrss * 1024)

    def hook_seconds(self, words: str, model: Path | str, iterations: int = 15) -> float:
        steps = self.run(f"run {words} --iterations {iterations}", model).report["iterations"]
        return float(statistics.median(step["hook_seconds"] for step in steps[2:]))

    def kernel_seconds(self, name: str) -> float:
        """A thread's time for one turn of a benchmark in kernels.cpp."""
        program = self.program.with_name("bench_kernels")
        printed = subprocess.check_output(
            [program, f"--benchmark_filter={name}", "--benchmark_format=json"]
        )
        return float(json.loads(printed)["benchmarks"][0]["cpu_time"]) / 1e9

    def layout(self, name: str, shapes: dict[str, str]) -> Path:
        path = self.folder / f"{name}.csv"
        rows = [f"{key},{shapes[key]},{len(shapes) - 1 - i}" for i, key in enumerate(shapes)]
        path.write_text("\n".join(["name,shape,ready_order", *rows]))
        return path

    def builtin(self, name: str) -> Path:
        return self.program.resolve().parents[1] / "share/gradrig/models" / f"{name}.csv"

    def race(self, title: str, ours: Callable[[], float], *theirs: object) -> None:
        """The two take turns, since a machine's speed drifts. Each keeps its best round, and
        PyTorch also the faster of its two settings."""
        command = [sys.executable, str(Path(__file__).with_name("pytorch_side.py"))]
        own = other = math.inf
        for _ in range(self.rounds):
            own = min(own, ours())
            for setting in ([], ["--one-core"]) if importlib.util.find_spec("torch") else ():
                printed = subprocess.check_output([*command, *map(str, theirs), *setting])
                other = min(other, float(printed.split()[-1]))
        beside = f"{duration(other)} | {other / own:.3g}" if other < math.inf else "absent |"
        print(f"| {title} | {duration(own)} | {beside} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def heading(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def speed(bench: Bench) -> None:
    heading("Work", "gradrig", "PyTorch", "Ratio")
    tiny = bench.layout("tiny", TINY)
    search = "check --hook powersgd:rank=1,start_iter=2,error_feedback=true,min_compression_rate=2"
    search += " --ranks 4 --iterations 5 --dtype float32"
    bench.race(
        "A tiny case",
        lambda: bench.run(f"{search} --only conservation --cases 20000", tiny).seconds / 20000,
        *("tiny-case", "--model", tiny, "--ranks", 4),
    )
    bench.race(
        "A PowerSGD step of ResNet-50",
        lambda: bench.hook_seconds("--hook powersgd:rank=4 --ranks 2", "resnet50"),
        *("step", "--model", bench.builtin("resnet50"), "--ranks", 2),
    )
    floor = min(bench.kernel_seconds("one_pass") for _ in range(bench.rounds))
    print(f"| One pass over its gradients and residuals | {duration(floor)} | | |")
    topk = ("top-percent", "--size", BUCKET_ELEMENTS)
    bench.race("The top 1% of 25 MiB", lambda: bench.kernel_seconds("top_percent"), *topk)
    bucket = bench.layout("bucket", {"w": f"{BUCKET_ELEMENTS // 1024}x1024"})
    bench.race(
        "The whole `topk` hook on that, with error feedback",
        lambda: bench.hook_seconds("--hook topk:density=0.01 --ranks 1", bucket),
        *topk,
    )


def scale(bench: Bench) -> None:
    heading("Hook", "Ranks", "Elements", "Seconds", "Peak MiB", "ns each", "Bytes each")
    sizes = [(400, 1), (1024, 1), (4096, 1), (400, 10), (4096, 10)]
    for hook in ("powersgd", "topk"):
        for ranks, copies in sizes:
            shapes = DIGITS_CNN * copies
            model = bench.layout("wide", {f"p{i}": shape for i, shape in enumerate(shapes)})
            words = f"run --hook {hook} --ranks {ranks} --iterations 5"
            run = min(
                (bench.run(words, model) for _ in range(bench.rounds)), key=lambda r: r.seconds
            )
            elements = sum(map(size_of, shapes))
            each = ranks * elements
            print(
                f"| `{hook}` | {ranks:,} | {elements:,} | {run.seconds:.2f} "
                f"| {run.peak_bytes / MIB:,.0f} | {run.seconds * 1e9 / each / 5:.1f} "
                f"| {run.peak_bytes / each:.1f} |",
                flush=True,
            )


def growth(bench: Bench) -> None:
    heading("Command", "From", "To", "Seconds", "Peak MiB", "Time", "Memory")

    def row(words: str, sizes: tuple[str, str], small: Run, big: Run) -> None:
        print(
            f"| `{words}` | {sizes[0]} | {sizes[1]} | {small.seconds:.1f}, {big.seconds:.1f} "
            f"| {small.peak_bytes / MIB:,.0f}, {big.peak_bytes / MIB:,.0f} "
            f"| x{big.seconds / small.seconds:.1f} | x{big.peak_bytes / small.peak_bytes:.1f} |",
            flush=True,
        )

    for hook in ("topk", "block-quant"):
        words = f"check --hook {hook} --cases 4"
        # On 1,024 ranks, the bound of `unbiased` is too wide for a pass.
        few, many = (
            bench.run(f"{words} --strict=false --ranks {ranks}", "digits-cnn")
            for ranks in (128, 1024)
        )
        row(words, ("128 ranks", "1,024"), few, many)
    words = "diff --backend cuda-emulated --ranks 2 --iterations 3"
    shapes = ["16x16", "16", "8x24", "8"]
    few, many = (
        bench.run(words, bench.layout("long", {f"p{i}": shapes[i % 4] for i in range(count)}))
        for count in (1000, 10000)
    )
    row(words, ("1,000 parameters", "10,000"), few, many)


def size_of(shape: str) -> int:
    return math.prod(int(length) for length in shape.split("x"))


def large(bench: Bench) -> None:
    heading("Command", "Seconds", "Peak MiB", "Peak over ranks x model")
    for words, model, ranks in [
        ("run --iterations 3", "bert-base", 8),
        ("run --iterations 3", "resnet18", 2),
        ("diff --backend cuda-emulated --no-race-detection --iterations 3", "resnet18", 2),
        ("diff --backend cuda-emulated --iterations 3", "resnet18", 2),
    ]:
        runs = (bench.run(f"{words} --ranks {ranks}", model) for _ in range(bench.rounds))
        run = min(runs, key=lambda each: each.seconds)
        with bench.builtin(model).open(newline="") as file:
            model_bytes = 4 * sum(size_of(row["shape"]) for row in csv.DictReader(file))
        print(
            f"| `{words} --model {model} --ranks {ranks}` | {run.seconds:.2f} "
            f"| {run.peak_bytes / MIB:,.0f} | {run.peak_bytes / ranks / model_bytes:.2f} |",
            flush=True,
        )


def searched(words: str) -> tuple[int, float, int]:
    """A search's cases and seconds, and the peak of its processes' proportional sets."""
    import psutil  # A machine with a GPU need not have it.

    command = [sys.executable, "-m", "gradrig", "check", *words.split(), "--json"]
    peak, start = 0, time.perf_counter()
    with tempfile.TemporaryFile() as out:
        child = psutil.Popen(command, stdout=out)
        while child.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(0.5)
        if child.poll() != 0:
            sys.exit(f"`{' '.join(command)}` did not pass")
        out.seek(0)
        return json.load(out)["cases"], time.perf_counter() - start, peak


def searches(_: Bench) -> None:
    heading("Search", "Cases", "Seconds", "Over the first", "Peak GB")
    hook = "examples/hooks.py:by_parameter --expect error-feedback"
    first = 0.0
    for title, words in {
        "The top-k hook": hook,
        "With `--device cpu`": f"{hook} --device cpu",
        "With `--model resnet18`": f"{hook} --model resnet18",
        "With `--model gpt2`": f"{hook} --model gpt2",
        "A hook of FSDP1": "examples/kinds.py:fsdp --kind fsdp",
        "A reduce-scatter of FSDP2": "tests/python/hooks/sharded.py:obeys_the_op --kind fsdp",
    }.items():
        cases, seconds, peak = searched(words)
        first = first or seconds
        figures = f"{cases} | {seconds:.0f} | {seconds / first:.1f} | {peak / 1e9:.1f}"
        print(f"| {title} | {figures} |", flush=True)


def gpu(bench: Bench, backend: str = "cuda") -> None:
    heading("Work", "gradrig", "PyTorch", "Ratio")
    real = backend == "cuda"
    words = f"--hook powersgd:rank=4 --ranks 1 --backend {backend}"
    bench.race(
        f"A PowerSGD step of ResNet-50 on {backend}",
        lambda: bench.hook_seconds(words, "resnet50", 15 if real else 3),
        *("step", "--model", bench.builtin("resnet50"), "--device", "cuda" if real else "cpu"),
    )


TABLES: dict[str, Callable[[Bench], None]] = {
    "speed": speed,
    "scale": scale,
    "growth": growth,
    "large": large,
    "searches": searches,
    "gpu": gpu,
    "gpu-rehearsal": lambda bench: gpu(bench, "cuda-emulated"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the gradrig to measure")
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for table in given.tables:
            TABLES[table](Bench(given.program, Path(folder), given.rounds))


if __name__ == "__main__":
    main()
