"""Finds the user's functions."""

import contextlib
import inspect
import os
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gradrig._faults import describe, lines_of
from gradrig._modules import copy_for_each_rank
from gradrig._process import folder_kept
from gradrig._protocol import InputError, UnsupportedError

Register = Callable[..., Any]
Source = Callable[[], Register]
"""Gives one rank's `register`."""


def accepts(function: Callable[..., object], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # A built-in has no signature.
        pass
    return True


def _require_arguments(function: Register, name: str, argument: str | None) -> None:
    if not accepts(function, 0 if argument is None else 1):
        wanted = "no argument" if argument is None else f"one argument, {argument}"
        raise InputError(f"{name!r} must take {wanted}; or choose another --kind")


def name_of(function: Register) -> str:
    """FILE.py:FUNCTION, by which a saved failure finds a top-level function again."""
    if inspect.isclass(function):
        file = getattr(sys.modules.get(function.__module__), "__file__", None) or "unknown.py"
        return f"{os.path.relpath(file)}:{function.__name__}"
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return f"unknown.py:{type(function).__name__}"
    return f"{os.path.relpath(code.co_filename)}:{code.co_name}"


@contextlib.contextmanager
def source_in_file(
    target: str, argument: str | None, by_instance: bool = False
) -> Iterator[Source]:
    """Runs the file anew for each rank of each run, so that none share its globals.

    `argument` describes the function's argument, if any. With `by_instance`, a class itself takes
    none, and its instances take the argument.
    """
    file, _, name = target.rpartition(":")
    if not file or not name:
        raise InputError(f"{target!r} is not FILE.py:FUNCTION, such as hooks.py:register")
    try:
        code = compile(Path(file).read_bytes(), os.path.abspath(file), "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot load {file!r}: {error}") from None
    module_name = f"gradrig_hooks_{Path(file).stem}"
    copy_for_each_rank(module_name)

    checked = False

    def source() -> Register:
        module = sys.modules[module_name] = types.ModuleType(module_name)
        module.__file__ = code.co_filename
        exec(code, module.__dict__)
        function: Register | None = getattr(module, name, None)
        if not callable(function):
            known = [key for key, value in vars(module).items() if _defined_in(value, module)]
            raise InputError(
                f"{file!r} has no function {name!r}; it has {', '.join(known) or 'none'}"
            )
        if not checked:
            by_class = by_instance and inspect.isclass(function)
            _require_arguments(function, name, None if by_class else argument)
        return function

    folder = os.path.dirname(code.co_filename)
    sys.path.insert(0, folder)
    try:
        try:
            with folder_kept():
                source()
        except InputError:
            raise
        except UnsupportedError as error:
            raise InputError(f"cannot load {file!r}: {error}") from None
        except (Exception, SystemExit) as error:
            lines = "".join(f"\n  {line}" for line in lines_of(error))
            raise InputError(f"cannot load {file!r}: {describe(error)}{lines}") from None
        checked = True
        yield source
    finally:
        sys.path.remove(folder)
        sys.modules.pop(module_name, None)


def integers_in(file: Path) -> set[int]:
    """The file's whole-number constants, after folding `64 * 64`. Empty for a notebook cell."""

    def walk(constant: object) -> Iterator[int]:
        if isinstance(constant, types.CodeType):
            yield from walk(constant.co_consts)
        elif isinstance(constant, tuple | frozenset):
            for item in constant:
                yield from walk(item)
        elif isinstance(constant, int | float) and 0 < constant < 2**62 and constant % 1 == 0:
            yield int(constant)

    if not file.is_file():
        return set()
    return set(walk(compile(file.read_bytes(), file, "exec", dont_inherit=True)))


def _defined_in(value: object, module: types.ModuleType) -> bool:
    return inspect.isfunction(value) and value.__module__ == module.__name__
