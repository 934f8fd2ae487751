"""Stand-ins for `torch.cuda`. Each piece of work is done at once, so nothing waits for a stream."""

import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import device_mesh

from gradrig._cuda.devices import current_device, is_gpu
from gradrig._faults import is_users
from gradrig._process import replaced
from gradrig._protocol import UnsupportedError


def _nothing(*_: object, **__: object) -> None:
    pass


class _Context(contextlib.nullcontext[Any]):
    def __init__(self, *_: object, **__: object) -> None:
        super().__init__(self)


class _Event(_Context):
    record = wait = synchronize = _nothing

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", current_device())

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        raise UnsupportedError(f"gradrig has no stand-in for the {name} of a CUDA stream or event")

    def query(self) -> bool:
        return True

    def elapsed_time(self, _: object) -> float:
        return 1.0


class _Stream(_Event):
    wait_event = wait_stream = _nothing
    cuda_stream = priority = 0

    def record_event(self, event: _Event | None = None) -> _Event:
        return event or _Event()


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> "_Generator":
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        pass


_STREAM = _Stream()
_PROPERTIES = types.SimpleNamespace(
    name="stand-in", major=9, minor=0, total_memory=2**36, multi_processor_count=128, warp_size=32
)


def _always(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


_OF_CUDA: dict[str, object] = {
    **dict.fromkeys(("synchronize", "set_device", "set_stream", "empty_cache", "init"), _nothing),
    **dict.fromkeys(("stream", "device", "device_of"), _Context),
    **dict.fromkeys(("current_stream", "default_stream"), _always(_STREAM)),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), _always(0)),
    "Stream": _Stream,
    "Event": _Event,
    "get_device_properties": _always(_PROPERTIES),
    "get_device_capability": _always((_PROPERTIES.major, _PROPERTIES.minor)),
    "get_device_name": _always(_PROPERTIES.name),
    "is_bf16_supported": _always(True),
    "is_current_stream_capturing": _always(False),
    "current_device": current_device,
    # Draws "on the GPU" come from the CPU's generator.
    "manual_seed": torch.default_generator.manual_seed,
    "manual_seed_all": torch.default_generator.manual_seed,
    "get_rng_state": lambda *_, **__: torch.get_rng_state(),
    "set_rng_state": lambda state, *_, **__: torch.set_rng_state(state),
    **{
        f"{kind}Tensor": getattr(torch, f"{kind}Tensor")
        for kind in "Double Float Half BFloat16 Long Int Short Char Byte Bool".split()  # noqa: SIM905
    },
}


def _for_the_user(answer: Callable[[], object]) -> Callable[[Any], Any]:
    """PyTorch's own code must go on seeing the CPU."""

    def make(original: Any) -> Any:
        def patched(*arguments: object, **options: object) -> object:
            by_user = is_users(sys._getframe(1).f_code.co_filename)
            return answer() if by_user else original(*arguments, **options)

        return patched

    return make


def _without_devices(construct: Any) -> Any:
    return lambda future, *, devices=None: construct(future)


def _on_gloo(new_group: Any) -> Any:
    def patched(ranks: Any = None, timeout: Any = None, backend: Any = None, **options: Any) -> Any:
        return new_group(ranks, timeout, **options | {"pg_options": None})

    return patched


def _on_the_cpu(init_mesh: Any) -> Any:
    @functools.wraps(init_mesh)
    def patched(device_type: str, *arguments: object, **options: object) -> object:
        return init_mesh("cpu" if is_gpu(device_type) else device_type, *arguments, **options)

    return patched


@contextlib.contextmanager
def names_replaced() -> Iterator[None]:
    replacements: list[tuple[object, str, Callable[[Any], object]]] = [
        *((torch.cuda, name, _always(value)) for name, value in _OF_CUDA.items()),
        *((torch.cuda.nvtx, name, _always(_nothing)) for name in ("range_push", "range_pop")),
        (torch.cuda, "is_available", _for_the_user(lambda: True)),
        (torch.cuda, "device_count", _for_the_user(lambda: int(os.environ["LOCAL_WORLD_SIZE"]))),
        (dist, "get_backend", _for_the_user(lambda: "nccl")),
        (dist, "is_nccl_available", _for_the_user(lambda: True)),
        (dist, "new_group", _on_gloo),
        (dist, "init_device_mesh", _on_the_cpu),
        (device_mesh, "init_device_mesh", _on_the_cpu),
        (torch.Tensor, "record_stream", _always(_nothing)),
        (torch, "Generator", _always(_Generator)),
        (torch.futures.Future, "__init__", _without_devices),
    ]
    with contextlib.ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(replaced(*replacement))
        yield
