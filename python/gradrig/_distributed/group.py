"""A process group whose collectives wait for the core's scheduler."""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig import _rank_threads
from gradrig._device import gpu
from gradrig._distributed import nccl_work
from gradrig._distributed.calls import Calls, Request, Route
from gradrig._distributed.collectives import Tensors
from gradrig._distributed.gloo_rules import GlooRules
from gradrig._distributed.nccl_rules import NcclRules
from gradrig._distributed.rules import Rules, SharedRules
from gradrig._distributed.work import CoalescedWork, Work
from gradrig._faults import call_site
from gradrig._protocol import Call, Job, UnsupportedError

_serials = itertools.count()

# Its type stubs lack the constructor for subclasses, and have overloads that only C++ resolves.
_ProcessGroup: Any = dist.ProcessGroup


def _rules_on_cpu(job: Job) -> Rules:
    if not job.gloo_rules:
        return Rules(stacks_lists=not job.like_gloo)
    return GlooRules() if job.like_gloo else SharedRules()


class Group(Calls, _ProcessGroup):  # type: ignore[misc]
    """One rank's process group. Its calls match those of other ranks' groups with this `label`."""

    def __init__(
        self,
        rank: int,
        size: int,
        label: str,
        job: Job,
        backend: str,
        schedule: Callable[[Work], None],
        stream: torch.Stream | None,
    ) -> None:
        """`stream` runs the group's asynchronous calls, if the rank has a GPU."""
        _ProcessGroup.__init__(self, rank, size)
        self._rank = rank
        self._size = size
        self._label = label
        # PyTorch has one table of names for the whole process.
        self._name = f"gradrig-{next(_serials)}"
        self._schedule = schedule
        self._stream = stream
        self._on_gpu = self._on_cpu = _rules_on_cpu(job)
        if stream is not None and "nccl" in backend and job.gpu_rules:
            self._on_gpu = NcclRules(stream.device_index)
            self._on_cpu = self._on_cpu if "gloo" in backend else self._on_gpu
        self.supports_coalescing = stream is not None
        self.supports_splitting = False
        self._latest_gather: Work | None = None
        self._coalescing: list[Work] | None = None

    def getBackendName(self) -> str:  # noqa: N802
        return "gradrig"

    def getGroupName(self) -> str:  # noqa: N802
        return self._name

    group_name = property(getGroupName)

    @property
    def _device_types(self) -> list[torch.device]:
        """Where PyTorch puts the bytes of a pickled object."""
        return [torch.device("cuda" if isinstance(self._on_cpu, NcclRules) else "cpu")]

    def _get_backend(self, device: object) -> "Group":
        return self

    @property
    def gather_note(self) -> str:
        """A hint for an exception in a hook that may expect the other form of gather result."""
        if self._latest_gather is None or not self._latest_gather.may_have_callbacks:
            return ""
        return (
            "all_gather's future holds a tensor for each rank on gloo (--schedule overlapped), and "
            "one whole tensor on NCCL (--schedule ordered); if the hook is for only one, set that"
        )

    def allgather_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        rules = self._rules_for(inputs)
        rules.require_coalesced_gather()
        pairs = zip(zip(*outputs, strict=True), inputs, strict=True)
        parts = [self._submit("all-gather", [own], self._each(each), each) for each, own in pairs]
        return self._joined(parts, outputs if rules.gathers_rows else None)

    def _start_coalescing(self, device: object) -> None:
        self._coalescing = []

    def _end_coalescing(self, device: object) -> Any:
        parts, self._coalescing = self._coalescing or [], None
        if any(part.is_on_gpu for part in parts):
            return self._run_on_gpu(parts, is_async=True)
        return CoalescedWork(parts)

    def _rules_for(self, tensors: Tensors) -> Rules:
        return self._on_gpu if tensors[0].is_cuda else self._on_cpu

    def _barrier_device(self, options: Any) -> torch.device:
        if self._stream is not None and isinstance(self._on_gpu, NcclRules):
            return self._stream.device
        return torch.device("cpu")

    def _coalesced(self, call: Any, arguments: Sequence[Sequence[Any]], options: Any) -> Any:
        return self._joined([call(*each, options) for each in arguments])

    @staticmethod
    def _joined(parts: list[Any], value: list[Any] | None = None) -> Any:
        if parts and isinstance(parts[0], nccl_work.NcclWork):
            return nccl_work.joined(parts)
        return CoalescedWork(parts, value)

    def _pair(self, route: Route) -> str:
        if route.source == route.destination:
            raise UnsupportedError("a send to the rank itself is not simulated")
        tagged = f" with tag {route.tag}" if route.tag else ""
        within = f" of {self._label}" if self._label else ""
        return f"the pair {route.source} to {route.destination}{within}{tagged}"

    def _issue(self, request: Request) -> Any:
        thread = _rank_threads.current()
        if thread is None:
            raise UnsupportedError("a collective on a thread from an import is not simulated")
        if thread.abandoned:
            raise _rank_threads.Abandoned
        route, operands = request.route, request.operands
        if self._stream is not None and request.device.type == "cpu":
            gpu.use_on_host(operands.inputs, operands.outputs)
        label, size = (self._label, self._size) if route is None else (self._pair(route), 2)
        file, line = call_site(sys._getframe())
        # FSDP's own gathers of the weights are not the compressor's.
        is_compressors = line > 0 or request.operation is not None or not thread.is_synchronous
        call = Call(
            # Only NCCL lets each rank have a factor of its own.
            request.described(with_factor=self._stream is None),
            request.collective,
            *request.traffic(),
            thread.bucket or 0,
            thread.bucket is not None and is_compressors,
            label,
            size,
            route is not None and not operands.inputs,
            file,
            line,
        )
        work = Work(request, call, self._rank)
        work.lacks_future = not self._on_cpu.has_future(request.kind)
        self._latest_gather = work if request.kind == "all-gather" else self._latest_gather
        self._schedule(work)
        if self._coalescing is not None:
            self._coalescing.append(work)
        elif work.is_on_gpu:
            return self._run_on_gpu([work], request.is_async)
        elif thread.is_synchronous and route is None:
            work.wait()
        return work

    def _run_on_gpu(self, works: Sequence[Work], is_async: bool) -> nccl_work.NcclWork:
        """NCCL starts a communicator in its first call, which waits for all of its ranks.

        So here each call waits for them, and its values are there when it returns. Only the clocks
        say that it is still running.
        """
        assert self._stream is not None
        for work in works:
            work.wait()
        if any(work.call.in_hook for work in works):
            gpu.note_collective()
        with nccl_work.stream_of_call(self._stream, is_async):
            return nccl_work.launched([work.take_request() for work in works], is_async)
