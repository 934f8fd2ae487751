"""Fails the test during which something was found, in pytest's process or one that it started."""

import sys
from collections.abc import Generator
from typing import Any

import pytest

from gradrig._job.messages import Problem, TakeProblems
from gradrig._job.rank import link


def _text(problem: Problem) -> str:
    title = f"gradrig: {problem.property}/{problem.code}: {problem.message}"
    return "\n  ".join([title, *problem.lines])


def _take() -> list[Problem]:
    if "gradrig._job.rank.process" in sys.modules:
        sys.modules["gradrig._job.rank.process"].forget_findings()
    problems: list[Problem] = link.ask(TakeProblems())[0]
    return problems


def pytest_sessionstart() -> None:
    """The coordinator then lets the job go on after a deadlock."""
    _take()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and call.excinfo and "gradrig._job.rank.crashes" in sys.modules:
        sys.modules["gradrig._job.rank.crashes"].report(call.excinfo.value)
    if text := "\n\n".join(map(_text, _take())):
        if report.failed:
            report.sections.append(("gradrig", text))
        else:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
