"""Gives the C++ core the hooks and properties that the user names."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gradrig._loading import Source, integers_in, name_of, source_in_file
from gradrig._process import as_under_torchrun, hard_exit_raises
from gradrig._properties import property_of
from gradrig._protocol import Hook, InputError, Property


class PythonHost:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._functions: dict[str, Callable[..., Any]] = {}

    def name(self, function: Callable[..., Any] | str) -> str:
        """FILE.py:FUNCTION. That name then stands for the function itself, and not for its file."""
        if isinstance(function, str):
            return function
        name = name_of(function)
        while self._functions.setdefault(name, function) is not function:
            name += "_"  # Two lambdas in one file.
        return name

    def hook(self, name: str, on_gloo: bool) -> Hook:
        if importlib.util.find_spec("torch") is None:
            raise InputError("PyTorch is not installed; any recent build will do")
        # Autograd refuses to run after a fork, once it has started a thread for a GPU.
        may_have_gpu_threads = "torch" in sys.modules
        # These import PyTorch, which takes seconds.
        import torch
        import torch._dynamo  # DDP would import it anew in each worker.

        from gradrig._gloo import GlooRun
        from gradrig._simulated import SimulatedRun, simulation
        from gradrig._torch_private import cpp_warnings_hidden

        may_have_gpu_threads &= torch.cuda.device_count() > 0
        self._stack.enter_context(cpp_warnings_hidden())
        source = self._source(name, "the DDP, and call its register_comm_hook")
        if on_gloo:
            return Hook(lambda job: GlooRun(job, source), set(), forks=False)
        self._stack.enter_context(simulation())
        # A function's caller may look at what it has changed in this process.
        forks = name not in self._functions and not may_have_gpu_threads
        constants = integers_in(Path(name.rpartition(":")[0]))
        return Hook(lambda job: SimulatedRun(job, source), constants, forks)

    def property(self, name: str) -> Property:
        return property_of(name, self._source(name, "a gradrig.Step", by_instance=True)())

    def _source(self, name: str, argument: str, by_instance: bool = False) -> Source:
        if name in self._functions:
            return lambda: self._functions[name]
        return self._stack.enter_context(source_in_file(name, argument, by_instance))


@contextlib.contextmanager
def python_host() -> Iterator[PythonHost]:
    # What a hook prints must not get into a report.
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(sys.stderr):
        stack.enter_context(as_under_torchrun())
        stack.enter_context(hard_exit_raises())
        yield PythonHost(stack)
