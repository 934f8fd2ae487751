"""Gives the C++ core the subjects and properties that the user names."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gradrig._lines.recorder import lines_recorded
from gradrig._loading import Source, integers_in, name_of, source_in_file
from gradrig._modules import keep_shared_variables, local_files, local_modules_followed
from gradrig._process import hard_exit_raises, replaced, torchrun_variables, variables_set
from gradrig._properties import property_of
from gradrig._protocol import InputError, Job, Property, Run, Subject, Unreached


class PythonHost:
    """Imports PyTorch only when a subject is requested, since the import takes seconds."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._environment = dict(os.environ)
        self._functions: dict[str, Callable[..., Any]] = {}
        self._follows_modules = False
        self._is_prepared = False
        self._had_torch = "torch" in sys.modules

    def name(self, function: Callable[..., Any] | str) -> str:
        """Returns FILE.py:FUNCTION, which now resolves to this object without loading FILE."""
        if isinstance(function, str):
            return function
        name = name_of(function)
        while self._functions.setdefault(name, function) is not function:
            name += "_"  # Two lambdas in one file would share a name.
        return name

    def subject(self, name: str, kind: str, on_gloo: bool, **of_job: Any) -> Subject:
        self._prepare_for(name)
        from gradrig._generators import cuda_generators_on_cpu
        from gradrig._gloo import GlooRun
        from gradrig._kinds import kind_named

        replica = kind_named(kind)
        # Do not fork for a function object, since its caller may inspect its side effects.
        forks = self._may_fork and not on_gloo and name not in self._functions
        if of_job["on_gpu"]:
            self._install_gpus(forks)
        if not of_job["gpu_rules"]:
            self._stack.enter_context(cuda_generators_on_cpu())
        self._stack.enter_context(replica.prepared())
        start: Callable[[Job, Any], Run] = GlooRun if on_gloo else self._simulation
        source = self._source(name, replica.argument)
        keep_shared_variables()
        make = functools.partial(replica.make, source)
        files = [name.rpartition(":")[0], *local_files()]
        constants = {each for file in files for each in integers_in(Path(file))}
        return Subject(
            kind,
            replica.skipped_events,
            lambda job: start(job._replace(**of_job), make),
            constants,
            forks,
            self._unreached,
        )

    def job(self, command: list[bytes], judge: Any, **options: Any) -> object:
        from gradrig._job.launcher import run_job

        return run_job(command, self._environment, judge, **options)

    def _prepare_for(self, name: str) -> None:
        """A command with no Python code needs no PyTorch, and keeps the user's environment."""
        if importlib.util.find_spec("torch") is None:
            raise InputError(
                f"{name!r} needs PyTorch, which is not installed for {sys.executable}; install "
                "any build from 2.8 on, or from 2.4 on for --device cpu"
            )
        if not self._is_prepared:
            self._is_prepared = True
            # Act as the only rank until a run sets these variables.
            variables = torchrun_variables(0, 1) | {"TRITON_INTERPRET": "1"}
            self._stack.enter_context(variables_set(variables))
            self._stack.enter_context(hard_exit_raises())

    def _install_gpus(self, forks: bool) -> None:
        from gradrig._device import installation
        from gradrig._device.gpu import Gpu

        if Gpu.running is not None:
            return
        # Start autograd now, since real GPUs need its threads later. If those threads would prevent
        # a fork, each worker starts autograd instead.
        if not (forks and self._has_real_gpus):
            installation.start_autograd()
        self._stack.enter_context(installation.virtual_gpus())

    @functools.cached_property
    def _has_real_gpus(self) -> bool:
        import torch

        return torch.cuda.device_count() > 0

    @functools.cached_property
    def _may_fork(self) -> bool:
        """Whether workers may be forked. Also hides any real GPU from PyTorch."""
        import torch
        import torch._dynamo  # DDP would import it anew in each worker.

        from gradrig import _torch_private
        from gradrig._device.gpu import Gpu

        # Autograd refuses to run after a fork, once it has started a thread for a GPU.
        may_fork = not (self._had_torch and self._has_real_gpus)
        self._stack.enter_context(_torch_private.cpp_warnings_hidden())
        self._stack.enter_context(_torch_private.compiler_off())
        if Gpu.running is None:  # Under `sanitize`, a test has its virtual GPUs already.
            self._stack.enter_context(_torch_private.cuda_refused())
            self._stack.enter_context(replaced(torch.cuda, "is_available", lambda _: lambda: False))
        return may_fork

    @functools.cached_property
    def _simulation(self) -> Callable[[Job, Any], Run]:
        from gradrig._simulated import simulation

        return self._stack.enter_context(simulation())

    @functools.cached_property
    def _unreached(self) -> Callable[[], Unreached]:
        from gradrig._rank import Rank

        return self._stack.enter_context(lines_recorded(Rank.meanings_of))

    def property(self, name: str) -> Property:
        self._prepare_for(name)
        return property_of(name, self._source(name, "a gradrig.Step", by_instance=True)())

    def _source(self, name: str, argument: str | None, by_instance: bool = False) -> Source:
        if name in self._functions:
            return lambda: self._functions[name]
        if not self._follows_modules:
            self._follows_modules = True
            self._stack.enter_context(local_modules_followed())
        return self._stack.enter_context(source_in_file(name, argument, by_instance))


@contextlib.contextmanager
def python_host() -> Iterator[PythonHost]:
    # What a hook prints must not get into a report.
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(sys.stderr):
        yield PythonHost(stack)
