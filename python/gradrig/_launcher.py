"""The `gradrig` command of the wheel. The C++ program has the same name, and must keep working."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from gradrig import _commands, _core

_OF_NO_VALUE = ("--json", "--strict")


def _is_python_counterexample(word: str) -> bool:
    try:
        return bool(json.loads(Path(word).read_bytes())["backend"] == "python")
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _is_job(words: list[str]) -> bool:
    """With no file before `--`, sanitize runs the command after it."""
    own = words[: words.index("--")] if "--" in words else words
    flags = ["", *own]
    has_file = any(
        not word.startswith("-")
        and (not re.fullmatch("--[^=]+|-[ID]", flag) or flag in _OF_NO_VALUE)
        for flag, word in zip(flags, own, strict=False)
    )
    return not has_file


def _is_for_python(words: list[str]) -> bool:
    if words[:1] == ["replay"] and any(map(_is_python_counterexample, words[1:])):
        return True
    asks_for_help = words[:1] == ["check"] and bool({"-h", "--help"} & set(words))
    names_a_function = any(re.search(r"\.py(:|$)", word) for word in words)
    if words[:1] == ["sanitize"]:
        return _is_job(words[1:])
    return words[:1] == ["confirm"] or names_a_function or (asks_for_help and not _program())


def _program() -> str | None:
    """The first on PATH that is compiled. It has the GPU back ends, which the wheel lacks."""
    for folder in os.get_exec_path():
        if found := shutil.which("gradrig", path=folder):
            with open(found, "rb") as file:
                if file.read(4) == b"\x7fELF":
                    return found
    return None


def main() -> int:
    words = sys.argv[1:]
    if _is_for_python(words):
        return _commands.main(words)
    if program := _program():
        os.execv(program, [program, *words])
    return _core.program(list(map(os.fsencode, words)))
