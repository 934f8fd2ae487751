"""What is checked with no --expect, and what a search may call a pass."""

import gradrig
import pytest
from conftest import command, failures, target

LAWS = ["direction", "gain", "participation", "symmetry"]


@pytest.mark.parametrize(
    ("hook", "law"),
    [
        ("zeros", "direction"),
        ("minus_the_mean", "direction"),
        ("loses_indices", "direction"),
        ("k_is_zero", "direction"),
        ("sum_not_mean", "gain"),
        ("divides_twice", "gain"),
        ("broadcasts", "participation"),
        ("no_abs", "symmetry"),
        ("only_positive", "symmetry"),
    ],
)
def test_a_law_fails(hook, law):
    assert law in failures(f"wrong:{hook}", only=law, cases=1)


@pytest.mark.parametrize(
    "hook", ["topk", "late_topk", "randomk", "threshold", "vote", "scaled_at_random"]
)
def test_a_right_hook_obeys_them(hook):
    gradrig.check(target(f"right:{hook}"), only=LAWS, cases=1, strict=True)


def test_gain_keeps_to_the_ranks_that_the_user_set():
    with pytest.warns(UserWarning, match="not-applicable"):
        gradrig.check(target("wrong:sum_not_mean"), only="gain", cases=1, ranks=2)


def test_a_law_replays():
    file = failures("wrong:no_abs", only="symmetry", cases=1)["symmetry"]["replay"]
    assert command("replay", file, "--json")[1]["same_failure"]
    assert command("replay", file, "--strict", "--hook", target("right:topk"))[0] == 0


def test_the_drain_feeds_both_signs():
    assert failures("wrong:only_positive", "error-feedback", only="conservation", cases=8)


def test_a_residual_that_mostly_never_drains_is_no_pass():
    hook = target("wrong:never_sends_the_tenth")
    flags = {"only": "conservation", "cases": 12}
    with pytest.warns(UserWarning, match="the verdict is inconclusive"):
        gradrig.check(hook, "error-feedback", **flags)
    with pytest.raises(gradrig.CheckError, match="could not be checked"):
        gradrig.check(hook, "error-feedback", strict=True, **flags)
