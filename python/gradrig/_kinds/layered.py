"""The base of the kinds whose function is given a model."""

import contextlib
import itertools
from typing import ClassVar

import torch
from torch.nn.parallel import DistributedDataParallel

from gradrig import _torch_private
from gradrig._kinds.models import Layer
from gradrig._kinds.replica import Replica, Runtime
from gradrig._kinds.state import attributes_on
from gradrig._loading import Source
from gradrig._protocol import Feed, Job, Values
from gradrig._rank_threads import in_users_step


def _part(gradient: torch.Tensor, turn: int, passes: int) -> torch.Tensor:
    """Each element comes in one of the passes, so that they add up with no rounding."""
    if passes == 1:
        return gradient
    turns = torch.arange(gradient.numel(), device=gradient.device).view(gradient.shape) % passes
    return gradient.where(turns == turn, 0)


class LayeredReplica(Replica):
    skipped_events: ClassVar[set[str]] = Replica.skipped_events - {
        "no-sync",
        "unused",
        "frozen",
        "weights",
    }

    def __init__(self, source: Source, job: Job, rank: int, runtime: Runtime) -> None:
        super().__init__(source, job, rank, runtime)
        self._new_model()

    def _new_model(self) -> None:
        self._model = Layer.of(self._job, self._device)
        self._places = list(self._model.places())
        self._finder.leave_out(self._model)
        for name, parameter in self._named_parameters():
            self._finder.leave_out(parameter, name)
        for weight in self._model.frozen():
            self._finder.leave_out(weight, "frozen")

    def _parameters(self) -> dict[int, torch.Tensor]:
        """By id, in the order of `model.parameters()`. FSDP replaces them."""
        return {number: getattr(layer, name) for number, layer, name in self._places}

    def _named_parameters(self) -> list[tuple[str, torch.Tensor]]:
        return [(self._job.parameters[i].name, each) for i, each in self._parameters().items()]

    def _roots(self) -> dict[str, object]:
        return attributes_on(self._named_parameters())

    def _backward(self, module: torch.nn.Module, feed: Feed) -> list[Values]:
        """Adds the gradients to `.grad`, through `module`, and returns them by id."""
        given = self._given(feed)
        ids = [number for number, _, _ in self._places]
        used = [number in feed.gradients or not self._job.leaves_out for number in ids]
        passes = self._job.no_sync + 1
        for turn in range(passes):
            parts = [
                _part(given[number][1], turn, passes) for number in itertools.compress(ids, used)
            ]
            holds_back = turn + 1 < passes and isinstance(module, DistributedDataParallel)
            with module.no_sync() if holds_back else contextlib.nullcontext():  # type: ignore[operator]
                outputs = list(
                    itertools.compress(module(torch.empty(0, device=self._device)), used)
                )
                with in_users_step(is_synchronous=True):
                    if outputs:
                        _torch_private.backward(outputs, parts)
        return [values for values, _ in given]
