"""Writes output files atomically, so that a reader never sees a partial one."""

import contextlib
import itertools
import os
import shutil
import weakref
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path, which then replaces the file and keeps its mode."""
    path = Path(path).resolve()
    draft = Path(f"{path}.{os.getpid()}.part")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _Copy:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.remove = weakref.finalize(self, _remove, path, os.getpid())
        self._parts: dict[int, bytes] = {}

    def update(self, parts: list[bytes], mode: int) -> None:
        offsets = itertools.accumulate(map(len, parts), initial=0)
        wanted = dict(zip(offsets, parts, strict=False))
        missing = {at: part for at, part in wanted.items() if self._parts.get(at) is not part}
        self._parts = {}  # If a write fails, the contents are unknown.
        if len(missing) == len(wanted) or not os.access(self.path, os.W_OK):
            self.path.unlink(missing_ok=True)  # A reader may still have it mapped.
            self.path.touch(mode | 0o600)
            missing = wanted
        with self.path.open("r+b") as file:
            for offset, part in missing.items():
                file.seek(offset)
                file.write(part)
        self._parts = wanted


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


class GrowingFile:
    """Alternates two copies under the file's name, and writes only the parts that a copy lacks."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).resolve()
        self._copies = [_Copy(Path(f"{self._path}.{os.getpid()}.{each}")) for each in "ab"]

    def write(self, parts: list[bytes]) -> None:
        self._copies[0].update(parts, self._path.stat().st_mode if self._path.exists() else 0o666)
        with replacing(self._path) as draft:
            try:
                os.link(self._copies[0].path, draft)
            except OSError:  # Some file systems have no hard links.
                shutil.copyfile(self._copies[0].path, draft)
        self._copies.reverse()

    def close(self) -> None:
        while self._copies:
            self._copies.pop().remove()
