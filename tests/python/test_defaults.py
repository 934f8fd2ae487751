"""Only what was checked is green, and more flags check no less."""

from pathlib import Path

import gradrig
import pytest
from conftest import command, failures, passes, target

pytestmark = pytest.mark.cpu


def verdict_of(name, expect=(), **flags):
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(target(name), expect, cases=2, **flags)
    return caught.value.report["verdict"]


def test_any_verdict_but_pass_raises_unless_strict_is_off():
    flags = {"only": "conservation", "junit": "out.xml"}
    assert verdict_of("stock:fp16", **flags) == "not-applicable"
    assert 'failures="1"' in Path("out.xml").read_text()
    with pytest.warns(UserWarning, match="not-applicable"):
        gradrig.check(target("stock:fp16"), cases=2, strict=False, **flags)
    assert 'failures="0"' in Path("out.xml").read_text()
    with pytest.raises(ValueError, match="--ranks"):
        gradrig.check(target("stock:fp16"), ranks=0, **flags)
    assert 'failures="1"' in Path("out.xml").read_text()


@pytest.mark.parametrize(
    ("expect", "flags"),
    [
        ((), {"only": "conservation,agreement"}),
        ("error-feedback", {"only": "agreement"}),
        ("lossless", {"only": "agreement,exactness", "skip": "exactness"}),
    ],
)
def test_what_is_claimed_or_named_must_be_checked(expect, flags):
    assert verdict_of("stock:fp16", expect, ranks=2, **flags) == "inconclusive"


@pytest.mark.parametrize("flags", [{"ranks": 4}, {"ranks": 1}, {"trace": "digits-cnn"}])
def test_a_sum_fails_on_the_users_own_job(flags):
    assert "gain" in failures("exchanges:sums", only="gain", cases=1, **flags)


@pytest.mark.slow
def test_a_hook_need_not_run_on_other_ranks_than_the_users():
    flags = {"only": "gain", "ranks": 4, "cases": 1}
    assert passes("exchanges:needs_four_ranks", **flags)
    row = failures("exchanges:needs_four_ranks_and_sums_the_nodes", **flags)["gain"]
    assert "4 times as large on 16 ranks as on 4" in row["failure"]["details"][0]


@pytest.mark.parametrize(
    ("kind", "name", "flag", "value"),
    [
        ("codec", "codecs_of_tensors:int8", "no_sync", 2),
        ("fsdp", "sharded:stock", "unused_at", "1/0"),
        ("reducer", "reducers:in_place", "bucket_cap_mb", 1),
        ("codec", "codecs_of_tensors:int8", "resume_at", 1),
        ("optimizer", "optimizers:outer_steps", "join_at", "1/0"),
        ("fsdp", "sharded:stock", "static_graph", True),
    ],
)
def test_a_flag_that_the_kind_would_ignore_is_refused(kind, name, flag, value):
    with pytest.raises(ValueError, match=f"--{flag.replace('_', '-')} would have no effect"):
        gradrig.check(target(name), kind=kind, **{flag: value})


def test_a_leak_fails_on_many_ranks():
    flags = {"only": "conservation", "ranks": 8, "cases": 1}
    assert failures("feedback:skips_overflows_and_leaks", "error-feedback", **flags)


@pytest.mark.slow
def test_a_hook_for_one_number_of_ranks_passes_only_with_the_gain_of_a_mean():
    assert passes(
        "exchanges:averages_only_18_ranks", only="gain", ranks=18, cases=1, dtype="float32"
    )
    flags = {"only": "gain,shapes", "ranks": 2}
    assert verdict_of("exchanges:sums_only_2_ranks", **flags) == "fail"
    assert verdict_of("exchanges:sums_the_signs_of_only_2_ranks", **flags) == "inconclusive"


def test_a_search_that_stops_early_says_so():
    status, report, _ = command("check", target("hooks:by_bucket"), "--expect=error-feedback")
    assert status == 1
    assert "the search stopped early" in report
