"""Sends a call's inputs when it is issued, and fetches its values when the host needs them."""

import contextlib
import ctypes
import itertools
import math
import mmap
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch

from gradrig._device import gpu
from gradrig._device.library import library
from gradrig._distributed import collectives
from gradrig._distributed.calls import Request
from gradrig._distributed.collectives import Operands, Tensors
from gradrig._faults import describe, line_at
from gradrig._job.matching import by_ranks
from gradrig._job.messages import (
    FAILED_CALL,
    Await,
    Done,
    Issued,
    Left,
    Part,
    Problem,
    Side,
    Stored,
)
from gradrig._job.rank import link, stalls

_DONE, _RUNNING, _FAILED = range(3)
"""Must match machine.hpp."""
_LIBC = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1
_ALIGNMENT = 64
_FEW_CALLS = 16
_MOST_CALLS = 1024
"""Roughly the length of a GPU's launch queue."""


class Own(NamedTuple):
    """What this rank needs to deliver a part's result."""

    outputs: Operands
    operation: str | None
    dtype: torch.dtype
    global_ranks: Sequence[int]


class _Deferred:
    def __init__(self, parts: list[Part], own: list[Own]) -> None:
        self.parts = parts
        self.own = own
        self.lock = threading.RLock()
        self.progress = _RUNNING


_numbers = itertools.count(1)
_deferred: dict[int, _Deferred] = {}
_latest = threading.local()
os.register_at_fork(after_in_child=_deferred.clear)


@contextlib.contextmanager
def apart_from_the_user() -> Iterator[None]:
    """Disables the user's dispatch modes, autocast, autograd and the race detector."""
    with (
        gpu.Unwatched(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableAutocast(),
        torch.inference_mode(),
    ):
        yield


def _new_file() -> int:
    """Creates an in-memory file. Conda's Python has no os.memfd_create."""
    if (file := _LIBC.memfd_create(b"gradrig", _CLOSE_ON_EXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(file)


def _write(file: int, tensors: Tensors) -> Iterator[Stored]:
    for tensor in tensors:
        offset = math.ceil(os.fstat(file).st_size / _ALIGNMENT) * _ALIGNMENT
        dense = tensor.contiguous()
        left, place = gpu.memory_of(dense), offset
        while left:
            written = os.pwrite(file, left, place)
            left, place = left[written:], place + written
        yield Stored(offset, tuple(tensor.shape))


def _read(memory: mmap.mmap | None, stored: Stored, dtype: torch.dtype) -> torch.Tensor:
    if (count := math.prod(stored.shape)) == 0:
        return torch.empty(stored.shape, dtype=dtype, device="cpu")
    flat = torch.frombuffer(memory, dtype=dtype, count=count, offset=stored.offset)
    return flat.view(stored.shape)


def issue(
    requests: Sequence[Request], parts: list[Part], global_ranks: Sequence[int], line: str
) -> None:
    """Issues a call on the current stream, and fills in the inputs of each part."""
    number, device = next(_numbers), requests[0].device.index
    written = [each for request in requests for each in request.operands.written]
    gpu.await_values(
        [*(each for request in requests for each in request.operands.inputs), *written]
    )
    after = gpu.deferred_before(device)
    # NCCL needs one order of collectives on all ranks, also where they have different groups.
    if any(part.route is None for part in parts):
        after += getattr(_latest, "collective", [])
        _latest.collective = [number]
    file = _new_file()
    try:
        with apart_from_the_user():
            for place, request in enumerate(requests):
                inputs = list(_write(file, request.operands.inputs))
                parts[place] = parts[place]._replace(inputs=inputs)
            # An alias has a version of its own, so a late write does not upset autograd.
            own = [
                Own(_aliases(each.operands), each.operation, each.dtype, global_ranks)
                for each in requests
            ]
        _deferred[number] = _Deferred(parts, own)
        gpu.defer(number, device, written)
        pid = os.getpid()
        link.tell(Issued((pid, number), parts, [(pid, each) for each in after], line), [file])
    finally:
        os.close(file)
    # Bound the backlog, since nothing may ever ask for a call's values, as with a send.
    while len(_deferred) > _FEW_CALLS:
        if finish(min(_deferred), blocks=len(_deferred) > _MOST_CALLS) == _RUNNING:
            break


def _aliases(operands: Operands) -> Operands:
    stack = None if operands.stack is None else operands.stack.data
    return Operands([], [each.data for each in operands.outputs], stack=stack)


def _deliver(part: Part, own: Own, sides: list[Side], memories: list[mmap.mmap | None]) -> None:
    ranks = [
        (own.outputs if side.part.rank == part.rank else Operands([], []))._replace(
            inputs=[_read(memories[side.file], each, own.dtype) for each in side.part.inputs],
            factor=side.part.factor,
        )
        for side in sides
    ]
    try:
        if own.operation is None:
            collectives.copy(ranks, may_overlap=False)
        else:
            collectives.reduce(ranks, own.operation)
    except (RuntimeError, ValueError) as error:
        texts = [
            (own.global_ranks[s.part.rank], f"{s.part.description}, at {s.line}") for s in sides
        ]
        message = f"the ranks' tensors do not fit together: {describe(error)}"
        involved = [rank for rank, _ in texts]
        link.tell(Problem("collectives", "mismatch", message, by_ranks(texts), involved))
        link.tell(Left(part.communicator, part.rank, aborts=True))
        raise


def _deliver_all(call: _Deferred, done: Done, files: list[int]) -> None:
    with contextlib.ExitStack() as stack:
        for file in files:
            stack.callback(os.close, file)
        sizes = [os.fstat(file).st_size for file in files]
        memories = [
            mmap.mmap(file, size, access=mmap.ACCESS_COPY) if size else None
            for file, size in zip(files, sizes, strict=True)
        ]
    with apart_from_the_user():
        for part, own, sides in zip(call.parts, call.own, done.sides, strict=True):
            if own.outputs.outputs:
                _deliver(part, own, sides, memories)


def _fetch(number: int, call: _Deferred, blocks: bool) -> None:
    question = Await((os.getpid(), number), blocks, line_at(sys._getframe()), stalls.is_alone())
    answer, files = link.ask(question)
    if answer is None:
        return
    try:
        # Set the progress first, since delivery touches the outputs and so re-enters this call.
        call.progress = _DONE if answer else _FAILED
        if answer:
            _deliver_all(call, answer, files)
    except (RuntimeError, ValueError):
        call.progress = _FAILED
    finally:
        _forget(number)


def _forget(number: int) -> None:
    library().gradrig_forget_deferred(number)
    _deferred.pop(number, None)


def finish(number: int, blocks: bool = True) -> int:
    call = _deferred.get(number)
    if call is None:
        return _DONE
    if not call.lock.acquire(blocks):
        return _RUNNING
    try:
        if call.progress == _RUNNING:
            _fetch(number, call, blocks)
        return call.progress
    finally:
        call.lock.release()


def finish_all(numbers: Iterable[int]) -> None:
    if _FAILED in [finish(number) for number in numbers]:
        raise torch.distributed.DistBackendError(FAILED_CALL)


def calls_of(communicator: str | None = None) -> list[int]:
    """The deferred calls of `communicator`, or by default of all communicators."""
    every = list(_deferred.items())
    return [number for number, call in every if communicator in (None, call.parts[0].communicator)]


def abandon(communicator: str) -> None:
    for number in calls_of(communicator):
        _forget(number)


def _finish_for_an_operator(number: int, blocks: bool) -> int:
    try:
        return finish(number, blocks)
    except BaseException:  # An exception cannot propagate through C++.
        return _FAILED


FINISH: Callable[[int, bool], int] = ctypes.CFUNCTYPE(
    ctypes.c_uint8, ctypes.c_uint64, ctypes.c_bool
)(_finish_for_an_operator)
