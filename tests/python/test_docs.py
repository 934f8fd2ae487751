"""Runs every fenced block of the manual. CONTRIBUTING.md says how each kind is treated."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*)")?\n((?s:.*?))^```$', re.M)
# These install things, or would run this very test.
SETUP = re.compile(r"scripts/[\w-]+|pip install \.|cpack")
RUNS_SETUP = "".join(
    (ROOT / script).read_text() for script in (".ci/run", "scripts/test-long", "scripts/packaging")
)


def run(line):
    """Returns the output. A command that ends in "# fails" must exit with 1."""
    if setup := SETUP.match(line):
        assert setup.group() in RUNS_SETUP, f"nothing runs {line}"
        return ""
    environment = os.environ | {
        "PATH": f"{ROOT}/build/python/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CMAKE_GENERATOR": "Ninja",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }
    done = subprocess.run(["bash", "-c", line], env=environment, capture_output=True, text=True)
    assert done.returncode == line.endswith("# fails"), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


def assert_shows(shown, actual):
    """A "..." stands for any text."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, actual, flags), f"{shown}\nis not\n{actual}"


def run_page(text):
    """A page's blocks run in order, in one folder."""
    for name in ("build", "examples"):
        Path(name).symlink_to(ROOT / name)
    for block in BLOCK.finditer(text):
        language, title, body = block.groups()
        if title and (ROOT / title).exists():
            assert_shows(f"...{body.strip()}...", (ROOT / title).read_text())
        elif title:
            later = "".join(each[3] for each in BLOCK.finditer(text, block.end()))
            assert title in later, f"no command uses {title}"
            Path(title).write_text(body)
        elif language == "sh":
            for line in body.splitlines():
                run(line)
        elif language == "yaml":
            for line in re.findall(r"- run: (gradrig .*)", body):
                run(line)
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                assert_shows(shown or "...", run(line))
        else:
            assert language == "python", f"nothing runs this block:\n{body}"
            Path("block.py").write_text(body)
            run("python block.py")


def marked(page):
    is_slow = page.stem in (
        "install",
        "tutorial",
        "extensions",
        "check",
        "writing-a-compressor",
        "adding-a-property",
    )
    return pytest.param(page, id=page.stem, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize("page", list(map(marked, PAGES)))
def test_a_page_of_the_manual(page):
    text = page.read_text()
    assert not re.search(r"\n\n {4}\S| ```", BLOCK.sub("", text)), "code must be in a fenced block"
    run_page(text)


@pytest.mark.parametrize(
    "block",
    [
        "sh\ngradrig check --no-such-flag",
        "sh\ngradrig list  # fails",
        "sh\nscripts/no-such-script",
        "console\n$ echo one\ntwo",
        "python\nraise SystemExit(1)",
        'python title="examples/topk.py"\nno such line',
        'python title="unused.py"\npass',
        "yaml\n- run: gradrig no-such-command",
        "cpp\nint untested;",
    ],
)
def test_a_wrong_block_is_caught(block):
    with pytest.raises(AssertionError):
        run_page(f"```{block}\n```\n")
