"""Watches the reduction of gradients in FSDP1 and FSDP2, with whatever the user has put there."""

import functools
import importlib
import inspect
import math
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device import gpu
from gradrig._job.rank import backward
from gradrig._job.rank.watcher import Slots, Watcher, copied, is_plain_run

_watchers: weakref.WeakKeyDictionary[Any, dict[object, Watcher]] = weakref.WeakKeyDictionary()
_seen = threading.local()
"""The arguments of the functions called inside a reduction."""


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        call = functools.partial(around, original) if gpu.is_in_job() else original
        return call(*arguments, **options)

    setattr(owner, name, wrapped)


def _unless_plain(original: Any, *arguments: Any, **options: Any) -> None:
    if not is_plain_run():
        original(*arguments, **options)


def _watcher_for(shared: Any, name: str, ranks: list[int]) -> Watcher:
    """`shared` identifies the model. Units on other ranks, such as experts, are watched apart."""
    watchers = _watchers.setdefault(shared, {})
    if tuple(ranks) not in watchers:
        watchers[tuple(ranks)] = Watcher(name, ranks)
    return watchers[tuple(ranks)]


def _flat_slots(watcher: Watcher, state: Any, flat: Any) -> Slots:
    slots: Slots = []
    offset, names = 0, state._exec_order_data.param_to_fqn
    for size, is_padding in zip(flat._numels_with_padding, flat._is_padding_mask, strict=True):
        if not is_padding:
            place = len(slots)
            name = names[flat][place] if flat in names else names[flat._params[place]][0]
            slots.append((*watcher.number_of(flat._param_infos[place], name), offset, size))
        offset += size
    return slots


def _reduce_flat(original: Any, state: Any, handle: Any) -> None:
    """Watches FSDP1's reduction of one flat parameter."""
    ranks = dist.get_process_group_ranks(state.process_group)
    if (others := getattr(state, "_inter_node_pg", None)) is not None:
        if len(ranks) * others.size() != dist.get_world_size():
            return original(state, handle)  # type: ignore[no-any-return]
        ranks = list(range(dist.get_world_size()))
    watcher = _watcher_for(state._exec_order_data, "FSDP1", ranks)
    if state._comm_hook is not None:
        watcher.note_hook(state._comm_hook)
        watcher.roots = {"state": state._comm_hook_state, "hook": state._comm_hook}
    flat, shard = handle.flat_param, state.rank * handle.uses_sharded_strategy
    slots, given = _flat_slots(watcher, state, flat), copied(flat.grad)
    watcher.note_weights([(slots[0][1], flat._local_shard)], shard)
    _seen.result = None
    with watcher.in_hook():
        original(state, handle)
    result = _seen.result if handle.uses_sharded_strategy else copied(flat.grad)
    size = math.ceil(sum(flat._numels_with_padding) / state.world_size)
    watcher.add(slots, given, lambda: result, shard * size)
    return None


def _note_flat_result(original: Any, state: Any, handle: Any, sharded: torch.Tensor) -> Any:
    _seen.result = copied(sharded)
    return original(state, handle, sharded)


def _sharded_slots(watcher: Watcher, parameters: list[Any], shards: int) -> Slots:
    """Each rank's part of the buffer has its shard of every parameter."""
    slots, offset = [], 0
    for shard in range(shards):
        for each in parameters:
            size = each.padded_sharded_param_size.numel()
            number, name = watcher.number_of(each.sharded_param, each._param_fqn or "a parameter")
            slots.append((number * shards + shard, name, offset, size))
            offset += size
    return slots


def _reduce_group(original: Any, *arguments: Any, **options: Any) -> Any:
    """Watches FSDP2's reduction of one parameter group."""
    given = inspect.signature(original).bind(*arguments, **options).arguments
    parameters, group = given["fsdp_params"], given["reduce_scatter_group"]
    if not given["all_reduce_grads"] or given["partial_reduce_output"] is not None:
        return original(*arguments, **options)
    mesh = parameters[0].mesh_info.mesh
    ranks = sorted(mesh.mesh.flatten().tolist())
    watcher = _watcher_for(_seen.context, "FSDP2", ranks)
    shard, shards = (0, 1) if group is None else (group.rank(), group.size())
    watcher.factor = len(ranks) / (given["gradient_divide_factor"] or len(ranks))
    comm = given.get("reduce_scatter_comm")
    if comm is not None and not type(comm).__module__.startswith("torch."):
        watcher.note_hook(type(comm).__call__)
        watcher.roots[f"comm[{parameters[0]._param_fqn}]"] = comm
    slots = _sharded_slots(watcher, parameters, shards)
    shards_of = [each.sharded_param._local_tensor for each in parameters]
    watcher.note_weights(zip((slot[1] for slot in slots), shards_of, strict=False), shard)
    _seen.input = _seen.result = None
    with watcher.in_hook():
        returned = original(*arguments, **options)
    result, size = _seen.result, sum(slot[3] for slot in slots)
    watcher.add(slots, _seen.input, lambda: result, shard * size // shards)
    return returned


def _note_group_input(original: Any, gradients: Any, buffer: torch.Tensor, shards: int) -> None:
    original(gradients, buffer, shards)
    _seen.input = copied(buffer)


def _note_group_result(original: Any, result: torch.Tensor, dtype: Any) -> Any:
    _seen.result = copied(result)
    return original(result, dtype)


def _note_group(original: Any, group: Any, *arguments: Any) -> Any:
    _seen.context = group.comm_ctx
    return original(group, *arguments)


def watch(package: Any) -> None:
    def module(name: str) -> Any:
        return importlib.import_module(f"{package.__name__}.{name}")

    backward.watch_scaler(module("sharded_grad_scaler").ShardedGradScaler)
    first = module("_runtime_utils")
    _wrap(first, "_reduce_grad", _reduce_flat)
    _wrap(first, "_reduce_grad_no_shard", _reduce_flat)
    _wrap(first, "_accumulate_sharded_grad", _note_flat_result)
    _wrap(package.FullyShardedDataParallel, "register_comm_hook", _unless_plain)

    groups, collectives = (
        module(f"_fully_shard._fsdp_{e}") for e in ("param_group", "collectives")
    )
    _wrap(groups.FSDPParamGroup, "post_backward", _note_group)
    _wrap(groups, "foreach_reduce", _reduce_group)
    _wrap(collectives, "foreach_reduce_scatter_copy_in", _note_group_input)
    _wrap(collectives, "_to_dtype_if_needed", _note_group_result)
    if hasattr(package.FSDPModule, "set_custom_reduce_scatter"):
        _wrap(package.FSDPModule, "set_custom_reduce_scatter", _unless_plain)
