"""Sends the coordinator one rank's side of each step of one model."""

import collections
import contextlib
import itertools
import os
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device import gpu
from gradrig._faults import definition_of
from gradrig._job import messages
from gradrig._job.messages import Heading, Watched, WatchedBucket, WeightHash
from gradrig._job.rank import backend, backward, link
from gradrig._job.rank.exchange import apart_from_the_user
from gradrig._kinds.state import StateFinder, attributes_on
from gradrig._protocol import Call, Values
from gradrig._tensors import FLOATS, values_of

_MOST_STATE = 8
"""A multiple of the model's size. A hook may also refer to far larger data."""

Slots = list[tuple[int, str, int, int]]

_worlds: weakref.WeakKeyDictionary[Any, tuple[str, dict[object, Iterator[int]]]] = (
    weakref.WeakKeyDictionary()
)


def is_plain_run() -> bool:
    return messages.PLAIN in os.environ


def _identity(ranks: Sequence[int]) -> tuple[object, ...]:
    """Identifies a model by its creation order among the models with the same ranks."""
    world = dist.group.WORLD
    if world not in _worlds:
        store = torch._C._distributed_c10d.PrefixStore(
            "models", dist.distributed_c10d._get_default_store()
        )
        counts: dict[object, Iterator[int]] = collections.defaultdict(itertools.count)
        _worlds[world] = backend.agreed_name(store, dist.get_rank()), counts
    name, counts = _worlds[world]
    return name, tuple(ranks), next(counts[tuple(ranks)])


def copied(tensor: object) -> Values | None:
    """Copies a dense floating-point tensor, and returns None for anything else."""
    if not isinstance(tensor, torch.Tensor) or tensor.is_sparse or tensor.dtype not in FLOATS:
        return None
    with apart_from_the_user():
        gpu.await_values([tensor])
        return values_of(tensor)


def hash_of(tensor: torch.Tensor) -> int:
    with apart_from_the_user():
        gpu.await_values([tensor])
        dense = tensor.contiguous()
        return zlib.crc32(gpu.memory_of(dense))


def send_weights(heading: Heading, position: tuple[int, int], hashes: list[WeightHash]) -> None:
    link.tell(Watched(heading, position, hashes))


class Watcher:
    def __init__(self, name: str, ranks: Sequence[int]) -> None:
        self.heading = Heading(_identity(ranks), name, dist.get_rank(), len(ranks), hook=[])
        self.roots: dict[str, object] = {}
        """The objects from which the hook's state can be reached."""
        self.factor = 1.0
        self._named: dict[int, tuple[int, str, Any]] = {}
        self._left_out: list[weakref.ref[Any]] = []
        self._position = (-1, 0)
        self._weights: dict[str, WeightHash] = {}
        self._buckets: list[tuple[Slots, Values | None, Callable[[], Values | None], int]] = []
        self._calls: list[Call] = []
        self._backward: object = None

    def note_hook(self, hook: object) -> None:
        self.heading.hook = definition_of(hook) or [f"the hook is a {type(hook).__name__}"]

    def leave_out(self, own: object) -> None:
        self._left_out.append(weakref.ref(own))

    def number_of(self, parameter: object, name: str) -> tuple[int, str]:
        """Returns the parameter's number, and the first name that it was given."""
        return self._named.setdefault(id(parameter), (len(self._named), name, parameter))[:2]

    def note_position(self, collectives: int) -> None:
        """Identifies the step by the count of collectives, since a joined rank skips steps."""
        same = collectives == self._position[0]
        self._position = collectives, self._position[1] + 1 if same else 0

    def note_weights(self, weights: Iterable[tuple[str, torch.Tensor]], shard: int = 0) -> None:
        hashes = (
            (name, hash_of(each)) for name, each in weights if not hasattr(each, "device_mesh")
        )
        self._weights |= {name: WeightHash(name, shard, each, each) for name, each in hashes}

    def send_weights(self) -> None:
        """Sends only the weights' hashes, for a step that does not reduce its gradients."""
        weights, self._weights = self._weights, {}
        send_weights(self.heading, self._position, list(weights.values()))

    def note_backward(self) -> None:
        """The step is sent when the outermost backward pass ends."""
        if (at_end := backward.at_end()) is not self._backward:
            self._backward, self._buckets, self._calls = at_end, [], []
            at_end.append(self.send)

    @contextlib.contextmanager
    def in_hook(self) -> Iterator[None]:
        self.note_backward()
        gpu.note_collective()
        with backend.calls_recorded(self._calls):
            yield
        running = gpu.Gpu.running
        assert running is not None
        for warning in (
            running.take_those_of_device() if self.heading.hook and self.heading.ranks > 1 else []
        ):
            running.report(warning)

    def add(
        self,
        slots: Slots,
        given: Values | None,
        result: Callable[[], Values | None],
        start: int = 0,
    ) -> None:
        self._buckets.append((slots, given, result, start))

    def send(self) -> None:
        done, self._buckets = self._buckets, []
        buckets = [
            WatchedBucket(slots, given, result, start)
            for slots, given, get_result, start in done
            if given is not None and (result := get_result()) is not None
        ]
        weights, self._weights = self._weights, {}
        link.tell(
            Watched(
                self.heading,
                self._position if self._position[0] >= 0 else (0, self.heading.steps),
                list(weights.values()),
                *backward.take_loss(),
                self.factor,
                buckets,
                self._state(sum(len(each.input.data) for each in buckets)),
                self._calls,
            )
        )
        self.heading.steps += 1

    def _state(self, model_bytes: int) -> dict[str, Values]:
        finder = StateFinder(len(self._named))
        for each in self._left_out:
            finder.leave_out(each())
        named = [(name, each) for _, name, each in self._named.values() if torch.is_tensor(each)]
        for name, parameter in named:
            finder.leave_out(parameter, name)
        with apart_from_the_user():
            found, _ = finder.find(self.roots | attributes_on(named) if self.roots else {})
        state, room = {}, _MOST_STATE * model_bytes
        for name, tensor in found.items():
            if tensor.nbytes <= room and (values := copied(tensor)):
                state[name] = values
                room -= tensor.nbytes
        return state
