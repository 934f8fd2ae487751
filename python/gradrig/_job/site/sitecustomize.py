"""Python runs this as each process of a job starts. It does little until PyTorch is imported."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

_FOLDER = os.path.dirname(__file__)
_PACKAGE = os.path.dirname(os.path.dirname(_FOLDER))


class _Finder:
    """Finds the gradrig that started the job, and tells it of later imports."""

    def __init__(self) -> None:
        self._actions: dict[str, Callable[[Any], object]] = {}

    def when_imported(self, name: str, action: Callable[[Any], object]) -> None:
        if name in sys.modules:
            action(sys.modules[name])
        else:
            self._actions[name] = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name == "gradrig":
            return importlib.util.spec_from_file_location(name, f"{_PACKAGE}/__init__.py")
        if name not in self._actions:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and (loader := spec.loader) is not None:
            load = loader.exec_module

            def load_and_act(module: ModuleType) -> None:
                load(module)
                if action := self._actions.pop(module.__name__, None):
                    action(module)

            vars(loader)["exec_module"] = load_and_act
        return spec


def _spread_over_nodes(nodes: int) -> None:
    """Rewrites torchrun's variables for several nodes, before the script reads them."""
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if ranks % nodes != 0:
        print(f"gradrig: {ranks} ranks cannot be spread over {nodes} nodes", file=sys.stderr)
        os._exit(2)
    node, local = divmod(rank, ranks // nodes)
    values = {"LOCAL_RANK": local, "LOCAL_WORLD_SIZE": ranks // nodes}
    values |= {"GROUP_RANK": node, "GROUP_WORLD_SIZE": nodes}
    os.environ.update({name: str(value) for name, value in values.items()})


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [each for each in sys.path if each != _FOLDER]
    spec = importlib.machinery.PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = hidden = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(hidden)


def _start() -> None:
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    nodes = int(os.environ["GRADRIG_JOB_NODES"])
    if nodes > 1 and os.environ.get("GROUP_WORLD_SIZE") == "1":
        _spread_over_nodes(nodes)

    def install(_torch: ModuleType) -> None:
        importlib.import_module("gradrig._job.rank.process").install(finder.when_imported)

    finder.when_imported("torch", install)
    _run_the_one_that_this_hides()


if __name__ == "sitecustomize":
    _start()
