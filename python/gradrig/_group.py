"""A process group whose collectives wait for the core's scheduler."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from gradrig import _collectives, _rank_threads
from gradrig._collectives import Operands, Tensors
from gradrig._faults import call_site
from gradrig._protocol import Call, UnsupportedError
from gradrig._tensors import dtype_name


class Work(dist.Work):
    def __init__(
        self, call: Call, operands: Operands, operation: str | None, value: Callable[[], Tensors]
    ) -> None:
        super().__init__()
        self.call = call
        self.operands = operands
        self.operation = operation
        self.future: torch.futures.Future[Any] = torch.futures.Future()
        self.may_have_callbacks = False
        self._value = value

    def complete(self) -> None:
        self.future.set_result(list(self._value()))

    def wait(self, timeout: object = None) -> bool:
        self.future.wait()
        return True

    def is_completed(self) -> bool:
        """Polling would spin for ever, since nothing else runs meanwhile."""
        return self.wait()

    def get_future(self) -> torch.futures.Future[Any]:
        self.may_have_callbacks = True
        return self.future

    def result(self) -> list[torch.Tensor]:
        values: list[torch.Tensor] = self.future.wait()
        return values


def _operation(options: Any) -> str:
    asked = getattr(options, "reduceOp", options)
    for name in _collectives.COMBINE:
        if (dist.ReduceOp.SUM if asked is None else asked) == getattr(dist.ReduceOp, name.upper()):
            return name
    raise UnsupportedError("the reduction PREMUL_SUM is not simulated")


def _listed(tensors: torch.Tensor | Tensors) -> Tensors:
    return [tensors] if isinstance(tensors, torch.Tensor) else tensors


def _not_simulated(what: str) -> Callable[..., NoReturn]:
    def refuse(*_arguments: object, **_options: object) -> NoReturn:
        raise UnsupportedError(f"{what} is not simulated")

    return refuse


# Its type stubs lack the constructor for subclasses, and have overloads that only C++ resolves.
_ProcessGroup: Any = dist.ProcessGroup


class Group(_ProcessGroup):  # type: ignore[misc]
    def __init__(
        self, rank: int, size: int, like_gloo: bool, issue: Callable[[Work], None]
    ) -> None:
        super().__init__(rank, size)
        self._rank = rank
        self._size = size
        self._like_gloo = like_gloo
        self._issue = issue
        self._latest_gather: Work | None = None

    def getBackendName(self) -> str:  # noqa: N802
        return "gradrig"

    def allreduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Work:
        own = _listed(tensors)
        return self._submit(
            "all-reduce", own, own, own, operation=_operation(op if opts is None else opts)
        )

    def reduce(self, tensors: Any, opts: Any) -> Work:
        outputs = tensors if opts.rootRank == self._rank else []
        return self._submit(
            f"reduce to rank {opts.rootRank}", tensors, outputs, tensors, operation=_operation(opts)
        )

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        return self._submit(
            "reduce-scatter", self._each(inputs[0]), outputs, outputs, operation=_operation(opts)
        )

    def reduce_scatter_single(self, output: Any, whole: Any, opts: Any = None) -> Work:
        return self.reduce_scatter([output], [self._parts(whole)], opts)

    def broadcast(self, tensors: Any, opts: Any) -> Work:
        own, root = _listed(tensors), getattr(opts, "rootRank", opts)
        inputs = own if root == self._rank else []
        return self._submit(f"broadcast from rank {root}", inputs, own, own, sized=own)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        """On NCCL the future holds one stacked tensor, and on gloo a tensor for each rank."""
        each = self._each(outputs[0])
        if self._like_gloo:
            work = self._submit("all-gather", inputs, each, each)
        else:
            work = self._submit("all-gather", inputs, each, lambda: [torch.stack(list(each))])
        self._latest_gather = work
        return work

    @property
    def gather_note(self) -> str:
        """For an exception in a hook that may have expected the other form."""
        if self._latest_gather is None or not self._latest_gather.may_have_callbacks:
            return ""
        return (
            "all_gather's future holds a tensor for each rank on gloo (--schedule overlapped), and "
            "one stacked tensor on NCCL (--schedule ordered); if the hook is for only one, set that"
        )

    def all_gather_single(self, whole: Any, own: Any, opts: Any = None) -> Work:
        return self._submit("all-gather", [own], self._parts(whole), [whole])

    def gather(self, outputs: Any, inputs: Any, opts: Any) -> Work:
        each = self._each(outputs[0]) if opts.rootRank == self._rank else []
        return self._submit(f"gather to rank {opts.rootRank}", inputs, each, each)

    def scatter(self, outputs: Any, inputs: Any, opts: Any) -> Work:
        each = self._each(inputs[0]) if opts.rootRank == self._rank else []
        return self._submit(
            f"scatter from rank {opts.rootRank}", each, outputs, outputs, sized=outputs
        )

    def alltoall(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        return self._submit(
            "all-to-all", self._each(inputs), self._each(outputs), outputs, uneven=True
        )

    def all_to_all_single(
        self, output: Any, whole: Any, output_splits: Any, input_splits: Any, opts: Any = None
    ) -> Work:
        inputs = whole.split(input_splits) if input_splits else self._parts(whole)
        outputs = output.split(output_splits) if output_splits else self._parts(output)
        return self._submit(
            "all-to-all", self._each(inputs), self._each(outputs), [output], uneven=True
        )

    def barrier(self, opts: Any = None) -> Work:
        return self._submit("barrier", [], [], [], sized=[torch.empty(0)])

    # The names before PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single

    send = recv = recv_anysource = _not_simulated("point-to-point communication (send and recv)")
    allreduce_coalesced = allgather_coalesced = _start_coalescing = _not_simulated(
        "a coalesced collective"
    )

    def _each(self, tensors: Tensors) -> Tensors:
        if len(tensors) != self._size:
            raise ValueError(f"{len(tensors)} tensors are given for {self._size} ranks")
        return tensors

    def _parts(self, whole: torch.Tensor) -> Tensors:
        if whole.numel() % self._size != 0:
            raise ValueError(f"{whole.numel()} values do not split among {self._size} ranks")
        return whole.view(self._size, whole.numel() // self._size).unbind()

    def _submit(
        self,
        kind: str,
        inputs: Tensors,
        outputs: Tensors,
        value: Tensors | Callable[[], Tensors],
        *,
        operation: str | None = None,
        sized: Sequence[torch.Tensor] = (),
        uneven: bool = False,
    ) -> Work:
        thread = _rank_threads.current()
        if thread is None:
            raise UnsupportedError("a collective on a thread of the hook's own is not simulated")
        if thread.abandoned:
            raise _rank_threads.Abandoned
        sized = sized or inputs
        if sized[0].is_sparse:
            raise UnsupportedError("a collective on a sparse tensor is not simulated")
        dtype = dtype_name(sized[0])
        count = sum(tensor.numel() for tensor in sized)
        how = "" if operation is None else f" ({operation})"
        description = f"{kind}{how} of {'' if uneven else f'{count:,} '}{dtype}"
        if not sized[0].is_floating_point() or sized[0].element_size() == 1:
            dtype, count = "uint8", count * sized[0].element_size()
        call = Call(
            description,
            kind == "all-reduce",
            dtype,
            0 if uneven else count,
            thread.bucket or 0,
            thread.bucket is not None,
            *call_site(sys._getframe()),
        )
        work = Work(
            call, Operands(inputs, outputs), operation, value if callable(value) else lambda: value
        )
        self._issue(work)
        return work
