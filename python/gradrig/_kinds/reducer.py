"""`make(model)` returns a function that reduces the gradients."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device.gpu import Unwatched
from gradrig._kinds.layered import LayeredReplica
from gradrig._loading import accepts
from gradrig._protocol import BucketRecord, Feed, InputError, UnsupportedError
from gradrig._rank_threads import in_users_step
from gradrig._tensors import on_host, overlap, values_of


def _fingerprint(gradient: torch.Tensor | None) -> object:
    """Uses both version and values: writes through `.data` keep one, no-op writes the other."""
    return None if gradient is None else (id(gradient), gradient._version, values_of(gradient))


class ReducerReplica(LayeredReplica):
    _reduce: Callable[..., Any]
    _takes_gradients: bool
    _keeps_buffers: bool
    """Whether `make` has set `.grad`, perhaps to a view of a buffer."""
    _writes_gradients = False

    def _step(self, feed: Feed) -> None:
        if self._steps == 1:
            with self._setting_up():
                self._reduce = self._source()(self._model)
            if not callable(self._reduce):
                raise InputError("with --kind reducer, the function must return a function")
            self._keeps_buffers = any(each.grad is not None for each in self._model.parameters())
            self._takes_gradients = not accepts(self._reduce, 0)
        given = self._backward(self._model, feed)
        parameters = self._parameters()
        gradients: list[Any] = [each.grad for each in parameters.values()]
        before = list(map(_fingerprint, gradients))
        with in_users_step(), torch.no_grad():
            returned = self._reduce(gradients) if self._takes_gradients else self._reduce()
            results = self._results(returned)
        if self._job.leaves_out:  # A missing gradient counts as a zero update.
            pairs = zip(results, parameters.values(), strict=True)
            results = [torch.zeros_like(like) if each is None else each for each, like in pairs]
        for number, result in sorted(zip(parameters, results, strict=True)):
            values = self._result(result, "the reducer gives")
            self._buckets.append(BucketRecord([number], given[number], values))

        # What the reducer leaves in `.grad`, beside a result elsewhere, is its residual.
        after = [each.grad for each in parameters.values()]
        kept = [
            each is not None and each is not result and not overlap(each, result)
            for each, result in zip(after, results, strict=True)
        ]
        if any(kept) and not self._writes_gradients:
            written = list(map(_fingerprint, after)) != before
            kept = kept if self._may_hold_residuals(written, results) else [False] * len(kept)
        for parameter, is_kept in zip(parameters.values(), kept, strict=True):
            if not is_kept and self._keeps_buffers and parameter.grad is not None:
                parameter.grad.zero_()
            elif not is_kept:
                parameter.grad = None

    def _may_hold_residuals(self, written: bool, results: list[Any]) -> bool:
        """If no rank wrote `.grad`, it is a residual only if the gradient went nowhere else."""
        own = {id(each.grad) for each in self._parameters().values()}
        with Unwatched():
            state, _ = self._finder.find({"reduce": self._reduce})
            elsewhere = [*results, *(each for each in state.values() if id(each) not in own)]
            is_elsewhere = any(each.any() for each in elsewhere)
            flags = torch.tensor([int(written), is_elsewhere], device=self._device)
        dist.all_reduce(flags)
        any_written, any_elsewhere = on_host(flags).tolist()
        self._writes_gradients = any_written > 0
        return self._writes_gradients or not any_elsewhere

    def _results(self, returned: Any) -> list[Any]:
        """The results in the order of `model.parameters()`. The reducer may omit frozen ones."""
        parameters = list(self._model.named_parameters())[self._job.frozen :]
        sizes = [each.numel() for _, each in parameters]
        frozen = sum(each.numel() for each in self._model.frozen())
        if isinstance(returned, torch.Tensor) and returned.numel() - sum(sizes) in (0, frozen):
            return list(returned.reshape(-1)[returned.numel() - sum(sizes) :].split(sizes))
        if isinstance(returned, dict):
            return [returned.get(name, returned.get(each)) for name, each in parameters]
        if not isinstance(returned, list | tuple):
            return [each.grad for _, each in parameters]
        if len(returned) - len(sizes) not in (0, self._job.frozen):
            message = f"the reducer gives {len(returned)} tensors, not {len(sizes)}"
            # With tensors missing, the rest cannot be matched to their parameters.
            raise UnsupportedError(message) if self._job.leaves_out else self.fault(message)
        return list(returned[-len(sizes) :])

    def _roots(self) -> dict[str, object]:
        gradients = {f"{name}.grad": each.grad for name, each in self._named_parameters()}
        return {"reduce": self._reduce, **gradients, **super()._roots()}


KIND = ReducerReplica
