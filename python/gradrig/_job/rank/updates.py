"""Follows a DDP's weights through its optimiser's steps, for updates that no later step shows."""

import os
import weakref
from collections.abc import Iterable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from gradrig._job.messages import WeightHash
from gradrig._job.rank.watcher import Watcher, hash_of, send_weights

_LAST = (2**62, 0)


class Updates:
    """Holds weak references, so that it does not keep the model alive."""

    def __init__(self, watcher: Watcher, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        self.heading = watcher.heading
        self.hashes: dict[str, int] = {}
        """The hashes of the weights that were updated since the last comparison."""
        self.weights = {name: weakref.ref(each) for name, each in weights}
        self.names = {id(each()): name for name, each in self.weights.items()}
        _all.append(self)

    def send_last(self) -> None:
        """Sends the updated and the final hashes, since ranks may average or load weights later."""
        now = {name: self.weights[name]() for name in self.hashes}
        hashes = [
            WeightHash(name, 0, updated, updated if (own := now[name]) is None else hash_of(own))
            for name, updated in self.hashes.items()
        ]
        send_weights(self.heading, _LAST, hashes)


_all: list[Updates] = []
os.register_at_fork(after_in_child=_all.clear)


def _after_step(optimizer: Any, *_: object) -> None:
    alive = [model for model in _all if any(each() is not None for each in model.weights.values())]
    for parameter in (each for group in optimizer.param_groups for each in group["params"]):
        for model in alive:
            name = model.names.get(id(parameter), "")
            if name and (updated := model.weights[name]()) is not None:
                model.hashes[name] = hash_of(updated)


def send_last() -> None:
    while _all:
        _all.pop(0).send_last()


def watch() -> None:
    register_optimizer_step_post_hook(_after_step)
