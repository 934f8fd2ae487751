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
    problems: list[Problem] = link.ask(TakeProblems())[0]
    return problems


def _is_a_rank() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].distributed.is_initialized()


def pytest_sessionstart() -> None:
    """Tells the coordinator that tests are running, so that the job continues after a deadlock."""
    _take()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and call.excinfo and "gradrig._job.rank.crashes" in sys.modules:
        sys.modules["gradrig._job.rank.crashes"].report(call.excinfo.value)
    if call.when == "teardown" and "gradrig._job.rank.process" in sys.modules:
        sys.modules["gradrig._job.rank.process"].forget_findings()
    problems = _take()
    if _is_a_rank() and any(each.property == "collectives" for each in problems):
        item.session.shouldfail = "the ranks are out of step, so no later test can be trusted"
    if text := "\n\n".join(map(_text, problems)):
        if report.failed:
            report.sections.append(("gradrig", text))
        else:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
