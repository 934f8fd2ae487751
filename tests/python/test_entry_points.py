"""The wheel's `gradrig` command and its pytest plugin."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import ROOT, target


def launched(*words, path=""):
    code = "import sys; from gradrig._launcher import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", code, *words],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
    )


def test_the_command_takes_python_functions_and_their_counterexamples():
    assert launched("check", target("wrong:stays_half"), "--only=dtype").returncode == 1
    assert "dtype fails" in launched("replay", *Path("gradrig-failures").iterdir()).stdout


def test_the_command_leaves_the_rest_to_the_program():
    assert "pass" in launched("check", "--hook", "fp16", "--cases", "50").stdout
    assert "no cuda-emulated" in launched("diff").stderr
    assert "on cuda-emulated" in launched("diff", path=str(ROOT / "build/bin")).stdout


def test_the_fixture_is_strict_and_takes_pytests_options():
    Path("test_mine.py").write_text(
        "def test_passes(gradrig_check):\n"
        f"    assert gradrig_check({target('stock:fp16')!r}, only='dtype')['cases'] == 3\n"
        "def test_shows_nothing(gradrig_check):\n"
        f"    gradrig_check({target('stock:fp16')!r}, only='conservation')\n"
    )
    words = ["-p", "gradrig._pytest_plugin", "--gradrig-cases", "3", "test_mine.py"]
    run = subprocess.run([sys.executable, "-m", "pytest", *words], capture_output=True, text=True)
    assert "1 failed, 1 passed" in run.stdout
    assert "FAILED test_mine.py::test_shows_nothing" in run.stdout
