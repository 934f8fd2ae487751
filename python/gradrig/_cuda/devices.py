"""Follows which tensors would be on the GPU, so that a move copies just where it really does.

A tensor is taken to be on the GPU, like the gradients, unless the user's code has made it on the
host. That is marked on its storage, which its views share.
"""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gradrig._faults import is_users

_MARK = "_gradrig_on_host"


def current_device() -> int:
    return int(os.environ["LOCAL_RANK"])


def is_gpu(device: object) -> bool:
    if isinstance(device, str | torch.device):
        return str(device).startswith("cuda")
    return isinstance(device, int) and not isinstance(device, bool)


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values if isinstance(values, list | tuple) else [values]:
        if isinstance(value, list | tuple):
            yield from _tensors_in(value)
        elif type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided:
            yield value


def _on_host(tensor: torch.Tensor) -> bool:
    """Memory that cannot be resized is borrowed, as from NumPy."""
    if not any(True for _ in _tensors_in(tensor)):
        return False
    storage = tensor.untyped_storage()
    return getattr(storage, _MARK, not storage.resizable())


def _placed(result: Any, on_host: bool) -> Any:
    for tensor in _tensors_in(result):
        setattr(tensor.untyped_storage(), _MARK, on_host)
    return result


def _moved(tensor: torch.Tensor, converted: torch.Tensor, to_host: bool) -> torch.Tensor:
    if _on_host(tensor) != to_host and converted is tensor:
        converted = tensor.clone()
    _placed(converted, to_host)
    return converted


def _to(tensor: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
    target = options.get("device", arguments[0] if arguments else None)
    if isinstance(target, torch.Tensor):
        return _moved(tensor, tensor.to(*arguments, **options), _on_host(target))
    if not isinstance(target, str | int | torch.device):
        return _moved(tensor, tensor.to(*arguments, **options), _on_host(tensor))
    options.pop("device", None)
    rest = arguments[1:] if arguments and arguments[0] is target else arguments
    return _moved(tensor, tensor.to("cpu", *rest, **options), not is_gpu(target))


def _type(tensor: torch.Tensor, kind: Any = None, *_: Any, **options: Any) -> Any:
    kind = options.get("dtype", kind)
    if isinstance(kind, str) and ".cuda." in kind:
        return _moved(tensor, tensor.type(kind.replace(".cuda.", ".")), False)
    return tensor.type() if kind is None else _moved(tensor, tensor.type(kind), _on_host(tensor))


def _device(tensor: torch.Tensor) -> torch.device:
    return torch.device("cpu") if _on_host(tensor) else torch.device("cuda", current_device())


_FOR_ANY_CALLER: dict[object, Callable[..., Any]] = {
    torch.Tensor.cuda: lambda tensor, *_, **__: _moved(tensor, tensor, False),
    torch.Tensor.pin_memory: lambda tensor, *_: _placed(tensor.clone(), True),
}
_FOR_THE_USER: dict[object, Callable[..., Any]] = {
    torch.Tensor.to: _to,
    torch.Tensor.type: _type,
    torch.Tensor.cpu: lambda tensor, *_, **__: _moved(tensor, tensor, True),
    torch.Tensor.get_device: lambda tensor: -1 if _on_host(tensor) else current_device(),
    vars(torch._C.TensorBase)["device"].__get__: _device,
    vars(torch._C.TensorBase)["is_cuda"].__get__: lambda tensor: not _on_host(tensor),
    vars(torch._C.TensorBase)["is_cpu"].__get__: _on_host,
}


class DeviceMode(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = dict(options or {})
        # PyTorch's own code must go on seeing the CPU.
        by_user = is_users(sys._getframe(1).f_code.co_filename)
        device = options.get("device")
        moves_to_gpu = function is torch.Tensor.to and any(map(is_gpu, [*arguments[1:2], device]))
        own = _FOR_THE_USER.get(function) if by_user or moves_to_gpu else None
        if own := own or _FOR_ANY_CALLER.get(function):
            return own(*arguments, **options)
        if function is torch.device:
            is_index = len(arguments) == 1 and isinstance(arguments[0], int)
            return function("cuda", *arguments) if is_index else function(*arguments, **options)
        options.pop("pin_memory", None)
        if is_gpu(device):
            options["device"] = "cpu"
        result = function(*arguments, **options)
        inputs = list(_tensors_in([*arguments, *options.values()])) if by_user else []
        if inputs and device is not None and result is inputs[0]:  # As from `as_tensor`.
            return _moved(result, result, not is_gpu(device))
        on_host = all(map(_on_host, inputs)) if device is None else not is_gpu(device)
        # An attribute such as `.grad`, or a result written in place, stays where it is.
        if by_user and on_host and function.__name__ != "__get__":
            _placed(result, True)
        return result
