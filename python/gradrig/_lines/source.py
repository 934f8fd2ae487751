"""Finds the branches and comparisons in a source file."""

import ast
import functools
import itertools
import linecache
import operator
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_RELATIONS: dict[type, Callable[[int, int], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ACTS = re.compile(r"_$|reduce|gather|scatter|broadcast|all_to_all|send|recv|barrier|set_result")


class Comparison(NamedTuple):
    statement: ast.stmt
    line: int
    operands: tuple[ast.expr, ast.expr]
    relation: Callable[[int, int], bool]


class Block(NamedTuple):
    """Statements in a row that never ran."""

    statements: list[ast.stmt]
    guard: ast.stmt | None

    def acts(self, file: str) -> bool:
        """Whether it, or a function of the file that it calls, communicates or writes a result."""
        uncalled = {
            each.name: each for each in _nodes_of(file) if isinstance(each, ast.FunctionDef)
        }
        nodes = [node for each in self.statements for node in ast.walk(each)]
        if any(isinstance(node, ast.Return) and node.value for node in nodes):
            return True
        for node in nodes:
            if function := uncalled.pop(_called_name(node), None):
                nodes += ast.walk(function)
        return any(map(_writes, nodes))


def _called_name(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name
    return ""


def _writes(node: ast.AST) -> bool:
    """Whether the node writes a result. Counters and string-keyed entries count as logging."""
    match node:
        case ast.AugAssign(_, ast.Add(), ast.Constant()) | ast.Subscript(_, ast.Constant(str())):
            return False
        case ast.AugAssign() | ast.keyword("out") | ast.Subscript(ctx=ast.Store()):
            return True
        case ast.Attribute(attr="grad" | "data", ctx=ast.Store()):
            return True
        case ast.Assign([ast.Name(name)], value):
            return any(isinstance(each, ast.Name) and each.id == name for each in ast.walk(value))
    return bool(_ACTS.search(_called_name(node)))


@functools.cache
def _tree_of(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # A notebook's cell, or a file that has been edited since.
        return ast.Module([], [])


def _nodes_of(file: str) -> Iterator[ast.AST]:
    return ast.walk(_tree_of("".join(linecache.getlines(file))))


def _comparisons_of(statement: ast.stmt) -> Iterator[Comparison]:
    own = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr))
    for node in itertools.chain.from_iterable(map(ast.walk, own)):
        if isinstance(node, ast.Compare):
            pairs = itertools.pairwise([node.left, *node.comparators])
            for kind, pair in zip(map(type, node.ops), pairs, strict=True):
                if kind in _RELATIONS:
                    yield Comparison(statement, node.lineno, pair, _RELATIONS[kind])
        elif (division := _division_in(node)) is not None:
            # A modulo matters once the count reaches the period, and a division at two blocks.
            is_period = isinstance(getattr(node, "op", None), ast.Mod)
            yield Comparison(
                statement, division[1].lineno, division, operator.ge if is_period else _fills_two
            )


def _fills_two(count: int, length: int) -> bool:
    return count >= 2 * length


def _without_rounding(count: ast.expr) -> ast.expr:
    """Strips the idioms for rounding up: `-n` and `n + block - 1` both give `n`."""
    match count:
        case ast.UnaryOp(ast.USub(), inner) | ast.BinOp(inner, ast.Add() | ast.Sub()):
            return _without_rounding(inner)
    return count


def _division_in(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """Returns the count and the block length, if the node divides a count into blocks."""
    match node:
        case ast.BinOp(count, ast.Mod() | ast.FloorDiv() | ast.Div(), length) | ast.Call(
            ast.Name("range"), [_, count, length]
        ):
            return _without_rounding(count), length
        case ast.Call(ast.Attribute(ast.Name("torch"), "split"), [tensor, length]) | ast.Call(
            ast.Attribute(tensor, "split"), [length]
        ):
            return ast.Call(ast.Attribute(tensor, "numel", ast.Load()), [], []), length
    return None


def comparisons_in(file: str) -> list[Comparison]:
    statements = (node for node in _nodes_of(file) if isinstance(node, ast.stmt))
    return [each for statement in statements for each in _comparisons_of(statement)]


def _runs(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    only_declares = isinstance(statement, ast.AnnAssign) and statement.value is None
    return not (
        is_text or only_declares or isinstance(statement, ast.Pass | ast.Global | ast.Nonlocal)
    )


def _blocks_of(body: list[ast.stmt], guard: ast.stmt | None, ran: set[int]) -> Iterator[Block]:
    def has_run(statement: ast.stmt) -> bool:
        return not ran.isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1))

    for is_reached, group in itertools.groupby(filter(_runs, body), has_run):
        statements = list(group)
        if not is_reached:
            if not isinstance(statements[0], ast.Raise):
                yield Block(statements, guard)
            continue
        guard = statements[-1]  # This statement may have returned early.
        for each in statements:
            if not isinstance(each, ast.FunctionDef | ast.ClassDef):
                parts = [each, *getattr(each, "handlers", []), *getattr(each, "cases", [])]
                for part, name in itertools.product(parts, ("body", "orelse", "finalbody")):
                    yield from _blocks_of(getattr(part, name, []), each, ran)


def unreached_blocks(file: str, ran: set[int]) -> list[Block]:
    """Searches only the functions that were called, since the file may hold unrelated code."""
    functions = (node for node in _nodes_of(file) if isinstance(node, ast.FunctionDef))
    blocks = [block for each in functions for block in _blocks_of(each.body, None, ran)]
    return sorted(
        (block for block in blocks if block.guard is not None),
        key=lambda block: block.statements[0].lineno,
    )
