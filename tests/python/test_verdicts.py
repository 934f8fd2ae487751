import gradrig
import pytest
from conftest import command, failures, rows, target

pytestmark = pytest.mark.cpu


@pytest.mark.parametrize(
    ("hook", "expect", "judged"),
    [
        ("hooks:by_parameter", "error-feedback", "conservation"),
        ("right:topk", "error-feedback", "conservation"),
        ("right:late_topk", "error-feedback", "conservation"),
        ("right:randomk", "error-feedback", "conservation"),
        ("right:threshold", "error-feedback", "conservation"),
        ("right:scaled_signs", "error-feedback", "conservation"),
        ("right:vote", (), "agreement"),
        ("right:random_rounding", "unbiased", "unbiased"),
        ("right:scaled_at_random", "unbiased", "unbiased"),
        ("right:globals_and_generators", (), "agreement"),
        ("right:other_collectives", "lossless", "exactness"),
        ("right:chained_buckets", (), "schedule"),
    ],
)
@pytest.mark.slow
def test_a_right_hook_passes(hook, expect, judged):
    assert rows(gradrig.check(target(hook), expect, cases=16))[judged]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("hook", "expect", "broken"),
    [
        ("leaks", "error-feedback", "conservation"),
        ("no_feedback", "error-feedback", "conservation"),
        ("never_clears", "error-feedback", "conservation"),
        ("sparse_sum_not_mean", "unbiased", "unbiased"),
        ("leaking_threshold", "error-feedback", "conservation"),
        ("sum_not_mean", "error-feedback", "conservation"),
        ("sum_not_mean", "lossless", "exactness"),
        ("rounds_to_nearest", "unbiased", "unbiased"),
        ("nan_from_zeros", (), "finite"),
        ("own_indices", (), "agreement"),
        ("stays_half", (), "dtype"),
        ("unequal_lengths", (), "collectives"),
        ("drops_nan", "overflow-safe", "overflow"),
    ],
)
def test_a_wrong_hook_fails(hook, expect, broken):
    cases = 1 if broken == "unbiased" else None
    assert broken in failures(f"wrong:{hook}", expect, only=broken, cases=cases)


def test_a_plain_cast_must_divide_before_it_sums():
    flags = {"only": "finite", "pattern": "huge", "dtype": "float32", "cases": 120}
    assert "finite" in failures("wrong:half_sum_before_divide", **flags)
    assert gradrig.check(target("stock:fp16"), **flags)["verdict"] == "pass"


def test_a_residual_keyed_by_bucket_shrinks_replays_and_is_confirmed():
    row = failures("hooks:by_bucket", "error-feedback", fail_fast=True)["conservation"]
    assert row["counterexample"]["parameters"] <= 2
    for verb in ("replay", "confirm"):
        status, report, _ = command(verb, row["replay"], "--json")
        assert (status, report["same_failure"]) == (1, True)
    assert command("replay", row["replay"], "--hook", target("hooks:by_parameter"))[0] == 0
