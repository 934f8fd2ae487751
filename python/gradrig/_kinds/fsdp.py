"""`shard(model)` returns the model under either FSDP. Its result is the shards, joined."""

import contextlib
import functools
import math
from typing import Any, ClassVar

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel

from gradrig import _torch_private
from gradrig._kinds.layered import LayeredReplica
from gradrig._process import replaced
from gradrig._protocol import BucketRecord, Feed, InputError, UnsupportedError
from gradrig._tensors import whole


def _on_the_device(construct: Any) -> Any:
    @functools.wraps(construct)
    def patched(*arguments: Any, **options: Any) -> None:
        on_cpu = {} if torch.cuda.is_available() else {"device_id": torch.device("cpu")}
        construct(*arguments, **options | on_cpu)

    return patched


def _gathered(gradients: list[Any]) -> list[torch.Tensor]:
    """Under FSDP2's usual sharding, by rows, one all-gather serves all the gradients."""
    layouts = {
        (each.device_mesh, each.placements, each.dtype) if hasattr(each, "placements") else None
        for each in gradients
    }
    layout = layouts.pop() if len(layouts) == 1 else None
    if layout is None or len(layout[1]) > 1 or not layout[1][0].is_shard(0):
        return [whole(each) for each in gradients]
    group = layout[0].get_group()
    ranks = group.size()
    sizes = [math.ceil(len(each) / ranks) * math.prod(each.shape[1:]) for each in gradients]
    own = gradients[0].to_local().new_zeros(sum(sizes))
    for room, gradient in zip(own.split(sizes), gradients, strict=True):
        shard = gradient.to_local().flatten()
        room[: len(shard)] = shard
    everyones = own.new_empty(ranks * len(own))
    dist.all_gather_into_tensor(everyones, own, group)
    padded = everyones.view(ranks, -1).split(sizes, dim=1)
    return [rows.flatten()[: each.numel()] for rows, each in zip(padded, gradients, strict=True)]


class FsdpReplica(LayeredReplica):
    # FSDP's own collectives need the same parameters to be used on all ranks.
    skipped_events: ClassVar[set[str]] = LayeredReplica.skipped_events | {"unused"}
    _sharded: torch.nn.Module

    @classmethod
    def prepared(cls) -> contextlib.AbstractContextManager[None]:
        return replaced(FullyShardedDataParallel, "__init__", _on_the_device)

    def _step(self, feed: Feed) -> None:
        if self._steps == 1:
            self._set_up()
        self._sharded.zero_grad()
        given = self._backward(self._sharded, feed)
        results = self._gradients()
        for number, values in enumerate(given):
            result = self._result(results.get(number), "the gradient is")
            self._buckets.append(BucketRecord([number], values, result))

    def _set_up(self) -> None:
        parameters = self._job.parameters
        if len({each.dtype for each in parameters}) > 1:
            raise UnsupportedError("FSDP needs one dtype for all parameters of a unit")
        if any(not each.shape or 0 in each.shape for each in parameters):
            raise UnsupportedError("FSDP is not given scalar or empty parameters")
        with self._setting_up():
            self._sharded = self._source()(self._model)
        is_module = isinstance(self._sharded, torch.nn.Module)
        if not is_module or not (self._units() or self._newer_units()):
            raise InputError("with --kind fsdp, the function must return the model under FSDP")

    def _units(self) -> list[Any]:
        return list(FullyShardedDataParallel.fsdp_modules(self._sharded))

    def _newer_units(self) -> list[Any]:
        return [each for each in self._sharded.modules() if hasattr(each, "_get_fsdp_state")]

    def _gradients(self) -> dict[int, torch.Tensor | None]:
        if units := self._units():
            parts = (part for unit in units for part in _torch_private.flat_gradients(unit))
            found = ((vars(layer)["ids"].get(name), gradient) for layer, name, gradient in parts)
            return {number: gradient for number, gradient in found if number is not None}
        found = ((number, each.grad) for number, each in self._parameters().items())
        gradients = {number: gradient for number, gradient in found if gradient is not None}
        return dict(zip(gradients, _gathered(list(gradients.values())), strict=True))

    def _roots(self) -> dict[str, object]:
        return _torch_private.fsdp_hooks(self._units(), self._newer_units())


KIND = FsdpReplica
