"""Prepares a process of a job, once it has imported PyTorch. Nothing here is ever undone."""

import atexit
import contextlib
import ctypes
import multiprocessing
import os
import random
import sys
import zlib
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device import installation
from gradrig._device.extensions import extensions_emulated
from gradrig._device.gpu import Gpu
from gradrig._device.library import library
from gradrig._job import messages
from gradrig._job.rank import crashes, link, machine
from gradrig._protocol import Finding, InputError, MachineError
from gradrig._triton import triton_prepared

_OLDEST_PYTORCH = "2.14"
"""The tested version. In 2.8, Python cannot subclass a back end."""

_kept = contextlib.ExitStack()


class _JobsGpu(Gpu):
    def report(self, finding: Finding) -> None:
        if finding not in self._findings:
            super().report(finding)
            with messages.in_job_folder("findings").open("a", errors="replace") as log:
                log.write(f"{os.getpid()}\n{finding.text()}")


def forget_findings() -> None:
    """Lets a later test report the same findings again."""
    library().gradrig_forget_findings()
    if Gpu.running is not None:
        Gpu.running.take_findings()


def _seed() -> int:
    """With --baseline, both runs of a rank share a seed. Otherwise it is random, as in PyTorch."""
    if messages.SEED not in os.environ:
        return random.SystemRandom().getrandbits(32)
    own = (
        os.environ[messages.SEED],
        os.environ.get("RANK"),
        multiprocessing.current_process().name,
    )
    seed = zlib.crc32(repr(own).encode())
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    return seed


def _reseed_after_forks(seed: int) -> None:
    """Reseeds in a child, as CUDA would. Equal seeds would hide replicas whose draws differ."""

    def reseed() -> None:
        generators = torch.cuda.default_generators[: machine.gpus_of_node()]
        for each in generators if messages.SEED not in os.environ else ():
            if each.initial_seed() == seed:
                each.seed()

    os.register_at_fork(after_in_child=reseed)


def _note_built(extension: str) -> None:
    with messages.in_job_folder(messages.BUILT).open("a") as names:
        print(extension, file=names)


def _install(when_imported: Callable[[str, Callable[[Any], object]], None]) -> None:
    if torch.__version__ < _OLDEST_PYTORCH:
        raise InputError(
            f"a command under sanitize needs PyTorch {_OLDEST_PYTORCH} or later, and this is "
            f"{torch.__version__}; upgrade it, or use check"
        )
    _kept.enter_context(installation.virtual_gpus(with_compilers=False))
    from gradrig._job.rank import backward, ddp, exchange, fsdp, groups, updates

    def finish_calls() -> None:
        """Waits for pending calls as a real process would, so an unmatched call shows as a hang."""
        if hasattr(sys, "last_value") and "pytest" not in sys.modules:
            return  # The process is exiting with an exception.
        with contextlib.suppress(dist.DistBackendError):
            exchange.finish_all(exchange.calls_of())
            updates.send_last()

    own = _JobsGpu(machine.gpus_of_node(), seed := _seed())
    own.finish_deferred = exchange.finish_all
    own.enter()
    _reseed_after_forks(seed)
    library().gradrig_join_job(bytes(messages.in_job_folder("findings")), exchange.FINISH)
    machine.show_gpus_and_node()
    machine.keep_stores_on_loopback()
    groups.replace_backends()
    crashes.report_crashes(at_end=finish_calls)
    atexit.register(finish_calls)
    backward.watch()
    ddp.watch()
    updates.watch()
    when_imported("torch.distributed.fsdp", fsdp.watch)
    when_imported("torch.distributed.launcher.api", machine.run_all_nodes_here)
    when_imported("torch.distributed._symmetric_memory", groups.refuse_symmetric_memory)
    when_imported("torch._dynamo", lambda _: torch.compiler.set_stance("force_eager"))
    when_imported("triton", lambda _: _kept.enter_context(triton_prepared()))
    when_imported(
        "torch.utils.cpp_extension", lambda _: _kept.enter_context(extensions_emulated(_note_built))
    )


def install(when_imported: Callable[[str, Callable[[Any], object]], None]) -> None:
    link.tell(None)  # The coordinator learns whose child this is.
    try:
        _install(when_imported)
    except (InputError, MachineError) as error:
        link.tell(messages.Problem("exit", "unsupported", str(error), []))
        os._exit(2)
    # Tensors are still freed while Python shuts down, so the device must outlast it.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((_kept, Gpu.running, sys.modules[__name__])))
