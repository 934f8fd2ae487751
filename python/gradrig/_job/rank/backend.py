"""Takes the place of ProcessGroupNCCL."""

import collections
import contextlib
import datetime
import heapq
import itertools
import sys
import threading
import types
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import torch
import torch.distributed as dist

from gradrig._device import gpu
from gradrig._distributed import nccl_work
from gradrig._distributed.calls import Calls, Request
from gradrig._distributed.collectives import Tensors
from gradrig._distributed.gloo_rules import GlooRules
from gradrig._distributed.nccl_rules import NcclError, NcclRules
from gradrig._distributed.rules import Rules
from gradrig._faults import line_at
from gradrig._job.messages import Joined, Left, Part
from gradrig._job.rank import exchange, link, machine
from gradrig._protocol import Call

_Backend: Any = torch._C._distributed_c10d.Backend
_CUDA = 1

_new_streams = itertools.count(nccl_work.FIRST_STREAM)
_free_streams: list[int] = []
"""Streams to reuse, since each one lengthens every clock and tests make thousands of groups."""
_recorded = threading.local()


@contextlib.contextmanager
def calls_recorded(calls: list[Call]) -> Iterator[None]:
    """Appends the calls that this thread issues to `calls`."""
    _recorded.calls = calls
    try:
        yield
    finally:
        del _recorded.calls


def agreed_name(store: Any, rank: int) -> str:
    """Returns the same name on all ranks of a store, without waiting for any of them."""
    count = store.add(f"gradrig/count/{rank}", 1)  # A store can outlive its group.
    return bytes(store.compare_set(f"gradrig/name/{count}", "", uuid.uuid4().hex)).decode()


def _nothing(*_: object, **__: object) -> None:
    pass


class ProcessGroupNCCL(Calls, _Backend):  # type: ignore[misc]
    class Options(_Backend.Options):  # type: ignore[misc]
        """These options only tune speed, so they are ignored."""

        def __init__(self, is_high_priority_stream: bool = False) -> None:
            super().__init__("nccl", datetime.timedelta(minutes=10))
            self.is_high_priority_stream = is_high_priority_stream
            self.config = types.SimpleNamespace()

    _rules: ClassVar[Rules] = NcclRules(own_gpu=None)
    NCCLConfig = types.SimpleNamespace
    world: ClassVar[str] = ""
    """The communicator of the latest default group."""
    _alive: ClassVar[set["ProcessGroupNCCL"]] = set()
    """C++ does not keep the Python side of a back end alive."""

    def __init__(self, store: Any, rank: int, size: int, options: Any = None) -> None:
        _Backend.__init__(self, rank, size)
        self._rank = rank
        self._size = size
        self._options = options if isinstance(options, self.Options) else self.Options()
        self._name = agreed_name(store, rank)
        self._global_ranks = list(self._options.global_ranks_in_group) or list(range(size))
        self._counts: dict[object, Iterator[int]] = collections.defaultdict(itertools.count)
        self._collectives = 0
        self._streams: dict[tuple[int, int | None], torch.Stream] = {}
        self._device: torch.device | None = None
        self._batch: list[Request] | None = None
        self._alive.add(self)
        is_subgroup = bool(self._options.global_ranks_in_group)
        if not is_subgroup and self._options.group_name:
            ProcessGroupNCCL.world = self._name
        name = " ".join(["group", *self._options.group_name[:8].split()])
        label = f"{name} of ranks {self._global_ranks}" if is_subgroup else "the default group"
        world = self.world if is_subgroup else ""
        link.tell(Joined(self._name, rank, label, self._global_ranks, world))

    supports_coalescing = property(lambda _: True)
    supports_splitting = property(lambda _: True)
    options = property(lambda self: self._options)
    eager_connect_single_device = perform_nocolor_split = _nothing
    set_timeout = _set_default_timeout = _add_ephemeral_timeout = _nothing
    _set_sequence_number_for_group = _enable_collectives_timing = _nothing

    def getBackendName(self) -> str:  # noqa: N802
        return "nccl"

    def _get_sequence_number_for_group(self) -> int:
        return self._collectives

    def _is_initialized(self) -> bool:
        return self._device is not None

    def split(self, store: Any, ranks: list[int], options: Any) -> "ProcessGroupNCCL | None":
        if self._rank not in ranks:
            return None
        own = self.Options()
        own.global_ranks_in_group = [self._global_ranks[each] for each in ranks]
        return type(self)(store, ranks.index(self._rank), len(ranks), own)

    def _wait_for_pending_works(self) -> None:
        exchange.finish_all(exchange.calls_of(self._name))

    def shutdown(self) -> None:
        with contextlib.suppress(dist.DistBackendError):  # The error has already been reported.
            self._wait_for_pending_works()
        self._leave(aborts=False)

    def abort(self) -> None:
        self._leave(aborts=True)
        exchange.abandon(self._name)

    def allgather_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> None:
        self._rules.require_coalesced_gather()

    def start_coalescing(self) -> None:
        self._batch = []

    def end_coalescing(self) -> Any:
        batch, self._batch = self._batch or [], None
        return self._run(batch, is_async=True, peer=None)

    _group_start = start_coalescing
    _group_end = end_coalescing

    def _leave(self, aborts: bool) -> None:
        if self in self._alive:
            self._alive.remove(self)
            link.tell(Left(self._name, self._rank, aborts))
            while self._streams:
                heapq.heappush(_free_streams, self._streams.popitem()[1].stream_id)

    def _rules_for(self, tensors: Tensors) -> Rules:
        return self._rules

    def _barrier_device(self, options: Any) -> torch.device:
        """Guesses the barrier's GPU as PyTorch does."""
        if given := getattr(options, "device_ids", None):
            return torch.device("cuda", given[0])
        guess = self._global_ranks[self._rank] % torch.cuda.device_count()
        return self.bound_device_id or self._device or torch.device("cuda", guess)

    def _coalesced(self, call: Any, arguments: Sequence[Sequence[Any]], options: Any) -> Any:
        outer, self._batch = self._batch, []
        try:
            for each in arguments:
                call(*each, options)
        finally:
            batch, self._batch = self._batch, outer
        if outer is not None:
            outer += batch
            return None
        return self._run(batch, getattr(options, "asyncOp", True), peer=None)

    def _issue(self, request: Request) -> Any:
        if self not in self._alive:
            raise dist.DistBackendError("NCCL communicator was aborted or destroyed")
        if self.bound_device_id not in (None, request.device):
            raise NcclError(
                f"the tensor is on {request.device}, and the group is bound to "
                f"{self.bound_device_id}"
            )
        self._device = request.device
        if self._batch is not None:
            self._batch.append(request)
            return None
        peer = request.route and sum(request.route[:2]) - self._rank
        return self._run([request], request.is_async, peer)

    def _part(self, request: Request) -> Part:
        route = request.route and request.route[:2]
        is_receiver = route is not None and not request.operands.inputs
        self._collectives += route is None
        # One rank may give its even splits, and another leave them out.
        matched = request._replace(is_uneven=request.is_uneven or request.kind == "all-to-all")
        return Part(
            self._name,
            route,
            next(self._counts[route, is_receiver]),
            self._rank,
            matched.described(),
            is_receiver,
            self._name_of_gpu(request.device.index),
            [],
            request.operands.factor,
        )

    def _name_of_gpu(self, index: int) -> str:
        """Identifies the GPU. No two ranks of a call may use the same one."""
        return machine.name_of_gpu(index)

    def _stream(self, device: torch.device, peer: int | None) -> torch.Stream:
        """A pair's sends and receives have a stream of their own, unless they are in a batch."""
        if (device.index, peer) not in self._streams:
            number = heapq.heappop(_free_streams) if _free_streams else next(_new_streams)
            self._streams[device.index, peer] = torch.Stream(number, device.index, _CUDA)
        return self._streams[device.index, peer]

    def _run(self, requests: list[Request], is_async: bool, peer: int | None) -> Any:
        if not requests:
            return nccl_work.NcclWork(self._barrier_device(None), [], [])
        gpu.note_collective()
        for each in requests if hasattr(_recorded, "calls") else []:
            size, receives = (2, not each.operands.inputs) if each.route else (self._size, False)
            traffic = (each.collective, *each.traffic())
            _recorded.calls.append(Call("", *traffic, 0, True, "", size, receives, "", 0))
        own = [each for each in requests if each.route and each.route[0] == each.route[1]]
        others = [each for each in requests if not each.route or each.route[0] != each.route[1]]
        with nccl_work.stream_of_call(self._stream(requests[0].device, peer), is_async):
            _copy_to_itself(own)
            if others:
                parts = list(map(self._part, others))
                exchange.issue(others, parts, self._global_ranks, line_at(sys._getframe()))
            return nccl_work.launched(requests, is_async)


class GlooOnGpu(ProcessGroupNCCL):
    """Gloo's rules for a GPU's tensors, with NCCL's streams."""

    _rules = GlooRules()
    supports_coalescing = property(lambda _: False)

    def getBackendName(self) -> str:  # noqa: N802
        return "gloo"

    def _name_of_gpu(self, index: int) -> str:
        return f"rank {self._rank}'s {super()._name_of_gpu(index)}"


def _copy_to_itself(requests: list[Request]) -> None:
    sent = [each for request in requests for each in request.operands.inputs]
    received = [each for request in requests for each in request.operands.outputs]
    if [each.nbytes for each in sent] != [each.nbytes for each in received]:
        raise NcclError("a send to the rank itself needs its recv in the same batch")
    if sent:
        gpu.await_values([*sent, *received])
        gpu.move_bytes(received, sent)
