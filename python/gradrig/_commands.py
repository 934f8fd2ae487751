"""`check`, and the command line."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gradrig import _core
from gradrig._host import python_host
from gradrig._loading import Register

_INTERRUPTED = 130

_core.set_root(str(Path(__file__).parent))


class CheckError(AssertionError):
    """The verdict is not "pass". The message is the report; `report` is what `--json` prints."""

    def __init__(self, text: str, report: dict[str, Any]) -> None:
        super().__init__(text)
        self.report = report


def run_command(arguments: list[str]) -> int:
    try:
        with python_host() as host:
            return _core.main(list(map(os.fsencode, arguments)), host)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _settings(options: dict[str, object]) -> list[tuple[str, str]]:
    return [
        (f"--{name.replace('_', '-')}", str(item).lower() if isinstance(item, bool) else str(item))
        for name, value in options.items()
        for item in (value if isinstance(value, list | tuple | set) else [value])
        if item is not None
    ]


def check(
    register: Register | str,
    expect: Iterable[str] | str = (),
    *,
    properties: Iterable[Callable[..., object] | str] = (),
    strict: bool = True,
    **flags: object,
) -> dict[str, Any]:
    """Searches for a broken property, and returns what `--json` prints.

    `register` puts the hook on the DDP that it is given, or is what another `kind` asks for. As
    "FILE.py:FUNCTION" its file is loaded once for each rank; as a function, the ranks share its
    module. `properties` are your own, each a function of a `Step`. `flags` are the command line's,
    such as `cases=50` or `kind="codec"`.

    Raises CheckError unless the verdict is "pass", and ValueError if the hook or a flag cannot be
    used. With `strict=False`, "inconclusive" and "not-applicable" give only a warning.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    with python_host() as host:
        options: dict[str, object] = {
            "expect": [expect] if isinstance(expect, str) else list(expect),
            "property": [host.name(each) for each in properties],
            "strict": strict,
        }
        text, json_text = _core.check(
            host.name(register), _settings(options) + _settings(flags), host
        )
    report: dict[str, Any] = json.loads(json_text)
    if report["interrupted"]:
        print(text.decode(errors="replace"), file=sys.stderr)
        raise KeyboardInterrupt
    verdict = report["verdict"]
    if verdict == "fail" or (strict and verdict != "pass"):
        raise CheckError(text.decode(errors="replace"), report)
    if verdict != "pass":
        reason = report.get("note", "no property applied")
        warnings.warn(f"the verdict is {verdict}, not pass: {reason}", stacklevel=2)
    elif "note" in report:
        warnings.warn(report["note"], stacklevel=2)
    return report
