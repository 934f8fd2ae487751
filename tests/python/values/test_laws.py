"""What is checked with no --expect, and what a search may call a pass."""

import gradrig
import pytest
from conftest import command, failures, target

pytestmark = pytest.mark.cpu

LAWS = ["direction", "gain", "scale", "participation", "symmetry", "isolation"]


@pytest.mark.parametrize(
    ("hook", "code"),
    [
        ("zeros", "direction/no-update"),
        ("minus_the_mean", "direction/wrong-sign"),
        ("loses_indices", "direction/unrelated"),
        ("k_is_zero", "direction/no-update"),
        ("top_level_wraps", "direction/peak-flipped"),
        ("subtracts_the_residual", "direction/memory-flipped"),
        ("sum_not_mean", "gain/depends-on-ranks"),
        ("divides_twice", "gain/depends-on-ranks"),
        ("doubles_what_it_sent", "scale/diverges"),
        ("divides_by_the_step", "scale/shrinks"),
        ("multiplies_by_the_step", "scale/grows-too-fast"),
        ("fixed_point_wraps", "scale/wraps"),
        ("broadcasts", "participation/"),
        ("no_abs", "symmetry/one-sided"),
        ("only_positive", "symmetry/one-sided"),
        ("floors", "symmetry/drift"),
        ("keyed_by_place", "isolation/leak"),
        ("starts_at_one", "isolation/initial-state"),
    ],
)
def test_a_law_fails(hook, code):
    law = code.split("/")[0]
    assert failures(f"wrong:{hook}", only=law, cases=1)[law]["failure"]["code"].startswith(code)


@pytest.mark.parametrize(
    "hook",
    [
        "topk",
        "late_topk",
        "randomk",
        "threshold",
        "vote",
        "scaled_at_random",
        "random_rounding",
        "min_max",
        "saturating_integers",
    ],
)
def test_a_right_hook_obeys_them(hook):
    gradrig.check(target(f"right:{hook}"), only=LAWS, cases=1)


def test_a_law_replays():
    file = failures("wrong:no_abs", only="symmetry", cases=1)["symmetry"]["replay"]
    assert command("replay", file, "--json")[1]["same_failure"]
    assert command("replay", file, "--hook", target("right:topk"))[0] == 0


def test_the_drain_feeds_both_signs():
    assert failures("wrong:only_positive", "error-feedback", only="conservation", cases=8)


@pytest.mark.slow
def test_a_residual_that_mostly_never_drains_is_no_pass():
    hook = target("wrong:never_sends_the_tenth")
    flags = {"only": "conservation", "cases": 12}
    with pytest.warns(UserWarning, match="the verdict is inconclusive"):
        gradrig.check(hook, "error-feedback", strict=False, **flags)
    with pytest.raises(gradrig.CheckError, match="could not be checked"):
        gradrig.check(hook, "error-feedback", **flags)


def test_an_element_that_is_never_sent_is_a_failure():
    assert failures("wrong:never_sends_the_tenth", "error-feedback", only="starvation", cases=1)


@pytest.mark.slow
def test_a_promise_that_breaks_only_at_an_event_needs_no_expect():
    row = failures("wrong:forgets_in_bfloat16", only="conservation", cases=60)["conservation"]
    assert row["counterexample"]["needs"] == ["bfloat16"]
    assert command("replay", row["replay"], "--json")[1]["same_failure"]


def test_the_search_aims_at_the_constants_in_the_source(tmp_path):
    (tmp_path / "limit.py").write_text(
        "from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook\n"
        "def hook(state, bucket):\n"
        "    assert bucket.buffer().numel() != 37 * 11\n"
        "    return allreduce_hook(state, bucket)\n"
        "def register(ddp):\n"
        "    ddp.register_comm_hook(None, hook)\n"
    )
    with pytest.raises(gradrig.CheckError, match="407"):
        gradrig.check("limit.py:register", only="shapes", cases=40)


def test_cases_with_one_rank_alone_are_no_pass():
    with pytest.raises(gradrig.CheckError, match="more than one rank was refused"):
        gradrig.check(target("wrong:receives_from_any_other"), only="dtype", cases=2)


def test_a_law_that_fails_only_once_is_inconclusive():
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(target("wrong:negates_in_one_run"), only="direction", cases=1)
    assert caught.value.report["verdict"] == "inconclusive"
    assert "direction failed once" in str(caught.value)
