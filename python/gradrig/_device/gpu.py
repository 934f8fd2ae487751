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
    """Mirrors the enum in detector.hpp."""

    COPY = 0
    READ = 1
    WRITE = 2


class Gpu:
    """One rank's GPUs, with their own streams, clocks and generators, as in a real process."""

    running: ClassVar["Gpu | None"] = None
    """None unless the device is installed."""
    finish_deferred: Callable[[list[int]], None] | None = None
    """Set in a job. Delivers the results of the collectives with the given numbers."""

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
        """Takes the device's findings. In a job these are only warnings; errors go to the log."""
        text = library().gradrig_take_findings(self._handle).decode(errors="replace")
        return [Finding.parsed(each) for each in text.split("\n\n") if each]


class Unwatched:
    """Hides gradrig's own reads and copies from the race detector, so they add no ordering."""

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
    """Marks `outputs` as written by a collective that the other ranks have yet to issue."""
    library().gradrig_defer(call, device, _addresses(outputs), len(outputs))


def _up_to_zero(numbers: Any) -> list[int]:
    return list(itertools.takewhile(bool, numbers))


def deferred_before(device: int) -> list[int]:
    """The collectives that the current stream waits for, and whose values have not arrived."""
    return _up_to_zero(library().gradrig_deferred_before(device))


def is_in_job() -> bool:
    """Whether a job's GPU is active. False while a test in the job runs `check`."""
    return Gpu.running is not None and Gpu.running.finish_deferred is not None


def await_values(tensors: Sequence[torch.Tensor]) -> None:
    """Waits for deferred collectives that write the tensors. Call it before reading raw bytes."""
    if Gpu.running is not None and (finish := Gpu.running.finish_deferred) is not None:
        finish(_up_to_zero(library().gradrig_deferred_writing(_addresses(tensors), len(tensors))))


def start_thread(device: int) -> None:
    """Makes the device's default stream the calling thread's current one."""
    library().gradrig_start_thread(device)
    # Autograd would run the hook on its own thread, outside the scheduler's control.
    torch._C._set_multithreading_enabled(False)


def use_on_host(inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> None:
    """Touches pinned tensors to expose races with pending copies, since gloo is not watched."""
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
    """Copies the concatenated sources to the targets, unrecorded. All must be contiguous."""
    every = [*targets, *sources]
    library().gradrig_move_bytes(_addresses(every), len(every), len(targets))


def write_gradient(tensor: torch.Tensor, data: bytes | bytearray) -> None:
    """Writes as a backward kernel would. A copy from the host would synchronise and hide races."""
    memory_of(tensor)[:] = data
    if tensor.is_cuda:
        launch(tensor.get_device(), "the backward pass", outputs=[tensor])


def read_result(tensor: torch.Tensor) -> None:
    if tensor.is_cuda:
        launch(tensor.get_device(), "the use of the result", [tensor], use=Use.READ)
