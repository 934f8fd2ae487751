"""The methods of a PyTorch back end. Each checks its arguments, and turns them into a Request."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from gradrig._device.gpu import Unwatched
from gradrig._distributed.collectives import COMBINE, Operands, Tensors
from gradrig._distributed.rules import Rules
from gradrig._protocol import Collective, UnsupportedError
from gradrig._tensors import dtype_name

_OPERATIONS = {getattr(dist.ReduceOp, name.upper()): name for name in COMBINE}
# A send is an all-gather in a pair. Any call with a root sends as much as a broadcast.
_COLLECTIVES = {
    "all-reduce": Collective.ALL_REDUCE,
    "all-gather": Collective.ALL_GATHER,
    "send": Collective.ALL_GATHER,
    "reduce-scatter": Collective.REDUCE_SCATTER,
    "all-to-all": Collective.ALL_TO_ALL,
}


class Route(NamedTuple):
    source: int
    destination: int
    tag: int


class Request(NamedTuple):
    """One rank's side of one call."""

    kind: str
    operands: Operands
    value: Tensors
    """The value of the call's future."""
    operation: str | None
    dtype: torch.dtype
    elements: int
    is_uneven: bool
    """Whether the element count may differ between ranks."""
    device: torch.device
    route: Route | None
    is_async: bool

    @property
    def collective(self) -> Collective:
        return _COLLECTIVES.get(self.kind, Collective.BROADCAST)

    def described(self, with_factor: bool = False) -> str:
        """Describes the call. The ranks' calls match if their descriptions are equal."""
        how, factor = self.operation, self.operands.factor
        if with_factor and factor is not None:
            how = f"sum of products with {factor!r}"
        return _described(self.kind, how, self.dtype, None if self.is_uneven else self.elements)

    def traffic(self) -> tuple[str, int]:
        """The dtype and count for the core, which treats all but 16 to 64-bit floats as bytes."""
        if self.dtype.is_floating_point and self.dtype.itemsize > 1:
            return dtype_name(self.dtype), self.elements
        return "uint8", self.elements * self.dtype.itemsize


@functools.lru_cache(1024)
def _described(kind: str, operation: str | None, dtype: torch.dtype, count: int | None) -> str:
    if kind == "barrier":
        return kind
    how = "" if operation is None else f" ({operation})"
    return f"{kind}{how} of {'' if count is None else f'{count:,} '}{dtype_name(dtype)}"


def _operation(options: Any) -> tuple[str, float | None]:
    """Returns the reduction's name, and its factor if it is a PREMUL_SUM."""
    asked = getattr(options, "reduceOp", options)
    kind = dist.ReduceOp.SUM if asked is None else getattr(asked, "op", asked)
    if kind != dist.ReduceOp.PREMUL_SUM:
        return _OPERATIONS[kind], None
    with Unwatched():
        return _OPERATIONS[kind], float(asked.__getstate__()[1])


def _listed(tensors: torch.Tensor | Tensors) -> Tensors:
    return [tensors] if isinstance(tensors, torch.Tensor) else tensors


class Calls:
    _rank: int
    _size: int

    def _rules_for(self, tensors: Tensors) -> Rules:
        raise NotImplementedError

    def _barrier_device(self, options: Any) -> torch.device:
        raise NotImplementedError

    def _issue(self, request: Request) -> Any:
        """Issues the request and returns its Work."""
        raise NotImplementedError

    def _coalesced(self, call: Any, arguments: Sequence[Sequence[Any]], options: Any) -> Any:
        """Makes the call with each of the arguments, and returns one Work for all."""
        raise NotImplementedError

    def allreduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Any:
        own = self._in_place(_listed(tensors))
        options = op if opts is None else opts
        return self._submit("all-reduce", own, own, _listed(tensors), options, reduces=True)

    def reduce(self, tensors: Any, opts: Any) -> Any:
        own = self._in_place(tensors)
        outputs = own if opts.rootRank == self._rank else []
        kind = f"reduce to rank {opts.rootRank}"
        return self._submit(kind, own, outputs, tensors, opts, reduces=True)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        given, own = inputs[0], self._in_place(outputs)
        if len(given) != self._size and self._rules_for(outputs).joins_scattered_lists:
            given = self._parts(torch.stack(given))
        parts = self._each(given)
        return self._submit("reduce-scatter", parts, own, outputs, opts, reduces=True)

    def reduce_scatter_single(self, output: Any, whole: Any, opts: Any = None) -> Any:
        rules = self._rules_for([whole])
        rules.require_parts("reduce-scatter", whole, output, self._rank, self._size)
        return self.reduce_scatter([output], [self._parts(whole)], opts)

    def broadcast(self, tensors: Any, opts: Any) -> Any:
        own, root = self._in_place(_listed(tensors)), getattr(opts, "rootRank", opts)
        # On a GPU, the root's tensor is only read.
        inputs, outputs = (own, [] if own[0].is_cuda else own) if root == self._rank else ([], own)
        kind = f"broadcast from rank {root}"
        return self._submit(kind, inputs, outputs, _listed(tensors), opts, sized=own)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        each, own, rules = self._each(outputs[0]), self._in_place(inputs), self._rules_for(inputs)
        rules.require_one_shape("all-gather", [*inputs, *each])
        uneven = len({tensor.shape for tensor in each}) > 1
        if uneven or not rules.stacks_lists:
            return self._submit("all-gather", own, each, each, opts, uneven=uneven)
        stack = each[0].new_empty((self._size, *each[0].shape))
        return self._submit("all-gather", own, each, [stack], opts, stack=stack)

    def all_gather_single(self, whole: Any, own: Any, opts: Any = None) -> Any:
        parts, rules = self._parts(whole), self._rules_for([own])
        rules.require_parts("all-gather", whole, own, self._rank, self._size)
        value = [part.view(own.shape) for part in parts] if rules.gathers_rows else [whole]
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
        self._rules_for(inputs).require_one_shape("all-to-all of lists", [*inputs, *outputs])
        sent, received = (self._in_place(self._each(each)) for each in (inputs, outputs))
        return self._submit("all-to-all", sent, received, outputs, opts, uneven=True)

    def all_to_all_single(
        self, output: Any, whole: Any, output_splits: Any, input_splits: Any, opts: Any = None
    ) -> Any:
        sides = ((whole, input_splits), (output, output_splits))
        even = [tensor for tensor, splits in sides if not splits]
        self._rules_for([whole]).require_all_to_all(whole, output, even, self._size)
        inputs, outputs = (
            self._each(tensor.split(splits) if splits else self._parts(tensor))
            for tensor, splits in sides
        )
        return self._submit("all-to-all", inputs, outputs, [output], opts, uneven=len(even) < 2)

    def barrier(self, opts: Any = None) -> Any:
        nothing = torch.empty(0, dtype=torch.float32, device=self._barrier_device(opts))
        return self._submit("barrier", [], [], [], opts, sized=[nothing])

    def send(self, tensors: Any, destination: int, tag: int = 0) -> Any:
        own = self._rules_for(tensors).in_place(tensors, is_transfer=True)
        return self._submit("send", own, [], tensors, route=Route(self._rank, destination, tag))

    def recv(self, tensors: Any, source: int, tag: int = 0) -> Any:
        own = self._rules_for(tensors).in_place(tensors, is_transfer=True)
        route = Route(source, self._rank, tag)
        return self._submit("send", [], own, tensors, sized=own, route=route)

    def recv_anysource(self, tensors: Any, tag: int = 0) -> Any:
        raise UnsupportedError("a recv with no src is not simulated, and NCCL has none")

    def allreduce_coalesced(self, tensors: Any, opts: Any = None) -> Any:
        return self._coalesced(self.allreduce, [[[each]] for each in tensors], opts)

    def all_gather_single_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        pairs = list(zip(outputs, inputs, strict=True))
        return self._coalesced(self.all_gather_single, pairs, opts)

    def reduce_scatter_single_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        pairs = list(zip(outputs, inputs, strict=True))
        return self._coalesced(self.reduce_scatter_single, pairs, opts)

    # The names before PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def _each(self, tensors: Tensors) -> Tensors:
        if len(tensors) != self._size:
            raise ValueError(f"{len(tensors)} tensors are given for {self._size} ranks")
        return tensors

    def _parts(self, whole: torch.Tensor) -> Tensors:
        if whole.numel() % self._size != 0:
            raise ValueError(f"{whole.numel()} values do not split among {self._size} ranks")
        [whole] = self._in_place([whole])
        return whole.view(self._size, whole.numel() // self._size).unbind()

    def _in_place(self, tensors: Tensors) -> Tensors:
        return self._rules_for(tensors).in_place(tensors) if tensors else tensors

    def _submit(
        self,
        kind: str,
        inputs: Tensors,
        outputs: Tensors,
        value: Tensors,
        options: Any = None,
        *,
        reduces: bool = False,
        sized: Tensors = (),
        uneven: bool = False,
        route: Route | None = None,
        stack: torch.Tensor | None = None,
    ) -> Any:
        sized = sized or inputs
        first, rules = sized[0], self._rules_for(sized)
        if first.is_sparse:
            raise UnsupportedError("a collective on a sparse tensor is not simulated")
        if route is not None:
            if not all(0 <= rank < self._size for rank in route[:2]):
                raise ValueError(
                    f"a send from rank {route.source} to {route.destination}, of {self._size} ranks"
                )
            route = route if rules.has_tags else route._replace(tag=0)
        operation, factor = _operation(options) if reduces else (None, None)
        operands = Operands(inputs, outputs, factor, stack)
        rules.require_operands(operands, first.dtype, operation, route is not None)
        elements, is_async = sum(map(torch.Tensor.numel, sized)), getattr(options, "asyncOp", True)
        return self._issue(
            Request(
                kind,
                operands,
                value,
                operation,
                first.dtype,
                elements,
                uneven,
                first.device,
                route,
                is_async,
            )
        )
