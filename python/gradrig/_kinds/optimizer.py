"""`make(model)` returns an optimiser. Its result is the weights' change, over the learning rate."""

from typing import Any, ClassVar

import torch
from torch.nn.parallel import DistributedDataParallel

from gradrig import _torch_private
from gradrig._kinds import checkpoint
from gradrig._kinds.layered import LayeredReplica
from gradrig._loading import Register
from gradrig._protocol import BucketRecord, Feed, InputError, Values
from gradrig._rank_threads import in_users_step
from gradrig._tensors import on_host, values_of, whole


class OptimizerReplica(LayeredReplica):
    skipped_events: ClassVar[set[str]] = LayeredReplica.skipped_events - {"resume"}
    is_own_share = True
    _make: Register
    _optimizer: Any
    _ddp: DistributedDataParallel | None = None

    def _step(self, feed: Feed) -> None:
        if self._steps == 1:
            with self._setting_up():
                self._make = self._source()
                self._set_up()
        elif feed.resumes and self._job.reloads:
            self._resume()
        before, rates = self._weights(), self._learning_rates()
        frozen = self._frozen_weights()
        getattr(self._optimizer, "zero_grad", self._model.zero_grad)()
        given = self._backward(self._ddp or self._model, feed)
        with in_users_step():
            self._optimizer.step()
        for old, new in zip(frozen, self._frozen_weights(), strict=True):
            if not torch.allclose(new, old, self._roundings(old), 0, equal_nan=True):
                raise self.fault("the step changes a parameter that is frozen")
        for number, after in sorted(self._weights().items()):
            self._record(number, given[number], before[number], after, rates[number])

    def close(self) -> None:
        if self._ddp is not None:
            _torch_private.detach(self._ddp)
        self._ddp = None

    def _set_up(self) -> Any:
        """The function may wrap the model in a DDP, through which the passes must then go."""

        def notice(parent: torch.nn.Module, _: str, child: torch.nn.Module | None) -> None:
            if child is self._model and isinstance(parent, DistributedDataParallel):
                self._ddp = parent

        self.close()
        with torch.nn.modules.module.register_module_module_registration_hook(notice):
            self._optimizer = self._make(self._model)
        if not callable(getattr(self._optimizer, "step", None)):
            raise InputError("with --kind optimizer, the function must return an optimiser")
        return self._optimizer

    def _resume(self) -> None:
        if checkpoint.has_own_state_dict(self._optimizer):
            weights = self._weights()

            def set_up() -> Any:
                # The function may copy or redraw the weights, so load them before and after it.
                self._load(weights)
                self._set_up()
                self._load(weights)
                return self._optimizer

            checkpoint.through_state_dict(
                self._optimizer, self._finder, self._renewed_model, set_up
            )
        elif getattr(type(self._optimizer), "state_dict", None) is torch.optim.Optimizer.state_dict:
            saved, _ = self._finder.find({"saved": self._optimizer.state_dict()})
            kept, _ = self._finder.find({"optimizer": self._optimizer})
            ids = set(map(id, saved.values()))
            lost = {name.partition("[")[0] for name, each in kept.items() if id(each) not in ids}
            self._notes += [f"state_dict() leaves out {name}" for name in sorted(lost)]

    def _renewed_model(self) -> checkpoint.Renewed:
        old = [*self._parameters().values(), *self._model.frozen()]
        self._new_model()
        return zip(old, [*self._parameters().values(), *self._model.frozen()], strict=True)

    def _load(self, weights: dict[int, torch.Tensor]) -> None:
        for number, parameter in self._parameters().items():
            saved = weights[number].to(self._device)
            parameter.detach().copy_(_torch_private.distributed_like(parameter, saved))

    def _weights(self) -> dict[int, torch.Tensor]:
        return {
            number: on_host(whole(each.detach())) for number, each in self._parameters().items()
        }

    def _frozen_weights(self) -> list[torch.Tensor]:
        return [on_host(whole(each.detach())) for each in self._model.frozen()]

    def _roundings(self, weights: torch.Tensor) -> float:
        """A bound on the relative rounding error, which allows for averaging the ranks' weights."""
        return (self._job.ranks + 3) * torch.finfo(weights.dtype).eps / 2

    def _learning_rates(self) -> dict[int, float]:
        """Each parameter's learning rate, or 1 if it cannot be read."""
        groups = getattr(self._optimizer, "param_groups", [])
        rates = {id(each): group.get("lr") for group in groups for each in group["params"]}
        return {i: float(rates.get(id(each)) or 1) for i, each in self._parameters().items()}

    def _record(
        self, number: int, given: Values, before: torch.Tensor, after: torch.Tensor, rate: float
    ) -> None:
        limits = torch.finfo(after.dtype)
        change = (before.double() - after) / rate
        # Clamp, so that dividing a finite change by a small rate does not look like an overflow.
        result = change.where(~change.isfinite(), change.clamp(limits.min, limits.max)).to(
            after.dtype
        )
        peak = max(float(each.abs().max()) if each.numel() else 0 for each in (before, after))
        resolution = self._roundings(after) * (peak + limits.smallest_normal) / rate
        self._buckets.append(
            BucketRecord([number], given, values_of(result), values_of(after), resolution)
        )

    def _roots(self) -> dict[str, object]:
        return {"optimizer": self._optimizer, **super()._roots()}


KIND = OptimizerReplica
