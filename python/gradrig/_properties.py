"""A user's own properties."""

import copy
import inspect
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gradrig._faults import describe, lines_of, place_of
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


def _is_truth(outcome: object) -> bool:
    """Whether `outcome` is a bool, or a boolean scalar of PyTorch or NumPy."""
    item = getattr(outcome, "item", None) if getattr(outcome, "ndim", None) == 0 else None
    return isinstance(item() if item else outcome, bool)


def _mistake(name: str, error: BaseException) -> InputError:
    return InputError(f"the property {name} raised {describe(error)}{place_of(error)}")


def _failure_of(name: str, check: Callable[[Step], object], step: Step) -> list[str]:
    try:
        outcome = check(step)
    except BaseException as error:
        # pytest.fail raises Failed, which counts as an assertion.
        if not isinstance(error, AssertionError) and type(error).__name__ != "Failed":
            raise _mistake(name, error) if isinstance(error, Exception) else error from None
        # pytest's own message quotes values, which would change as the case shrinks.
        first, *rest = str(error).splitlines() or [""]
        if not first or first.startswith("assert "):
            first, rest = traceback.extract_tb(error.__traceback__)[-1].line or name, [first, *rest]
        return [first, *filter(None, rest), *lines_of(error)[-1:]]
    if outcome is not None and not _is_truth(outcome):
        raise InputError(
            f"the property {name} returned a {type(outcome).__name__}; "
            "it must return True, False or nothing"
        )
    return [] if outcome is None or outcome else [f"{name} returned False"]


def property_of(target: str, function: Callable[..., Any]) -> Property:
    """Each run gets its own instance or copy, which can remember earlier steps."""
    name = re.sub("[<>]", "", target.rpartition(":")[2])
    if sys.flags.optimize:
        raise InputError(f"python -O would skip the asserts of the property {name}")

    def start() -> Callable[[int, list[ParameterRecord]], list[str]]:
        try:
            check: Any = function() if inspect.isclass(function) else copy.deepcopy(function)
        except Exception as error:
            raise _mistake(name, error) from None

        def checker(iteration: int, records: list[ParameterRecord]) -> list[str]:
            import torch

            # The generator belongs to a rank, whose draws must not depend on the property.
            with torch.random.fork_rng(devices=[]):
                return _failure_of(name, check, _step_of(iteration, records))

        return checker

    return Property(name, " ".join((function.__doc__ or "").split()), start)
