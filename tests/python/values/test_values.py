"""Wrong values fail with no flag, and the sound methods nearest to them pass."""

from pathlib import Path

import gradrig
import pytest
from conftest import command, failures, passes, rows, target

pytestmark = pytest.mark.cpu


def replays(row):
    status, report, _ = command("replay", row["replay"], "--json")
    return status == 1 and report["same_failure"]


@pytest.mark.parametrize(
    ("name", "kind", "code"),
    [
        ("values:tenfold", "hook", "gain/wrong-scale"),
        ("values:least_step_only_to_encode", "hook", "gain/scale-saturates"),
        ("values:decodes_with_the_first_ranks_step", "hook", "gain/scale-of-another-rank"),
        ("values:rounds_down_at_random", "hook", "symmetry/drift"),
        ("values:offsets_its_vectors", "hook", "symmetry/drift"),
        ("values:needs_a_positive_value", "hook", "symmetry/one-sided"),
        ("values:cubes_small_gradients", "hook", "scale/grows-too-fast"),
        ("values:loses_one_bit_of_each_byte", "hook", "direction/no-update"),
        ("values:flips_small_even_elements", "hook", "direction/wrong-sign"),
        ("values:silent_after_zeros", "hook", "direction/no-update"),
        ("values:drops_its_last_block", "hook", "direction/no-update"),
        (
            "values:puts_all_values_at_the_first_ranks_indices",
            "hook",
            "participation/rank-misplaced",
        ),
        ("values:overwrites_its_residual", "hook", "conservation/residual-lost"),
        ("values:sends_a_coarser_step", "hook", "conservation/residual-lost"),
        ("feedback:signs_that_ignore_the_residual", "hook", "starvation/residual-unused"),
        ("feedback:keeps_every_gradient", "hook", "memory/grows"),
        ("values:reseeds_torch", "hook", "generators/reseeded"),
        ("values:reseeds_random", "hook", "generators/reseeded"),
        ("values:keeps_its_step", "codec", "decoding/needs-the-sender"),
    ],
)
def test_a_wrong_subject_fails(name, kind, code):
    broken = code.split("/")[0]
    assert failures(name, kind=kind, only=broken, cases=1)[broken]["failure"]["code"] == code


@pytest.mark.parametrize(
    ("name", "kind", "judged"),
    [
        ("clipped", "hook", "gain"),
        ("truncates", "hook", "gain"),
        ("averages_over_time", "hook", "gain"),
        ("noisy", "hook", "direction,participation"),
        ("sends_the_lanes_in_turn", "hook", "direction"),
        ("keeps_a_window_and_statistics", "hook", "memory"),
        ("seeds_in_set_up", "hook", "generators"),
        ("keeps_only_the_shape", "codec", "decoding"),
    ],
)
def test_what_only_looks_like_it_passes(name, kind, judged):
    assert passes(f"values:{name}", kind=kind, only=judged, cases=1, dtype="float32", ranks=3)


@pytest.mark.parametrize(
    ("name", "decays"),
    [("decays", True), ("keeps_the_last_gradient", False), ("heavy_momentum", False)],
)
def test_other_state_is_not_held_to_error_feedback(name, decays):
    report = gradrig.check(target(f"values:{name}"), skip="direction,gain", strict=False, cases=2)
    assert rows(report)["conservation"]["verdict"] == "not-applicable"
    assert ("decays by a factor of 0.9" in str(report.get("remarks"))) == decays


def test_a_pass_says_what_it_covers():
    report = gradrig.check(target("values:clamped"), cases=1)
    assert report["scope"]["dtypes"] == ["bfloat16", "float16", "float64"]
    assert report["scope"]["ranks"] == ["16 ranks"]
    assert report["scope"]["not judged"] == ["sub-group"]
    assert report["profile"]["range"][0]["most"] <= 1
    flags = {"kind": "codec", "only": "direction", "cases": 1}
    scope = gradrig.check(target("codecs_of_tensors:float32_only"), **flags)["scope"]
    assert scope["not judged"] == ["bfloat16", "float16", "float64"]


@pytest.mark.slow
def test_a_long_warm_up_is_skipped_and_the_failure_replays():
    flags = {"only": "direction", "cases": 1, "dtype": "float32", "ranks": 2}
    assert replays(failures("values:late_negation", **flags)["direction"])
    report = gradrig.check(target("values:late_cast"), **flags)
    assert "moved on by 299,994 steps" in report["remarks"][0]


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("reducer", "clips_the_mean", "clips_by_the_first_ranks_norm"),
        ("optimizer", "adam_clips_the_whole", "adam_clips_each_shard"),
    ],
)
def test_single_device_tells_the_whole_norm_from_a_part(kind, right, wrong):
    flags = {"kind": kind, "only": "single-device", "cases": 1}
    assert passes(f"values:{right}", "single-device", **flags)
    assert failures(f"values:{wrong}", "single-device", **flags)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("reducer", "reducers:in_place"),
        ("optimizer", "optimizers:under_its_own_ddp"),
        ("fsdp", "sharded:stock"),
    ],
)
def test_gradients_are_accumulated_for_every_kind_with_a_model(kind, name):
    flags = {"only": "exactness", "no_sync": 2, "supports": "float32", "cases": 2}
    assert passes(name, "lossless", kind=kind, **flags)


@pytest.mark.slow
def test_a_reducer_that_loses_the_earlier_passes_fails():
    flags = {"kind": "reducer", "only": "exactness", "cases": 20}
    row = failures("values:keeps_only_the_last_pass", "lossless", **flags)["exactness"]
    assert "the event 'no-sync'" in row["counterexample"]["needs"]


LIBRARY = """
import os
import torch.distributed as dist
RANKS = int(os.environ["WORLD_SIZE"])
steps = 0

def hook(_, bucket):
    global steps
    steps += 1
    scale = 2 ** (steps % 3)
    work = dist.all_reduce(bucket.buffer() / RANKS * scale, async_op=True)
    return work.get_future().then(lambda done: done.value()[0] / scale)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    [
        "from team.library import hook\ndef register(ddp):\n",
        "def register(ddp):\n    from team.library import hook\n",
        "from wrapper import hook\ndef register(ddp):\n",
    ],
)
def test_each_rank_has_its_own_copy_of_an_imported_module(entry):
    Path("team").mkdir()
    Path("team/library.py").write_text(LIBRARY)
    Path("wrapper.py").write_text(
        "import team.library as library\ndef hook(_, bucket):\n    return library.hook(_, bucket)\n"
    )
    Path("entry.py").write_text(f"{entry}    ddp.register_comm_hook(None, hook)\n")
    flags = {"only": "exactness,agreement,determinism", "dtype": "float64", "pattern": "normal"}
    assert gradrig.check("entry.py:register", "lossless", cases=4, **flags)["verdict"] == "pass"


def test_each_rank_has_its_own_globals_of_an_installed_package(monkeypatch):
    Path("site-packages/framework").mkdir(parents=True)
    Path("site-packages/framework/__init__.py").write_text("import torch\n")
    Path("site-packages/framework/state.py").write_text(
        "_GROUP, _SEEN = None, []\n"
        "def reset():\n"
        "    global _SEEN\n"
        "    _SEEN = []\n"
        "def initialize(group):\n"
        "    global _GROUP\n"
        "    assert _GROUP is None and not _SEEN, 'the group is already initialized'\n"
        "    _SEEN.append(group)\n"
        "    _GROUP = group\n"
    )
    monkeypatch.syspath_prepend("site-packages")
    Path("entry.py").write_text(
        "from framework import state\n"
        "from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook\n"
        "def register(ddp):\n"
        "    state.initialize(ddp.process_group)\n"
        "    ddp.register_comm_hook(state._GROUP, allreduce_hook)\n"
    )
    with pytest.warns(UserWarning, match="nothing was compressed"):
        report = gradrig.check("entry.py:register", only="agreement", ranks=3, cases=3)
    assert report["verdict"] == "pass"
    assert "initialized" not in str(report.get("refusals"))


@pytest.mark.slow
def test_an_exception_in_one_region_is_never_a_pass():
    Path("model.csv").write_text("name,shape\nweight,8x8\n")
    flags = {"model": "model.csv", "cases": 1}
    assert "shapes" in failures("values:raises_on_many_ranks", **flags)
    with pytest.raises(gradrig.CheckError, match="with 16 ranks, the hook raised IndexError"):
        gradrig.check(target("values:raises_on_many_ranks"), only="direction", **flags)


@pytest.mark.slow
def test_the_sensitivity_holds_in_the_weakest_region():
    report = gradrig.check(target("values:int8"), cases=1)
    assert 2**-8 < report["sensitivity"] < 0.25
    assert failures("values:a_quarter_more_in_bfloat16", only="gain", cases=1)
    assert "sensitivity" not in gradrig.check(target("hooks:by_parameter"), cases=1)


@pytest.mark.slow
def test_an_overflow_that_lasts_fails_only_a_job_with_float16():
    flags = {"inf_at": "1/0", "cases": 1}
    assert "loss scaling" in gradrig.check(target("right:topk"), **flags)["not_for"]
    row = failures("right:topk", dtype="float16", **flags)["overflow"]
    assert row["failure"]["code"] == "overflow/no-recovery"
    assert replays(row)


def test_a_refusal_is_told_by_when_it_comes_and_not_by_its_words():
    report = gradrig.check(target("values:refuses_in_odd_words"), only="shapes", cases=8)
    assert any(each.endswith("that is for bfloat16") for each in report["refusals"])
    assert failures("values:only_supports_two_steps", only="shapes", cases=1)


@pytest.mark.slow
def test_a_failure_that_never_comes_back_is_inconclusive_and_is_saved():
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(target("values:fails_once"), only="shapes", cases=4, threads=1)
    assert caught.value.report["verdict"] == "inconclusive"
    assert Path(rows(caught.value.report)["shapes"]["replay"]).exists()
