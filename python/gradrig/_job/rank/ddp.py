"""Watches each DistributedDataParallel, and its hook."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from gradrig._device import gpu
from gradrig._job.rank import backward
from gradrig._job.rank.updates import Updates
from gradrig._job.rank.watcher import Slots, Watcher, copied, is_plain_run

_watchers: weakref.WeakKeyDictionary[Any, tuple[Watcher, Updates]] = weakref.WeakKeyDictionary()


def _replicated(ddp: Any) -> list[tuple[str, torch.Tensor]]:
    return [
        (name, each)
        for name, each in ddp.module.named_parameters()
        if each.requires_grad
        and name not in ddp.parameters_to_ignore
        and not hasattr(each, "device_mesh")
    ]


def _start_watching(ddp: Any) -> None:
    """Skips groups that are not registered with torch.distributed, such as torchft's."""
    groups = dist.distributed_c10d._world.pg_group_ranks
    if gpu.is_in_job() and ddp not in _watchers and ddp.process_group in groups:
        watcher = Watcher(f"DDP({type(ddp.module).__name__})", list(groups[ddp.process_group]))
        for each in (ddp, ddp.module):
            watcher.leave_out(each)
        for name, parameter in ddp.module.named_parameters():
            watcher.number_of(parameter, name)
        _watchers[ddp] = watcher, Updates(watcher, _replicated(ddp))


def _watcher_of(ddp: Any) -> Watcher | None:
    return _watchers[ddp][0] if ddp in _watchers else None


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
    if ddp not in _watchers or not torch.is_grad_enabled():
        return
    watcher, updates = _watchers[ddp]
    if ddp.require_backward_grad_sync or updates.hashes:
        updates.hashes.clear()
        watcher.note_position(ddp.process_group._get_sequence_number_for_group())
        watcher.note_weights(_replicated(ddp))
        if not ddp.require_backward_grad_sync:
            watcher.send_weights()


def watch() -> None:
    kind: Any = DistributedDataParallel
    construct, register = kind.__init__, kind.register_comm_hook
    pre_forward, post_forward = kind._pre_forward, kind._post_forward

    @functools.wraps(construct)
    def construct_watched(ddp: Any, *arguments: Any, **options: Any) -> None:
        construct(ddp, *arguments, **options)
        _start_watching(ddp)

    @functools.wraps(register)
    def register_watched(ddp: Any, state: object, hook: Callable[..., Any]) -> None:
        _start_watching(ddp)  # With mixed precision, DDP's constructor registers a hook.
        if (watcher := _watcher_of(ddp)) is None:
            register(ddp, state, hook)
        elif not is_plain_run():
            register(ddp, state, _watched(watcher, hook))
            ddp._comm_hooks[-1] = hook, state  # Keep the originals, which pickling may save.
            watcher.note_hook(hook)
            watcher.roots = {"state": state, "hook": hook}

    @functools.wraps(pre_forward)
    def noted(ddp: Any, *arguments: Any, **options: Any) -> Any:
        _on_forward(ddp)
        return pre_forward(ddp, *arguments, **options)

    @functools.wraps(post_forward)
    def followed(ddp: Any, output: Any) -> Any:
        """Without a communication hook, only a tensor hook can detect the backward pass."""
        watcher = _watcher_of(ddp)
        if watcher is not None and not watcher.heading.hook and ddp.require_backward_grad_sync:
            for tensor in torch.nn.parallel.distributed._find_tensors(output):
                if tensor.grad_fn is not None:
                    tensor.register_hook(lambda _: watcher.note_backward())
        return post_forward(ddp, output)

    kind.__init__, kind.register_comm_hook = construct_watched, register_watched
    kind._pre_forward, kind._post_forward = noted, followed
