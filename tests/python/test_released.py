"""What users wrote for, and saved with, earlier releases."""

import gradrig
import pytest
from conftest import ROOT, command

RELEASED = ROOT / "tests/released"


def test_a_script_still_works():
    hooks = RELEASED / "hooks.py"
    flags = {"cases": 3, "static_graph": False, "device": "cpu"}  # On NCCL, this hook has a race.
    report = gradrig.check(f"{hooks}:by_parameter", ["error-feedback"], **flags)
    assert report["verdict"] == "pass"
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(f"{hooks}:by_bucket", expect="error-feedback", only=["conservation"])
    assert caught.value.report["properties"][0]["counterexample"]["ranks"] == 1


@pytest.mark.parametrize("file", sorted(RELEASED.glob("python/*.json")), ids=lambda file: file.stem)
def test_a_counterexample_replays_to_the_same_failure(file, monkeypatch):
    monkeypatch.chdir(RELEASED)
    status, report, _ = command("replay", str(file), "--json")
    assert (status, report["same_failure"]) == (1, True)
