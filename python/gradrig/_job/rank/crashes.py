"""Tells the coordinator of an exception that ends this process."""

import contextlib
import faulthandler
import functools
import importlib
import multiprocessing.process
import os
import sys
from collections.abc import Callable
from typing import Any

from gradrig import _blame
from gradrig._faults import describe, lines_of
from gradrig._job.messages import FAILED_CALL, Problem, Raised, in_job_folder
from gradrig._job.rank import link

_OF_LAUNCHERS = ("ChildFailedError", "ProcessRaisedException", "ProcessExitedException")


def report(error: BaseException) -> None:
    if FAILED_CALL in str(error) or not isinstance(error, Exception):
        return
    is_of_launcher = type(error).__name__ in _OF_LAUNCHERS
    if lacking := _blame.lack_behind(error):
        problem = Problem("exit", "unsupported", lacking, lines_of(error))
    elif is_of_launcher:
        lines = [each for each in map(str.strip, str(error).splitlines()) if each.strip("-=")]
        problem = Problem("exit", "exception", "a rank has died", lines[-8:])
    else:
        problem = Problem("exit", "exception", describe(error), lines_of(error))
    with contextlib.suppress(OSError):
        link.tell(Raised(problem, is_of_launcher))


def _reporting(function: Callable[..., Any], at_end: Callable[[], None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*arguments: Any) -> None:
        try:
            function(*arguments)
        except Exception as error:
            report(error)
            raise
        at_end()

    return run


def report_crashes(at_end: Callable[[], None]) -> None:
    """Runs `at_end` after a multiprocessing child's work, since it may never run `atexit`."""
    print_it = sys.excepthook

    def on_exception(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        print_it(kind, error, traceback)
        report(error)

    sys.excepthook = on_exception
    faulthandler.enable(in_job_folder(f"fatal-{os.getpid()}").open("w"), all_threads=False)

    process: Any = multiprocessing.process.BaseProcess
    process.run = _reporting(process.run, at_end)
    spawn: Any = importlib.import_module("torch.multiprocessing.spawn")
    catch = spawn._wrap
    spawn._wrap = functools.wraps(catch)(lambda work, *rest: catch(_reporting(work, at_end), *rest))
