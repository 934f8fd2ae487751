"""Checks each load and store against the tensor that its pointer came from."""

import ctypes
import sys
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime.interpreter import TensorHandle, _interpreter

from gradrig._device.gpu import Gpu, Use
from gradrig._device.library import library
from gradrig._faults import quoted_line, users_frame
from gradrig._protocol import Finding, UnsupportedError
from gradrig._triton.floats import is_narrow
from gradrig._triton.lockstep import Lockstep

# An address has 48 bits. Those above them number the argument, and survive any arithmetic.
_TAG_SHIFT = 48
_ADDRESS = (1 << _TAG_SHIFT) - 1


class CheckedMemory(Lockstep):
    def begin_launch(self, kernel: str) -> None:
        self._kernel = kernel
        self._arguments: list[tuple[str, int, int]] = []
        """The name of each, and the first address and the end of its storage."""
        self._used: dict[tuple[int, str, Use], tuple[int, int]] = {}
        self.overwritten: list[tuple[Any, Any, Any]] = []

    def tagged(self, pointer: Any, name: str, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        self._arguments.append((name, storage.data_ptr(), storage.data_ptr() + storage.nbytes()))
        pointer.handle.data |= np.uint64(len(self._arguments) << _TAG_SHIFT)

    def end_launch(self) -> None:
        """One line's accesses count as all the bytes from its first to its last."""
        device, name = torch.cuda.current_device(), self._kernel.encode()
        for (_, line, use), (begin, end) in self._used.items():
            text = line.encode(errors="replace")
            library().gradrig_access(device, name, text, begin, end - begin, use)

    def undo_stores(self) -> None:
        while self.overwritten:
            _interpreter.store(*self.overwritten.pop())

    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *options: Any) -> Any:
        given = [] if other is None else [other]
        pointers, mask, *given = self._checked(Use.READ, pointers, mask, *given)
        return super().create_masked_load(pointers, mask, given[0] if given else None, *options)

    def create_masked_store(self, pointers: Any, values: Any, mask: Any, *options: Any) -> None:
        pointers, mask, values = self._checked(Use.WRITE, pointers, mask, values)
        super().create_masked_store(pointers, values, mask, *options)

    def create_atomic_rmw(
        self, kind: Any, pointers: Any, values: Any, mask: Any, *rest: Any
    ) -> Any:
        if is_narrow(values):
            raise UnsupportedError("the virtual GPU cannot run an atomic of bfloat16 in Triton")
        pointers, mask, values = self._checked(Use.WRITE, self._each(pointers), mask, values)
        return super().create_atomic_rmw(kind, pointers, values, mask, *rest)

    def create_atomic_cas(self, pointers: Any, expected: Any, values: Any, *rest: Any) -> Any:
        every = TensorHandle(np.ones(pointers.data.shape, bool), tl.int1)
        pointers, mask, expected, values = self._checked(
            Use.WRITE, self._each(pointers), every, expected, values
        )
        if not mask.data.all():
            raise IndexError(f"an atomic_cas of {self._kernel} is outside its tensor")
        return super().create_atomic_cas(pointers, expected, values, *rest)

    def _each(self, value: Any) -> Any:
        """An atomic counts once for each program, even if they all agree."""
        shape = (len(self.programs), *value.data.shape[1:])
        return TensorHandle(np.broadcast_to(value.data, shape), value.dtype)

    def _checked(self, use: Use, *given: Any) -> list[Any]:
        """The pointers, the mask and any values, in one shape. Stray lanes are masked off."""
        arrays = [each.data for each in given]
        if any(each.shape != arrays[0].shape for each in arrays):
            arrays = list(np.broadcast_arrays(*arrays))
        tagged, mask = arrays[0], arrays[1].astype(bool)
        addresses = tagged & np.uint64(_ADDRESS)
        width = max(1, given[0].get_element_ty().primitive_bitwidth // 8)
        left = tagged[mask]
        while left.size:
            first, last = int(left.min()), int(left.max())
            tag = first >> _TAG_SHIFT
            if last >> _TAG_SHIFT != tag:
                last = int(left[left >> np.uint64(_TAG_SHIFT) == tag].max())
            left = left[left > last]
            name, begin, end = self._bounds(first)
            first, last = first & _ADDRESS, (last & _ADDRESS) + width
            if first < begin or last > end:
                self._report(use, name, (first - begin, last - begin), end - begin)
                is_inside = (addresses >= begin) & (addresses + np.uint64(width) <= end)
                mask = mask & (is_inside | (tagged >> np.uint64(_TAG_SHIFT) != tag))
                first, last = max(first, begin), min(last, end)
            if first < last:
                key = (begin, self._line(), use)
                earlier = self._used.get(key, (first, last))
                self._used[key] = min(first, earlier[0]), max(last, earlier[1])
        arrays[:2] = addresses, mask
        if use == Use.WRITE and len(self.programs) > 1:
            blank = np.zeros(mask.shape, f"u{width}")
            values = _interpreter.load(addresses, mask, blank, blank.dtype)
            self.overwritten.append((addresses, values, mask))
        pairs = zip(arrays, given, strict=True)
        return [TensorHandle(np.ascontiguousarray(data), each.dtype) for data, each in pairs]

    def _bounds(self, pointer: int) -> tuple[str, int, int]:
        if 0 < (tag := pointer >> _TAG_SHIFT) <= len(self._arguments):
            return self._arguments[tag - 1]
        bounds = (ctypes.c_size_t * 2)()  # The kernel has read the address from a table.
        library().gradrig_bounds(pointer & _ADDRESS, bounds)
        return "a pointer", bounds[0], bounds[1]

    def _report(self, use: Use, name: str, used: tuple[int, int], size: int) -> None:
        verb = "stores to" if use == Use.WRITE else "loads from"
        lines = [
            self._line(),
            f"{name} has {size:,} bytes, and this uses those from {used[0]:,} to {used[1]:,}",
            "give it a mask",
        ]
        assert Gpu.running is not None
        message = f"the Triton kernel {self._kernel} {verb} memory outside its tensor"
        Gpu.running.report(Finding("out-of-bounds", message, lines))

    @staticmethod
    def _line() -> str:
        frame = users_frame(sys._getframe())
        return "" if frame is None else quoted_line(frame.f_code, frame.f_lineno)
