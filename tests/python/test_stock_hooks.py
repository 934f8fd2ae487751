import gradrig
import pytest
from conftest import confirmed, failures, rows, target


def test_allreduce_passes_everything():
    expect = ["lossless", "error-feedback", "unbiased", "overflow-safe"]
    with pytest.warns(UserWarning, match="no compressed step"):
        report = gradrig.check(
            target("stock:allreduce"), expect, cases=60, strict=False, device="cpu"
        )
    passed = {name for name, row in rows(report).items() if row["verdict"] == "pass"}
    assert passed >= {"conservation", "exactness", "unbiased", "overflow", "schedule", "finite"}
    assert not any("warning" in row for row in report["properties"])


@pytest.mark.parametrize("hook", ["fp16", "bf16", "bf16_wrapper"])
def test_the_casts_pass(hook):
    assert gradrig.check(target(f"stock:{hook}"), "overflow-safe", cases=40)["compressed"] > 0


def test_batched_powersgd_raises():
    row = failures("stock:batched_powersgd", "overflow-safe", cases=16)["shapes"]
    assert "AssertionError" in row["failure"]["message"]
    assert "powerSGD_hook.py" in row["failure"]["details"][-1]
    assert confirmed(row)


@pytest.mark.slow
def test_powersgd_has_its_three_faults():
    found = failures(
        "stock:powersgd", "overflow-safe", only="finite,overflow,collectives", device="cpu"
    )
    assert "the result is not finite" in found["finite"]["failure"]["message"]
    assert "in range again after an overflow" in found["overflow"]["failure"]["message"]
    assert "mismatch" in found["collectives"]["failure"]["message"]
    assert found["collectives"]["failure"]["schedule"] == "overlapped"
    assert confirmed(found["finite"])
    assert confirmed(found["overflow"])


def test_poisoned_state_is_only_a_limit_unless_it_is_expected_not_to_be():
    flags = {"only": "overflow", "inf_at": "2/0", "cases": 16, "strict": False}
    with pytest.warns(UserWarning, match="overflow was claimed or named"):
        report = gradrig.check(target("stock:powersgd"), **flags)
    assert "in range again" in report["not_for"]["loss scaling"]


def test_a_resume_scrambles_powersgds_residual():
    flags = {"only": "resume", "schedule": "ordered", "bucket_cap_mb": 0, "cases": 24}
    assert "resume" in failures("stock:powersgd", resume_at=4, **flags)


def test_a_run_that_never_compresses_says_so():
    with pytest.warns(UserWarning, match="nothing was compressed"):
        assert gradrig.check(target("stock:allreduce"), cases=4)["compressed_iterations"] == 0
