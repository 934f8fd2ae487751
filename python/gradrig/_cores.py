"""Keeps each process that runs ranks on a core of its own.

Switching to a thread on another core takes many times as long. So does waking a thread that
preempts the current one, only to find the GIL still held.
"""

import contextlib
import ctypes
import os
from array import array
from collections.abc import Callable, Iterator


def _pin(core: int, stack: contextlib.ExitStack) -> None:
    """Pins the calling thread to `core`. Threads that it starts later inherit the setting."""
    stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    with contextlib.suppress(OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))


@contextlib.contextmanager
def cores_shared_out() -> Iterator[Callable[[], None]]:
    """Gives a function that pins the calling process, this one or a fork, on its first call."""
    cores = sorted(os.sched_getaffinity(0))
    first = ctypes.CDLL(None).sched_getcpu()
    cores.sort(key=lambda core: core < first)
    # The pipe is a queue that all forks share. Each takes a core, and puts it back at the end.
    taken, given = os.pipe()
    os.write(given, array("H", cores))
    pinned: set[int] = set()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, taken)
        stack.callback(os.close, given)

        def pin() -> None:
            if os.getpid() not in pinned:
                pinned.add(os.getpid())
                core = os.read(taken, 2)
                os.write(given, core)
                _pin(array("H", core)[0], stack)

        yield pin
