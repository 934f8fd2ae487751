"""What gradrig does with the user's function, for each `--kind`."""

import importlib

from gradrig._kinds.replica import Replica
from gradrig._protocol import InputError

KINDS = ("hook", "codec", "reducer", "optimizer", "fsdp")


def kind_named(name: str) -> type[Replica]:
    if name not in KINDS:
        raise InputError(f"unknown kind {name!r}; choose one of {', '.join(KINDS)}")
    kind: type[Replica] = importlib.import_module(f"{__name__}.{name}").KIND
    return kind
