"""A real model's layout, and a real job's gradients, as files for gradrig."""

import csv
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradrig._files import GrowingFile, replacing

if TYPE_CHECKING:
    import torch

_SAFETENSORS_DTYPES = {"float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16"}


def _bytes_each(dtype: str) -> int:
    return int(dtype[-2:]) // 8


def _as_text(name: str) -> str:
    """Escapes names that a spreadsheet would treat as formulas. gradrig strips the apostrophe."""
    return f"'{name}" if name.lstrip("'").startswith(("=", "+", "-", "@")) else name


def _trained(model: "torch.nn.Module") -> dict[str, "torch.nn.Parameter"]:
    import torch

    inner = model.module if isinstance(model, torch.nn.parallel.DistributedDataParallel) else model
    return {name: each for name, each in inner.named_parameters() if each.requires_grad}


def _watch(
    parameters: dict[str, "torch.nn.Parameter"], on_ready: Callable[[str], None]
) -> list[Any]:
    return [
        parameter.register_post_accumulate_grad_hook(lambda _, name=name: on_ready(name))
        for name, parameter in parameters.items()
    ]


def layout(
    model: "torch.nn.Module",
    path: str | os.PathLike[str] | None = None,
    *,
    backward: Callable[[], object] | None = None,
) -> str:
    """Returns the model's layout as CSV for `--model`, and writes it to `path` if that is given.

    `backward` runs one backward pass, which shows the order in which gradients become ready.
    Without it, the last parameter is taken to be ready first.
    """
    parameters = _trained(model)
    ready: list[str] = []
    handles = _watch(parameters, ready.append)
    try:
        if backward is not None:
            backward()
    finally:
        for handle in handles:
            handle.remove()
    places = {
        name: place for place, name in enumerate(dict.fromkeys([*ready, *reversed(parameters)]))
    }
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(["name", "shape", "dtype", "ready_order"])
    for name, parameter in parameters.items():
        shape = "x".join(map(str, parameter.shape)) or "[]"
        rows.writerow(
            [_as_text(name), shape, str(parameter.dtype).removeprefix("torch."), places[name]]
        )
    if path is not None:
        with replacing(path) as draft:
            draft.write_bytes(text.getvalue().encode())
    return text.getvalue()


class Recorder:
    """Stops after its iterations, at `close`, or at the end of a `with` block."""

    def __init__(self, ddp: Any, path: str | os.PathLike[str], iterations: int) -> None:
        self._ddp = ddp
        self._file = GrowingFile(path)
        self._iterations = iterations
        self._parameters = _trained(ddp)
        self._gradients: dict[str, tuple[list[int], str, bytes]] = {}
        self._recorded: list[list[dict[str, tuple[list[int], str, bytes]]]] = []
        self._done = 0
        self._in_backward = False
        self._handles = _watch(self._parameters, self._take)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._handles:
            self._handles.pop().remove()
        self._recorded = []
        self._file.close()

    def _take(self, name: str) -> None:
        """Runs before DDP's own hook, so the gradient is not yet reduced."""
        from gradrig._tensors import values_of
        from gradrig._torch_private import after_backward

        gradient = self._parameters[name].grad
        if gradient is None:
            return
        self._gradients.pop(name, None)  # Under no_sync, the last pass gives the sum and the order.
        self._gradients[name] = (list(gradient.shape), *values_of(gradient.to_dense()))
        if self._ddp.require_backward_grad_sync and not self._in_backward:
            self._in_backward = True
            after_backward(self._collect)

    def _collect(self) -> None:
        import torch.distributed as dist

        group = self._ddp.process_group
        ranks: list[Any] | None = [None] * group.size() if group.rank() == 0 else None
        dist.gather_object(self._gradients, ranks, dist.get_global_rank(group, 0), group)
        self._gradients, self._in_backward = {}, False
        self._done += 1
        if ranks is not None:
            self._recorded.append(ranks)
            self._save()
        if self._done == self._iterations:
            self.close()

    def _save(self) -> None:
        entries = {
            f"{iteration}/{rank}/{name}": entry
            for iteration, ranks in enumerate(self._recorded)
            for rank, gradients in enumerate(ranks)
            for name, entry in gradients.items()
        }
        seen = {key.split("/", 2)[2] for key in entries}
        names = [name for name in self._parameters if name in seen]
        order = list(dict.fromkeys([*self._recorded[0][0], *names]))
        header: dict[str, object] = {
            "__metadata__": {"parameters": json.dumps(names), "ready_order": json.dumps(order)}
        }
        parts, offset = [], 0
        widest = max(_bytes_each(dtype) for _, dtype, _ in entries.values())

        def place(key: str) -> tuple[bool, int]:
            """A sort key that keeps every tensor aligned, and moves few when a step is added."""
            _, dtype, data = entries[key]
            return (True, -_bytes_each(dtype)) if len(data) % widest else (False, 0)

        for key in sorted(entries, key=place):
            shape, dtype, data = entries[key]
            header[key] = {
                "dtype": _SAFETENSORS_DTYPES[dtype],
                "shape": shape,
                "data_offsets": [offset, offset + len(data)],
            }
            parts.append(data)
            offset += len(data)
        text = json.dumps(header).encode()
        text = text.ljust(1 << len(text).bit_length())  # Room to grow.
        self._file.write([len(text).to_bytes(8, "little"), text, *parts])


def record(
    ddp: "torch.nn.parallel.DistributedDataParallel",
    path: str | os.PathLike[str],
    iterations: int = 8,
) -> Recorder:
    """Saves every rank's own gradients, in the next `iterations` steps, as a trace for `--trace`.

    Call it on every rank, with or without a communication hook. Rank 0 adds each step
    to the file, which is whole whenever the job ends.
    """
    if iterations < 1:
        raise ValueError(f"iterations is {iterations}, but must be at least 1")
    if not hasattr(ddp, "require_backward_grad_sync"):
        raise TypeError(f"record needs a DistributedDataParallel, and has a {type(ddp).__name__}")
    if not Path(path).absolute().parent.is_dir() and ddp.process_group.rank() == 0:
        raise FileNotFoundError(f"the folder of {os.fspath(path)!r} does not exist")
    return Recorder(ddp, path, iterations)
