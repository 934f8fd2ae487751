"""Rewrites a kernel's Python to have the semantics that Triton's compiler gives it."""

import ast
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter
from triton.runtime.jit import _normalize_ty

from gradrig._triton.lockstep import common_value


def _logical(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Applies `and` or `or` element by element. Only a constant short-circuits."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    join = tl.tensor.logical_and if is_and else tl.tensor.logical_or
    return functools.reduce(join, tensors) if tensors else value


def _not(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def _is_true(value: Any) -> bool:
    value = getattr(value, "condition", value)
    return bool(common_value(value) if isinstance(value, tl.tensor) else value)


def _call(helper: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), list(arguments), []), at)


class _Conditions(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            node.test = _call("_gradrig_is_true", node.test, node.test)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _call("_gradrig_not", node, node.operand)
        elif isinstance(node, ast.BoolOp):
            none = ast.arguments(
                posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[]
            )
            is_and = ast.Constant(isinstance(node.op, ast.And))
            operands = (ast.Lambda(none, each) for each in node.values)
            return _call("_gradrig_logical", node, is_and, *operands)
        return node


class _Transformer(interpreter.ASTTransformer):  # type: ignore[misc]
    def visit_Module(self, node: ast.Module) -> Any:  # noqa: N802
        return self.generic_visit(_Conditions().visit(node))


class _Rewriter(interpreter.FunctionRewriter):  # type: ignore[misc]
    ast_transformer = _Transformer()


def loop(*bounds: Any, **options: Any) -> Iterator[Any]:
    """Like `range`, but yields tensors. Only `static_range` yields constants."""
    steps = range(*bounds[:3], *([options["step"]] if "step" in options else []))
    return map(interpreter.interpreter_semantic.to_tensor, steps)


def _elementwise(name: str, of_numbers: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*values: Any, **options: Any) -> Any:
        if not any(isinstance(each, tl.tensor) for each in values):
            return of_numbers(*values)
        return functools.reduce(functools.partial(getattr(tl, name), **options), values)

    return extreme


_HELPERS = {
    "_gradrig_logical": _logical,
    "_gradrig_not": _not,
    "_gradrig_is_true": _is_true,
    "interpreter_semantic": interpreter.interpreter_semantic,
    "_InterpreterComparison": getattr(interpreter, "_InterpreterComparison", None),
    "range": loop,
    "max": _elementwise("maximum", max),
    "min": _elementwise("minimum", min),
}


class Kernel(NamedTuple):
    function: Any
    signature: inspect.Signature
    constants: set[str]


_known: dict[types.CodeType, Kernel] = {}


def rewritten(given: Any) -> Kernel:
    """Caches the slow rewrite, since each rank reruns the file. Only the globals are per rank."""
    if given.__code__ not in _known:
        annotations = given.__annotations__.items()
        constants = {name for name, kind in annotations if "constexpr" in _normalize_ty(kind)}
        function = _Rewriter(given).rewrite_ast()
        _known[given.__code__] = Kernel(function, inspect.signature(given), constants)
    kernel = _known[given.__code__]
    scope = _HELPERS | given.__globals__
    cells = zip(given.__code__.co_freevars, given.__closure__ or (), strict=True)
    scope.update((name, cell.cell_contents) for name, cell in cells)
    for name in given.__code__.co_names:
        # It may have been imported by name before the module's functions were replaced.
        if inspect.isfunction(value := scope.get(name)) and value.__module__.endswith(".libdevice"):
            scope[name] = getattr(libdevice, value.__name__, value)
    own = types.FunctionType(kernel.function.__code__, scope, None, given.__defaults__)
    own.__kwdefaults__ = given.__kwdefaults__
    return kernel._replace(function=own)
