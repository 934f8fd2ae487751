"""Runs many programs of a grid at once. The interpreter is slow by the call, not by the element.

Each array has one more axis in front: for the programs, or of length 1 if they all agree. Where
they would branch apart, DivergedError says how to split them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from gradrig._triton.floats import ExactFloats, is_narrow
from gradrig._triton.tracing import recorded


class DivergedError(BaseException):
    def __init__(self, values: Any) -> None:
        super().__init__()
        self.values = values
        """The condition's value in each program."""


def _common_value(scalar: Any) -> Any:
    values = scalar.handle.data.reshape(-1)
    if len(values) > len(scalar.handle.data):
        raise ValueError("Triton cannot branch on a block; use tl.where")
    if len(values) > 1 and (values != values[0]).any():
        raise DivergedError(values)
    return values[0]


common_value = recorded(_common_value, "common_value", branches=True)


def _like(value: Any, data: Any) -> Any:
    return TensorHandle(data, value.dtype.scalar)


def _by_program(name: str) -> Any:
    """Runs the operation one program at a time. Used for rare, shape-dependent operations."""

    def method(builder: Any, *arguments: Any) -> Any:
        def of(program: int, value: Any) -> Any:
            is_block = isinstance(value, TensorHandle) and value.data.ndim > 1
            return _like(value, value.data[program % len(value.data)]) if is_block else value

        results = [
            getattr(InterpreterBuilder, name)(builder, *(of(program, each) for each in arguments))
            for program in range(len(builder.programs))
        ]
        return _like(results[0], np.stack([each.data for each in results]))

    return method


class Lockstep(ExactFloats):
    programs: Any
    """One row of three program ids for each program."""

    create_cat = _by_program("create_cat")
    create_gather = _by_program("create_gather")
    create_histogram = _by_program("create_histogram")
    create_dot_scaled = _by_program("create_dot_scaled")

    def create_get_program_id(self, axis: int) -> Any:
        return TensorHandle(self.programs[:, axis], tl.int32)

    def create_make_range(self, *arguments: Any) -> Any:
        return TensorHandle(np.arange(*arguments[-2:], dtype=np.int32)[None], tl.int32)

    def create_splat(self, kind: Any, value: Any) -> Any:
        data = np.empty((len(value.data), *kind.shape), value.data.dtype)
        data.T[...] = value.data
        return _like(value, data)

    def create_unsplat(self, value: Any) -> Any:
        return _like(value, value.data.reshape(-1))

    def create_expand_dims(self, value: Any, axis: int) -> Any:
        return _like(value, np.expand_dims(value.data, axis + 1))

    def create_broadcast(self, value: Any, shape: Any) -> Any:
        return _like(value, np.broadcast_to(value.data, (len(value.data), *shape)))

    def create_reshape(self, value: Any, shape: Any, _may_reorder: bool) -> Any:
        return _like(value, value.data.reshape(len(value.data), *shape))

    def create_trans(self, value: Any, order: Any) -> Any:
        return _like(value, value.data.transpose(0, *(axis + 1 for axis in order)))

    def create_join(self, left: Any, right: Any) -> Any:
        return _like(left, np.stack(np.broadcast_arrays(left.data, right.data), -1))


def _tensor(data: Any, kind: Any) -> Any:
    whole = tl.block_type(kind, list(data.shape[1:])) if data.ndim > 1 else kind
    return tl.tensor(TensorHandle(data, kind), whole)


def _combined(combine: Any, kinds: list[Any], left: list[Any], right: list[Any]) -> list[Any]:
    results = combine(*map(_tensor, left + right, kinds + kinds))
    each = results if isinstance(results, tuple | tl.tuple) else [results]
    return np.broadcast_arrays(*(result.handle.data for result in each))  # type: ignore[return-value]


def _along_last_axis(work: Callable[..., list[Any]], inputs: Any, axis: Any) -> Any:
    is_one = isinstance(inputs, tl.tensor)
    tensors = [inputs] if is_one else list(inputs)
    arrays = np.broadcast_arrays(*(each.handle.data for each in tensors))
    axis = getattr(axis, "value", axis)
    if axis is None:
        arrays = [each.reshape(len(each), -1) for each in arrays]  # type: ignore[assignment]
    place = 1 + (axis or 0) % (arrays[0].ndim - 1)
    kinds = [each.dtype for each in tensors]
    results = work([np.moveaxis(each, place, -1) for each in arrays], kinds, place)
    return _tensor(results[0], kinds[0]) if is_one else tuple(map(_tensor, results, kinds))


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_: Any) -> Any:
    """Reduces in a tree, as a GPU does. Every length is a power of two."""
    first = input if isinstance(input, tl.tensor) else input[0]
    quick = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}
    is_tritons = combine_fn.fn.__module__ == tl.standard.__name__ and not is_narrow(first.handle)
    function = quick.get(combine_fn.fn.__name__) if is_tritons else None

    def work(arrays: list[Any], kinds: list[Any], place: int) -> list[Any]:
        if function is not None:
            arrays = [function.reduce(arrays[0], -1, arrays[0].dtype, keepdims=True)]
        while arrays[0].shape[-1] > 1:
            even, odd = ([each[..., start::2] for each in arrays] for start in (0, 1))
            arrays = _combined(combine_fn, kinds, even, odd)
        if not keep_dims:
            return [each[..., 0] for each in arrays]
        if getattr(axis, "value", axis) is None:
            return [each.reshape(-1, *[1] * len(first.shape)) for each in arrays]
        return [np.moveaxis(each, -1, place) for each in arrays]

    return _along_last_axis(work, input, axis)


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_: Any) -> Any:
    """Scans in rounds. Each round doubles the length of the prefix that an element covers."""
    step = -1 if reverse else 1

    def work(arrays: list[Any], kinds: list[Any], place: int) -> list[Any]:
        arrays = [each[..., ::step] for each in arrays]
        distance = 1
        while distance < arrays[0].shape[-1]:
            earlier = [np.roll(each, distance, -1) for each in arrays]
            sums = _combined(combine_fn, kinds, earlier, arrays)
            has_earlier = np.arange(arrays[0].shape[-1]) >= distance
            arrays = [np.where(has_earlier, *pair) for pair in zip(sums, arrays, strict=True)]
            distance *= 2
        return [np.moveaxis(each[..., ::step], -1, place) for each in arrays]

    return _along_last_axis(work, input, axis)
