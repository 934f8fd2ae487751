"""Code that no generated case reaches is aimed at, or else reported."""

import sys
from pathlib import Path

import gradrig
import pytest
from conftest import command, rows

pytestmark = [
    pytest.mark.cpu,
    pytest.mark.skipif(sys.version_info < (3, 12), reason="it needs sys.monitoring"),
]

HOOK = """
import collections
import torch, torch.distributed as dist

def unused_helper(values):
    dist.all_reduce(values)

def register(ddp, verbose=False):
    def hook(state, bucket):
        ranks, x = dist.get_world_size(), bucket.buffer()
        sent = (x / ranks).bfloat16()
        state["step"] += bucket.is_last()
        if verbose:
            print("sending")
        if {condition}:
            {action}
        dist.all_reduce(sent)
        done = torch.futures.Future()
        done.set_result(sent.to(x.dtype))
        return done

    ddp.register_comm_hook(collections.defaultdict(int), hook)
"""


def report_of(condition, action="sent.neg_()", **flags):
    Path("hook.py").write_text(HOOK.format(condition=condition, action=action))
    try:
        return gradrig.check("hook.py:register", cases=2, dtype="float32", fail_fast=True, **flags)
    except gradrig.CheckError as error:
        return error.report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "boundary"),
    [
        ("x.numel() > 150_000", "150,001 elements"),
        ("x.numel() * x.element_size() >= 600_000", "150,000 elements"),
        ("len(x.flatten().split(80_000)) > 1", "160,000 elements"),
        ("-(-ranks // 18) > 1", "19 ranks"),
        ("dist.get_rank() >= 33", "34 ranks"),
        ("state['step'] > 70_000", "70,001 steps"),
        ("state['step'] % 9000 == 0 and state['step']", "9,000 steps"),
    ],
)
def test_a_threshold_is_aimed_at_and_its_failure_replays(condition, boundary):
    report = report_of(condition)
    row = next(row for row in report["properties"] if "failure" in row)
    assert f"wrong with {boundary}" in row["failure"]["details"][-1]
    status, replayed, _ = command("replay", row["replay"], "--json")
    assert (status, replayed["same_failure"]) == (1, True)


@pytest.mark.slow
def test_a_step_is_known_as_one_whatever_ddp_does_and_however_it_is_counted():
    late = HOOK.format(condition="state['step'] > 3000", action="sent.neg_()")
    for count in ("bucket.is_last()", "1", "torch.tensor(1.0)"):
        Path("hook.py").write_text(late.replace("bucket.is_last()", count))
        with pytest.raises(gradrig.CheckError, match="wrong with 3,001 steps"):
            gradrig.check("hook.py:register", cases=60, only="direction,shapes", ranks=2)


@pytest.mark.slow
def test_one_step_of_a_period_with_a_wrong_scale_fails():
    report = report_of("state['step'] % 2000 == 0 and state['step']", "sent *= ranks")
    assert rows(report)["gain"]["failure"]["code"] == "gain/wrong-scale"


@pytest.mark.slow
@pytest.mark.parametrize("action", ["sent /= 2", "sent = -sent", "unused_helper(sent)"])
def test_each_way_to_write_a_result_is_seen(action):
    assert report_of("x.numel() > 2**30", action)["verdict"] == "inconclusive"


def test_right_code_behind_a_threshold_passes_and_widens_the_scope():
    report = report_of("x.numel() > 150_000", "sent = sent.float()")
    assert report["verdict"] == "pass"
    assert "150,001 elements" in report["scope"]["sizes"]
    assert report["never_ran"] == ['hook.py:14: print("sending")']


@pytest.mark.slow
def test_ranks_that_differ_only_behind_a_threshold_fail():
    Path("hook.py").write_text(
        HOOK.format(condition="False", action="pass").replace(
            "sent.to(x.dtype)", "sent.float() + (dist.get_rank() if x.numel() > 150_000 else 0)"
        )
    )
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check("hook.py:register", cases=1, only="agreement")
    assert rows(caught.value.report)["agreement"]["verdict"] == "fail"


@pytest.mark.slow
def test_results_behind_a_threshold_out_of_reach_are_a_doubt_unless_the_job_stays_below_it():
    report = report_of("ranks > 4096")
    assert report["verdict"] == "inconclusive"
    assert "hook.py:15: if ranks > 4096: needs 4,097 ranks" in report["note"]
    assert report_of("ranks > 4096", ranks=3)["verdict"] == "pass"
    assert report_of("ranks > 4096", "state['large'] = True")["verdict"] == "pass"


@pytest.mark.slow
def test_reading_a_comparison_changes_nothing():
    report = report_of("'other' in state and state['other'] < 5")
    assert report["verdict"] == "pass"
    assert "hook.py:16: sent.neg_()" in report["never_ran"]
