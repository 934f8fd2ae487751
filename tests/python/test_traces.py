"""Error feedback on recorded gradients, which may overflow."""

import gradrig
import pytest
import torch
from conftest import failures, passes
from safetensors.torch import save_file

pytestmark = pytest.mark.cpu

# The first case is on the trace.
ON_THE_TRACE = {"expect": "error-feedback", "only": "conservation", "cases": 1}


def trace(overflows=(), ranks=2, iterations=6, value=torch.inf):
    generator = torch.Generator().manual_seed(0)
    tensors = {
        f"{iteration}/{rank}/w": torch.randn(4, 4, generator=generator)
        for iteration in range(iterations)
        for rank in range(ranks)
    }
    for iteration in overflows:
        tensors[f"{iteration}/0/w"].fill_(value)
    save_file(tensors, "trace.safetensors")
    return "trace.safetensors"


@pytest.mark.slow
def test_the_built_in_trace_is_drained():
    assert passes("hooks:by_parameter", trace="digits-cnn", **ON_THE_TRACE)
    assert failures("wrong:leaks", trace="digits-cnn", **ON_THE_TRACE)


@pytest.mark.parametrize(
    "shape", [{"overflows": [0, 1]}, {"overflows": [2, 5]}, {"ranks": 8}, {"iterations": 1}]
)
def test_a_leak_is_told_from_feedback_on_any_trace(shape):
    assert passes("feedback:skips_overflows", trace=trace(**shape), **ON_THE_TRACE)
    assert failures("feedback:skips_overflows_and_leaks", trace=trace(**shape), **ON_THE_TRACE)


def test_a_leak_that_starts_with_an_overflow_is_found():
    row = failures("feedback:leaks_after_an_overflow", trace=trace([0]), **ON_THE_TRACE)
    assert "without the overflow" in row["conservation"]["failure"]["details"][-1]


def test_a_trace_that_only_overflows_shows_nothing():
    with pytest.raises(gradrig.CheckError) as caught:
        passes("feedback:skips_overflows", trace=trace([0, 1], iterations=2), **ON_THE_TRACE)
    assert caught.value.report["verdict"] == "inconclusive"


def test_a_hook_that_the_users_own_overflow_spoils_for_good_fails():
    flags = {"trace": trace([0]), "cases": 1}
    assert "overflow" in failures("feedback:fixed_grid", **flags)
    assert passes("feedback:skips_overflows", **flags)


@pytest.mark.parametrize(
    ("hook", "value", "code"),
    [
        ("casts_to_float16", 1e5, "no-recovery"),
        ("keeps_a_nan_threshold", torch.inf, "silent-after-overflow"),
        ("clamps_its_residual", torch.inf, "huge-after-overflow"),
    ],
)
def test_each_way_not_to_recover_fails(hook, value, code):
    flags = {"only": "overflow", "cases": 1, "trace": trace([1], value=value)}
    failure = failures(f"feedback:{hook}", **flags)["overflow"]["failure"]
    assert failure["code"] == f"overflow/{code}"
    assert "a tensor of" not in failure["hint"]
