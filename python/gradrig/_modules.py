"""Gives each rank its own copy of the user's modules, as its own process would have.

Only a small local package that can keep state is run again. In the other packages that use PyTorch,
each rank has its own values of the variables that are assigned with `global`.
"""

import contextlib
import copy
import dis
import functools
import importlib.machinery
import sys
import types
from collections.abc import Iterable, Iterator, Sequence

from gradrig._faults import is_local, is_users

_MOST_MODULES = 64
"""Each rank of each run imports its copy, so a larger package would take most of the time."""

_TOOLS = {"torch", "triton"}
"""These packages' globals belong to the process, not to a rank."""
_SCALARS = (type(None), int, float, str, bytes)
_CONSTANTS = (*_SCALARS, types.ModuleType, types.BuiltinFunctionType)
_NAMES_OF_THE_RANK = {"environ", "getenv", "get_rank", "get_world_size", "is_initialized"}

_members: dict[str, set[str]] = {}
"""The modules of each local package that has been imported."""
_copied: set[str] = set()
"""The modules that are copied for each rank."""
_first_copies: dict[str, types.ModuleType] = {}
_with_torch: set[str] = set()
"""The installed packages that import torch."""
_variables: dict[tuple[types.ModuleType, str], object] = {}
"""The variables assigned with `global`, and their values before any rank has run."""
_UNSET = object()


def _package_of(name: str) -> str:
    return name.partition(".")[0]


def _is_constant(value: object, module: str) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(_is_constant(each, module) for each in value)
    if isinstance(value, types.FunctionType):
        defaults = (value.__defaults__, *(value.__kwdefaults__ or {}).values())
        is_plain = not value.__closure__ and not vars(value) and _is_constant(defaults, module)
        return is_plain or not is_users(value.__code__.co_filename)
    if isinstance(value, type):
        own = (each for name, each in vars(value).items() if not name.startswith("__"))
        return value.__module__ != module or all(
            isinstance(each, types.FunctionType) for each in own
        )
    return isinstance(value, _CONSTANTS)


def _assigned_globals(code: types.CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    store = dis.opmap["STORE_GLOBAL"]
    instructions = dis.get_instructions(code) if store in code.co_code[::2] else ()
    own = {each.argval for each in instructions if each.opcode == store}
    return own.union(*map(_assigned_globals, inner))


def _note_variables(module: types.ModuleType, code: types.CodeType) -> None:
    _variables.update(
        {(module, name): vars(module).get(name, _UNSET) for name in _assigned_globals(code)}
    )


def _assign(values: Iterable[tuple[tuple[types.ModuleType, str], object]]) -> None:
    for (module, name), value in values:
        if value is _UNSET:
            vars(module).pop(name, None)
        else:
            vars(module)[name] = value


def _current_values() -> dict[tuple[types.ModuleType, str], object]:
    return {(module, name): vars(module).get(name, _UNSET) for module, name in _variables}


def _may_keep_state(module: types.ModuleType, code: types.CodeType) -> bool:
    """Reading the rank, or importing a module that may keep state, also counts as keeping state."""
    names = set(map(_package_of, code.co_names))
    if names & (_NAMES_OF_THE_RANK | set(map(_package_of, _copied))) or _assigned_globals(code):
        return True
    variables = {name: each for name, each in vars(module).items() if not name.startswith("__")}
    # Another module may assign to a name such as `step`.
    return any(
        not _is_constant(each, module.__name__)
        or (isinstance(each, _SCALARS) and not name.isupper())
        for name, each in variables.items()
    )


@functools.cache
def _code_of(name: str, path: str) -> types.CodeType:
    code = importlib.machinery.SourceFileLoader(name, path).get_code(name)
    assert code is not None
    return code


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        code = _code_of(self.name, self.path)
        first = _first_copies.get(self.name)
        try:
            exec(code, vars(module))
        except Exception:
            if first is None or _NAMES_OF_THE_RANK.intersection(code.co_names):
                raise
            # The module may register something once per process, such as an operator.
            vars(module).update(vars(first))
        if first is None:
            _first_copies[self.name] = module
            _note_variables(module, code)
            members = _members[_package_of(self.name)]
            if len(members) > _MOST_MODULES:
                _copied.difference_update(members)
            elif members & _copied or _may_keep_state(module, code):
                _copied.update(members)


class _InstalledLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        code = _code_of(self.name, self.path)
        if "torch" in map(_package_of, code.co_names):
            _with_torch.add(_package_of(self.name))
        exec(code, vars(module))
        if _package_of(self.name) in _with_torch:
            _note_variables(module, code)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None:
            return None
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
        is_source = type(spec.loader) is importlib.machinery.SourceFileLoader
        if not is_local(place) or (path is not None and _package_of(name) not in _members):
            if is_source and is_users(place) and _package_of(name) not in _TOOLS:
                spec.loader = _InstalledLoader(name, place)
            return spec
        if is_source:
            spec.loader = _Loader(name, place)
        _members.setdefault(_package_of(name), set()).add(name)
        return spec


@contextlib.contextmanager
def local_modules_followed() -> Iterator[None]:
    """Unloads the modules on exit, so that the next search also sees them being imported."""
    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), _Finder)
    try:
        yield
    finally:
        sys.meta_path.remove(_Finder)
        for name in _copied.union(*_members.values()):
            sys.modules.pop(name, None)
        _assign(_variables.items())
        for table in (_members, _copied, _first_copies):
            table.clear()
        for module, name in list(_variables):
            if module.__name__ not in sys.modules:
                del _variables[module, name]
        _code_of.cache_clear()


def local_files() -> list[str]:
    """The files of the local modules imported so far, except those of large packages."""
    names = (name for each in _members.values() if len(each) <= _MOST_MODULES for name in each)
    return [str(_first_copies[name].__file__) for name in names if name in _first_copies]


def keep_shared_variables() -> None:
    """Saves the variables' values. Call it after loading the user's file, which may set them."""
    _variables.update(_current_values())


def copy_for_each_rank(name: str) -> None:
    _copied.add(name)


class RankModules:
    def __init__(self) -> None:
        self._own: dict[str, types.ModuleType] = {}
        self._values: dict[tuple[types.ModuleType, str], object] = {}

    def enter(self) -> None:
        for name in _copied:
            sys.modules.pop(name, None)
        sys.modules.update(self._own)
        for key in _variables.keys() - self._values.keys():
            first = _variables[key]
            self._values[key] = copy.copy(first) if isinstance(first, dict | list | set) else first
        _assign(self._values.items())

    def leave(self) -> None:
        self._own = {name: sys.modules[name] for name in _copied if name in sys.modules}
        self._values = _current_values()

    @staticmethod
    def close() -> None:
        _assign(_variables.items())
