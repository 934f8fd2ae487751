#!/usr/bin/env python3
"""Lists what NVIDIA's public headers declare: scripts/cuda-names.py TOOLKIT/include

It writes emulator/include/generated/, with the types and constants, and a stand-in that reports
`unsupported` for each function that the emulator's own headers lack. Run it after adding one there.
It also writes the list of names that the tests compile. It needs clang++.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

ROOT = Path(__file__).absolute().parent.parent
STAND_INS = ROOT / "emulator/include"
LIBRARIES = {
    "runtime": ("cuda_runtime.h", "cuda_profiler_api.h"),
    "nccl": ("nccl.h",),
    "driver": ("cuda.h",),
    "cublas": ("cublas_v2.h", "cublasLt.h"),
    "curand": ("curand.h",),
}
TESTED = ("runtime", "nccl")
PUBLIC = re.compile(r"(make_)?cuda|cu[A-Z]|cuuint|cublas|curand|CU|p?nccl|NCCL_|libraryProperty")
CONSTANT = re.compile(r"[-(\s]*(\(\w+\s*\*?\)\s*)?(-?\d[\w.]*|INT_MIN|NULL)[\s)]*")
# CUDA 13 has dropped these, and programs for CUDA 12 still read them.
OLDER_FIELDS = {
    "cudaDeviceProp": "int clockRate; int memoryClockRate; int computeMode; int deviceOverlap; "
    "int kernelExecTimeoutEnabled; int cooperativeMultiDeviceLaunch;"
}


def clang(headers: tuple[str, ...], *flags: str) -> str:
    return subprocess.run(
        ["clang++", "-w", "-I", sys.argv[1], *flags, "-x", "c++", "-"],
        input="".join(f"#include <{each}>\n" for each in headers),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def children(node: Node, *kinds: str) -> list[Node]:
    return [each for each in node.get("inner", ()) if not kinds or each.get("kind") in kinds]


def declarations(node: Node) -> Iterator[Node]:
    for each in children(node):
        yield from declarations(each) if each["kind"] == "LinkageSpecDecl" else [each]


def value_of(node: Node) -> int | None:
    if node.get("kind") == "ConstantExpr":
        return int(node["value"])
    return next((value for each in children(node) if (value := value_of(each)) is not None), None)


def enum_text(node: Node, name: str) -> str:
    items, expected = [], 0
    for each in children(node, "EnumConstantDecl"):
        value = expected if (given := value_of(each)) is None else given
        items.append(each["name"] + ("" if value == expected else f"={value}"))
        expected = value + 1
    return f"enum {name} {{ {', '.join(items)} }}"


def record_text(node: Node, name: str) -> str:
    if not node.get("completeDefinition"):
        return f"{node['tagUsed']} {name}"
    fields, nested = [], ""
    for each in children(node, "FieldDecl", "CXXRecordDecl"):
        if each["kind"] == "CXXRecordDecl":
            nested = record_text(each, each.get("name", ""))
            if each.get("completeDefinition") and "name" in each:
                fields.append(nested + ";")
            continue
        kind, bracket, extents = each["type"]["qualType"].partition("[")
        if "(unnamed" in kind or "(anonymous" in kind:
            kind = nested
        elif "(" in kind:
            kind = f"std::type_identity_t<{kind}>"
        width = f":{value_of(each)}" if each.get("isBitfield") else ""
        fields.append(f"{kind} {each.get('name', '')}{bracket}{extents}{width};")
    return f"{node['tagUsed']} {name} {{ {' '.join([*fields, OLDER_FIELDS.get(name, '')])}}}"


class Library:
    def __init__(self, headers: tuple[str, ...]) -> None:
        self.types: list[tuple[str, str]] = []
        self.enumerators: list[str] = []
        self.functions: dict[str, str] = {}
        self.macros: dict[str, str] = {}
        tree = json.loads(clang(headers, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
        nodes = list(declarations(tree))
        for node, following in zip(nodes, [*nodes[1:], {}], strict=True):
            # An unnamed type gets the name of its typedef.
            is_named_next = following.get("kind") == "TypedefDecl"
            name = node.get("name") or (following["name"] if is_named_next else "")
            if PUBLIC.match(name):
                self._add(node, name)
        for name, value in re.findall(r"^#define (\w+) (.+)", clang(headers, "-E", "-dM"), re.M):
            if value in self.functions:  # As cuMemAlloc is cuMemAlloc_v2.
                self.functions[name] = self.functions.pop(value)
            elif PUBLIC.match(name) and (CONSTANT.fullmatch(value) or PUBLIC.match(value)):
                self.macros[name] = value

    def _add(self, node: Node, name: str) -> None:
        match node["kind"]:
            case "EnumDecl":
                self.types.append((name, enum_text(node, name) + ";"))
                self.enumerators += [each["name"] for each in children(node, "EnumConstantDecl")]
            case "CXXRecordDecl":
                self.types.append((name, record_text(node, name) + ";"))
            case "TypedefDecl":
                meaning = re.sub(r"^(enum|struct|union) (?=\w+$)", "", node["type"]["qualType"])
                if meaning != name:
                    self.types.append((name, f"using {name} = {meaning};"))
            case "FunctionDecl":
                result = node["type"]["qualType"].partition("(")[0]
                self.functions[name] = re.sub(r"^(enum|struct) ", "", result).strip()
            case "FunctionTemplateDecl":
                self._add(children(node, "FunctionDecl")[0], name)

    def names(self) -> set[str]:
        return {*dict(self.types), *self.enumerators, *self.functions, *self.macros}


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, subsequent_indent="  ", break_long_words=False)


def header_of(library: Library, seen: set[str], own: str) -> str:
    lines = [
        "// Written by scripts/cuda-names.py, from the names and values of NVIDIA's interface.",
        "// clang-format off",
        "// NOLINTBEGIN",
        "#pragma once",
        "#include <builtins/unsupported.h>",
    ]
    for name, value in sorted(library.macros.items()):
        if name not in seen and not re.search(rf"#define {name}\b", own):
            lines.append(f"#define {name} {value}")
    lines += [wrapped(text) for _, text in library.types if text not in seen]
    lines.append("namespace gradrig::emulator {")
    for name, result in sorted(library.functions.items()):
        if name not in seen and not re.search(rf"\b{name}[()]", own):
            lines.append(f"GRADRIG_UNSUPPORTED({result}, {name})")
    seen |= library.names() | {text for _, text in library.types}
    return "\n".join([*lines, "}", "// NOLINTEND", ""])


def main() -> None:
    written = STAND_INS / "generated"
    written.mkdir(exist_ok=True)
    own = "".join(
        path.read_text() for path in [*STAND_INS.glob("*.h"), *STAND_INS.glob("builtins/*.h")]
    )
    of_runtime: set[str] = set()
    tested: set[str] = set()
    for name, headers in LIBRARIES.items():
        library = Library(headers)
        seen = of_runtime if name == "runtime" else set(of_runtime)
        (written / f"{name}.h").write_text(header_of(library, seen, own))
        tested |= library.names() if name in TESTED else set()
    (ROOT / "tests/gpu/names.txt").write_text("".join(f"{name}\n" for name in sorted(tested)))


if __name__ == "__main__":
    main()
