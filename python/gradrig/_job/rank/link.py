"""This process's connections to the coordinator. Each thread has one, so that each can wait."""

import os
import socket
import threading
from collections.abc import Sequence
from typing import Any

from gradrig._job.messages import Channel, Hello, in_job_folder

_local = threading.local()
_all: list[Channel] = []
"""The first channel stays open as long as the process lives."""


def connect() -> Channel:
    connected = socket.socket(socket.AF_UNIX)
    connected.connect(str(in_job_folder("socket")))
    channel = Channel(connected)
    _all[:] = [*(each for each in _all if each.socket.fileno() >= 0), channel]
    channel.send(Hello(os.getpid(), is_main=len(_all) == 1))
    return channel


class _Own:
    """Holds a thread's channel, and is freed when the thread ends."""

    def __init__(self) -> None:
        self.channel = connect()
        self._is_main = self.channel is _all[0]

    def __del__(self) -> None:
        if not self._is_main:
            self.channel.close()


def _channel() -> Channel:
    if not hasattr(_local, "own"):
        _local.own = _Own()
    channel: Channel = _local.own.channel
    return channel


def tell(message: object, files: Sequence[int] = ()) -> None:
    _channel().send(message, files)


def ask(message: object) -> tuple[Any, list[int]]:
    channel = _channel()
    try:
        channel.send(message)
        return channel.receive()
    except BaseException:  # After a timeout, say, the next request must not get this answer.
        del _local.own
        raise


def _forget() -> None:
    """Closes inherited connections, which would hide the parent's exit from the coordinator."""
    while _all:
        _all.pop().close()
    vars(_local).clear()


os.register_at_fork(after_in_child=_forget)
