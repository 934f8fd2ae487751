import gradrig
import pytest
from conftest import command, confirmed, failures, passes, rows, target
from torch.distributed import fsdp

needs_fsdp2 = pytest.mark.skipif(
    not hasattr(getattr(fsdp, "FSDPModule", None), "set_custom_reduce_scatter"),
    reason="this PyTorch has no custom collectives in FSDP2",
)
VALUES = "agreement,collectives,shapes,dtype"


@pytest.mark.parametrize(
    ("kind", "name", "expect"),
    [
        ("codec", "codecs_of_tensors:int8", ()),
        ("codec", "codecs_of_tensors:topk_with_feedback", "error-feedback"),
        ("reducer", "reducers:residual_in_grad", "error-feedback"),
        ("reducer", "reducers:threshold_with_its_own_residual", "error-feedback"),
        ("optimizer", "optimizers:outer_steps", ()),
    ],
)
@pytest.mark.slow
def test_a_right_subject_passes(kind, name, expect):
    assert passes(name, expect, kind=kind, cases=12)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("reducer", "reducers:in_place"),
        ("reducer", "reducers:in_its_own_buffer"),
        ("reducer", "reducers:leaves_the_gradients_alone"),
        ("optimizer", "optimizers:under_its_own_ddp"),
        ("fsdp", "sharded:stock"),
        pytest.param("fsdp", "sharded:obeys_the_op", marks=needs_fsdp2),
        pytest.param("fsdp", "sharded:with_a_divide_factor", marks=needs_fsdp2),
        pytest.param("fsdp", "sharded:by_columns", marks=needs_fsdp2),
    ],
)
def test_a_plain_mean_is_seen_as_one(kind, name):
    flags = {"only": f"exactness,{VALUES}", "ranks": 3, "supports": "float32", "cases": 4}
    assert passes(name, "lossless", kind=kind, **flags)


@pytest.mark.parametrize(
    ("kind", "name", "expect", "broken"),
    [
        ("codec", "codecs_of_tensors:int8_that_wraps", (), "direction"),
        ("codec", "codecs_of_tensors:topk_that_leaks", "error-feedback", "conservation"),
        ("reducer", "reducers:residual_that_leaks", "error-feedback", "conservation"),
        ("reducer", "reducers:skips_the_last", (), "agreement"),
        ("optimizer", "optimizers:shares_only_one_parameter", (), "agreement"),
        ("optimizer", "optimizers:never_communicates", (), "agreement"),
        ("optimizer", "optimizers:forgets_its_momentum", (), "resume"),
        ("fsdp", "sharded:expects_fsdp_to_divide", "lossless", "exactness"),
        pytest.param("fsdp", "sharded:always_sums", "lossless", "exactness", marks=needs_fsdp2),
    ],
)
@pytest.mark.slow
def test_a_wrong_subject_fails_as_it_does_on_gloo(kind, name, expect, broken):
    row = failures(name, expect, kind=kind, only=broken, cases=24, fail_fast=True)[broken]
    assert confirmed(row)
    never_exchanged = "exchanged data in 0" in str(row["failure"])
    assert never_exchanged == name.endswith("never_communicates")


@pytest.mark.slow
def test_parameters_may_share_a_scale():
    flags = {"kind": "reducer", "only": "conservation,finite", "cases": 26, "ranks": 2}
    assert passes("reducers:two_stage_signs", "error-feedback", **flags)


def test_a_codec_must_give_the_shape_back():
    row = failures("codecs_of_tensors:transposes", kind="codec", only="shapes", cases=1)["shapes"]
    assert "returns a tensor of shape" in row["failure"]["message"]


def test_a_codecs_traffic_is_its_message():
    report = gradrig.check(target("codecs_of_tensors:int8"), kind="codec", cases=1)
    assert report["profile"]["fresh"]["bytes_over_dense"][0] == pytest.approx(0.25, abs=0.005)


def test_fsdps_own_cast_runs_without_a_gpu():
    assert passes("sharded:stock_bf16", kind="fsdp", only=VALUES, ranks=2, cases=2)


@pytest.mark.parametrize("name", ["averaged_now_and_then", "seldom"])
def test_local_steps_need_to_agree_only_at_their_syncs(name):
    flags = {"only": "agreement,direction", "supports": "float32", "ranks": 2, "cases": 2}
    assert passes(f"optimizers:{name}", kind="optimizer", **flags)


def test_a_sync_that_comes_seldom_is_judged_too():
    flags = {"only": "direction", "ranks": 2, "cases": 1}
    assert failures("optimizers:seldom_and_backwards", kind="optimizer", **flags)


def test_an_optimisers_own_checkpoint_is_used_and_an_inherited_one_is_looked_at():
    flags = {"kind": "optimizer", "only": "resume", "resume_at": 2, "ranks": 2, "cases": 2}
    for name in ("saves_its_momentum", "with_hooks_on_the_model", "sharded_state"):
        assert passes(f"optimizers:{name}", **flags)
    report = gradrig.check(target("optimizers:outer_steps"), **flags)
    assert "state_dict() leaves out optimizer.anchors" in report["remarks"]


@pytest.mark.parametrize(
    ("name", "reason"), [("float32_only", "torch.float32"), ("whole_blocks_only", "multiple of 8")]
)
def test_a_refusal_narrows_the_search_and_is_listed(name, reason):
    report = gradrig.check(target(f"codecs_of_tensors:{name}"), kind="codec", cases=8)
    assert report["verdict"] == "pass"
    assert rows(report)["direction"]["verdict"] == "pass"
    assert reason in report["refusals"][0]


def test_what_is_declared_as_supported_cannot_be_refused():
    flags = {"kind": "codec", "only": "shapes", "cases": 12}
    report = gradrig.check(target("codecs_of_tensors:float32_only"), supports="float32", **flags)
    assert (report["verdict"], report["refused"]) == ("pass", 0)
    assert failures("codecs_of_tensors:float32_only", supports="float32,float16", **flags)


def test_an_assert_on_sizes_in_the_first_step_is_listed_and_fails_what_is_said_to_be_supported():
    name, flags = "codecs_of_tensors:with_a_broken_invariant", {"kind": "codec", "only": "shapes"}
    refusals = gradrig.check(target(name), cases=4, **flags)["refusals"]
    assert "assert padded.numel() % 8 == 0" in refusals[0]
    assert failures(name, supports="float32", cases=4, **flags)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("codecs_of_tensors:returns_one_function", {"kind": "codec"}, r"\(compress, decompress\)"),
        ("codecs_of_tensors:int8", {}, "another --kind"),
        ("codecs_of_tensors:int8", {"kind": "kodek"}, "unknown kind 'kodek'"),
        ("codecs_of_tensors:int8", {"kind": "codec", "supports": "int8"}, "--supports has 'int8'"),
        ("reducers:in_place", {"kind": "optimizer"}, "must return an optimiser"),
        ("reducers:in_place", {"kind": "fsdp"}, "the model under FSDP"),
        ("optimizers:seldom", {"kind": "reducer"}, "must return a function"),
    ],
)
def test_a_function_of_another_kind_is_a_usage_error(name, flags, message):
    with pytest.raises(ValueError, match=message):
        gradrig.check(target(name), **flags)


def test_a_setup_that_always_fails_is_a_usage_error_with_its_lines(tmp_path):
    (tmp_path / "broken.py").write_text("def register(ddp):\n    ddp.no_such_method()\n")
    status, _, stderr = command("check", "broken.py:register")
    assert status == 2
    assert "broken.py:2, in register" in stderr
    assert not (tmp_path / "gradrig-failures").exists()


def test_a_resume_replaces_the_weights_that_the_function_draws():
    flags = {"kind": "optimizer", "only": "resume", "resume_at": 2, "ranks": 2, "cases": 2}
    assert passes("optimizers:draws_its_first_weights", **flags)


def test_a_variance_that_overflowed_earlier_is_no_failure():
    flags = {"only": "shapes,finite", "pattern": "huge", "zeros_at": 1, "cases": 12}
    report = gradrig.check(target("optimizers:adam"), kind="optimizer", strict=False, **flags)
    assert report["verdict"] != "fail"


def test_finite_weights_are_no_overflow_however_small_the_rate():
    flags = {"only": "finite", "dtype": "float16", "cases": 2}
    assert passes("optimizers:with_a_tiny_rate", kind="optimizer", **flags)
