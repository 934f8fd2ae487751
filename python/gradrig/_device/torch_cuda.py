"""Implements the C++ side of `torch.cuda`, so that its Python code runs on the virtual GPUs."""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.cuda._utils import _get_device_index

from gradrig._device.gpu import await_values, is_in_job
from gradrig._device.library import library
from gradrig._protocol import UnsupportedError

MOST_DEVICES = 64
"""Must match machine.hpp."""

_C: Any = torch._C
_MEMORY = 80 * 2**30
_FIRST_URGENT_STREAM = 33
_LACKING_CLASSES = ("CUDAGraph", "graph", "ExternalStream", "MemPool")
_OF_NVTX = ("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA")
_LEGACY_TYPES = {
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
}


def _absent(owner: str, name: str) -> object:
    """Raises AttributeError, so that `hasattr` still works. _blame.py matches the wording."""
    raise AttributeError(f"the virtual GPU cannot run {owner}.{name}")


class _Properties(types.SimpleNamespace):
    def __getattr__(self, name: str) -> object:
        return _absent("get_device_properties()", name)


class Event(torch.Event):
    def __new__(cls, enable_timing: bool = False, *_: bool, **__: bool) -> Any:
        return super().__new__(cls, "cuda", enable_timing=enable_timing)

    def elapsed_time(self, end: object) -> float:
        return 1.0

    def __getattr__(self, name: str) -> object:
        return _absent("Event", name)


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **ids: int) -> Any:
        if not ids:
            index = _get_device_index(device, optional=True)
            return super().__new__(cls, torch.device("cuda", index), priority=priority)
        return super().__new__(cls, **ids)

    @property
    def cuda_stream(self) -> int:
        return self.stream_id

    @property
    def priority(self) -> int:
        return -1 if _FIRST_URGENT_STREAM <= self.stream_id < 2 * _FIRST_URGENT_STREAM else 0

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event


class _LegacyType(type):
    """The metaclass of legacy tensor types, such as `torch.cuda.FloatTensor`."""

    dtype: torch.dtype

    def __call__(cls, *arguments: Any, device: Any = "cuda") -> torch.Tensor:
        if all(isinstance(each, int) for each in arguments) or isinstance(arguments[0], torch.Size):
            return torch.empty(*arguments or (0,), dtype=cls.dtype, device=device)
        return torch.as_tensor(arguments[0], dtype=cls.dtype, device=device)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.is_cuda and value.dtype == cls.dtype


class _NcclOptions(types.SimpleNamespace):
    """These options only tune speed, so they are ignored."""

    def __init__(self, is_high_priority_stream: bool = False) -> None:
        super().__init__(
            is_high_priority_stream=is_high_priority_stream, config=types.SimpleNamespace()
        )


def _nothing(*_: object, **__: object) -> None:
    pass


def _device_count() -> int:
    count: int = library().gradrig_device_count()
    return count


def lacking(name: str) -> Callable[..., None]:
    def refuse(*_: object, **__: object) -> None:
        raise UnsupportedError(f"the virtual GPU cannot run {name}")

    return refuse


def _lacking_class(name: str) -> type:
    """A class that cannot be instantiated, but that annotations can still name."""
    return type(name, (), {"__new__": lacking(f"torch.cuda.{name}")})


def _current_stream(device: int) -> tuple[int, int, int]:
    stream = _C._accelerator_getStream(device)
    return stream.stream_id, stream.device_index, stream.device_type


def _set_device(device: int) -> None:
    if device >= _device_count():
        raise RuntimeError("CUDA error: invalid device ordinal")
    _C._accelerator_setDeviceIndex(device)


def _exchange_device(device: int) -> int:
    if device < 0:
        return -1
    earlier: int = _C._accelerator_getDeviceIndex()
    _set_device(device)
    return earlier


def _properties(index: int) -> _Properties:
    """Reports the properties of an H100."""
    return _Properties(
        name="virtual GPU",
        index=index,
        major=9,
        minor=0,
        total_memory=_MEMORY,
        multi_processor_count=132,
        max_threads_per_multi_processor=2048,
        warp_size=32,
        shared_memory_per_block=48 * 2**10,
        L2_cache_size=50 * 2**20,
    )


def _default_generator(device: int) -> torch.Generator:
    generator: Any = _C.Generator(f"cuda:{device}")
    library().gradrig_make_default(generator._cdata)
    return generator  # type: ignore[no-any-return]


def _reset_peak(device: int) -> None:
    use = library().gradrig_memory_use(device)
    use[1] = use[0]


def _memory_statistics(device: int) -> dict[str, object]:
    """Only the bytes of live tensors are counted."""
    current, peak = library().gradrig_memory_use(device)[:2]
    zeros = dict.fromkeys(("current", "peak", "allocated", "freed"), 0)
    pools = dict.fromkeys(("all", "small_pool", "large_pool"), zeros)
    counts = ("allocation", "segment", "active", "inactive_split")
    sizes = ("allocated", "reserved", "active", "requested")
    live = pools | {"all": zeros | {"current": current, "peak": peak}}
    return {
        **dict.fromkeys([*counts, "inactive_split_bytes"], pools),
        **{f"{each}_bytes": live for each in sizes},
        **dict.fromkeys(("oversize_allocations", "oversize_segments"), zeros),
        **dict.fromkeys(("num_alloc_retries", "num_ooms", "max_split_size"), 0),
    }


def _resize(storage: Any, size: int, original: Any = torch.UntypedStorage.resize_) -> Any:
    if storage.device.type != "cuda":
        return original(storage, size)
    if is_in_job():
        await_values([torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)])
    library().gradrig_resize(storage._cdata, size)
    return storage


def _new_storage(kind: Any, *size: Any, original: Any, **options: Any) -> Any:
    device = options.get("device")
    if device is None or torch.device(device).type != "cuda":
        return original(kind, *size, **options)
    return torch.empty(size or 0, dtype=torch.uint8, device=device).untyped_storage()


def _tensors_in(value: object, original: Any) -> Any:
    """Finds the tensors in a GPU future's value. PyTorch does this by pickling, which is slow."""
    items = value if type(value) is list else [value]
    return items if all(type(each) is torch.Tensor for each in items) else original(value)


def _of_the_extension() -> dict[str, object]:
    idle = "init emptyCache sleep ipc_collect clearCublasWorkspaces"
    idle += " resetAccumulatedMemoryStats setMemoryFraction set_sync_debug_mode"
    return {
        **dict.fromkeys(idle.split(), _nothing),
        "getDeviceCount": _device_count,
        "getDevice": _C._accelerator_getDeviceIndex,
        "setDevice": _set_device,
        "getCurrentStream": _current_stream,
        "getCurrentRawStream": lambda device: _current_stream(device)[0],
        "getDefaultStream": lambda device: (0, *_current_stream(device)[1:]),
        "setStream": lambda **ids: _C._accelerator_setStream(torch.Stream(**ids)),
        "synchronize": lambda: _C._accelerator_synchronizeDevice(_C._accelerator_getDeviceIndex()),
        "isCurrentStreamCapturing": lambda: False,
        "hasPrimaryContext": lambda _: True,
        "canDeviceAccessPeer": lambda *_: True,
        "getArchFlags": lambda: "sm_90",
        "getAllocatorBackend": lambda: "native",
        "resetPeakMemoryStats": _reset_peak,
        "memoryStats": _memory_statistics,
    }


def _of_the_package() -> dict[str, object]:
    legacy = {
        f"{kind}Tensor": _LegacyType(f"torch.cuda.{kind}Tensor", (), {"dtype": dtype})
        for kind, dtype in _LEGACY_TYPES.items()
    }
    return {
        **legacy,
        **{name: _lacking_class(name) for name in _LACKING_CLASSES},
        "cudart": lacking("torch.cuda.cudart"),
        "Stream": Stream,
        "Event": Event,
        "_initialized": True,
        "_lazy_init": _nothing,
        "_is_in_bad_fork": lambda: False,
        "is_available": lambda: True,
        "device_count": _device_count,
        "_exchange_device": _exchange_device,
        "_maybe_exchange_device": _exchange_device,
        "_get_device_properties": _properties,
        "mem_get_info": lambda device=None: (_MEMORY, _MEMORY),
    }


def _copy_of(function: types.FunctionType) -> types.FunctionType:
    return types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )


@contextlib.contextmanager
def names_replaced() -> Iterator[None]:
    cuda: Any = torch.cuda
    storage, jit = torch.UntypedStorage, torch._jit_internal
    names: list[tuple[object, str, object]] = [
        *((_C, f"_cuda_{name}", value) for name, value in _of_the_extension().items()),
        *((cuda, name, value) for name, value in _of_the_package().items()),
        # Redirect the original classes too, for code that has already imported them by name.
        (cuda.Stream, "__new__", lambda _, *given, **options: Stream(*given, **options)),
        (cuda.Event, "__new__", lambda _, *given, **options: Event(*given, **options)),
        (cuda.streams, "Stream", Stream),
        (cuda.streams, "Event", Event),
        (cuda.random, "device_count", _device_count),
        (cuda.random, "_lazy_init", _nothing),
        (cuda.graphs, "_cuda_isCurrentStreamCapturing", lambda: False),
        (cuda.nvtx, "_nvtx", types.SimpleNamespace(**dict.fromkeys(_OF_NVTX, _nothing))),
        (cuda.nccl, "version", lambda: (2, 28, 9)),
        (_C, "_has_cuda", True),
        (_C, "_has_cudnn", False),
        (torch.version, "cuda", torch.version.cuda or "13.0"),
        (storage, "resize_", _resize),
        (storage, "__new__", functools.partial(_new_storage, original=storage.__new__)),
        (jit, "_extract_tensors", functools.partial(_tensors_in, original=jit._extract_tensors)),
        (dist.distributed_c10d, "_NCCL_AVAILABLE", True),
    ]
    if not hasattr(dist, "ProcessGroupNCCL"):
        names.append((dist, "ProcessGroupNCCL", type("NCCL", (), {"Options": _NcclOptions})))
    with contextlib.ExitStack() as stack:
        for owner, name, value in names:
            # Copy each function, since importing Dynamo fails if one function has two names.
            own = _copy_of(value) if isinstance(value, types.FunctionType) else value
            stack.enter_context(mock.patch.object(owner, name, own, create=True))
        generators = tuple(map(_default_generator, range(MOST_DEVICES)))
        stack.enter_context(mock.patch.object(cuda, "default_generators", generators))
        yield
