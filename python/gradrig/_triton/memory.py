"""Checks each load and store against the tensor that its pointer came from."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from gradrig._device.gpu import Gpu, Use
from gradrig._device.library import library
from gradrig._protocol import Finding, UnsupportedError
from gradrig._triton.floats import is_narrow
from gradrig._triton.lockstep import Lockstep
from gradrig._triton.tracing import Recording

# An address has 48 bits. The upper bits number the argument, and survive pointer arithmetic.
_TAG_SHIFT = 48
_ADDRESS = (1 << _TAG_SHIFT) - 1


class CheckedMemory(Lockstep):
    def begin_launch(self, kernel: str) -> None:
        self._kernel = kernel
        self._arguments: list[tuple[str, int, int]] = []
        """Each argument's name, and the begin and end addresses of its storage."""
        self._used: dict[tuple[int, str, Use], tuple[int, int]] = {}
        self.overwritten: list[tuple[Any, Any, Any]] = []

    def tagged(self, pointer: Any, name: str, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        self._arguments.append((name, storage.data_ptr(), storage.data_ptr() + storage.nbytes()))
        pointer.handle.data |= np.uint64(len(self._arguments) << _TAG_SHIFT)

    def end_launch(self) -> None:
        """Reports each line's accesses as one range, from the lowest byte to the highest."""
        device, name = torch.cuda.current_device(), self._kernel.encode()
        for (_, line, use), (begin, end) in self._used.items():
            text = line.encode(errors="replace")
            library().gradrig_access(device, name, text, begin, end - begin, use)

    def undo_stores(self) -> None:
        while self.overwritten:
            memory, indices, values = self.overwritten.pop()
            memory[indices] = values

    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *_: Any) -> Any:
        kind = pointers.get_element_ty()
        given = 0 if other is None else other.data
        addresses, lanes, given = np.broadcast_arrays(pointers.data, mask.data, given)
        values = given.astype(interpreter._get_np_dtype(kind), order="C")
        for own, memory, indices in self._parts(Use.READ, addresses, lanes, values.dtype):
            values[own] = memory[indices]
        return TensorHandle(values, kind)

    def create_masked_store(self, pointers: Any, values: Any, mask: Any, *_: Any) -> None:
        addresses, lanes, data = np.broadcast_arrays(pointers.data, mask.data, values.data)
        for own, memory, indices in self._parts(Use.WRITE, addresses, lanes, data.dtype):
            memory[indices] = data[own]

    def create_atomic_rmw(
        self, kind: Any, pointers: Any, values: Any, mask: Any, *rest: Any
    ) -> Any:
        if is_narrow(values):
            raise UnsupportedError("the virtual GPU cannot run an atomic of bfloat16 in Triton")
        if kind.name != "XCHG":
            self.create_masked_load(pointers, mask, None)
        pointers, mask, values = self._for_atomic(pointers, mask, values)
        return super().create_atomic_rmw(kind, pointers, values, mask, *rest)

    def create_atomic_cas(self, pointers: Any, expected: Any, values: Any, *rest: Any) -> Any:
        every = TensorHandle(np.ones(pointers.data.shape, bool), tl.int1)
        pointers, mask, expected, values = self._for_atomic(pointers, every, expected, values)
        if not mask.data.all():
            raise IndexError(f"an atomic_cas of {self._kernel} is outside its tensor")
        return super().create_atomic_cas(pointers, expected, values, *rest)

    def _for_atomic(self, *given: Any) -> list[Any]:
        """Broadcasts pointers, mask and values, since every program must run an atomic."""
        shape = (len(self.programs), *given[0].data.shape[1:])
        arrays = [np.array(np.broadcast_to(each.data, shape), order="C") for each in given]
        inside = np.zeros(shape, bool)
        for own, _, _ in self._parts(Use.WRITE, arrays[0], arrays[1], arrays[2].dtype):
            inside |= own
        arrays[:2] = arrays[0] & _ADDRESS, inside
        return [TensorHandle(data, each.dtype) for data, each in zip(arrays, given, strict=True)]

    def _parts(
        self, use: Use, pointers: Any, mask: Any, dtype: Any
    ) -> Iterator[tuple[Any, Any, Any]]:
        """For each tensor, the lanes that are inside it, its memory, and their indices in that."""
        left = mask.astype(bool, copy=False)
        while (used := pointers[left].view(np.int64)).size:
            first, last, own = int(used.min()), int(used.max()), left
            tag = first & ~_ADDRESS
            name, begin, end = self._bounds(first)
            if first < tag + begin or last + dtype.itemsize > tag + end:
                offsets = pointers.view(np.int64) - (tag + begin)
                is_its = left & (pointers.view(np.int64) & ~_ADDRESS == tag)
                own = is_its & (offsets >= 0) & (offsets + dtype.itemsize <= end - begin)
                if (own != is_its).any():
                    reach = offsets[is_its].min(), offsets[is_its].max() + dtype.itemsize
                    self._report(use, name, reach, end - begin)
                left, used = left & ~is_its, pointers[own].view(np.int64)
            else:
                left = False
            if used.size:
                yield own, *self._use(use, begin, used - tag, dtype)

    def _use(self, use: Use, tensor: int, addresses: Any, dtype: Any) -> tuple[Any, Any]:
        first, end = int(addresses.min()), int(addresses.max()) + dtype.itemsize
        key = (tensor, Recording.line, use)
        earlier = self._used.get(key, (first, end))
        self._used[key] = min(first, earlier[0]), max(end, earlier[1])
        memory = np.frombuffer((ctypes.c_char * (end - first)).from_address(first), dtype)
        indices = (addresses - first) // dtype.itemsize
        if use == Use.WRITE:
            self.overwritten.append((memory, indices, memory[indices]))
        return memory, indices

    def _bounds(self, pointer: int) -> tuple[str, int, int]:
        if 0 < (tag := pointer >> _TAG_SHIFT) <= len(self._arguments):
            return self._arguments[tag - 1]
        bounds = (ctypes.c_size_t * 2)()  # The kernel has read the address from a table.
        library().gradrig_bounds(pointer & _ADDRESS, bounds)
        return "a pointer", bounds[0], bounds[1]

    def _report(self, use: Use, name: str, used: tuple[int, int], size: int) -> None:
        verb = "stores to" if use == Use.WRITE else "loads from"
        lines = [
            Recording.line,
            f"{name} has {size:,} bytes, and this uses those from {used[0]:,} to {used[1]:,}",
            "give it a mask",
        ]
        assert Gpu.running is not None
        message = f"the Triton kernel {self._kernel} {verb} memory outside its tensor"
        Gpu.running.report(Finding("out-of-bounds", message, lines))
