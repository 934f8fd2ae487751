"""Makes the threads that a hook starts take turns with the rest of its rank.

Events, queues, semaphores and executors are all built on a lock, so that is what is replaced.
"""

import _thread
import contextlib
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from gradrig import _rank_threads
from gradrig._faults import call_site
from gradrig._process import replaced


class Owner(Protocol):
    skipped_seconds: float
    """The total of the timeouts that have been skipped."""

    def adopt(self, work: Callable[[], None]) -> None: ...

    def has_own_threads(self) -> bool: ...


class _Lock:
    """A scheduled lock on a rank's threads, and an ordinary lock elsewhere."""

    def __new__(cls) -> Any:
        return super().__new__(cls) if _rank_threads.current() else _thread.allocate_lock()

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self.release = self._lock.release
        self.locked = self._lock.locked

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        thread = _rank_threads.current()
        if thread is None or not blocking or not self.locked():
            return self._lock.acquire(blocking, timeout)
        is_free = thread.wait(lambda: not self.locked(), None if timeout < 0 else timeout)
        return is_free and self._lock.acquire(False)

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def _at_fork_reinit(self) -> None:
        _Lock.__init__(self)


def _adopt(thread: threading.Thread, owner: Owner) -> None:
    is_alive = True

    def run() -> None:
        nonlocal is_alive
        try:
            thread.run()
        except SystemExit:
            pass
        finally:
            is_alive = False

    def join(timeout: float | None = None) -> None:
        waiting = _rank_threads.current()
        if waiting is not None and is_alive:
            waiting.wait(lambda: not is_alive, timeout)

    vars(thread).update(join=join, is_alive=lambda: is_alive)
    owner.adopt(run)


@contextlib.contextmanager
def _unwinding_not_logged() -> Iterator[None]:
    """Stops executors from logging the Abandoned exception that ends their workers after a run."""

    def is_users(record: logging.LogRecord) -> bool:
        return not record.exc_info or record.exc_info[0] is not _rank_threads.Abandoned

    logger = logging.getLogger("concurrent.futures")
    logger.addFilter(is_users)
    try:
        yield
    finally:
        logger.removeFilter(is_users)


@contextlib.contextmanager
def own_threads_scheduled(owner: Callable[[], Owner]) -> Iterator[None]:
    """`owner` gives the rank that is running."""

    def starting(original: Any) -> Any:
        def start(thread: threading.Thread) -> None:
            frame = sys._getframe()
            # A library's own thread may wait in C, where it cannot take turns.
            is_users = not _rank_threads.is_importing(frame) and call_site(frame)[1] > 0
            if _rank_threads.current() is not None and is_users:
                _adopt(thread, owner())
            else:
                original(thread)

        return start

    def sleeping(original: Any) -> Any:
        def sleep(seconds: float) -> None:
            thread = _rank_threads.current()
            if thread is not None and owner().has_own_threads():
                thread.wait(lambda: False, max(seconds, 1e-9))
            else:
                original(seconds)

        return sleep

    def clock(original: Any) -> Any:
        return lambda: original() + (owner().skipped_seconds if _rank_threads.current() else 0)

    def reentrant(original: Any) -> Any:
        return lambda: vars(threading)["_PyRLock"]() if _rank_threads.current() else original()

    def simple_queue(original: Any) -> Any:
        class SimpleQueue(vars(queue)["_PySimpleQueue"]):  # type: ignore[misc]
            def __new__(cls) -> Any:
                return super().__new__(cls) if _rank_threads.current() else original()

        return SimpleQueue

    with (
        _unwinding_not_logged(),
        replaced(threading, "Lock", lambda _: _Lock),
        replaced(threading, "_allocate_lock", lambda _: _Lock),
        replaced(threading, "_CRLock", reentrant),
        replaced(queue, "SimpleQueue", simple_queue),
        replaced(threading.Thread, "start", starting),
        replaced(time, "sleep", sleeping),
        replaced(threading, "_time", clock),
        replaced(queue, "time", clock),
    ):
        yield
