"""`register(ddp)` puts a communication hook on a DDP."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel

from gradrig import _torch_private
from gradrig._faults import definition_of
from gradrig._kinds import checkpoint
from gradrig._kinds.models import FlatModel
from gradrig._kinds.replica import Replica, Runtime
from gradrig._kinds.stand_in import StandInBuckets, stand_in_ddp
from gradrig._kinds.state import attributes_on
from gradrig._loading import Register, Source
from gradrig._protocol import (
    BucketRecord,
    Feed,
    HookError,
    InputError,
    Job,
    UnsupportedError,
    Values,
)
from gradrig._tensors import gradient_of, values_of


@functools.cache
def _without_sync() -> dict[str, Any]:
    """The weights are equal already, and broadcasting them would take most of a case's time."""
    can_skip = "init_sync" in inspect.signature(DistributedDataParallel).parameters
    return {"init_sync": False} if can_skip else {}


class HookReplica(Replica):
    argument = "the DDP, and call its register_comm_hook"
    skipped_events: ClassVar[set[str]] = set()

    def __init__(self, source: Source, job: Job, rank: int, runtime: Runtime) -> None:
        super().__init__(source, job, rank, runtime)
        self._finder.leave_out(runtime.group)
        self._new_model()
        self._ddp: Any = None
        self._own_attributes: set[str] = set()
        self._join: Join | None = None
        self._register: Register | None = None
        self._registered: tuple[Any, Callable[..., Any]] | None = None
        self._inputs: list[tuple[list[int], Values, Any]] = []

    def all_buckets_seen(self) -> bool:
        """Counts parameters, since `is_last` is unreliable in a static graph's first iteration."""
        return sum(len(ids) for ids, _, _ in self._inputs) == len(self._ids)

    def take_results(self) -> None:
        """Takes each result from the hook's future, before DDP casts it back."""
        for (ids, given, bucket), future in zip(self._inputs, self.futures, strict=True):
            try:
                result = future.wait()
            except Exception as error:
                raise self.fault_of(error) from None
            # With set_buffer the hook has chosen another dtype, as PyTorch's wrappers do.
            if isinstance(result, torch.Tensor) and result.dtype == bucket.buffer().dtype:
                result = result.to(self._model.by_id[ids[0]].dtype)
            values = self._result(result, "the hook's future holds")
            self._buckets.append(BucketRecord(ids, given, values))
        self._inputs = []

    def fault(self, message: str, *, deadlock: bool = False) -> HookError:
        hook = None if self._registered is None else self._registered[1]
        return HookError(message, self._rank, definition_of(hook), deadlock=deadlock)

    def close(self) -> None:
        """Breaks the cycle from autograd through DDP's reducer to the hook, which gc cannot see."""
        if self._ddp is not None and not self._job.stand_in:
            _torch_private.detach(self._ddp)
        self._ddp = self._registered = self._join = None
        self.futures = []

    def _step(self, feed: Feed) -> None:
        self._require_runnable(feed)
        if self._ddp is None:
            self._new_ddp()
            with self._setting_up():
                self._run_register()
        elif feed.resumes:
            self._resume()
        self._inputs, self.futures = [], []
        if self._job.stand_in:
            assert self._registered is not None
            for bucket in self._stand_ins.filled(feed):
                self._call(self._registered[1], self._registered[0], bucket)
        elif feed.joined:
            for _ in range(self._job.no_sync + 1):
                _torch_private.shadow_step(self._join)
        else:
            self._train(feed)

    def _require_runnable(self, feed: Feed) -> None:
        if not feed.gradients:
            raise UnsupportedError("real DDP cannot run a rank that uses no parameter at all")
        if self._job.static_graph and self._job.no_sync:
            raise UnsupportedError("real DDP cannot start a static graph under no_sync")
        if self._job.static_graph and self._job.has_join:
            raise UnsupportedError("join is not simulated with a static graph")

    def _train(self, feed: Feed) -> None:
        ids = [number for number in reversed(self._job.ready_order) if number in feed.gradients]
        parameters = self._job.parameters
        tensors = [gradient_of(parameters[i], feed.gradients[i], self._device) for i in ids]
        self._model.zero_grad()
        # The core has already summed the passes, so that its rounding is the same everywhere.
        for _ in range(self._job.no_sync):
            with self._ddp.no_sync():
                _torch_private.backward(self._ddp(ids), list(map(torch.zeros_like, tensors)))
        _torch_private.backward(self._ddp(ids), tensors)

    def _new_model(self) -> None:
        self._model = FlatModel(self._job, self._device)
        self._ids = {id(each): number for number, each in enumerate(self._model.by_id)}
        self._named = list(self._model.named_parameters())
        self._stand_ins = StandInBuckets(self._model.by_id)
        for name, parameter in [*self._named, ("", self._model)]:
            self._finder.leave_out(parameter, name)

    def _new_ddp(self) -> None:
        self.close()
        job, group = self._job, self._runtime.group
        if job.stand_in:
            self._ddp = stand_in_ddp(self._model, group, job, self._device)
        else:
            self._ddp = DistributedDataParallel(
                self._model,
                device_ids=[self._device] if job.on_gpu else None,
                process_group=group,
                bucket_cap_mb=job.bucket_cap_mb,
                static_graph=job.static_graph,
                find_unused_parameters=job.find_unused_parameters,
                **_without_sync(),
            )
            self._join = Join([self._ddp]) if job.has_join else None
        vars(self._ddp)["register_comm_hook"] = self._register_comm_hook
        self._own_attributes = {*vars(self._ddp), "_comm_hooks"}
        self._finder.leave_out(self._ddp)

    def _run_register(self) -> Any:
        """Returns the hook's state."""
        self._register = self._register or self._source()
        self._register(self._ddp)
        if self._registered is None:
            raise InputError("the function registers no hook; call ddp.register_comm_hook in it")
        return self._registered[0]

    def _resume(self) -> None:
        assert self._registered is not None
        state, hook = self._registered

        def new_model() -> checkpoint.Renewed:
            old = list(self._model.parameters())
            self._new_model()
            self._new_ddp()
            return zip(old, self._model.parameters(), strict=True)

        def set_up() -> Any:
            if (fresh := self._run_register()) is not state:
                return fresh
            self._register = None  # The state is a global, so the file must run again.
            self._new_ddp()
            return self._run_register()

        if self._job.reloads and checkpoint.has_own_state_dict(state):
            checkpoint.through_state_dict(state, self._finder, new_model, set_up)
            return
        self._new_ddp()
        if self._job.reloads:
            self._notes += checkpoint.through_pickle(state, self._finder)
        self._register_comm_hook(state, hook)

    def _register_comm_hook(self, state: object, hook: Callable[..., Any]) -> None:
        self._registered = (state, hook)
        if self._job.stand_in:
            return

        # DDP checks the signature.
        @functools.wraps(hook)
        def watched(state: object, bucket: Any) -> Any:
            return self._call(hook, state, bucket)

        # DDP also rejects PyTorch's bfloat16 hooks by name, unless NCCL is available.
        watched.__name__ = "hook"
        try:
            DistributedDataParallel.register_comm_hook(self._ddp, state, watched)
        except KeyError:
            raise InputError("DDP needs the hook's second argument to be named bucket") from None

    def _call(self, hook: Callable[..., Any], state: object, bucket: Any) -> Any:
        def call() -> Any:
            ids = [self._ids[id(parameter)] for parameter in bucket.parameters()]
            self._sizes.add(bucket.buffer().numel())
            self._inputs.append((ids, values_of(bucket.buffer()), bucket))
            future = hook(state, bucket)
            if not isinstance(future, _torch_private.Future):
                raise self.fault(f"the hook returns a {type(future).__name__}, not a future")
            self.futures.append(future)
            return future

        return self._runtime.around_hook(call)

    def _roots(self) -> dict[str, object]:
        assert self._registered is not None
        state, hook = self._registered
        added = vars(self._ddp).keys() - self._own_attributes
        on_ddp = {f"ddp.{name}": getattr(self._ddp, name) for name in sorted(added)}
        return {"state": state, "hook": hook, **on_ddp, **attributes_on(self._named)}


KIND = HookReplica
