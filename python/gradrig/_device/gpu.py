"""One rank's GPUs, and the calls by which gradrig tells them of its own work."""

import array
import ctypes
import enum
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch

from gradrig._device.library import library
from gradrig._protocol import Finding

_ADDRESS = operator.attrgetter("_cdata")


class Use(enum.IntEnum):
    """As in detector.hpp."""

    COPY = 0
    READ = 1
    WRITE = 2


class Gpu:
    """It has its own streams, clocks and generators, as a process would."""

    running: ClassVar["Gpu | None"] = None
    """None unless the device is installed."""
    finish_deferred: Callable[[list[int]], None] | None = None
    """In a job, it delivers the values of collectives by their numbers."""

    def __init__(self, count: int, seed: int, is_watched: bool = True) -> None:
        self._handle = library().gradrig_new_rank(count, seed, is_watched)
        self._findings: list[Finding] = []

    def __del__(self) -> None:
        library().gradrig_delete_rank(self._handle)

    def enter(self) -> None:
        if Gpu.running is not self:
            Gpu.running = self
            library().gradrig_enter(self._handle)

    def report(self, finding: Finding) -> None:
        if finding not in self._findings:
            self._findings.append(finding)

    def take_findings(self) -> list[Finding]:
        own, self._findings = self._findings, []
        return own + self.take_those_of_device()

    def take_those_of_device(self) -> list[Finding]:
        """In a job these are only warnings, since the others go to its log."""
        text = library().gradrig_take_findings(self._handle).decode(errors="replace")
        return [Finding.parsed(each) for each in text.split("\n\n") if each]


class Unwatched:
    """Inside it, gradrig's own reads and copies order nothing, and race with nothing."""

    def __enter__(self) -> None:
        self._was_watching = Gpu.running is not None and library().gradrig_watch(False)

    def __exit__(self, *_: object) -> None:
        if self._was_watching:
            library().gradrig_watch(True)


def _addresses(tensors: Sequence[torch.Tensor]) -> bytes:
    return array.array("Q", map(_ADDRESS, tensors)).tobytes()


def launch(
    device: int,
    name: str,
    inputs: Sequence[torch.Tensor] = (),
    outputs: Sequence[torch.Tensor] = (),
    use: Use = Use.COPY,
) -> None:
    """Records one operation on the device's current stream."""
    every = [*inputs, *outputs]
    library().gradrig_launch(device, name.encode(), _addresses(every), len(every), len(inputs), use)


def record_stream(tensors: Sequence[torch.Tensor], stream: torch.Stream) -> None:
    library().gradrig_record_stream(
        _addresses(tensors), len(tensors), stream.device_index, stream.stream_id
    )


def defer(call: int, device: int, outputs: Sequence[torch.Tensor]) -> None:
    """A collective on the current stream will write these, once the other ranks have issued it."""
    library().gradrig_defer(call, device, _addresses(outputs), len(outputs))


def _up_to_zero(numbers: Any) -> list[int]:
    return list(itertools.takewhile(bool, numbers))


def deferred_before(device: int) -> list[int]:
    """The collectives that the current stream waits for, and whose values have not arrived."""
    return _up_to_zero(library().gradrig_deferred_before(device))


def is_in_job() -> bool:
    """False also while a job's test runs `check`."""
    return Gpu.running is not None and Gpu.running.finish_deferred is not None


def await_values(tensors: Sequence[torch.Tensor]) -> None:
    """Before their bytes are used by anything but an operator."""
    if Gpu.running is not None and (finish := Gpu.running.finish_deferred) is not None:
        finish(_up_to_zero(library().gradrig_deferred_writing(_addresses(tensors), len(tensors))))


def start_thread(device: int) -> None:
    """Makes the device's default stream the calling thread's current one."""
    library().gradrig_start_thread(device)
    # Autograd would hand the hook to a thread of its own, which takes no turns.
    torch._C._set_multithreading_enabled(False)


def use_on_host(inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> None:
    """Gloo will move their bytes unwatched, so a copy that is still under way must show now."""
    for tensor in filter(torch.Tensor.is_pinned, inputs):
        tensor.data.clone()
    for tensor in filter(torch.Tensor.is_pinned, outputs):
        tensor.data.copy_(tensor.data.clone())


def note_collective() -> None:
    library().gradrig_note_collective()


def memory_of(tensor: torch.Tensor) -> memoryview:
    """The bytes of a dense tensor, with no copy and no record of the access."""
    return memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())).cast("B")


def move_bytes(targets: Sequence[torch.Tensor], sources: Sequence[torch.Tensor]) -> None:
    """Fills the targets in turn from the sources in turn, with no record. All are contiguous."""
    every = [*targets, *sources]
    library().gradrig_move_bytes(_addresses(every), len(every), len(targets))


def write_gradient(tensor: torch.Tensor, data: bytes | bytearray) -> None:
    """As a backward kernel would. A copy from the host would wait, and so hide races."""
    memory_of(tensor)[:] = data
    if tensor.is_cuda:
        launch(tensor.get_device(), "the backward pass", outputs=[tensor])


def read_result(tensor: torch.Tensor) -> None:
    if tensor.is_cuda:
        launch(tensor.get_device(), "the use of the result", [tensor], use=Use.READ)
