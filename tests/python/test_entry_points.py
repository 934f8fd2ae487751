"""The package's `gradrig` command and its pytest plugin."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import ROOT, target

COMMAND = ROOT / "build/python/bin/gradrig"
PROGRAM = ROOT / "build/bin/gradrig"


def launched(*words, program=COMMAND):
    return subprocess.run([program, *words], capture_output=True, text=True)


@pytest.mark.parametrize("words", ["", "check", "diff", "replay", "sanitize"])
def test_there_is_one_help(words):
    words = [*words.split(), "--help"]
    shown = launched(*words).stdout
    assert "gradrig" in shown
    assert launched(*words, program=PROGRAM).stdout == shown
    assert launched("-m", "gradrig", *words, program=sys.executable).stdout == shown


@pytest.mark.parametrize(
    "words",
    [
        ["bug-error-dtype"],
        ["--hook", "bug-error-dtype"],
        ["--device=cpu", "--hook", target("wrong:stays_half")],
    ],
)
def test_a_report_of_either_kind_of_hook_says_how_to_replay(words):
    checked = launched("check", *words, "--only=dtype")
    assert checked.returncode == 1
    replay = re.search(r"replay +gradrig (.*)", checked.stdout)[1]
    assert "this is the failure that was saved" in launched(*replay.split()).stdout


def test_built_ins_give_the_programs_results_and_need_no_pytorch():
    Path("torch.py").write_text("raise SystemExit('PyTorch was imported')")
    for words in (
        ["diff", "--backend=cuda-emulated"],
        ["check", "qsgd", "--backend=cuda-emulated", "--cases=4", "--only=backend"],
    ):
        expected = launched(*words, "--json", program=PROGRAM)
        assert expected.returncode == 0
        assert launched(*words, "--json").stdout == expected.stdout


def test_a_built_in_meets_a_function_and_a_python_property():
    function = target("stock:fp16")
    assert launched("diff", "fp16", "--against", function, "--device=cpu").returncode == 0
    Path("mine.py").write_text("def never(step):\n    return False\n")
    checked = launched("check", "fp16", "--property=mine.py:never", "--only=never", "--json")
    replay = json.loads(checked.stdout)["properties"][0]["replay"]
    assert "never returned False" in launched("replay", replay, "--property=mine.py:never").stdout


def test_a_hook_imports_from_the_current_folder_as_under_python_m():
    Path("mine.py").touch()
    Path("below").mkdir()
    Path("below/hook.py").write_text("import mine\n")
    assert "has no function 'f'" in launched("check", "below/hook.py:f", "--device=cpu").stderr


def handles_sigterm(process):
    mask = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_built_in_at_once(ending):
    words = ["run", "--model=digits-cnn", "--iterations=20000", "--ranks=64", "--report=r.html"]
    with subprocess.Popen(["env", "--default-signal=INT", COMMAND, *words]) as process:
        while process.poll() is None and not handles_sigterm(process):
            time.sleep(0.01)
        process.send_signal(ending)
    assert process.returncode == -ending
    assert not list(Path().iterdir())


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
