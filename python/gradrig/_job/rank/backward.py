"""Follows each backward pass, the loss that it starts from, and the loss scale."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import torch

from gradrig._job.rank.exchange import apart_from_the_user


class _Latest(threading.local):
    scaler: Any = None
    """The scaler that has scaled a loss since the last backward pass."""
    scale = 0.0
    loss = math.nan


_latest = _Latest()
_running: list[list[Callable[[], None]]] = []
"""The callbacks to run after each backward pass. Global, as autograd may use other threads."""


def is_running() -> bool:
    return bool(_running)


def at_end() -> list[Callable[[], None]]:
    """The list of callbacks to run when the current backward pass ends."""
    return _running[-1] if _running else []


def take_loss() -> tuple[float, float]:
    """Returns the sum of the losses since the last call, and the latest loss scale or 0."""
    loss, _latest.loss = _latest.loss, math.nan
    return loss, _latest.scale


def _note_backward(roots: Any) -> None:
    scaler, _latest.scaler = _latest.scaler, None
    root = roots[0] if isinstance(roots, list | tuple) and len(roots) == 1 else roots
    with apart_from_the_user():
        scale = getattr(scaler, "_scale", None)  # A disabled scaler has no scale.
        _latest.scale = 0.0 if scale is None else scale.item()
        if type(root) is torch.Tensor and root.numel() == 1 and root.is_cuda:
            earlier = 0 if math.isnan(_latest.loss) else _latest.loss
            _latest.loss = earlier + root.item().real / (_latest.scale or 1)


def watch_scaler(kind: Any) -> None:
    scale = kind.scale

    @functools.wraps(scale)
    def noted(scaler: Any, *arguments: Any, **options: Any) -> Any:
        _latest.scaler = scaler
        return scale(scaler, *arguments, **options)

    kind.scale = noted


def watch() -> None:
    backward = torch.autograd.backward

    @functools.wraps(backward)
    def noted(tensors: Any, *arguments: Any, **options: Any) -> Any:
        if torch._C._current_graph_task_id() >= 0:  # A checkpoint's nested backward pass.
            return backward(tensors, *arguments, **options)
        _note_backward(tensors)
        followers: list[Callable[[], None]] = []
        _running.append(followers)
        try:
            backward(tensors, *arguments, **options)
        finally:
            _running[:] = [each for each in _running if each is not followers]
        for each in followers:
            each()
        return None

    torch.autograd.backward = noted
    watch_scaler(torch.amp.GradScaler)
