"""Which streams a collective on a GPU runs on, and what its handle orders.

NCCL starts a communicator in its first call, which waits for all of its ranks. So here each call
waits for them, and its values are there when it returns. Only the clocks say that it is still
running.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device import gpu
from gradrig._distributed.collectives import Tensors
from gradrig._distributed.work import Work

FIRST_STREAM = 200
"""As in detector.hpp."""

_C: Any = torch._C


class NcclWork(dist.Work):
    def __init__(self, device: torch.device, value: Callable[[], Tensors], held: Tensors) -> None:
        """Ends at this point of the current stream."""
        super().__init__()
        self.held = held
        """PyTorch keeps these until `wait`, or until it sees that the collective is done."""
        self.stream = _C._accelerator_getStream(device.index)
        self._device = device
        self._value = value
        self._end = self.stream.record_event()
        self._future: Any = None
        if held:
            self.get_future()  # Later, it would also wait for what follows on NCCL's stream.

    def __del__(self) -> None:
        if self.held:
            gpu.record_stream(self.held, self.stream)

    def wait(self, timeout: object = None) -> bool:
        """The current stream waits. The host does only if there is a timeout."""
        _C._accelerator_getStream(self._device.index).wait_event(self._end)
        if timeout:
            self._end.synchronize()
        self.held = []
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        is_done: bool = self._end.query()
        return is_done

    def get_future(self) -> Any:
        """It is complete at once, so `then` runs its callback before it returns."""
        if self._future is None:
            self._future = _C.Future([self._device])
            self._future.set_result(list(self._value()))
            self._value = list
        return self._future

    def result(self) -> list[torch.Tensor]:
        value: list[torch.Tensor] = self.get_future().value()
        return value


class Barrier(NcclWork):
    def wait(self, timeout: object = None) -> bool:
        _C._accelerator_getStream(self._device.index).synchronize()
        return super().wait(True)


class OnGpu:
    """One rank's side of a process group, for tensors on its GPU."""

    def __init__(self, device: torch.device, stream: int, backend: str, has_rules: bool) -> None:
        self.device = device
        self.is_nccl = "nccl" in backend and has_rules
        self.takes_cpu_tensors = "gloo" in backend or not has_rules
        self._stream = torch.Stream(stream, device.index, 1)

    def run(self, works: Sequence[Work], is_async: bool) -> NcclWork:
        """As one kernel. An asynchronous one has the group's stream, after the current one."""
        for work in works:
            work.wait()
        if any(work.call.in_hook for work in works):
            gpu.note_collective()
        if not is_async:
            return self._launch(works, is_async)
        self._stream.wait_stream(_C._accelerator_getStream(self.device.index))
        with self._stream:
            return self._launch(works, is_async)

    def _launch(self, works: Sequence[Work], is_async: bool) -> NcclWork:
        inputs = [each for work in works for each in work.operands.inputs]
        outputs = [each for work in works for each in work.operands.outputs]
        kinds = {work.kind: None for work in works}
        gpu.launch(self.device.index, f"the {' and '.join(kinds)}", inputs, outputs)
        values = [work.take_value() for work in works]
        kind = Barrier if "barrier" in kinds else NcclWork
        held = inputs + outputs if is_async else []
        return kind(self.device, lambda: [each for value in values for each in value()], held)


def joined(parts: Sequence[NcclWork]) -> NcclWork:
    """They have run on one stream, in this order."""
    with parts[-1].stream:
        value = [each for part in parts for each in part.result()]
        held = [each for part in parts for each in part.held]
        whole = NcclWork(parts[-1].stream.device, lambda: value, held)
    for part in parts:
        part.held = []
    return whole
