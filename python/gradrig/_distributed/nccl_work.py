"""Which streams a collective on a GPU runs on, and what its handle orders."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device import gpu
from gradrig._distributed.calls import Request
from gradrig._distributed.collectives import Tensors

FIRST_STREAM = 200
"""Must match detector.hpp."""

_C: Any = torch._C


class NcclWork(dist.Work):
    def __init__(self, device: torch.device, value: Tensors, held: Tensors) -> None:
        """The work completes at the current position of the current stream."""
        super().__init__()
        self.held = held
        """PyTorch holds these tensors until `wait`, or until it sees the collective finish."""
        self.stream = _C._accelerator_getStream(device.index)
        self._device = device
        self._value = value
        self._end = self.stream.record_event()
        self._future: Any = None
        if held:
            # A future made later would also wait for later work on NCCL's stream.
            self.get_future()

    def __del__(self) -> None:
        if self.held:
            gpu.record_stream(self.held, self.stream)

    def wait(self, timeout: object = None) -> bool:
        """Makes the current stream wait. The host waits only if there is a timeout."""
        _C._accelerator_getStream(self._device.index).wait_event(self._end)
        if timeout:
            self._end.synchronize()
        self.held = []
        return True

    def synchronize(self) -> None:
        self.wait()

    block_current_stream = synchronize

    def is_completed(self) -> bool:
        is_done: bool = self._end.query()
        return is_done

    def get_future(self) -> Any:
        """The future is already complete, so `then` runs its callback before it returns."""
        if self._future is None:
            self._future = _C.Future([self._device])
            self._future.set_result(list(self._value))
            self._value = []
        return self._future

    def result(self) -> list[torch.Tensor]:
        value: list[torch.Tensor] = self.get_future().value()
        return value


class Barrier(NcclWork):
    def wait(self, timeout: object = None) -> bool:
        _C._accelerator_getStream(self._device.index).synchronize()
        return super().wait(True)


def stream_of_call(own: torch.Stream, is_async: bool) -> contextlib.AbstractContextManager[object]:
    """An asynchronous call runs on the group's stream, which first waits for the current one."""
    if not is_async:
        return contextlib.nullcontext()
    own.wait_stream(_C._accelerator_getStream(own.device_index))
    return own


def launched(requests: Sequence[Request], is_async: bool) -> NcclWork:
    """Records the requests as one kernel on the current stream."""
    device = requests[0].device
    inputs = [each for request in requests for each in request.operands.inputs]
    outputs = [each for request in requests for each in request.operands.written]
    kinds = {request.kind: None for request in requests}
    gpu.launch(device.index, f"the {' and '.join(kinds)}", inputs, outputs)
    value = [each for request in requests for each in request.value]
    kind = Barrier if "barrier" in kinds else NcclWork
    return kind(device, value, inputs + outputs if is_async else [])


def joined(parts: Sequence[NcclWork]) -> NcclWork:
    """Merges works that have run in this order on one stream."""
    with parts[-1].stream:
        value = [each for part in parts for each in part.result()]
        held = [each for part in parts for each in part.held]
        whole = NcclWork(parts[-1].stream.device, value, held)
    for part in parts:
        part.held = []
    return whole
