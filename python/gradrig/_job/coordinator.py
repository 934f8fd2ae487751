"""Serves a job's processes: matches their collectives, and hears what they find."""

import contextlib
import os
import selectors
import socket
import time
from pathlib import Path
from typing import Any

from gradrig._job import messages, processes
from gradrig._job.deadlocks import Deadlock, find_deadlock
from gradrig._job.matching import Matcher, Thread
from gradrig._job.messages import Channel, Problem
from gradrig._job.problems import Problems
from gradrig._job.steps import Judge, Steps

_QUIET_SECONDS = 0.1
_PATIENCE_SECONDS = 3
"""How long another thread of a blocked process gets to issue the missing call."""


class Coordinator:
    def __init__(self, folder: Path, judge: Judge, skip: list[str]) -> None:
        (folder / "findings").touch()
        self.problems = Problems(folder, skip)
        self.matcher = Matcher(self._fail, os.close)
        self.nodes: set[str] = set()
        self.has_failed = False
        """Whether a collective has failed. That ends the job, unless it is running tests."""
        self.has_tests = False
        self.steps = Steps(judge)
        self._listener = socket.create_server(str(folder / "socket"), family=socket.AF_UNIX)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._threads: dict[Channel, Thread] = {}
        self._main: dict[int, Channel] = {}
        self._ranks: dict[Thread, int] = {}
        self._ranks_to_come = 0
        self._ended: set[int] = set()
        self._askers: list[Channel] = []
        """Channels to answer once every message from their tests' processes has been read."""
        self._suspected: tuple[object, float] = (None, 0)

    def serve(self) -> bool:
        """Handles pending messages. Returns False if none arrives within a short time."""
        events = self._selector.select(0 if self._askers else _QUIET_SECONDS)
        for key, _ in events:
            if key.data is None:
                channel = Channel(self._listener.accept()[0])
                self._selector.register(channel.socket, selectors.EVENT_READ, channel)
                continue
            try:
                message, files = key.data.receive()
            except (EOFError, OSError):
                self._drop(key.data)
            else:
                self._handle(key.data, message, files)
        if not events:
            self._look_for_deadlock()
            self._answer_askers()
        self._answer_waits()
        return bool(events)

    def close(self) -> None:
        for channel in list(self._threads):
            self._drop(channel)
        for call in self.matcher.calls.values():
            os.close(call.file)
        self._selector.close()
        self._listener.close()

    def _handle(self, channel: Channel, message: Any, files: list[int]) -> None:
        if isinstance(message, messages.Hello):
            self._threads[channel] = Thread(message.process)
            if message.is_main:
                self._main[message.process] = channel
                self._ended.discard(message.process)
                self.problems.lineages[message.process] = processes.lineage(message.process)
            return
        thread = self._threads[channel]
        match message:
            case messages.Started(rank, ranks):
                self._ranks[thread] = self.problems.ranks[thread.process] = rank
                self._ranks_to_come = (self._ranks_to_come or ranks) - 1
            case messages.Joined():
                self.matcher.join(message, thread)
            case messages.Left(name, rank, aborts):
                self.matcher.communicators[name].left.add(rank)
                self.matcher.abort([self.matcher.communicators[name]] if aborts else [])
            case messages.Issued():
                self.nodes.add(message.parts[0].gpu.partition(" of ")[2])
                self.matcher.issue(message, files[0], thread)
            case messages.Await(call, blocks, line, is_only_thread):
                thread.waits_for, thread.line, thread.is_only_thread = call, line, is_only_thread
                if not blocks and not self._answer(channel, thread):
                    self._send(channel, thread, None)
            case messages.Stalled(line):
                for each in self._ranks:
                    if each.process == thread.process and each.waits_for is None:
                        each.line, each.is_only_thread = line, False
            case messages.Watched():
                self.steps.add(message, thread.process)
            case messages.Problem():
                self._fail(message, {thread.process})
            case messages.Raised():
                self.problems.add_raised(message, thread.process)
            case messages.TakeProblems():
                self.has_tests = True
                self._askers.append(channel)

    def _drop(self, channel: Channel) -> None:
        self._selector.unregister(channel.socket)
        channel.close()
        if (thread := self._threads.pop(channel, None)) is None:
            return
        thread.waits_for = thread.line = None
        if self._main.get(thread.process) is channel:
            self._ended.add(thread.process)

    def _send(self, channel: Channel, thread: Thread, *answer: Any) -> None:
        thread.waits_for = thread.line = None
        with contextlib.suppress(OSError):  # The process has been killed.
            channel.send(*answer)

    def _answer(self, channel: Channel, thread: Thread) -> bool:
        call = self.matcher.calls.get(thread.waits_for) if thread.waits_for else None
        if call is None or call.state == "running":
            return False
        self._send(channel, thread, *self.matcher.take(call))
        self.matcher.release(call)
        return True

    def _answer_waits(self) -> None:
        for channel, thread in self._threads.items():
            self._answer(channel, thread)

    def _answer_askers(self) -> None:
        for problem, involved in self.steps.take_failures() if self._askers else []:
            self.problems.add(problem, involved, is_for_tests=True)
        while self._askers:
            if thread := self._threads.get(channel := self._askers.pop()):
                self._send(channel, thread, self.problems.take(thread.process))

    def _fail(self, problem: Problem, involved: set[int]) -> None:
        self.problems.add(problem, involved)
        self.has_failed = True

    def _look_for_deadlock(self) -> None:
        for thread in [each for each in self._ranks if each.process in self._ended]:
            del self._ranks[thread]
        # A wait outside NCCL may be for a rank that is still starting.
        ranks = self._ranks | ({Thread(0): 0} if self._ranks_to_come else {})
        found = find_deadlock(self.matcher, ranks, self._ended, is_patient=False)
        state = found and (found.calls, found.stalled)
        if state != self._suspected[0]:
            self._suspected = state, time.monotonic()
        if found and time.monotonic() - self._suspected[1] < _PATIENCE_SECONDS:
            found = find_deadlock(self.matcher, ranks, self._ended, is_patient=True)
        if found:
            self._end_deadlock(found)

    def _end_deadlock(self, found: Deadlock) -> None:
        stalled = {thread.process for thread in found.stalled}
        if found.ended and self.problems.has_new_crash():
            self.has_failed = True  # Blame the crash, also for ranks that the launcher ended.
        else:
            self._fail(found.problem, stalled | {call.issued.call[0] for call in found.calls})
        self.matcher.abort(each.communicator for call in found.calls for each in call.collectives)
        processes.kill(stalled)  # They wait outside NCCL, so they cannot be sent an error.
        self._ended |= stalled
