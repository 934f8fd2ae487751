"""Threads of which exactly one runs at a time. The scheduler decides which."""

import contextlib
import ctypes
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import ClassVar

from gradrig._protocol import InputError

PATIENCE = "GRADRIG_PATIENCE"
"""The variable for the seconds that a thread may be idle, as on a lock. It may be busy 8 times as
long."""

_IMPORT_SECONDS = 120

_local = threading.local()
_idle: list["RankThread"] = []


class Abandoned(BaseException):
    """Unwinds a thread whose run is over."""


def patience_seconds() -> float:
    text = os.environ.get(PATIENCE, "2")
    with contextlib.suppress(ValueError):
        if 0.1 <= float(text) <= 1e6:
            return float(text)
    raise InputError(f"{PATIENCE} is {text!r}, but must be seconds, from 0.1 to 1e6")


def current() -> "RankThread | None":
    return getattr(_local, "thread", None)


def start(work: Callable[[], None]) -> "RankThread":
    """Nothing runs until `resume`. `work` must not raise."""
    thread = _idle.pop() if _idle else RankThread()
    thread.work = work
    thread.abandoned = False
    thread.bucket = None
    return thread


def release(thread: "RankThread") -> None:
    """Keeps a finished thread's thread for other work."""
    _idle.append(thread)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Threads that start within this inherit its settings, and end with it.

    Switching to a thread on another core takes many times as long. So does waking a thread that
    pushes in at once, only to find the interpreter still locked.
    """
    patience_seconds()
    RankThread.has_hung = False
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        try:
            yield
        finally:
            while _idle:
                _idle.pop().end()


class RankThread:
    has_hung: ClassVar[bool] = False

    def __init__(self) -> None:
        self.work: Callable[[], None] | None = None
        """None once it has finished."""
        self.ready: Callable[[], bool] | None = None
        """What it is parked for, if that is not just the next `resume`."""
        self.abandoned = False
        self.bucket: int | None = None
        """Whose hook or callback it is in."""
        self._hung = False
        self._go = threading.Lock()
        self._back = threading.Lock()
        self._go.acquire()
        self._back.acquire()
        self._thread = threading.Thread(target=self._serve, name="gradrig", daemon=True)
        self._thread.start()

    def resume(self) -> bool:
        """Runs it until it parks or finishes. False if the watchdog gives up first."""
        self._hung = True
        self._go.release()
        self._hung = not (self._back.acquire(timeout=0.1) or self._watch())
        return not self._hung

    def park(self, ready: Callable[[], bool] | None = None) -> None:
        """Called on the thread itself."""
        if not self.abandoned:
            self.ready = ready
            self._back.release()
            self._go.acquire()
            self.ready = None
        if self.abandoned:
            raise Abandoned

    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self._thread.ident or 0)

    def abandon(self) -> None:
        """Unwinds it, which frees the locks that it holds."""
        self.abandoned = True
        if self._hung:
            ident = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(Abandoned))
            self._back.acquire(timeout=0.1)
        elif self.work is None or self.resume():
            release(self)

    def end(self) -> None:
        self.work = None
        self._go.release()
        self._thread.join()

    def _watch(self) -> bool:
        clock = time.pthread_getcpuclockid(self._thread.ident or 0)
        patience = patience_seconds()
        # Once a loop is known, shrinking only has to see it again.
        most_busy = patience * (0.5 if RankThread.has_hung else 8)
        first = used = time.clock_gettime(clock)
        start = last_busy = time.monotonic()
        while not self._back.acquire(timeout=0.1):
            now, spent = time.monotonic(), time.clock_gettime(clock)
            if now - start < _IMPORT_SECONDS and self._is_importing():
                first, last_busy = spent, now
            if spent - used >= 0.02:
                used, last_busy = spent, now
            if now - last_busy > patience or spent - first > most_busy:
                RankThread.has_hung = True
                return False
        return True

    def _is_importing(self) -> bool:
        frames = traceback.walk_stack(frame) if (frame := self.frame()) else ()
        return any(each.f_code.co_name == "_find_and_load" for each, _ in frames)

    def _serve(self) -> None:
        _local.thread = self
        while self._go.acquire() and self.work is not None:
            with contextlib.suppress(Abandoned):
                if not self.abandoned:
                    self.work()
            self.work = None
            self._back.release()
