"""The events of real jobs, and long warm-ups."""

import json
from pathlib import Path

import gradrig
import pytest
from conftest import command, confirmed, failures, passes, target

pytestmark = pytest.mark.cpu

MEAN = {"expect": "lossless", "only": "exactness,agreement,collectives,shapes", "cases": 30}
MOST_LAWS = "gain,scale,participation,symmetry,isolation"


def test_a_right_hook_meets_every_event_in_a_default_search():
    report = gradrig.check(target("jobs:keeps_to_its_group"), **MEAN)
    assert report["verdict"] == "pass"
    assert all(report["events"][event] for event in ("sub-group", "join", "loss-scale", "resume"))


@pytest.mark.parametrize(
    ("hook", "broken", "event"),
    [
        ("divides_by_the_whole_job", "exactness", "sub-group"),
        ("counts_forward_passes", "agreement", "join"),
    ],
)
@pytest.mark.slow
def test_an_event_shows_a_bug_as_it_does_on_gloo(hook, broken, event):
    row = failures(f"jobs:{hook}", **MEAN)[broken]
    assert f"the event '{event}'" in row["counterexample"]["needs"]
    assert row["failure"]["if_meant"] == f"--skip-event {event}"
    assert confirmed(row)
    assert passes(f"jobs:{hook}", skip_event=event, **MEAN)


def test_a_barrier_of_the_whole_job_is_a_deadlock_on_a_sub_group():
    failure = failures("jobs:waits_for_the_whole_job", **MEAN)["collectives"]["failure"]
    assert "barrier" in failure["details"][0]


def test_the_default_group_is_a_bug_only_if_a_sub_group_is_asked_for():
    report = gradrig.check(target("stock:allreduce"), **MEAN)
    assert any("default group" in refusal for refusal in report["refusals"])
    assert "collectives" in failures("stock:allreduce", sub_group=2, **MEAN)


@pytest.mark.parametrize("flags", [{}, {"no_sync": 1}, {"find_unused_parameters": True}])
def test_a_joined_rank_gives_zeros_under_the_real_join(flags):
    assert passes("stock:allreduce", join_at="1/0", **MEAN | flags | {"cases": 8})


def test_a_residual_in_the_old_loss_scale_is_a_limit_and_a_leak_there_is_confirmed():
    flags = {"expect": "error-feedback", "only": "conservation", "loss_scale_at": 1, "cases": 2}
    report = gradrig.check(target("right:topk"), **flags)
    assert "old scale" in report["not_for"]["loss scaling"]
    assert confirmed(failures("wrong:leaks", **flags)["conservation"])


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["saved_as_halves", "pickled_without_residuals"])
def test_a_checkpoint_that_loses_state_fails_as_it_does_on_gloo(hook):
    assert confirmed(failures(f"jobs:{hook}", only="resume", cases=20)["resume"])


@pytest.mark.parametrize("hook", ["saved_by_address", "global_that_is_never_saved"])
def test_a_resume_keeps_no_more_than_a_restart_would(hook):
    assert failures(f"jobs:{hook}", only="resume", resume_at=1, cases=1)


def test_a_whole_checkpoint_passes_and_a_lock_is_only_remarked_on():
    assert passes("jobs:saved", only="resume", cases=20)
    report = gradrig.check(target("jobs:locked"), only="resume", cases=20)
    assert report["verdict"] == "pass"
    assert "cannot be pickled" in report["remarks"][0]


@pytest.mark.slow
def test_the_first_buckets_after_a_resume_are_only_a_limit():
    flags = {"expect": "error-feedback", "only": "conservation,shapes", "cases": 24}
    report = gradrig.check(target("jobs:by_bucket_after_the_rebuild"), **flags)
    assert "resuming" in report["not_for"]
    assert failures("jobs:by_bucket_after_the_rebuild", resume_at=3, **flags)


@pytest.mark.slow
def test_a_long_warm_up_is_waited_for():
    report = gradrig.check(target("jobs:signs_after_200"), skip=MOST_LAWS, ranks=2, cases=1)
    assert (report["verdict"], report["profile"]["first_step"]) == ("pass", 200)
    assert failures("jobs:wrong_signs_after_1500", only="direction", ranks=1, cases=1)


def test_pytorchs_powersgd_gets_a_verdict_with_its_default_warm_up():
    row = failures("stock:late_powersgd", only="finite", cases=30, ranks=1)["finite"]
    assert json.loads(Path(row["replay"]).read_text())["skipped_steps"] == 994


@pytest.mark.slow
def test_a_step_that_the_state_names_is_reached():
    row = failures("jobs:nan_at_step_300", only="finite", cases=14)["finite"]
    assert row["failure"]["iteration"] == 300
    assert command("replay", row["replay"], "--json")[1]["same_failure"]


def test_a_hook_that_needs_the_real_ddp_gets_it():
    skipped = "join,unused"
    assert passes("jobs:by_weight_gradients", skip_event=skipped, **MEAN | {"cases": 8})
