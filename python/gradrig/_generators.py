"""Gives each rank its own global random generators, in `torch`, `random` and `numpy`."""

import _random
import contextlib
import ctypes
import random
import sys
import zlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from gradrig._protocol import Job

# Reading a state as numbers would take much of a small step. So NumPy's whole generator is
# exchanged, and that of `random` is copied as the bytes that follow its object's header.
_spare: list[Any] = []
_RANDOM: Any = vars(random)["_inst"]
_HEADER = object.__basicsize__
_RANDOM_STATE = (ctypes.c_char * (_random.Random.__basicsize__ - _HEADER)).from_address(
    id(_RANDOM) + _HEADER
)


def seed_of(job: Job, rank: int) -> int:
    """Each rank gets a different seed, as in a script that sets none."""
    return (job.seed * 16_385 + rank + 1) % 2**32


def seed_generators(job: Job, rank: int) -> None:
    seed = seed_of(job, rank)
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def generator_hashes(device: torch.device) -> dict[str, int]:
    """Hashes each generator. For PyTorch it hashes the seed, since the state is slow to read."""
    hashes = {"torch": hash(torch.initial_seed()), "random": zlib.crc32(_RANDOM_STATE.raw)}
    if device.type == "cuda":
        hashes["torch.cuda"] = hash(torch.cuda.default_generators[device.index].initial_seed())
    if numpy := sys.modules.get("numpy"):
        state = numpy.random.get_bit_generator().state["state"]
        hashes["numpy"] = zlib.crc32(state["key"]) if "key" in state else hash(state["state"])
    return hashes


@contextlib.contextmanager
def generators_kept() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_available():
            stack.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state(legacy=False))
            stack.callback(numpy.random.set_bit_generator, numpy.random.get_bit_generator())
        yield


class _CpuGenerator(torch.Generator):
    def __new__(cls, device: object = None) -> "_CpuGenerator":
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        pass


@contextlib.contextmanager
def cuda_generators_on_cpu() -> Iterator[None]:
    """Draws CUDA's random numbers on the CPU, so that cases saved without a device still replay."""
    with (
        mock.patch.object(torch, "Generator", _CpuGenerator),
        mock.patch.multiple(
            torch.cuda,
            manual_seed=torch.default_generator.manual_seed,
            manual_seed_all=torch.default_generator.manual_seed,
            get_rng_state=lambda *_, **__: torch.get_rng_state(),
            set_rng_state=lambda state, *_, **__: torch.set_rng_state(state),
        ),
    ):
        yield


class Generators:
    def __init__(self, job: Job, rank: int) -> None:
        self._job = job
        self._rank = rank
        self._states: tuple[torch.Tensor, bytes, float | None] | None = None
        self._of_numpy: Any = None

    def enter(self) -> None:
        if numpy := sys.modules.get("numpy"):
            if self._of_numpy is None:
                self._of_numpy = _spare.pop() if _spare else numpy.random.MT19937(0)
            numpy.random.set_bit_generator(self._of_numpy)
        if self._states is None:
            seed_generators(self._job, self._rank)
        else:
            torch.default_generator.set_state(self._states[0])
            _RANDOM_STATE.raw, _RANDOM.gauss_next = self._states[1:]

    def leave(self) -> None:
        self._states = torch.default_generator.get_state(), _RANDOM_STATE.raw, _RANDOM.gauss_next

    def close(self) -> None:
        if self._of_numpy is not None:
            _spare.append(self._of_numpy)
