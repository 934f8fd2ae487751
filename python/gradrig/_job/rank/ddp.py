"""Watches each DistributedDataParallel, and its hook."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from gradrig._device import gpu
from gradrig._faults import definition_of
from gradrig._job.rank import backward
from gradrig._job.rank.watcher import Slots, Watcher, copied, is_plain_run

_watchers: weakref.WeakKeyDictionary[Any, Watcher | None] = weakref.WeakKeyDictionary()


def _watcher_of(ddp: Any) -> Watcher | None:
    """None for a group that PyTorch's default one does not know, as torchft's."""
    if not gpu.is_in_job():
        return None
    if ddp not in _watchers:
        _watchers[ddp] = None
        if ddp.process_group in dist.distributed_c10d._world.pg_group_ranks:
            ranks = dist.get_process_group_ranks(ddp.process_group)
            _watchers[ddp] = watcher = Watcher(f"DDP({type(ddp.module).__name__})", ranks)
            for each in (ddp, ddp.module):
                watcher.leave_out(each)
            for name, parameter in ddp.module.named_parameters():
                watcher.number_of(parameter, name)
    return _watchers[ddp]


def _slots(watcher: Watcher, bucket: Any) -> Slots:
    slots, offset = [], 0
    for parameter in bucket.parameters():
        slots.append((*watcher.number_of(parameter, "a parameter"), offset, parameter.numel()))
        offset += parameter.numel()
    return slots


def _watched(watcher: Watcher, hook: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(hook)  # DDP checks the signature.
    def call(state: object, bucket: Any) -> Any:
        if not backward.is_running():  # This rank has joined.
            return hook(state, bucket)
        slots, given = _slots(watcher, bucket), copied(bucket.buffer())
        with watcher.in_hook():
            future = hook(state, bucket)
        watcher.add(slots, given, lambda: copied(future.value()))
        return future

    return call


def _on_forward(ddp: Any) -> None:
    watcher = _watcher_of(ddp)
    if watcher is None or not torch.is_grad_enabled() or not ddp.require_backward_grad_sync:
        return
    watcher.note_position(ddp.process_group._get_sequence_number_for_group())
    watcher.note_weights(
        (name, each)
        for name, each in ddp.module.named_parameters()
        if each.requires_grad and name not in ddp.parameters_to_ignore
    )


def watch() -> None:
    kind: Any = DistributedDataParallel
    register, pre_forward, post_forward = (
        kind.register_comm_hook,
        kind._pre_forward,
        kind._post_forward,
    )

    @functools.wraps(register)
    def register_watched(ddp: Any, state: object, hook: Callable[..., Any]) -> None:
        if (watcher := _watcher_of(ddp)) is None:
            register(ddp, state, hook)
        elif not is_plain_run():
            register(ddp, state, _watched(watcher, hook))
            ddp._comm_hooks[-1] = hook, state  # They may be pickled with the model.
            watcher.hook = definition_of(hook) or [f"the hook is {hook.__qualname__}"]
            watcher.roots = {"state": state, "hook": hook}

    @functools.wraps(pre_forward)
    def noted(ddp: Any, *arguments: Any, **options: Any) -> Any:
        _on_forward(ddp)
        return pre_forward(ddp, *arguments, **options)

    @functools.wraps(post_forward)
    def followed(ddp: Any, output: Any) -> Any:
        """With no hook, only a tensor's own hook can tell of the backward pass."""
        watcher = _watcher_of(ddp)
        if watcher is not None and not watcher.hook and ddp.require_backward_grad_sync:
            for tensor in torch.nn.parallel.distributed._find_tensors(output):
                if tensor.grad_fn is not None:
                    tensor.register_hook(lambda _: watcher.note_backward())
        return post_forward(ddp, output)

    kind.register_comm_hook, kind._pre_forward, kind._post_forward = (
        register_watched,
        noted,
        followed,
    )
