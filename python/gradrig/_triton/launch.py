"""Launches kernels in place of Triton's own launcher."""

import _thread
import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime import interpreter

from gradrig._device.gpu import Unwatched, await_values
from gradrig._protocol import UnsupportedError
from gradrig._triton import libdevice, lockstep, shortcuts
from gradrig._triton.memory import CheckedMemory
from gradrig._triton.rewriting import Kernel, loop, rewritten
from gradrig._triton.tracing import Recording, recorded

_MOST_PROGRAMS_AT_ONCE = 64
_MOST_RECORDINGS = 64
_LACKING = (
    "create_inline_asm",
    "create_extern_elementwise",
    "create_make_tensor_descriptor",
    "create_make_block_ptr",
)

_builder: Any = interpreter.interpreter_builder
_one_launch = _thread.RLock()
"""There is one interpreter, and a job's ranks may be threads."""


def _rewritten(kernel: Any) -> Kernel:
    """Rewrites a kernel only once, just as Triton's compiler reads its globals only once."""
    known: Kernel | None = vars(kernel).get("_gradrig_rewritten")
    if known is None:
        known = kernel._gradrig_rewritten = rewritten(kernel.fn)
    return known


def _call(kernel: Any, *arguments: Any, **options: Any) -> Any:
    return _rewritten(kernel).function(*arguments, **options)


def _specialisation(value: Any) -> object:
    if isinstance(value, tuple):
        return tuple(map(_specialisation, value))
    return value.dtype.name if isinstance(value, tl.tensor) else repr(value)


def _recording_for(kernel: Any, given: dict[str, Any]) -> Recording:
    known: dict[object, Recording] = vars(kernel).setdefault("_gradrig_recordings", {})
    key = _specialisation(tuple(given.values()))
    if key not in known and len(known) < _MOST_RECORDINGS:
        known[key] = Recording()
    return known.get(key) or Recording()


def _run_programs(function: Any, given: dict[str, Any], recording: Recording) -> None:
    arguments = list(given.values())
    if not recording.replay(arguments):
        _builder.undo_stores()
        recording.record(functools.partial(function, **given), arguments)


def _converted(name: str, value: Any) -> Any:
    if isinstance(value, float):
        return tl.tensor(_builder.get_fp32(value), tl.float32)
    converted = interpreter._implicit_cvt(value)
    if hasattr(value, "data_ptr"):
        tensor = getattr(value, "base", value)
        if not tensor.is_cuda and not tensor.is_pinned():
            raise RuntimeError(f"Triton takes only CUDA tensors, and {name} is on the CPU")
        _builder.tagged(converted, name, tensor)
    return converted


def _run(kernel: Any, *arguments: Any, grid: Any, warmup: bool, **options: Any) -> None:
    if not warmup:
        given = (getattr(each, "base", each) for each in (*arguments, *options.values()))
        await_values([each for each in given if isinstance(each, torch.Tensor)])
        with _one_launch:
            _launch(kernel, arguments, grid, options)


def _launch(kernel: Any, arguments: tuple[Any, ...], grid: Any, options: dict[str, Any]) -> None:
    function, signature, constants = _rewritten(kernel)
    known = {name: value for name, value in options.items() if name in signature.parameters}
    for hook in getattr(kernel, "pre_run_hooks", []):
        hook(*arguments, **known)
    bound = signature.bind(*arguments, **known)
    bound.apply_defaults()
    shape = [*(grid(bound.arguments) if callable(grid) else grid), 1, 1][:3]
    if max(shape[1:]) > 65_535:
        raise RuntimeError(f"a grid of {shape} has over 65,535 programs along y or z")
    _builder.set_grid_dim(*shape)
    _builder.begin_launch(function.__name__)
    given = {k: v if k in constants else _converted(k, v) for k, v in bound.arguments.items()}
    recording = _recording_for(kernel, given)
    programs = np.indices(shape, np.int32).reshape(3, -1).T
    starts = range(0, len(programs), _MOST_PROGRAMS_AT_ONCE)
    waiting = [programs[start : start + _MOST_PROGRAMS_AT_ONCE] for start in reversed(starts)]
    with np.errstate(all="ignore"), Unwatched():
        while waiting:
            _builder.programs = waiting.pop()
            try:
                _run_programs(function, given, recording)
            except lockstep.DivergedError as diverged:
                _builder.undo_stores()
                values = diverged.values
                parts = (_builder.programs[values == each] for each in np.unique(values))
                waiting += sorted(parts, key=lambda part: part[0].tolist(), reverse=True)
            _builder.overwritten.clear()
    _builder.end_launch()


def _time(
    tuner: Any, *arguments: Any, original: Any = triton.runtime.Autotuner._bench, **options: Any
) -> list[int]:
    """Reports zero times, so the first config wins. One trial exposes a kernel unsafe to rerun."""
    if options["config"] is tuner.configs[0]:
        with mock.patch.dict(vars(tuner), do_bench=lambda launch, **_: launch()):
            original(tuner, *arguments, **options)
    return [0, 0, 0]


def _lacking(name: str) -> Any:
    def refuse(*_: object, **__: object) -> None:
        raise UnsupportedError(f"the virtual GPU cannot run {name} in Triton")

    return refuse


def _with_steps_recorded(builder: type) -> type:
    names = (name for name in dir(builder) if name.startswith(("create_", "get_")))
    steps = {name: recorded(getattr(builder, name), name) for name in names}
    return type(builder.__name__, (builder,), steps)


@contextlib.contextmanager
def kernels_interpreted() -> Iterator[None]:
    # The interpreter would do this at each call, for the modules that a kernel's file names.
    patches = interpreter._patch_lang(types.SimpleNamespace(__globals__={0: tl, 1: tl.core}))
    kinds = (interpreter.InterpretedFunction, triton.JITFunction)
    names: list[tuple[object, str, object]] = [
        # In Triton 3.4 each kernel sets its own.
        *((kind, "run", property(_run.__get__, lambda *_: None)) for kind in kinds),
        (kinds[0], "__getitem__", triton.runtime.KernelInterface.__getitem__),
        *((kind, "__call__", _call) for kind in kinds),
        *(
            (each, name, recorded(getattr(lockstep, name), name))
            for each in (tl, tl.core)
            for name in ("reduce", "associative_scan")
        ),
        *((_builder, name, _lacking(name.removeprefix("create_"))) for name in _LACKING),
        *libdevice.replacements(_lacking),
        *((each, "range", loop) for each in (tl, tl.core)),
        (tl.tensor, "__bool__", lambda _: True),  # Triton uses this as "is not None".
        (tl.tensor, "__index__", lambda scalar: int(lockstep.common_value(scalar))),
        (tl.tensor, "T", property(lambda block: tl.trans(block))),
        *shortcuts.replacements(),
        (triton.runtime.Autotuner, "_bench", _time),
    ]
    with contextlib.ExitStack() as stack:
        if patches is not None:
            stack.callback(patches.restore)
        stack.callback(setattr, _builder, "__class__", type(_builder))
        _builder.__class__ = _with_steps_recorded(CheckedMemory)
        for owner, name, value in names:
            stack.enter_context(mock.patch.object(owner, name, value, create=True))
        yield
