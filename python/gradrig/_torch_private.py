"""Every private name of PyTorch that the simulation uses. Each change is undone on exit."""

import contextlib
import ctypes
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist

from gradrig._protocol import InputError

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
            "which the simulation needs; it is tested with PyTorch 2.14"
        )


@contextlib.contextmanager
def replaced(owner: object, name: str, make: Callable[[Any], object]) -> Iterator[None]:
    """Replaces an attribute by what `make` makes of it."""
    original = getattr(owner, name)
    stored = vars(owner).get(name, original)  # A class holds a method in another form.
    setattr(owner, name, make(original))
    try:
        yield
    finally:
        setattr(owner, name, stored)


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


def register_group(
    world: Any, group: dist.ProcessGroup, ranks: list[int], backend: str, store: object
) -> None:
    name, tag = group.group_name, f"ptd:{group.group_name}"
    world.pg_map[group] = (backend, store)
    world.pg_names[group] = name
    world.pg_backend_config[group] = f"cpu:{backend}"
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
