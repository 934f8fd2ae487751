"""Runs the tests of suite/ under `sanitize`, once, and looks at how each of them ended."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUITE = Path(__file__).parent / "suite"
FILES = ("collectives.py", "models.py")
PROGRAMS = {
    each.name: ast.get_docstring(each)
    for file in FILES
    for each in ast.parse((SUITE / file).read_text()).body
    if isinstance(each, ast.FunctionDef) and each.name.startswith(("right", "wrong"))
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    own = ["--json", "--gpus", "4", "--report", folder / "job.html", "--junit", folder / "job.xml"]
    inner = ["-p", "no:cacheprovider", "-c", "/dev/null", "--confcutdir", SUITE]
    inner += ["--junitxml", folder / "tests.xml", "--basetemp", folder / "stores", "-rf", *FILES]
    words = [sys.executable, "-m", "gradrig", "sanitize", *own, "--"]
    words += [sys.executable, "-m", "pytest", *inner]
    done = subprocess.run(words, cwd=SUITE, capture_output=True, text=True, timeout=600)
    return folder, json.loads(done.stdout), done


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_test_ends_as_its_name_says(name, run):
    folder, _, done = run
    cases = ElementTree.parse(folder / "tests.xml").iter("testcase")
    own = [each for each in cases if re.search(rf"\W{name}\W", each.get("name"))]
    assert own
    assert [len(each) > 0 for each in own] == [name.startswith("wrong")] * len(own), done.stderr
    for case in own if PROGRAMS[name] else []:
        output = done.stderr.partition(f"_ {case.get('name')} _")[2].partition("\n____")[0]
        for words in " ".join(PROGRAMS[name].split()).split("; "):
            assert words in output


def test_the_report_merges_ranks_and_names_lines_steps_and_parameters(run):
    _, report, done = run
    assert (done.returncode, report["verdict"], report["exit_status"]) == (1, "fail", 1)
    [race] = [each for each in report["findings"] if each["kind"] == "collective-race"]
    lines = (SUITE / "collectives.py").read_text().splitlines()
    assert race["ranks"] == [0, 1]
    assert lines[race["places"][1]["line"] - 1].strip() == "doubled = total * 2"
    [sticky] = [each for each in report["findings"] if each["kind"] == "never-recovers"]
    assert (sticky["step"], sticky["parameter"]) == (5, "2.bias")


def test_a_design_is_named_and_not_failed(run):
    remarks = {row["remark"] for model in run[1]["models"] for row in model["properties"]}
    assert {
        "the old residual is kept with a factor of 0.8",
        "the residual is reset now and then",
        "the hook has a momentum or a second residual; use check",
        "the replicas were apart for up to 3 steps, and then agreed again",
    } <= remarks


def test_junit_and_html_hold_the_findings(run):
    folder = run[0]
    cases = ElementTree.parse(folder / "job.xml").iter("testcase")
    failed = {each.get("name").split()[0] for each in cases if each.find("failure") is not None}
    assert failed >= {"streams", "collectives", "agreement", "gain", "conservation", "overflow"}
    page = (folder / "job.html").read_text()
    assert "collectives/mismatch" in page
    assert "Gradient error" in page
