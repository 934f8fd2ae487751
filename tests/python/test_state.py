"""What gradrig makes of the tensors that a hook keeps."""

import gradrig
import pytest
from conftest import failures, passes, rows, target

pytestmark = pytest.mark.cpu

FEEDBACK = {"expect": "error-feedback", "only": "conservation,starvation", "cases": 10}


@pytest.mark.parametrize("hook", ["ef21", "fixed_grid"])
def test_other_forms_of_feedback_pass(hook):
    assert passes(f"feedback:{hook}", **FEEDBACK)


@pytest.mark.parametrize("hook", ["momentum_correction", "nesterov_correction"])
def test_momentum_correction_conserves_and_is_too_slow_for_starvation(hook):
    with pytest.warns(UserWarning, match="starvation was claimed or named"):
        report = gradrig.check(target(f"feedback:{hook}"), strict=False, **FEEDBACK)
    assert rows(report)["conservation"]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("hook", "code", "detail"),
    [
        ("feedback:momentum_correction_that_leaks", "residual-lost", ""),
        ("feedback:keeps_only_its_message", "residual-lost", ""),
        ("feedback:never_uses_its_residual", "stalls", "['residual'] holds the rest"),
        ("feedback:residual_in_bfloat16", "residual-lost", ""),
        ("feedback:ef21_of_half_the_gradient", "wrong-estimate", ""),
        ("hooks:by_bucket", "residual-lost", "state[0] held the residual"),
    ],
)
def test_what_only_looks_like_them_fails(hook, code, detail):
    failure = failures(hook, **FEEDBACK)["conservation"]["failure"]
    assert failure["code"] == f"conservation/{code}"
    assert detail in "\n".join(failure.get("details", []))


@pytest.mark.parametrize(
    "hook", ["signs_that_ignore_the_residual", "grid_that_ignores_the_residual"]
)
def test_a_residual_that_is_kept_and_never_added_fails(hook):
    row = failures(f"feedback:{hook}", "error-feedback", only="starvation", cases=1)["starvation"]
    assert row["failure"]["code"] == "starvation/residual-unused"


@pytest.mark.slow
def test_a_residual_that_grows_gets_a_warning():
    def warnings(name):
        report = gradrig.check(target(name), cases=1, skip="gain,participation", dtype="float32")
        return " ".join(report["profile"]["warnings"])

    assert "residual of a rank keeps" in warnings("feedback:own_residuals_drift")
    assert "residual of a rank keeps" not in warnings("right:topk")


def test_state_that_changes_its_dtype_is_named():
    report = gradrig.check(target("feedback:widens_its_state"), only="dtype", cases=1)
    assert "['total'] was float32, and has become float64" in rows(report)["dtype"]["warning"]


def test_state_that_an_overflow_spoils_is_named():
    row = failures("feedback:fixed_grid", "overflow-safe", only="overflow", inf_at="0/0", cases=2)[
        "overflow"
    ]
    assert "residuals[p" in row["failure"]["details"][0]


@pytest.mark.parametrize(
    "hook", ["signs_of_a_momentum", "signs_of_an_average", "signs_of_nesterovs_momentum"]
)
@pytest.mark.slow
def test_a_momentum_is_followed_from_steps_that_lose_nothing(hook):
    assert passes(
        f"feedback:{hook}", "error-feedback", only="conservation", pattern="tied", cases=20
    )


@pytest.mark.slow
def test_a_leak_under_a_momentum_fails_on_the_same_gradients():
    flags = {"only": "conservation", "pattern": "tied", "cases": 20, "fail_fast": True, "ranks": 2}
    assert failures("feedback:signs_of_a_momentum_that_leak", "error-feedback", **flags)


def test_an_estimate_settles_at_the_mean_when_a_rank_has_joined():
    flags = {"only": "conservation", "join_at": "1/0", "ranks": 2, "cases": 2}
    assert passes("feedback:ef21", "error-feedback", **flags)
