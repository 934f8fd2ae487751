"""Remembers what the interpreter would work out anew for each operation."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import triton.language as tl
from triton.runtime import interpreter


def _remembered(function: Callable[..., Any], key: Callable[..., Hashable]) -> Callable[..., Any]:
    """Caches `function` by `key`, since Triton's types cannot be hashed."""
    known: dict[Hashable, Any] = {}

    def remembering(*arguments: Any) -> Any:
        if (name := key(*arguments)) not in known:
            known[name] = function(*arguments)
        return known[name]

    return remembering


def _fields_from(kind: Any) -> Callable[..., dict[str, Any]]:
    initialise = kind.__init__

    def fields(*arguments: Any) -> dict[str, Any]:
        made = object.__new__(kind)
        initialise(made, *arguments)
        return dict(vars(made))

    return fields


def _lengths(shape: Any) -> tuple[int, ...]:
    return tuple([getattr(each, "value", each) for each in getattr(shape, "values", shape)])


def replacements() -> list[tuple[object, str, object]]:
    of_block = _remembered(
        _fields_from(tl.block_type), lambda one, shape: (one.name, _lengths(shape))
    )
    of_tensor = _remembered(_fields_from(tl.tensor), lambda _, kind: getattr(kind, "name", None))

    def block(self: Any, element_ty: Any, shape: Any) -> None:
        vars(self).update(of_block(element_ty, shape), element_ty=element_ty)

    def tensor(self: Any, handle: Any, kind: Any) -> None:
        vars(self).update(of_tensor(None, kind), handle=handle, type=kind, dtype=kind.scalar)

    semantic = interpreter.interpreter_semantic
    broadcast = semantic.broadcast_impl_value

    def broadcast_if_needed(left: Any, right: Any) -> Any:
        is_needed = left.handle.data.shape[1:] != right.handle.data.shape[1:]
        return broadcast(left, right) if is_needed else (left, right)

    builder = interpreter.interpreter_builder
    numpy_dtype = _remembered(interpreter._get_np_dtype, lambda kind: kind.scalar.name)
    return [
        (tl.block_type, "__init__", block),
        (tl.tensor, "__init__", tensor),
        (semantic, "broadcast_impl_value", broadcast_if_needed),
        (interpreter, "_get_np_dtype", numpy_dtype),
        (interpreter.TensorHandle, "__post_init__", lambda _: None),
        # Only a debug build acts on these checks.
        (builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False)),
    ]
