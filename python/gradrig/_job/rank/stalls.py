"""Tells the coordinator of waits that it cannot see, as in gloo, and ends an orphaned process."""

import _thread
import functools
import os
import select
import signal
import sys
import threading
import time

from gradrig._faults import line_at
from gradrig._job.messages import Stalled
from gradrig._job.rank import link

_SECONDS = 0.5
_IDLE_SHARE = 0.02
"""The CPU share below which a process counts as idle. Sampling itself uses less."""


def is_alone() -> bool:
    """Whether no other thread could issue a call."""
    return threading.active_count() == 1


def _place_of_wait(thread: int) -> tuple[int, int, str] | None:
    frame = sys._current_frames().get(thread)
    if frame is None or not frame.f_code.co_filename.endswith("distributed/distributed_c10d.py"):
        return None
    return id(frame), frame.f_lasti, line_at(frame)


def _sample(thread: int) -> None:
    channel = link.connect()
    ending = select.poll()
    ending.register(channel.socket, select.POLLIN)
    earlier, told, used = None, None, time.process_time()
    while not ending.poll(1000 * _SECONDS):
        place, now = _place_of_wait(thread), time.process_time()
        line = (
            place[2] if place and place == earlier and now - used < _IDLE_SHARE * _SECONDS else None
        )
        if line != told:
            channel.send(Stalled(line))
        earlier, told, used = place, line, now
    os.kill(os.getpid(), signal.SIGKILL)  # gradrig itself has been killed.


@functools.cache
def start_sampling(_process: int) -> None:
    """Uses `_thread`, so that the user's code does not see the thread in `threading`."""
    _thread.start_new_thread(_sample, (threading.main_thread().ident or 0,))
