"""Runs Triton kernels on Triton's interpreter, and fills in its missing features."""

import contextlib
import importlib.util
from collections.abc import Iterator

from gradrig._faults import describe
from gradrig._process import replaced
from gradrig._protocol import UnsupportedError


@contextlib.contextmanager
def triton_prepared() -> Iterator[None]:
    """PyTorch installs Triton, so an incompatible version must not stop code without kernels."""
    with contextlib.ExitStack() as stack:
        if importlib.util.find_spec("triton") is not None:
            import triton

            try:
                from gradrig._triton.launch import kernels_interpreted

                stack.enter_context(kernels_interpreted())
            except (ImportError, AttributeError) as error:
                cause = f"the virtual GPU cannot run Triton {triton.__version__}: {describe(error)}"

                def refuse(*_: object) -> None:
                    raise UnsupportedError(cause)

                kernel = triton.runtime.KernelInterface
                stack.enter_context(replaced(kernel, "__getitem__", lambda _: refuse))
        yield
