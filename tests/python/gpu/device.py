"""For tests that use the virtual GPUs themselves, with no search."""

import contextlib

from gradrig._device import installation
from gradrig._device.gpu import Gpu


@contextlib.contextmanager
def two_gpus():
    installation.start_autograd()
    with installation.virtual_gpus():
        gpu = Gpu(2, 0)
        gpu.enter()
        yield gpu


def codes(gpu):
    return [finding.code for finding in gpu.take_findings()]
