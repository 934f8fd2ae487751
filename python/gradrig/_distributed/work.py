"""The handles that a simulated collective returns."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device.gpu import Unwatched
from gradrig._distributed.collectives import Operands, Tensors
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
        """Polling would spin for ever, since nothing else runs meanwhile."""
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

    def __init__(
        self,
        kind: str,
        call: Call,
        rank: int,
        operands: Operands,
        operation: str | None,
        value: Callable[[], Tensors],
    ) -> None:
        super().__init__()
        self.kind = kind
        self.call = call
        self.rank = rank
        self.operands = operands
        self.operation = operation
        self.whole: _Handle | None = None
        """Of which it is a part. Older PyTorch does not keep that alive."""
        self.is_done = False
        self.is_on_gpu = False
        """The user's code then gets a NcclWork, and never this."""
        self._value = value

    def complete(self) -> None:
        self.is_done = True
        self.future.set_result([] if self.is_on_gpu else list(self._value()))

    def take_value(self) -> Callable[[], Tensors]:
        """It lets go of its tensors, since a GPU's races depend on when they are freed."""
        value, self._value, self.operands = self._value, list, Operands([], [])
        return value

    def complete_alone(self) -> None:
        """As if every other rank had sent the same."""
        inputs, outputs, _ = self.operands
        for output in outputs if inputs else []:
            if (output.numel(), output.dtype) == (inputs[0].numel(), inputs[0].dtype):
                with Unwatched():
                    output.copy_(inputs[0].reshape(output.shape))
        self.complete()


class CoalescedWork(_Handle):
    """It is done when all of its parts are. It holds `value`, or else all of their tensors."""

    def __init__(self, parts: Sequence[Work], value: list[Any] | None = None) -> None:
        super().__init__()

        def complete(_: object) -> None:
            self.future.set_result(
                value or [each for part in parts for each in part.future.value()]
            )

        for part in parts:
            part.whole, part.may_have_callbacks = self, True
        torch.futures.collect_all([part.future for part in parts]).add_done_callback(complete)
