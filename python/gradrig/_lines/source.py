"""What a file's text says of its branches."""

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

    def acts(self) -> bool:
        """Whether it issues a collective or writes a result."""
        return any(_acts(node) for each in self.statements for node in ast.walk(each))


def _acts(node: ast.AST) -> bool:
    match node:
        case ast.Return(value) if value is not None:
            return True
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return bool(_ACTS.search(name))
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="grad" | "data", ctx=ast.Store()):
            return True
    return False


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
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            # A period is passed once the count has reached it.
            yield Comparison(statement, node.lineno, (node.left, node.right), operator.ge)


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
        guard = statements[-1]  # It may have returned.
        for each in statements:
            if not isinstance(each, ast.FunctionDef | ast.ClassDef):
                parts = [each, *getattr(each, "handlers", []), *getattr(each, "cases", [])]
                for part, name in itertools.product(parts, ("body", "orelse", "finalbody")):
                    yield from _blocks_of(getattr(part, name, []), each, ran)


def unreached_blocks(file: str, ran: set[int]) -> list[Block]:
    """Only in the functions that were called, since a file may hold much else."""
    functions = (node for node in _nodes_of(file) if isinstance(node, ast.FunctionDef))
    blocks = [block for each in functions for block in _blocks_of(each.body, None, ran)]
    return sorted(
        (block for block in blocks if block.guard is not None),
        key=lambda block: block.statements[0].lineno,
    )
