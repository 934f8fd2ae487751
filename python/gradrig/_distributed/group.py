"""A process group whose collectives wait for the core's scheduler."""

import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from gradrig import _rank_threads
from gradrig._device.gpu import Unwatched, use_on_host
from gradrig._distributed import gloo_rules, nccl_rules, nccl_work
from gradrig._distributed.collectives import COMBINE, Operands, Tensors, stacked
from gradrig._distributed.work import CoalescedWork, Work
from gradrig._faults import call_site
from gradrig._protocol import Call, Collective, Job, UnsupportedError
from gradrig._tensors import dtype_name, overlap

_serials = itertools.count()
_ON_NO_BACKEND = (torch.int16, torch.uint16)
_OPERATIONS = {getattr(dist.ReduceOp, name.upper()): name for name in COMBINE}
# A send is an all-gather in a pair. Any call with a root sends as much as a broadcast.
_COLLECTIVES = {
    "all-reduce": Collective.ALL_REDUCE,
    "all-gather": Collective.ALL_GATHER,
    "send": Collective.ALL_GATHER,
    "reduce-scatter": Collective.REDUCE_SCATTER,
    "all-to-all": Collective.ALL_TO_ALL,
}


def _operation(options: Any) -> tuple[str, float | None]:
    """With the factor of a PREMUL_SUM."""
    asked = getattr(options, "reduceOp", options)
    kind = dist.ReduceOp.SUM if asked is None else getattr(asked, "op", asked)
    if kind != dist.ReduceOp.PREMUL_SUM:
        return _OPERATIONS[kind], None
    with Unwatched():
        return _OPERATIONS[kind], float(asked.__getstate__()[1])


@functools.lru_cache(1024)
def _described(
    kind: str, operation: str | None, dtype: torch.dtype, count: int, uneven: bool
) -> tuple[str, str, int]:
    """With the dtype and the count for the core, to which all but 16 to 64-bit floats are bytes."""
    name = dtype_name(dtype)
    how = "" if operation is None else f" ({operation})"
    description = f"{kind}{how} of {'' if uneven else f'{count:,} '}{name}"
    if not dtype.is_floating_point or dtype.itemsize == 1:
        name, count = "uint8", count * dtype.itemsize
    return description, name, count


def _joined(parts: list[Any], value: list[Any] | None = None) -> Any:
    if parts and isinstance(parts[0], nccl_work.NcclWork):
        return nccl_work.joined(parts)
    return CoalescedWork(parts, value)


def _listed(tensors: torch.Tensor | Tensors) -> Tensors:
    return [tensors] if isinstance(tensors, torch.Tensor) else tensors


# Its type stubs lack the constructor for subclasses, and have overloads that only C++ resolves.
_ProcessGroup: Any = dist.ProcessGroup


class Group(_ProcessGroup):  # type: ignore[misc]
    """Calls pair up among the ranks' groups that have one `label`."""

    def __init__(
        self,
        rank: int,
        size: int,
        label: str,
        job: Job,
        issue: Callable[[Work], None],
        gpu: nccl_work.OnGpu | None,
    ) -> None:
        super().__init__(rank, size)
        self._rank = rank
        self._size = size
        self._label = label
        # PyTorch has one table of names for the whole process.
        self._name = f"gradrig-{next(_serials)}"
        self._like_gloo = job.like_gloo
        self._gloo_rules = job.like_gloo and job.gloo_rules
        self._checks_dtypes = job.gloo_rules
        self._issue = issue
        self._gpu = gpu
        self.supports_coalescing = gpu is not None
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
        return [torch.device("cpu" if self._gpu is None or self._gpu.takes_cpu_tensors else "cuda")]

    def _get_backend(self, device: object) -> "Group":
        return self

    def allreduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Any:
        own = self._in_place(_listed(tensors))
        return self._submit(
            "all-reduce", own, own, _listed(tensors), op if opts is None else opts, reduces=True
        )

    def reduce(self, tensors: Any, opts: Any) -> Any:
        own = self._in_place(tensors)
        outputs = own if opts.rootRank == self._rank else []
        kind = f"reduce to rank {opts.rootRank}"
        return self._submit(kind, own, outputs, tensors, opts, reduces=True)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        parts = self._each(inputs[0])
        return self._submit(
            "reduce-scatter", parts, self._in_place(outputs), outputs, opts, reduces=True
        )

    def reduce_scatter_single(self, output: Any, whole: Any, opts: Any = None) -> Any:
        if self._gloo_rules:
            gloo_rules.require_concatenation("reduce-scatter", whole, output, self._size)
        parts = self._parts(whole)
        self._require_apart(output, whole, parts)
        return self.reduce_scatter([output], [parts], opts)

    def broadcast(self, tensors: Any, opts: Any) -> Any:
        own, root = self._in_place(_listed(tensors)), getattr(opts, "rootRank", opts)
        # On a GPU, the root's tensor is only read.
        inputs, outputs = (own, [] if self._gpu else own) if root == self._rank else ([], own)
        kind = f"broadcast from rank {root}"
        return self._submit(kind, inputs, outputs, _listed(tensors), opts, sized=own)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        """On NCCL the future holds one stacked tensor, and on gloo a tensor for each rank."""
        each, own = self._each(outputs[0]), self._in_place(inputs)
        if self._gloo_rules:
            gloo_rules.require_one_shape("all-gather", [*inputs, *each])
        uneven = any(tensor.shape != each[0].shape for tensor in each)
        value = each if self._like_gloo or uneven else lambda: [stacked(each)]
        return self._submit("all-gather", own, each, value, opts, uneven=uneven)

    @property
    def gather_note(self) -> str:
        """For an exception in a hook that may have expected the other form."""
        if self._latest_gather is None or not self._latest_gather.may_have_callbacks:
            return ""
        return (
            "all_gather's future holds a tensor for each rank on gloo (--schedule overlapped), and "
            "one whole tensor on NCCL (--schedule ordered); if the hook is for only one, set that"
        )

    def all_gather_single(self, whole: Any, own: Any, opts: Any = None) -> Any:
        """On NCCL the future holds the whole output, and on gloo each rank's rows."""
        parts, value = self._parts(whole), [whole]
        self._require_apart(own, whole, parts)
        if self._gloo_rules:
            gloo_rules.require_concatenation("all-gather", whole, own, self._size)
            value = [part.view(own.shape) for part in parts]
        return self._submit("all-gather", self._in_place([own]), parts, value, opts)

    def gather(self, outputs: Any, inputs: Any, opts: Any) -> Any:
        each = self._each(outputs[0]) if opts.rootRank == self._rank else []
        kind = f"gather to rank {opts.rootRank}"
        return self._submit(kind, self._in_place(inputs), self._in_place(each), each, opts)

    def scatter(self, outputs: Any, inputs: Any, opts: Any) -> Any:
        each = self._in_place(self._each(inputs[0]) if opts.rootRank == self._rank else [])
        kind = f"scatter from rank {opts.rootRank}"
        return self._submit(kind, each, self._in_place(outputs), outputs, opts, sized=outputs)

    def alltoall(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        if self._gloo_rules:
            gloo_rules.require_one_shape("all-to-all of lists", [*inputs, *outputs])
        sent, received = (self._in_place(self._each(each)) for each in (inputs, outputs))
        return self._submit("all-to-all", sent, received, outputs, opts, uneven=True)

    def all_to_all_single(
        self, output: Any, whole: Any, output_splits: Any, input_splits: Any, opts: Any = None
    ) -> Any:
        uneven = bool(input_splits or output_splits)
        self._in_place([whole, output])
        if self._size > 1 and self._is_on_nccl([whole]):
            nccl_rules.require_apart(whole, [output], None)
        for tensor, splits in ((whole, input_splits), (output, output_splits)):
            if self._gloo_rules and not splits:
                gloo_rules.require_rows_to_split(tensor, self._size)
        inputs = whole.split(input_splits) if input_splits else self._parts(whole)
        outputs = output.split(output_splits) if output_splits else self._parts(output)
        return self._submit(
            "all-to-all", self._each(inputs), self._each(outputs), [output], opts, uneven=uneven
        )

    def barrier(self, opts: Any = None) -> Any:
        device = "cpu" if self._gpu is None or not self._gpu.is_nccl else self._gpu.device
        return self._submit("barrier", [], [], [], opts, sized=[torch.empty(0, device=device)])

    def send(self, tensors: Any, destination: int, tag: int = 0) -> Any:
        own = self._in_place(tensors, is_transfer=True)
        return self._submit("send", own, [], tensors, route=(self._rank, destination, tag))

    def recv(self, tensors: Any, source: int, tag: int = 0) -> Any:
        own = self._in_place(tensors, is_transfer=True)
        return self._submit("send", [], own, tensors, sized=own, route=(source, self._rank, tag))

    def recv_anysource(self, tensors: Any, tag: int = 0) -> Work:
        raise UnsupportedError("a recv with no src is not simulated, and NCCL has none")

    def allreduce_coalesced(self, tensors: Any, opts: Any = None) -> Any:
        return _joined([self.allreduce([each], opts) for each in tensors])

    def allgather_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        if self._is_on_nccl(inputs):
            raise nccl_rules.NcclError("NCCL has no all_gather_coalesced")
        pairs = zip(zip(*outputs, strict=True), inputs, strict=True)
        parts = [self._submit("all-gather", [own], self._each(each), each) for each, own in pairs]
        return _joined(parts, outputs if self._gloo_rules else None)

    def all_gather_single_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        pairs = zip(outputs, inputs, strict=True)
        return _joined([self.all_gather_single(*pair, opts) for pair in pairs])

    def reduce_scatter_single_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        pairs = zip(outputs, inputs, strict=True)
        return _joined([self.reduce_scatter_single(*pair, opts) for pair in pairs])

    def _start_coalescing(self, device: object) -> None:
        self._coalescing = []

    def _end_coalescing(self, device: object) -> Any:
        parts, self._coalescing = self._coalescing or [], None
        if self._gpu is not None and any(part.is_on_gpu for part in parts):
            return self._gpu.run(parts, is_async=True)
        return CoalescedWork(parts)

    # The names before PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def _pair(self, source: int, destination: int, tag: int) -> str:
        if not all(0 <= rank < self._size for rank in (source, destination)):
            raise ValueError(f"a send from rank {source} to {destination}, of {self._size} ranks")
        if source == destination:
            raise UnsupportedError("a send to the rank itself is not simulated")
        tagged = f" with tag {tag}" if tag else ""
        within = f" of {self._label}" if self._label else ""
        return f"the pair {source} to {destination}{within}{tagged}"

    def _each(self, tensors: Tensors) -> Tensors:
        if len(tensors) != self._size:
            raise ValueError(f"{len(tensors)} tensors are given for {self._size} ranks")
        return tensors

    def _parts(self, whole: torch.Tensor) -> Tensors:
        if whole.numel() % self._size != 0:
            raise ValueError(f"{whole.numel()} values do not split among {self._size} ranks")
        [whole] = self._in_place([whole])
        return whole.view(self._size, whole.numel() // self._size).unbind()

    def _is_on_nccl(self, tensors: Tensors) -> bool:
        if self._gpu is None or not self._gpu.is_nccl or not tensors:
            return False
        return tensors[0].is_cuda or not self._gpu.takes_cpu_tensors

    def _require_apart(self, own: torch.Tensor, whole: torch.Tensor, parts: Tensors) -> None:
        if self._is_on_nccl([own]) and overlap(own, whole):
            nccl_rules.require_apart(own, parts, self._rank)

    def _in_place(self, tensors: Tensors, is_transfer: bool = False) -> Tensors:
        """Those that NCCL is given themselves, with no copy in between."""
        if not self._is_on_nccl(tensors) or tensors[0].is_sparse:
            return tensors
        (nccl_rules.require_dense if is_transfer else nccl_rules.require_contiguous)(tensors)
        return list(map(nccl_rules.as_in_memory, tensors))

    def _submit(
        self,
        kind: str,
        inputs: Tensors,
        outputs: Tensors,
        value: Tensors | Callable[[], Tensors],
        options: Any = None,
        *,
        reduces: bool = False,
        sized: Sequence[torch.Tensor] = (),
        uneven: bool = False,
        route: tuple[int, int, int] | None = None,
    ) -> Any:
        """A `route` is the source, the destination and the tag of a send."""
        thread = _rank_threads.current()
        if thread is None:
            raise UnsupportedError("a collective on a thread from an import is not simulated")
        if thread.abandoned:
            raise _rank_threads.Abandoned
        sized = sized or inputs
        if sized[0].is_sparse:
            raise UnsupportedError("a collective on a sparse tensor is not simulated")
        operation, factor = _operation(options) if reduces else (None, None)
        if self._gpu is not None and self._is_on_nccl(sized):
            nccl_rules.require_on_own_gpu([*inputs, *outputs], self._gpu.device)
            nccl_rules.require_operation(sized[0].dtype, operation)
            route = route and (*route[:2], 0)  # It ignores tags.
        elif self._gpu is not None and not sized[0].is_cuda:
            use_on_host(inputs, outputs)
        if self._checks_dtypes and route is None and sized[0].dtype in _ON_NO_BACKEND:
            raise RuntimeError(f"neither gloo nor NCCL has {dtype_name(sized[0].dtype)}")
        if self._gloo_rules and route is None:
            gloo_rules.require_dtype(sized[0])
        # Only NCCL lets each rank have a factor of its own.
        how = operation if factor is None or self._gpu else f"sum of products with {factor!r}"
        description, dtype, count = _described(
            kind, how, sized[0].dtype, sum(map(torch.Tensor.numel, sized)), uneven
        )
        label, size = (self._label, self._size) if route is None else (self._pair(*route), 2)
        file, line = call_site(sys._getframe())
        # FSDP's own gathers of the weights are not the compressor's.
        is_compressors = line > 0 or operation is not None or not thread.is_synchronous
        call = Call(
            description,
            _COLLECTIVES.get(kind, Collective.BROADCAST),
            dtype,
            count,
            thread.bucket or 0,
            thread.bucket is not None and is_compressors,
            label,
            size,
            route is not None and not inputs,
            file,
            line,
        )
        held = value if callable(value) else lambda: value
        work = Work(kind, call, self._rank, Operands(inputs, outputs, factor), operation, held)
        work.lacks_future = self._gloo_rules and kind in ("reduce-scatter", "send")
        work.is_on_gpu = sized[0].is_cuda
        self._latest_gather = work if kind == "all-gather" else self._latest_gather
        self._issue(work)
        if self._coalescing is not None:
            self._coalescing.append(work)
        elif self._gpu is not None and work.is_on_gpu:
            return self._gpu.run([work], getattr(options, "asyncOp", True))
        elif thread.is_synchronous and route is None:
            work.wait()
        return work
