"""A user's own properties."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gradrig._faults import describe, lines_of
from gradrig._protocol import InputError, ParameterRecord, Property, Values

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Step:
    """One iteration. Each tensor has the shape `(ranks, *parameter.shape)`, and is a copy."""

    iteration: int
    gradients: dict[str, "torch.Tensor"]
    results: dict[str, "torch.Tensor"]


def _step_of(iteration: int, records: list[ParameterRecord]) -> Step:
    import torch

    def tensor(values: Values, shape: list[int]) -> torch.Tensor:
        flat = torch.frombuffer(bytearray(values.data), dtype=getattr(torch, values.dtype))
        return flat.view(-1, *shape)

    return Step(
        iteration,
        {record.name: tensor(record.gradients, record.shape) for record in records},
        {record.name: tensor(record.results, record.shape) for record in records},
    )


def _failure_of(name: str, check: Callable[[Step], Any], step: Step) -> list[str]:
    try:
        outcome = check(step)
        holds = outcome is None or (not inspect.isgenerator(outcome) and bool(outcome))
    except AssertionError as error:
        # pytest makes up a message of values, which would change as the case shrinks.
        first, *rest = str(error).splitlines() or [""]
        if not first or first.startswith("assert "):
            first, rest = traceback.extract_tb(error.__traceback__)[-1].line or name, [first, *rest]
        return [first, *filter(None, rest), *lines_of(error)[-1:]]
    except Exception as error:
        place = "".join(f", at {line}" for line in lines_of(error)[-1:])
        raise InputError(f"the property {name} raised {describe(error)}{place}") from None
    return [] if holds else [f"{name} returned {outcome!r}"]


def property_of(function: Callable[..., Any]) -> Property:
    """A class is made anew for each run, so that its instance can remember earlier steps."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")

    def start() -> Callable[[int, list[ParameterRecord]], list[str]]:
        check: Any = function() if inspect.isclass(function) else function

        def checker(iteration: int, records: list[ParameterRecord]) -> list[str]:
            import torch

            # The generator is a rank's, whose draws must not depend on the property.
            with torch.random.fork_rng(devices=[]):
                return _failure_of(name, check, _step_of(iteration, records))

        return checker

    return Property(name, " ".join((function.__doc__ or "").split()), start)
