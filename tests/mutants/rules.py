"""Makes mutants of C++, CUDA and Python sources, by rule."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_cuda
import tree_sitter_python
from tree_sitter import Language, Node, Parser

ROOT = Path(__file__).resolve().parents[2]


def _swaps(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


OPERATORS = _swaps(
    "+:- -:+ *:/ /:* //:* %:/ <:<= <=:< >:>= >=:> ==:!= !=:== &&:|| ||:&& and:or or:and"
    " <<:>> >>:<< &:| |:& +=:-= -=:+= *=:/= /=:*= |=:&="
)
NAMES = _swaps(
    "min:max max:min fminf:fmaxf fmaxf:fminf amax:amin floor:ceil ceil:floor floorf:ceilf"
    " ceilf:floorf round:floor rintf:floorf nearbyint:floor sum:mean mean:sum zeros_like:ones_like"
    " add_:sub_ div_:mul_ mul_:div_ true:false false:true"
)
DROPPED_CALLS = {"abs", "fabs", "fabsf", "sqrt", "sqrtf", "clone", "sign"}

BINARY = re.compile(r"(binary|assignment)_expression|(binary|boolean|comparison)_operator|augm.*")
# Option tables and contracts say what is promised, and a looser promise is not a wrong result.
PROMISES = re.compile(r"\b(Format|Option|CodecSpec|Distribution|Guarantees|Method)[>&]?$")
BOUNDS = re.compile(r"^(left_by_largest|root|peak_of|rounded_by_block|ternary_scale|\w+_error)\(")
# Refusals, log lines and capacities compute no result.
ASIDES = re.compile(r"(if \(.*?\) \{ )?(throw |refuse_|[\w.]*\b(log\.push_back|reserve)\()")
# Without its binding, a name raises an error at once. In C++ that mutant would not compile.
PYTHON_BINDING = re.compile(r"[\w, ]+ = .*[^;]\n")
SKIPPED = ("template_argument_list", "static_assert_declaration", "keyword_argument")


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    name: str
    """It has no line number, so it outlives edits elsewhere."""
    source: bytes

    @property
    def function(self) -> str:
        return self.name.split(": ")[1]

    def order(self, seed: int) -> bytes:
        return hashlib.sha256(f"{seed} {self.name}".encode()).digest()


def _text(node: Node | None) -> str:
    return " ".join((node.text or b"").decode().split()) if node else ""


def _changes(node: Node) -> Iterator[tuple[Node, str]]:
    """Each is a node, and the text to put in its place."""
    text = _text(node)
    if BINARY.fullmatch(node.type):
        yield from ((op, OPERATORS[op.type]) for op in node.children if op.type in OPERATORS)
    elif node.type in ("unary_expression", "unary_operator", "not_operator"):
        yield node, _text(node.children[-1])
    elif node.type in ("number_literal", "integer", "float"):
        if digits := re.fullmatch(r"(-?\d+)(\.\d*)?([FUL]*)", text):
            yield node, f"{int(digits[1]) + 1}{digits[2] or ''}{digits[3]}"
    elif node.child_count == 0 and text in NAMES:
        yield node, NAMES[text]
    elif node.type in ("call_expression", "call"):
        function, arguments = node.children[0], _text(node.children[-1])
        if re.split(r"\W", _text(function))[-1] in DROPPED_CALLS:
            yield node, _text(function.children[0]) if arguments == "()" else arguments
    elif node.type == "expression_statement" and not PYTHON_BINDING.match(text + "\n"):
        yield node, ";" if text.endswith(";") else "pass"


def _nodes(node: Node, function: str = "") -> Iterator[tuple[Node, str]]:
    """What may be mutated, each with the name of its outermost function."""
    if node.type == "namespace_definition" and _text(node.children[1]).endswith("laws"):
        return
    if node.type == "function_definition" and not function:
        returns = _text(node.child_by_field_name("type"))
        if PROMISES.search(returns) or BOUNDS.search(_text(node.child_by_field_name("declarator"))):
            return
        head = node.child_by_field_name("name") or node.child_by_field_name("declarator")
        function = _text(head).split("(")[0]
        if function.startswith("register_"):
            return
    if node.type in SKIPPED or (node.type.endswith("statement") and ASIDES.match(_text(node))):
        return
    if function:
        yield node, function
    for child in node.children:
        yield from _nodes(child, function)


def _quoted(node: Node, replacement: str) -> str:
    """The change, between « and », with a little of its line."""
    around = node
    while around.parent and len(_text(around)) < 24 and len(_text(around.parent)) < 80:
        around = around.parent
    text = around.text or b""
    before = text[: node.start_byte - around.start_byte].decode()
    after = text[node.end_byte - around.start_byte :].decode()
    old = _text(node)[:60]
    change = f"drop {old}" if replacement in (";", "pass") else f"{old} → {replacement[:60]}"
    return " ".join(f"{before}«{change}»{after}".split())


def mutants_of(file: str) -> list[Mutant]:
    grammar = tree_sitter_python if file.endswith(".py") else tree_sitter_cuda
    source = (ROOT / file).read_bytes()
    tree = Parser(Language(grammar.language())).parse(source)
    mutants = []
    seen: Counter[str] = Counter()
    for parent, function in _nodes(tree.root_node):
        for node, replacement in _changes(parent):
            name = f"{file}: {function}: {_quoted(node, replacement)}"
            seen[name] += 1
            name += f" #{seen[name]}" if seen[name] > 1 else ""
            mutated = source[: node.start_byte] + replacement.encode() + source[node.end_byte :]
            mutants.append(Mutant(file, node.start_point.row + 1, name, mutated))
    return mutants
