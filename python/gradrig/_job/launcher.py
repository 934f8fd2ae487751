"""Starts the command and supervises it until it ends."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gradrig._job import messages
from gradrig._job.coordinator import Coordinator
from gradrig._job.messages import Outcome
from gradrig._job.processes import descendants_ended
from gradrig._job.steps import Judge
from gradrig._protocol import InputError

_SITE = Path(__file__).absolute().parent / "site"
_NO_BUILD_ISOLATION = {"PIP_NO_BUILD_ISOLATION": "0", "UV_NO_BUILD_ISOLATION": "1"}
"""An isolated build has neither gradrig nor this PyTorch. pip's variable is inverted."""


def _environment(given: dict[str, str], of_job: dict[str, object]) -> dict[str, str]:
    def extended(name: str, separator: str, own: object) -> dict[str, str]:
        return {name: separator.join(filter(None, [str(own), given.get(name)]))}

    return {
        "OMP_NUM_THREADS": "1",  # As torchrun sets it, since the ranks share the cores.
        "PYTHONUNBUFFERED": "1",  # Output must survive when a failed job is killed.
        **{name: value for name, value in given.items() if name != "CUDA_VISIBLE_DEVICES"},
        **extended("PYTHONPATH", os.pathsep, _SITE),
        **extended("PYTEST_PLUGINS", ",", "gradrig._job.rank.pytest_plugin"),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME"), "lo"),
        "TRITON_INTERPRET": "1",
        **{name: str(value) for name, value in of_job.items() if value},
    }


@contextlib.contextmanager
def _signals_interrupting() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for each in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(each) != signal.SIG_IGN:
                stack.callback(signal.signal, each, signal.signal(each, signal.default_int_handler))
        yield


def _start(command: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment)
    except OSError as error:
        advice = "; put python before a script" if command[0].endswith(".py") else ""
        raise InputError(f"cannot start {command[0]}: {error.strerror}{advice}") from None


def run_job(
    command: list[bytes],
    given: dict[str, str],
    judge: Judge,
    *,
    gpus: int,
    nodes: int,
    seed: int,
    is_plain: bool,
    skip: list[str],
) -> Outcome:
    """`given` is the user's environment. With no `gpus` or `seed`, each process chooses."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Each call holds a file.
    with contextlib.ExitStack() as stack:
        stack.enter_context(_signals_interrupting())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gradrig-")))
        coordinator = stack.enter_context(contextlib.closing(Coordinator(folder, judge, skip)))
        of_job: dict[str, object] = {messages.FOLDER: folder}
        of_job |= {messages.GPUS: gpus, messages.NODES: nodes}
        of_job |= {messages.SEED: seed, messages.PLAIN: is_plain, messages.COORDINATOR: os.getpid()}
        if any(re.fullmatch(rb"pip[\d.]*", os.path.basename(word)) for word in command[:3]):
            of_job |= _NO_BUILD_ISOLATION
        (built := folder / messages.BUILT).touch()
        with descendants_ended():
            job = _start(list(map(os.fsdecode, command)), _environment(given, of_job))
            while job.poll() is None and (coordinator.has_tests or not coordinator.has_failed):
                coordinator.serve()
            status = job.poll()
            while status is not None and coordinator.serve():
                pass
        return Outcome(
            coordinator.problems.all(has_failed=status != 0 or coordinator.has_failed),
            status,
            len(coordinator.problems.gpu_users),
            coordinator.matcher.matched,
            len(coordinator.nodes),
            coordinator.steps.unjudged(),
            sorted(set(built.read_text().split())),
        )
