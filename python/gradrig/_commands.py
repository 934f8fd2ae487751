"""The command line and `check`, which both run the C++ core's commands."""

import contextlib
import importlib.util
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gradrig import _core
from gradrig._loading import Register, Source, name_of, source_in_file
from gradrig._protocol import InputError, Job, Run

_INTERRUPTED = 130


class CheckError(AssertionError):
    """A property failed. The message is the report, and `report` is what `--json` prints."""

    def __init__(self, text: str, report: dict[str, Any]) -> None:
        super().__init__(text)
        self.report = report


def _run(
    arguments: list[str], function: Register | None, capture: bool
) -> tuple[int, bytes, str, bytes]:
    # What a hook prints must not get into the JSON, which the core writes to stdout itself.
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(sys.stderr):

        def load(target: str, on_gloo: bool) -> Callable[[Job], Run]:
            if importlib.util.find_spec("torch") is None:
                raise InputError("PyTorch is not installed; any recent build will do")
            # These import PyTorch, which takes seconds.
            from gradrig._gloo import GlooRun
            from gradrig._simulated import SimulatedRun, simulation

            source: Source = (
                stack.enter_context(source_in_file(target))
                if function is None
                else lambda: function
            )
            if on_gloo:
                return lambda job: GlooRun(job, source)
            stack.enter_context(simulation())
            return lambda job: SimulatedRun(job, source)

        return _core.run(arguments, load, str(Path(__file__).parent), capture)


def main(arguments: list[str]) -> int:
    # DDP would warn of each scenario's settings.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    try:
        return _run(arguments, None, capture=False)[0]
    except KeyboardInterrupt:
        return _INTERRUPTED


def _as_flags(options: dict[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        for item in value if isinstance(value, list | tuple | set) else [value]:
            text = str(item).lower() if isinstance(item, bool) else item
            flags += [] if item is None else [f"--{name.replace('_', '-')}={text}"]
    return flags


def check(
    register: Register | str, expect: Iterable[str] | str = (), **flags: object
) -> dict[str, Any]:
    """Searches for a broken property, and returns what `--json` prints.

    `register` puts the hook on the DDP that it is given. As "FILE.py:FUNCTION" its file is loaded
    once for each rank; as a function, the ranks share its module. `flags` are the command line's,
    such as `cases=50` or `bucket_cap_mb=0.01`.

    Raises CheckError if a property fails, and ValueError if the hook or a flag cannot be used.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    target, function = (
        (register, None) if isinstance(register, str) else (name_of(register), register)
    )
    words = [expect] if isinstance(expect, str) else list(expect)
    arguments = ["check", target, *_as_flags({"expect": words, **flags})]
    status, text, report_text, error = _run(arguments, function, capture=True)
    if status == _INTERRUPTED:
        print(text.decode(errors="replace"), file=sys.stderr)
        raise KeyboardInterrupt
    if error:
        raise ValueError(error.decode(errors="replace"))
    report: dict[str, Any] = json.loads(report_text)
    if status != 0:
        raise CheckError(text.decode(errors="replace"), report)
    if "note" in report:
        warnings.warn(report["note"], stacklevel=2)
    return report
