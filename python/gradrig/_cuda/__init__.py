"""Lets code that names CUDA run on the CPU."""

import contextlib
from collections.abc import Iterator

from gradrig import _torch_private
from gradrig._cuda.devices import DeviceMode
from gradrig._cuda.stand_ins import names_replaced

NOTE = "the CPU stood in for CUDA, so races between streams were not looked for"

_active: list[bool] = []
_NOTHING = contextlib.nullcontext()


def is_stood_in_for() -> bool:
    return bool(_active)


@contextlib.contextmanager
def stood_in_for() -> Iterator[None]:
    with names_replaced():
        _active.append(True)
        try:
            yield
        finally:
            _active.pop()


def devices_followed() -> contextlib.AbstractContextManager[object]:
    """Each thread that runs the user's code needs this."""
    if _active and not _torch_private.has_function_mode(DeviceMode):
        return DeviceMode()
    return _NOTHING
