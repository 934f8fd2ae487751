"""The functions of CUDA's libdevice that quantisers use. The interpreter has none."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.extra import libdevice as of_any_gpu
from triton.language.extra.cuda import libdevice as of_cuda
from triton.runtime.interpreter import TensorHandle, interpreter_semantic

from gradrig._triton.tracing import recorded

_FUNCTIONS: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in "rint trunc floor ceil sqrt exp exp2 log log2 tanh abs copysign".split()  # noqa: SIM905
    },
    "nearbyint": np.rint,
    "llrint": lambda x: np.rint(x).astype(np.int64),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x, dtype=np.float64)).astype(x.dtype),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": lambda x, y: np.power(x, y).astype(x.dtype),
    "isnan": np.isnan,
    "isinf": np.isinf,
}


def _elementwise(function: Any) -> Any:
    def call(*arguments: Any) -> Any:
        tensors = list(map(interpreter_semantic.to_tensor, arguments))
        if any(each.dtype.is_floating() and each.dtype.primitive_bitwidth < 32 for each in tensors):
            raise TypeError("libdevice takes only float32 and float64")
        tensors = tl.broadcast(*tensors) if len(tensors) == 2 else tensors
        data = function(*(each.handle.data for each in tensors))
        kind = {"b": tl.int1, "i": tl.int64}.get(data.dtype.kind, tensors[0].dtype)
        shape = tensors[0].shape
        return tl.tensor(TensorHandle(data, kind), tl.block_type(kind, shape) if shape else kind)

    return recorded(call, "libdevice")


def replacements(lacking: Callable[[str], Any]) -> Iterator[tuple[object, str, object]]:
    for module in (of_any_gpu, of_cuda):
        for name, _ in inspect.getmembers(module, inspect.isfunction):
            known = _FUNCTIONS.get(name)
            yield module, name, _elementwise(known) if known else lacking(f"libdevice.{name}")
