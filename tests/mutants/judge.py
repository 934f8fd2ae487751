"""Runs gradrig on a mutant. Only a failure kills it: an inconclusive verdict does not."""

import json
import os
import signal
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

TIMEOUT_SECONDS = 120
FLAGS = ["--threads", "1", "--json", "--strict=false"]
REFUSED = 2
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL)


class Outcome(NamedTuple):
    status: str
    """killed, survived, timeout, invalid if it does not compile or is refused, or else error."""
    by: str = ""


def _run(words: list[str], folder: Path) -> tuple[int, str] | None:
    with subprocess.Popen(
        words,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None
    return process.returncode, output


def outcome_of(report: dict) -> Outcome:
    """Of a search that did not pass."""
    rows = report.get("properties", [])
    names = ", ".join(dict.fromkeys(row["name"] for row in rows if row["verdict"] == "fail"))
    return (
        Outcome("killed", names)
        if report["verdict"] == "fail"
        else Outcome("survived", report["verdict"])
    )


def judge(program: list[str], commands: Iterable[list[str]], folder: Path) -> Outcome:
    for command in commands:
        said = " ".join(command)
        if (ended := _run([*program, *command, *FLAGS], folder)) is None:
            return Outcome("timeout", said)
        status, output = ended
        if status == 1 and output:
            return Outcome("killed", f"{said}: {outcome_of(json.loads(output)).by}")
        if status != 0:
            outcome = "killed" if -status in CRASHES else "error"
            return Outcome(
                "invalid" if status == REFUSED else outcome, f"{said}: exit status {status}"
            )
    return Outcome("survived")
