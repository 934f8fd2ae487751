"""Models whose outputs are their parameters, so that a backward pass prescribes the gradients."""

from collections.abc import Iterator

import torch

from gradrig import _torch_private
from gradrig._protocol import Parameter


def _zeros(parameter: Parameter) -> torch.nn.Parameter:
    """Weights that start small lose little of a change to rounding."""
    return torch.nn.Parameter(torch.zeros(parameter.shape, dtype=getattr(torch, parameter.dtype)))


class FlatModel(torch.nn.Module):
    def __init__(self, parameters: list[Parameter]) -> None:
        super().__init__()
        self.by_id = list(map(_zeros, parameters))
        for parameter, tensor in zip(parameters, self.by_id, strict=True):
            _torch_private.add_parameter(self, parameter.name, tensor)

    def forward(self, ids: list[int]) -> list[torch.Tensor]:
        """The backward pass takes these in reverse."""
        return [self.by_id[number].clone() for number in ids]


class Layer(torch.nn.Module):
    """A model with children, which FSDP can make into units."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: dict[str, int] = {}
        """Of its own parameters."""

    @classmethod
    def of(cls, parameters: list[Parameter]) -> "Layer":
        """A name with no dot, such as "p0", becomes "p0.weight"."""
        root = cls()
        for number, parameter in enumerate(parameters):
            names = parameter.name if "." in parameter.name else f"{parameter.name}.weight"
            *path, name = names.split(".")
            layer = root
            for part in path:
                if not isinstance(getattr(layer, part, None), Layer):
                    layer.add_module(part := layer._unused(part), cls())
                layer = getattr(layer, part)
            layer.register_parameter(name := layer._unused(name), _zeros(parameter))
            layer.ids[name] = number
        return root

    def places(self) -> Iterator[tuple[int, "Layer", str]]:
        """Each parameter's id, layer and name there, in the order of the outputs."""
        for layer in self.modules():
            if isinstance(layer, Layer):
                yield from ((number, layer, name) for name, number in layer.ids.items())

    def forward(self, *_: object) -> list[torch.Tensor]:
        own = [getattr(self, name).clone() for name in self.ids]
        return own + [output for child in self.children() for output in child()]

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if not name or hasattr(self, name) else name
