"""The handles that a simulated collective returns."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device.gpu import Unwatched
from gradrig._distributed.calls import Request
from gradrig._distributed.collectives import Operands
from gradrig._protocol import Call, NotOnGlooError


class _Handle(dist.Work):
    def __init__(self) -> None:
        super().__init__()
        self.future: torch.futures.Future[Any] = torch.futures.Future()
        self.may_have_callbacks = False
        self.lacks_future = False

    def wait(self, timeout: object = None) -> bool:
        self.future.wait()
        return True

    def is_completed(self) -> bool:
        """Waits, since nothing else runs during a poll and the loop would spin for ever."""
        return self.wait()

    def get_future(self) -> torch.futures.Future[Any]:
        if self.lacks_future:
            raise NotOnGlooError("on gloo, a reduce-scatter, a send and a recv have no future")
        self.may_have_callbacks = True
        return self.future

    def result(self) -> list[torch.Tensor]:
        values: list[torch.Tensor] = self.future.wait()
        return values


class Work(_Handle):
    """One rank's side of one call. `rank` is its number within the call's group."""

    def __init__(self, request: Request, call: Call, rank: int) -> None:
        super().__init__()
        self.request = request
        self.call = call
        self.rank = rank
        self.whole: _Handle | None = None
        """The coalesced work that contains this one. Older PyTorch does not keep it alive."""
        self.is_done = False
        self.is_on_gpu = request.device.type == "cuda"
        """On a GPU, the user's code gets a NcclWork instead of this object."""

    def complete(self) -> None:
        self.is_done = True
        self.future.set_result([] if self.is_on_gpu else list(self.request.value))

    def take_request(self) -> Request:
        """Returns the request and drops its tensors, since races depend on when they are freed."""
        request = self.request
        self.request = request._replace(operands=Operands([], []), value=[])
        return request

    def complete_alone(self) -> None:
        """Completes the call as if every other rank had sent the same data."""
        inputs, outputs, _, stack = self.request.operands
        for output in [*outputs, *([] if stack is None else stack)] if inputs else []:
            if (output.numel(), output.dtype) == (inputs[0].numel(), inputs[0].dtype):
                with Unwatched():
                    output.copy_(inputs[0].reshape(output.shape))
        self.complete()


class CoalescedWork(_Handle):
    """Completes when all its parts do. Its result is `value`, or else all the parts' tensors."""

    def __init__(self, parts: Sequence[Work], value: list[Any] | None = None) -> None:
        super().__init__()

        def complete(_: object) -> None:
            self.future.set_result(
                value or [each for part in parts for each in part.future.value()]
            )

        for part in parts:
            part.whole, part.may_have_callbacks = self, True
        torch.futures.collect_all([part.future for part in parts]).add_done_callback(complete)
