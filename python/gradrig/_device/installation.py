"""Puts the virtual GPUs in the place of PyTorch's CUDA back end, and takes them out again."""

import contextlib
import ctypes
import functools
import warnings
from collections.abc import Iterator

import torch

from gradrig import _core
from gradrig._device import torch_cuda
from gradrig._device.cuda_operators import cuda_operators
from gradrig._device.extensions import extensions_emulated
from gradrig._device.gpu import Gpu, start_thread
from gradrig._device.library import library
from gradrig._faults import line_for_finding
from gradrig._triton import triton_prepared

_CUDA = 1
"""CUDA's value in c10::DeviceType."""


def _forget_initialisation() -> None:
    """Resets PyTorch's flag that CUDA is initialised, so that a real GPU can start later."""
    own = ctypes.CDLL(torch._C.__file__)
    own._ZN5torch5utils24set_requires_device_initEN3c1010DeviceTypeEb(_CUDA, True)


def start_autograd() -> None:
    """Runs the first backward pass, which starts a thread for each GPU and rules out forking."""
    with torch.inference_mode(False), torch.enable_grad():
        torch.zeros((), device="cpu", requires_grad=True).backward()


@functools.cache
def start_autograd_without_gpus(_process: int) -> None:
    Gpu(0, 0).enter()
    start_autograd()


@contextlib.contextmanager
def virtual_gpus(with_compilers: bool = True) -> Iterator[None]:
    """The process starts as a job's only rank, with one GPU.

    Without `with_compilers`, the caller prepares Triton and extensions once they are imported.
    """
    with contextlib.ExitStack() as stack:
        library().gradrig_install(_core.source_line_finder(line_for_finding))
        stack.callback(library().gradrig_uninstall)
        stack.callback(_forget_initialisation)
        stack.callback(setattr, Gpu, "running", None)
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        Gpu(1, 0).enter()
        start_thread(0)
        stack.enter_context(torch_cuda.names_replaced())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch warns of each overridden kernel.
            stack.enter_context(cuda_operators())
        if with_compilers:
            stack.enter_context(triton_prepared())
            stack.enter_context(extensions_emulated())
        yield
