"""Every private name of PyTorch that the simulation uses. Each change is undone on exit."""

import contextlib
import ctypes
import functools
import importlib
import os
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig._process import replaced
from gradrig._protocol import InputError, UnsupportedError

Future: Any = torch._C.Future


def require_private_names() -> None:
    c10d = dist.distributed_c10d if dist.is_available() else None
    world = getattr(c10d, "_world", None)
    wanted = [
        *((world, name) for name in ("default_pg", "pg_map", "pg_names", "pg_group_ranks")),
        *((c10d, name) for name in ("_new_process_group_helper", "_register_process_group")),
        *((Future, name) for name in ("wait", "then", "add_done_callback")),
        (torch.nn.parallel.DistributedDataParallel, "_remove_autograd_hooks"),
    ]
    missing = [name for owner, name in wanted if not hasattr(owner, name)]
    if missing:
        raise InputError(
            f"PyTorch {torch.__version__} lacks the private names {', '.join(missing)}, "
            "which the simulation needs; it is tested with PyTorch 2.4 and 2.14"
        )


@contextlib.contextmanager
def callbacks_wrapped(wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Passes each callback through `wrap`, at the moment it is attached to a future."""

    def attach(original: Any) -> Any:
        return lambda future, callback: original(future, wrap(callback))

    with replaced(Future, "then", attach), replaced(Future, "add_done_callback", attach):
        yield


def world_kept() -> contextlib.AbstractContextManager[None]:
    return replaced(dist.distributed_c10d, "_world", lambda world: world)


def empty_world() -> Any:
    """PyTorch's own class keeps its tables in globals, which the ranks must not share."""
    tables = ["pg_map", "pg_names", "pg_group_ranks", "pg_backend_config", "pg_coalesce_state"]
    tables += ["tags_to_pg", "pg_to_tag", "pg_default_device"]
    return types.SimpleNamespace(comms=[], **{name: {} for name in tables})


def set_world(world: Any) -> None:
    dist.distributed_c10d._world = world


def groups_made_by(
    make: Callable[[list[int], str, str], object],
) -> contextlib.AbstractContextManager[None]:
    """`new_group` checks its arguments, and then gives `make` the ranks, back end and name."""

    def helper(
        size: int, rank: int, ranks: list[int], backend: str, store: object, name: str, **_: object
    ) -> object:
        return make(ranks, backend, name)

    return replaced(dist.distributed_c10d, "_new_process_group_helper", lambda _: helper)


def meshes_kept_apart() -> contextlib.AbstractContextManager[None]:
    """DTensor caches by mesh, and would hand one rank an equal mesh with another's groups."""

    def marking(construct: Any) -> Any:
        @functools.wraps(construct)
        def patched(mesh: Any, /, *arguments: object, **options: object) -> None:
            construct(mesh, *arguments, **options)
            mesh._thread_id, mesh._hash = hash(getattr(dist.group.WORLD, "group_name", "")), None

        return patched

    return replaced(dist.device_mesh.DeviceMesh, "__init__", marking)


def register_group(
    world: Any, group: dist.ProcessGroup, ranks: list[int], backend: str, store: object
) -> None:
    name, tag = group.group_name, f"ptd:{group.group_name}"
    world.pg_map[group] = (backend, store)
    world.pg_names[group] = name
    world.pg_backend_config[group] = {"gloo": "cpu:gloo", "nccl": "cuda:nccl"}.get(backend, backend)
    world.pg_group_ranks[group] = {rank: place for place, rank in enumerate(ranks)}
    world.pg_to_tag[group] = tag
    for each in ("", tag):
        world.tags_to_pg.setdefault(each, []).append(group)
    torch._C._distributed_c10d._register_process_group(name, group)


def forget_group(group: dist.ProcessGroup) -> None:
    torch._C._distributed_c10d._unregister_process_group(group.group_name)


@contextlib.contextmanager
def cpp_warnings_hidden() -> Iterator[None]:
    """DDP would warn of each scenario's settings. TORCH_CPP_LOG_LEVEL is read only at import."""
    level = ctypes.c_int.in_dll(ctypes.CDLL(torch._C.__file__), "FLAGS_caffe2_log_level")
    earlier = level.value
    level.value = earlier if "TORCH_CPP_LOG_LEVEL" in os.environ else 2
    try:
        yield
    finally:
        level.value = earlier


def detach(ddp: torch.nn.parallel.DistributedDataParallel) -> None:
    """Frees the parameters for another DDP."""
    ddp._remove_autograd_hooks()


def add_parameter(module: torch.nn.Module, name: str, parameter: torch.nn.Parameter) -> None:
    """Unlike `register_parameter`, it takes a name with dots."""
    module._parameters[name] = parameter


def after_backward(callback: Callable[[], None]) -> None:
    """Queues it twice, so that it follows DDP's own callback, which is queued later than this."""
    queue = torch.autograd.Variable._execution_engine.queue_callback
    queue(lambda: queue(callback))


def backward(outputs: Sequence[torch.Tensor], gradients: Sequence[torch.Tensor]) -> None:
    """`torch.autograd.backward`, without its slow checks of the arguments."""
    torch.autograd.Variable._execution_engine.run_backward(
        tuple(outputs), tuple(gradients), False, False, (), True, True
    )


def shadow_step(join: Any) -> None:
    """One turn of the loop in which a rank waits at the end of a Join."""
    join._get_num_nonjoined_procs()
    for hook in join._join_hooks:
        hook.main_hook()


@contextlib.contextmanager
def compiler_off() -> Iterator[None]:
    """`torch.compile` would take seconds for each new shape."""

    def unchanged(function: object = None, **_: object) -> object:
        return unchanged if function is None else function

    # The stance covers what was decorated earlier, from PyTorch 2.6 on.
    stance = getattr(torch.compiler, "set_stance", contextlib.nullcontext)
    with replaced(torch, "compile", lambda _: unchanged), stance("force_eager"):
        yield


def cuda_refused() -> contextlib.AbstractContextManager[None]:
    """So a machine with a GPU gives the verdicts of one without."""

    def refuse() -> None:
        raise UnsupportedError("the code uses CUDA, which --device cpu and confirm do not have")

    return replaced(torch.cuda, "_lazy_init", lambda _: refuse)


def flat_gradients(unit: Any) -> Iterator[tuple[torch.nn.Module, str, torch.Tensor | None]]:
    """The whole gradient of each parameter of one FSDP1 unit, by its module and name."""
    if unit._handle is None:
        return
    flat = unit._handle.flat_param
    whole = flat.grad
    if whole is not None and unit._handle.uses_sharded_strategy:
        shards = [torch.empty_like(whole) for _ in range(unit.process_group.size())]
        dist.all_gather(shards, whole, unit.process_group)
        whole = torch.cat(shards)
    infos, offset = iter(flat._param_infos), 0
    for size, is_padding in zip(flat._numels_with_padding, flat._is_padding_mask, strict=True):
        if not is_padding:
            info = next(infos)
            part = None if whole is None else whole[offset : offset + size]
            yield info.module, info.param_name, part
        offset += size


def fsdp_hooks(units: list[Any], newer_units: list[Any]) -> dict[str, object]:
    """What the user has given to the units of FSDP1, and to those of FSDP2."""
    states = [unit._get_fsdp_state() for unit in newer_units]
    groups = [each for state in states for each in vars(state).get("_fsdp_param_groups", [])]
    groups += [vars(state).get("_fsdp_param_group") for state in states]
    return {
        "state": units and units[0]._comm_hook_state,
        "hook": units and units[0]._comm_hook,
        "comm": [getattr(each, "_reduce_scatter_comm", None) for each in groups],
        "hooks": [getattr(each, "_all_reduce_hook", None) for each in groups],
    }


def distributed_like(model: Any, whole: torch.Tensor) -> Any:
    """If `model` is a DTensor, this rank's part of `whole`, as one. It does not communicate."""
    if not hasattr(model, "device_mesh"):
        return whole
    tensors = importlib.import_module("torch.distributed._tensor")  # It is public from 2.5 on.
    mesh = model.device_mesh
    copies = tensors.DTensor.from_local(whole, mesh, [tensors.Replicate()] * mesh.ndim)
    return copies.redistribute(mesh, model.placements)
