"""Models whose outputs are their parameters, so that a backward pass prescribes the gradients."""

from collections.abc import Iterator

import torch

from gradrig import _torch_private
from gradrig._protocol import Job, Parameter


def _trained(parameter: Parameter, job: Job, device: torch.device) -> torch.nn.Parameter:
    """Weights start at zero by default, so that rounding loses little of an update."""
    weights = torch.zeros(parameter.shape, dtype=getattr(torch, parameter.dtype), device=device)
    if job.weights:
        weights.fill_(job.weights).view(-1)[1::2] *= -1
    return torch.nn.Parameter(weights)


def _frozen(job: Job, device: torch.device) -> dict[str, torch.nn.Parameter]:
    """Frozen parameters shaped like the first one. Their values divide exactly by the ranks."""
    _, shape, dtype = job.parameters[0]
    return {
        f"gradrig_frozen{number}": torch.nn.Parameter(
            torch.full(shape, job.ranks, dtype=getattr(torch, dtype), device=device),
            requires_grad=False,
        )
        for number in range(job.frozen)
    }


class FlatModel(torch.nn.Module):
    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__()
        self.by_id = [_trained(parameter, job, device) for parameter in job.parameters]
        names = (parameter.name for parameter in job.parameters)
        for name, tensor in [*_frozen(job, device).items(), *zip(names, self.by_id, strict=True)]:
            _torch_private.add_parameter(self, name, tensor)

    def forward(self, ids: list[int]) -> list[torch.Tensor]:
        """The backward pass reaches these outputs in reverse order."""
        return [self.by_id[number].clone() for number in ids]


class Layer(torch.nn.Module):
    """A model with children, which FSDP can make into units."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: dict[str, int] = {}
        """The ids of this layer's own parameters, by name."""

    @classmethod
    def of(cls, job: Job, device: torch.device) -> "Layer":
        """A name with no dot, such as "p0", becomes "p0.weight"."""
        root = cls()
        for name, weight in _frozen(job, device).items():
            root.add_module(name, cls())
            getattr(root, name).weight = weight
        for number, parameter in enumerate(job.parameters):
            names = parameter.name if "." in parameter.name else f"{parameter.name}.weight"
            *path, name = names.split(".")
            layer = root
            for part in path:
                if not isinstance(getattr(layer, part, None), Layer):
                    layer.add_module(part := layer._unused(part), cls())
                layer = getattr(layer, part)
            layer.register_parameter(name := layer._unused(name), _trained(parameter, job, device))
            layer.ids[name] = number
        return root

    def places(self) -> Iterator[tuple[int, "Layer", str]]:
        """Each parameter's id, layer and name there, in the order of the outputs."""
        for layer in self.modules():
            if isinstance(layer, Layer):
                yield from ((number, layer, name) for name, number in layer.ids.items())

    def frozen(self) -> list[torch.Tensor]:
        children = (each for each in self.children() if isinstance(each, Layer) and not each.ids)
        return [weight for child in children for weight in child.parameters(recurse=False)]

    def forward(self, *_: object) -> list[torch.Tensor]:
        own = [getattr(self, name).clone() for name in self.ids]
        return own + [output for child in self.children() for output in child()]

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if not name or hasattr(self, name) else name
