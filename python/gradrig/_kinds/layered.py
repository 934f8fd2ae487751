"""The base of the kinds whose function is given a model."""

import torch

from gradrig import _torch_private
from gradrig._kinds.models import Layer
from gradrig._kinds.replica import Replica, Runtime
from gradrig._kinds.state import attributes_on
from gradrig._loading import Source
from gradrig._protocol import Feed, Job, Values
from gradrig._rank_threads import in_users_step


class LayeredReplica(Replica):
    def __init__(self, source: Source, job: Job, rank: int, runtime: Runtime) -> None:
        super().__init__(source, job, rank, runtime)
        self._new_model()

    def _new_model(self) -> None:
        self._model = Layer.of(self._job.parameters)
        self._places = list(self._model.places())
        self._finder.leave_out(self._model)
        for name, parameter in self._named_parameters():
            self._finder.leave_out(parameter, name)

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
        outputs = module(torch.empty(0))
        with in_users_step(is_synchronous=True):
            _torch_private.backward(outputs, [given[number][1] for number, _, _ in self._places])
        return [values for values, _ in given]
