"""A job's processes. Launchers start sessions of their own, so no one signal reaches them all."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Collection, Iterator
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


def _parent_of(process: int) -> int:
    try:
        return int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def lineage(process: int) -> list[int]:
    """The process, its parent, and so on."""
    return [process, *lineage(_parent_of(process))] if process > 1 else []


def _children() -> set[int]:
    every = (int(each) for each in os.listdir("/proc") if each.isdigit())
    return {each for each in every if _parent_of(each) == os.getpid()}


def kill(processes: Collection[int]) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


@contextlib.contextmanager
def descendants_ended() -> Iterator[None]:
    """Kills all descendants on exit. This process adopts orphans, so that none escapes."""
    earlier, prctl = _children(), ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        # A second Ctrl-C must not cut this short.
        signals = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        while children := _children() - earlier:
            kill(children)
            for child in children:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(child, 0)
        prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
