import json
import subprocess
import sys
from pathlib import Path

import gradrig
import pytest
import torch

ROOT = Path(__file__).parents[2]
HAS_GPUS = torch.__version__ >= "2.8"
_DEVICE_FLAGS = {}
collect_ignore = ["jobs/suite" if torch.__version__ >= "2.14" else "jobs"]
collect_ignore += [] if HAS_GPUS else ["gpu"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _on_its_device(request, monkeypatch):
    """How values are judged does not depend on the device, and the CPU is quicker."""
    if request.node.get_closest_marker("cpu") or not HAS_GPUS:
        check = gradrig.check
        monkeypatch.setitem(_DEVICE_FLAGS, "check", ["--device", "cpu"])
        monkeypatch.setitem(_DEVICE_FLAGS, "diff", ["--device", "cpu"])
        monkeypatch.setattr(
            gradrig, "check", lambda *given, **flags: check(*given, **{"device": "cpu"} | flags)
        )


def target(name):
    """The name "stock:fp16" is the function fp16 of hooks/stock.py."""
    file, function = name.split(":")
    folder = ROOT / ("examples" if file == "hooks" else "tests/python/hooks")
    return f"{folder / file}.py:{function}"


def rows(report):
    return {row["name"]: row for row in report["properties"]}


def passes(name, expect=(), **flags):
    return gradrig.check(target(name), expect, **flags)["verdict"] == "pass"


def failures(name, expect=(), **flags):
    """The failed properties' rows, by name."""
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(target(name), expect, **flags)
    return {name: row for name, row in rows(caught.value.report).items() if "failure" in row}


def command(*words):
    """The exit status, the JSON or text, and stderr."""
    words += tuple(_DEVICE_FLAGS.get(words[0], []))
    run = subprocess.run([sys.executable, "-m", "gradrig", *words], capture_output=True, text=True)
    return run.returncode, json.loads(run.stdout) if "--json" in words else run.stdout, run.stderr


def confirmed(row):
    """Whether the row's case fails in the same way on real processes."""
    status, report, _ = command("confirm", row["replay"], "--json")
    return status == 1 and report["backend"] == "gloo" and report["same_failure"]
