"""What `torch.distributed` keeps for one rank: its process groups and torchrun's variables."""

import sys
from collections.abc import Callable

import torch
import torch.distributed as dist

from gradrig import _torch_private
from gradrig._device.torch_cuda import MOST_DEVICES
from gradrig._distributed.group import Group
from gradrig._distributed.nccl_work import FIRST_STREAM
from gradrig._distributed.work import Work
from gradrig._faults import lines_at
from gradrig._process import torchrun_variables, variable_setter
from gradrig._protocol import HookError, Job, UnsupportedError

WHOLE_JOB = "the default group"
"""The default group's label when DDP uses only some of the ranks."""


class World:
    """`created` is shared by the ranks. It holds the members of each group, by PyTorch's name."""

    def __init__(
        self, job: Job, rank: int, issue: Callable[[Work], None], created: dict[str, list[int]]
    ) -> None:
        self._job = job
        self._rank = job.outside_ranks + rank
        self._issue = issue
        self._created = created
        size = job.outside_ranks + job.ranks
        self.gpus = min(size, MOST_DEVICES) if job.on_gpu else 0
        """The number of GPUs on the rank's machine."""
        self.device = torch.device(f"cuda:{self._rank % self.gpus}" if job.on_gpu else "cpu")
        self._set_variables = variable_setter(torchrun_variables(self._rank, size, self.gpus))
        backend = "nccl" if job.on_gpu else "gloo"
        self._tables = _torch_private.empty_world()
        self._tables.group_count = 1
        self._store = dist.HashStore()  # type: ignore[attr-defined]
        self.groups: list[Group] = []
        self.ddp_group = self._tables.default_pg = self._add(
            list(range(size)), WHOLE_JOB if job.outside_ranks else "", backend
        )
        if job.outside_ranks:
            self.ddp_group = self._add(list(range(job.outside_ranks, size)), "", backend)

    def enter(self) -> None:
        _torch_private.set_world(self._tables)
        self._set_variables()

    def new_group(self, ranks: list[int], backend: str, name: str) -> tuple[object, object]:
        if self._job.outside_ranks:
            raise UnsupportedError("new_group is not simulated where DDP runs on a sub-group")
        if self._created.setdefault(name, ranks) != ranks:
            raise HookError(
                "mismatch: the ranks do not all create the same groups in the same order",
                self._rank,
                [*lines_at(sys._getframe()), f"ranks {ranks} here, {self._created[name]} there"],
                deadlock=True,
            )
        if self._rank not in ranks:
            return dist.GroupMember.NON_GROUP_MEMBER, None
        return self._add(ranks, f"group {name} of ranks {ranks}", backend), self._store

    def close(self) -> None:
        while self.groups:
            _torch_private.forget_group(self.groups.pop())

    def _add(self, ranks: list[int], label: str, backend: str) -> Group:
        stream = None
        if self._job.on_gpu:
            stream = torch.Stream(FIRST_STREAM + len(self.groups), self.device.index, 1)
        rank, size = ranks.index(self._rank), len(ranks)
        group = Group(rank, size, label, self._job, backend, self._issue, stream)
        _torch_private.register_group(self._tables, group, ranks, backend, self._store)
        self.groups.append(group)
        return group
