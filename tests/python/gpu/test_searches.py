"""`check`, `diff` and `replay` on virtual GPUs."""

import json
from pathlib import Path

import gradrig
import pytest
from conftest import command, failures, passes, rows, target

MEAN = {"expect": "lossless", "only": "exactness,collectives,shapes,streams,kernels", "cases": 4}
MEAN |= {"skip_event": "sub-group"}


@pytest.mark.parametrize(
    "hook",
    [
        "every_idiom",
        "moves_what_is_there_already",
        "only_in_a_callback",
        "by_a_gloo_group",
        "on_a_side_stream",
    ],
)
def test_right_code_for_cuda_passes(hook):
    report = gradrig.check(target(f"for_cuda:{hook}"), **MEAN)
    assert (report["device"], rows(report)["streams"]["verdict"]) == ("cuda", "pass")


@pytest.mark.parametrize(
    ("hook", "code"),
    [
        ("no_wait_before", "streams/stream-race"),
        ("no_wait_for_the_collective", "streams/collective-race"),
        ("no_wait_after", "streams/stream-race"),
        ("no_record_stream", "streams/reused-memory"),
        ("takes_the_value_at_once", "streams/collective-race"),
        ("starts_from_empty", "kernels/unwritten-read"),
        ("seeds_the_gpu", "generators/reseeded"),
    ],
)
def test_a_finding_fails_a_property(hook, code):
    name = code.partition("/")[0]
    assert failures(f"for_cuda:{hook}", only=name, cases=4)[name]["failure"]["code"] == code


@pytest.mark.slow
def test_a_race_is_shrunk_replayed_and_seen_by_diff():
    row = failures("for_cuda:no_wait_before", only="streams", cases=4)["streams"]
    assert (row["counterexample"]["ranks"], row["counterexample"]["iterations"]) == (1, 1)
    assert command("replay", row["replay"], "--json")[1]["same_failure"]
    assert "needs a GPU" in command("confirm", row["replay"])[2]
    status, text, _ = command("diff", target("for_cuda:no_wait_before"), "--against", "allreduce")
    assert (status, "neither waits for the other" in text) == (1, True)


@pytest.mark.parametrize(
    ("hook", "message", "line"),
    [
        ("reduces_a_copy", "NCCL takes only CUDA tensors", "--device cpu"),
        ("adds_a_cpu_tensor", "cuda:0 and cpu", "--device cpu"),
        ("all_on_gpu_zero", "this rank's is cuda:1, but its tensor is on cuda:0", "all_reduce"),
    ],
)
def test_a_tensor_on_the_wrong_device_fails(hook, message, line):
    failure = failures(f"for_cuda:{hook}", only="shapes", cases=4)["shapes"]["failure"]
    assert message in failure["message"]
    assert line in "\n".join(failure["details"])


def test_a_race_that_needs_a_large_tensor_is_found():
    found = failures("for_cuda:races_on_large_buckets", only="streams,direction", cases=1)
    assert list(found) == ["streams"]


def test_the_branch_for_a_gpu_is_the_one_that_is_judged():
    flags = MEAN | {"only": "exactness"}
    assert "exactness" in failures("for_cuda:negates_on_a_gpu", **flags)
    assert passes("for_cuda:negates_on_a_gpu", device="cpu", **flags)


def test_a_sum_in_no_fixed_order_is_a_warning():
    report = gradrig.check(target("for_cuda:decodes_in_no_fixed_order"), ranks=3, **MEAN)
    assert "index_add_ adds in no fixed order" in rows(report)["kernels"]["warning"]


def test_pytorchs_powersgd_frees_what_a_callback_reads():
    failure = failures("stock:powersgd", only="streams", cases=8)["streams"]["failure"]
    assert failure["code"] == "streams/reused-memory"
    assert "input_tensor_cp" in failure["details"][0]


@pytest.mark.parametrize(
    ("hook", "flags", "message"),
    [
        ("captures_a_graph", {}, r"cannot run torch\.cuda\.CUDAGraph, at .*for_cuda\.py"),
        ("only_in_a_callback", {"device": "cpu"}, "uses CUDA"),
        ("on_a_side_stream", {"device": "gpu"}, "must be cuda or cpu"),
        ("on_a_side_stream", {"device": "cuda", "schedule": "overlapped"}, "needs --device cpu"),
    ],
)
def test_what_cannot_run_is_no_failure(hook, flags, message):
    with pytest.raises(ValueError, match=message):
        gradrig.check(target(f"for_cuda:{hook}"), only="shapes", cases=1, **flags)


@pytest.mark.slow
def test_a_case_that_was_found_with_the_cpu_in_cudas_place_still_replays():
    """This hook names CUDA, and NCCL would refuse it before its result could be wrong."""
    row = failures("for_cuda:negates_on_a_gpu", **MEAN | {"only": "exactness"})["exactness"]
    saved = json.loads(Path(row["replay"]).read_text())
    del saved["device"]
    saved["hook"], saved["scenario"]["ranks"] = target("for_cuda:reduces_a_copy"), 2
    Path("old.json").write_text(json.dumps(saved))
    assert command("replay", "old.json", "--json")[1]["same_failure"]
    Path("damaged.json").write_text(json.dumps(saved | {"device": "tpu"}))
    assert "device is 'tpu'" in command("replay", "damaged.json")[2]


@pytest.mark.parametrize(
    ("codec", "broken"), [("right", None), ("misses_the_last_block", "direction")]
)
def test_triton_kernels_are_judged(codec, broken):
    flags = {"kind": "codec", "supports": "float32", "only": "direction", "cases": 1, "ranks": 1}
    if broken:
        assert broken in failures(f"with_triton:{codec}", **flags)
    else:
        assert passes(f"with_triton:{codec}", **flags)
