"""Reads an operand of the user's comparison, with no effect on their code."""

import ast
import builtins
import inspect
import operator
from collections.abc import Callable
from types import FrameType
from typing import Any

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
_GETTERS = {"len", "numel", "nelement", "size", "element_size", "buffer"}
_GETTERS |= {"rank", "get_rank", "get_world_size", "flatten"}


class UnreadableError(Exception):
    """The operand is not an integer, or reading it needs a call that may have side effects."""


def _locals_of(frame: FrameType) -> dict[str, Any]:
    """Copies the locals and clears Python 3.12's snapshot, which would hide an early free."""
    kept = frame.f_locals
    copy = dict(kept)
    if isinstance(kept, dict) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        kept.clear()
    return copy


def _value_of(node: ast.expr, frame: FrameType) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            scopes = (_locals_of(frame), frame.f_globals, vars(builtins))
            return next(scope[name] for scope in scopes if name in scope)
        case ast.Attribute(owner, name):
            return getattr(_value_of(owner, frame), name)
        case ast.Subscript(owner, key):
            items, place = _value_of(owner, frame), _value_of(key, frame)
            if isinstance(items, dict | list | tuple):
                # A defaultdict would add the key.
                return items.get(place) if isinstance(items, dict) else items[place]
        case ast.BinOp(left, kind, right) if type(kind) in _ARITHMETIC:
            return _ARITHMETIC[type(kind)](integer_of(left, frame), integer_of(right, frame))
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name) as function, arguments, []) if (
            name in _GETTERS
        ):
            return _value_of(function, frame)(*(_value_of(each, frame) for each in arguments))
    raise UnreadableError


def integer_of(node: ast.expr, frame: FrameType) -> int:
    """Raises an exception other than UnreadableError if the operand has no value yet."""
    value = _value_of(node, frame)
    if getattr(value, "shape", None) == ():  # torch.optim keeps its step in a tensor.
        value = value.item()
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise LookupError if value is None else UnreadableError
