"""`make()` returns `(compress, decompress)`. Each rank makes a pair for each parameter."""

import io
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist

from gradrig._device.gpu import note_collective
from gradrig._kinds.replica import Replica
from gradrig._loading import accepts
from gradrig._protocol import BucketRecord, Call, Collective, Feed, InputError, UnsupportedError
from gradrig._rank_threads import in_users_step
from gradrig._tensors import FLOATS, dtype_name

Codec = tuple[Callable[[torch.Tensor], Any], Callable[[Any], object]]


def _parts(message: Any, depth: int = 0) -> Iterator[tuple[str, int]]:
    """Yields each part's dtype and count. Metadata is free, since the receiver knows it."""
    if isinstance(message, torch.Tensor) and message.is_sparse:
        dense = message.coalesce()
        yield from _parts([dense.indices(), dense.values()])
    elif isinstance(message, torch.Tensor) and message.dtype in FLOATS:
        yield dtype_name(message.dtype), message.numel()
    elif hasattr(message, "nbytes"):
        yield "uint8", message.nbytes
    elif isinstance(message, bytes | bytearray):
        yield "uint8", len(message)
    elif isinstance(message, float):
        yield "float32", 1
    elif isinstance(message, dict | list | tuple):
        for each in message.values() if isinstance(message, dict) else message:
            yield from _parts(each, depth)
    elif hasattr(message, "ByteSize"):  # A protocol buffer.
        yield "uint8", message.ByteSize()
    elif isinstance(fields := getattr(message, "__dict__", None), dict) and depth < 4:
        yield from _parts(fields, depth + 1)


def _taking_the_message(decompress: Callable[..., object]) -> Callable[[Any], object]:
    """Unpacks the message if `decompress` needs several arguments."""
    return decompress if accepts(decompress, 1) else lambda message: decompress(*message)


class _Sender(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor arrives on the receiver's GPU."""
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return torch.Tensor.cuda, (value.cpu(),)
        if isinstance(value, torch.device) and value.type == "cuda":
            return torch.device, ("cuda",)
        return NotImplemented


def _of_the_next_rank(message: Any) -> Any:
    pickled = io.BytesIO()
    try:
        _Sender(pickled).dump(message)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UnsupportedError(f"a message cannot be sent to another rank: {error}") from None
    gathered = [b""] * dist.get_world_size()
    dist.all_gather_object(gathered, pickled.getvalue())
    return pickle.loads(gathered[(dist.get_rank() + 1) % len(gathered)])


class CodecReplica(Replica):
    argument = None
    is_own_share = True
    _codecs: list[Codec]

    def _step(self, feed: Feed) -> None:
        if self._steps == 1:
            with self._setting_up():
                make = self._source()
                self._codecs = [self._checked(make()) for _ in self._job.parameters]
        for number, (given, gradient) in enumerate(self._given(feed)):
            compress, decompress = self._codecs[number]
            with in_users_step():
                message = compress(gradient.clone())
                self._messages += [
                    Call(
                        "a message",
                        Collective.ALL_GATHER,
                        dtype,
                        count,
                        number,
                        True,
                        "",
                        0,
                        False,
                        "",
                        0,
                    )
                    for dtype, count in _parts(message)
                    if count > 0
                ]
            if self._job.on_gpu:
                note_collective()
            if self._job.decodes_next_rank:
                message = _of_the_next_rank(message)
            with in_users_step():
                decoded: Any = decompress(message)
            result = self._result(decoded, "decompress returns")
            if decoded.dim() > 1 and decoded.shape != gradient.shape:
                shapes = f"{list(decoded.shape)} for one of {list(gradient.shape)}"
                raise self.fault(f"decompress returns a tensor of shape {shapes}")
            self._buckets.append(BucketRecord([number], given, result))

    def _roots(self) -> dict[str, object]:
        pairs = zip(self._job.parameters, self._codecs, strict=True)
        return {f"codec[{parameter.name}]": codec for parameter, codec in pairs}

    @staticmethod
    def _checked(pair: object) -> Codec:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(map(callable, pair)):
            raise InputError("with --kind codec, the function must return (compress, decompress)")
        return pair[0], _taking_the_message(pair[1])


KIND = CodecReplica
