"""Takes the place of DDP and autograd, which are most of a small step's time.

The core uses it only if a hook's results stay the same, and checks every failure without it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from gradrig._device.gpu import write_gradient
from gradrig._protocol import Feed, Job


def stand_in_ddp(
    model: torch.nn.Module, group: object, job: Job, device: torch.device
) -> DistributedDataParallel:
    ddp = DistributedDataParallel.__new__(DistributedDataParallel)
    torch.nn.Module.__init__(ddp)
    ddp.module = model
    vars(ddp).update(
        process_group=group,
        device=device,
        device_ids=[device.index] if job.on_gpu else None,
        static_graph=job.static_graph,
        find_unused_parameters=job.find_unused_parameters,
        gradient_as_bucket_view=False,
        require_backward_grad_sync=True,
    )
    return ddp


class _Bucket:
    """Like `torch.distributed.GradBucket`, which Python cannot make."""

    def __init__(self, index: int, is_last: bool, buffer: torch.Tensor, members: list[Any]) -> None:
        self._index = index
        self._is_last = is_last
        self._buffer = buffer
        self._members = members

    def index(self) -> int:
        return self._index

    def is_last(self) -> bool:
        return self._is_last

    def buffer(self) -> torch.Tensor:
        return self._buffer

    def set_buffer(self, buffer: torch.Tensor) -> None:
        self._buffer = buffer

    def parameters(self) -> list[torch.Tensor]:
        return list(self._members)

    def gradients(self) -> list[torch.Tensor]:
        views, offset = [], 0
        for member in self._members:
            views.append(self._buffer[offset : offset + member.numel()].view(member.shape))
            offset += member.numel()
        return views


class StandInBuckets:
    """As under DDP, a buffer lasts until the next rebuild, and a joined rank gets new ones."""

    def __init__(self, parameters: Sequence[torch.Tensor]) -> None:
        self._parameters = parameters
        self._layout: list[list[int]] = []
        self._buffers: dict[int, torch.Tensor] = {}

    def filled(self, feed: Feed) -> Iterator[_Bucket]:
        if feed.layout != self._layout or feed.resumes or feed.joined:
            self._layout, self._buffers = feed.layout, {}
        for index, ids in enumerate(feed.layout):
            members = [self._parameters[number] for number in ids]
            # Pop the gradients, so that a large model's memory is freed before the hook runs.
            parts = (feed.gradients.pop(i, b"") or bytes(self._parameters[i].nbytes) for i in ids)
            data = b"".join(parts)
            buffer = self._buffers.get(index)
            # The hook may have resized the buffer.
            if buffer is None or buffer.nbytes != len(data) or not buffer.is_contiguous():
                size = sum(member.numel() for member in members)
                buffer = self._buffers[index] = members[0].new_empty(size)
            write_gradient(buffer, data)
            del data
            yield _Bucket(index, index + 1 == len(feed.layout), buffer, members)
