"""Exact bfloat16 and FP8. The interpreter keeps their bits in integers, and computes on those."""

import functools
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

_NARROW = {
    tl.bfloat16.name: torch.bfloat16,
    tl.float8e4nv.name: torch.float8_e4m3fn,
    tl.float8e5.name: torch.float8_e5m2,
}


def is_narrow(value: Any) -> bool:
    return isinstance(value, TensorHandle) and value.dtype.scalar.name in _NARROW


@functools.cache
def _all_values(dtype: torch.dtype) -> Any:
    bits = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    return torch.from_numpy(bits).view(dtype).float().numpy()


def widened(value: Any) -> Any:
    if not is_narrow(value):
        return value
    return TensorHandle(_all_values(_NARROW[value.dtype.scalar.name])[value.data], tl.float32)


def narrowed(data: Any, kind: Any, towards_zero: bool = False) -> Any:
    """Converts to a narrow float type. Casts to FP8 saturate, as on a GPU."""
    dtype = _NARROW[kind.name]
    values = torch.from_numpy(np.array(data, np.float32))
    if dtype.itemsize == 1:
        values = values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    rounded = values.to(dtype)
    bits = rounded.view(torch.uint8 if dtype.itemsize == 1 else torch.uint16).numpy()
    if towards_zero:
        bits = bits - (rounded.float().abs() > values.abs()).numpy()
    return TensorHandle(bits, kind)


def _in_float32(name: str) -> Any:
    """Computes in float32 and rounds once, which gives the narrow type's own result."""
    original = getattr(InterpreterBuilder, name)

    def method(builder: Any, *arguments: Any) -> Any:
        narrow = next(filter(is_narrow, arguments), None)
        if narrow is None:
            return original(builder, *arguments)
        result = original(builder, *map(widened, arguments))
        if result.data.dtype == bool:
            return TensorHandle(result.data, tl.int1)
        return narrowed(result.data, narrow.dtype.scalar)

    return method


class ExactFloats(InterpreterBuilder):  # type: ignore[misc]
    unary_op = _in_float32("unary_op")
    binary_op = _in_float32("binary_op")
    ternary_op = _in_float32("ternary_op")
    create_fma = _in_float32("create_fma")

    def get_bf16(self, value: float) -> Any:
        return narrowed([value], tl.bfloat16)

    def cast_impl(self, source: Any, kind: Any) -> Any:
        if kind.scalar.name in _NARROW:
            return narrowed(widened(source).data, kind.scalar)
        return super().cast_impl(widened(source), kind)

    def create_fp_to_fp(self, source: Any, kind: Any, rounding: Any) -> Any:
        if rounding is None or rounding.name != "RTZ":
            return self.cast_impl(source, kind)
        if kind.scalar.name in _NARROW:
            return narrowed(widened(source).data, kind.scalar, towards_zero=True)
        return super().create_fp_to_fp(source, kind, rounding)

    def create_dot(self, left: Any, right: Any, *rest: Any) -> Any:
        return super().create_dot(widened(left), widened(right), *rest)
