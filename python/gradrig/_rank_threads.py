"""Threads of which exactly one runs at a time. The scheduler decides which."""

import _thread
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
"""The environment variable that sets a step's timeout in seconds. The first hang gets 8 times as
long, since the step may be waiting for a compiler."""

_IMPORT_SECONDS = 120
_ELEMENTS_PER_PATIENCE = 10**7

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


def _is_inside(frame: FrameType | None, function: str) -> bool:
    frames = traceback.walk_stack(frame) if frame else ()
    return any(each.f_code.co_name == function for each, _ in frames)


def is_importing(frame: FrameType | None) -> bool:
    return _is_inside(frame, "_find_and_load")


def start(work: Callable[[], None]) -> "RankThread":
    """Nothing runs until `resume`. `work` must not raise."""
    thread = _idle.pop() if _idle else RankThread()
    thread.work = work
    thread.abandoned = False
    thread.bucket = None
    thread.is_synchronous = False
    return thread


def release(thread: "RankThread") -> None:
    """Returns a finished thread to the pool."""
    _idle.append(thread)


@contextlib.contextmanager
def in_users_step(is_synchronous: bool = False) -> Iterator[None]:
    """For code that has no buckets. Its collectives count as the compressor's traffic."""
    thread = current()
    if thread is not None:
        thread.bucket, thread.is_synchronous = 0, is_synchronous
    yield
    if thread is not None:
        thread.bucket, thread.is_synchronous = None, False


@contextlib.contextmanager
def threads_ended() -> Iterator[None]:
    patience_seconds()
    RankThread.has_hung = False
    try:
        yield
    finally:
        while _idle:
            _idle.pop().end()


class RankThread:
    has_hung: ClassVar[bool] = False

    def __init__(self) -> None:
        self.work: Callable[[], None] | None = None
        """None once the work has finished."""
        self.ready: Callable[[], bool] | None = None
        """The condition that the parked thread waits for, if any."""
        self.abandoned = False
        self.bucket: int | None = None
        """The bucket whose hook or callback is running."""
        self.is_synchronous = False
        """Whether collectives block until done, since the scheduler cannot see a wait in C++."""
        self.on_lock = False
        """Whether it is parked for another thread, and not for a future."""
        self.timeout: float | None = None
        """The seconds left to wait. Simulated time passes only when nothing else can run."""
        self._hung = False
        self._go = _thread.allocate_lock()
        self._back = _thread.allocate_lock()
        self._go.acquire()
        self._back.acquire()
        self._thread = threading.Thread(target=self._serve, name="gradrig", daemon=True)
        self._thread.start()

    def resume(self, elements: int = 0) -> bool:
        """Runs the thread until it parks or finishes. False if the watchdog gives up first.

        A model of more `elements` is given more time.
        """
        self._hung = True
        self._go.release()
        self._hung = not (self._back.acquire(timeout=0.1) or self._watch(elements))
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

    def wait(self, ready: Callable[[], bool], timeout: float | None) -> bool:
        """Parks this thread until `ready()`. Returns False on a timeout."""
        self.on_lock, self.timeout = True, timeout
        try:
            self.park(lambda: ready() or self.timeout == 0)
        finally:
            self.on_lock, self.timeout = False, None
        return ready()

    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self._thread.ident or 0)

    def abandon(self) -> None:
        """Unwinds the thread, which releases the locks that it holds."""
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

    def _watch(self, elements: int) -> bool:
        clock = time.pthread_getcpuclockid(self._thread.ident or 0)
        # Once a hang is known, shrinking only has to reproduce it.
        patience = patience_seconds() * (0.5 if RankThread.has_hung else 8)
        work = patience * (1 + elements / _ELEMENTS_PER_PATIENCE)
        first = used = time.clock_gettime(clock)
        start = last_busy = time.monotonic()
        while not self._back.acquire(timeout=0.1):
            now, spent = time.monotonic(), time.clock_gettime(clock)
            is_compiling = _is_inside(self.frame(), "built_library")
            if is_compiling or (now - start < _IMPORT_SECONDS and is_importing(self.frame())):
                first, last_busy = spent, now
            if spent - used >= 0.02:
                used, last_busy = spent, now
            if now - last_busy > patience or spent - first > work:
                RankThread.has_hung = True
                return False
        return True

    def _serve(self) -> None:
        _local.thread = self
        while self._go.acquire() and self.work is not None:
            with contextlib.suppress(Abandoned):
                if not self.abandoned:
                    self.work()
            self.work = None
            self._back.release()
