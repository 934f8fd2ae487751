import pytest
from conftest import command, target


def diff(name, against, *flags):
    status, report, _ = command("diff", target(name), "--against", against, *flags, "--json")
    return status, report["verdict"], report


@pytest.mark.slow
def test_a_port_agrees_with_the_built_in_and_another_density_does_not():
    flags = ["--kind", "codec"]
    *outcome, report = diff("codecs_of_tensors:topk_with_feedback", "topk:density=0.25", *flags)
    assert outcome == [0, "pass"]
    assert report["sensitivity"] < 1e-4
    assert diff("codecs_of_tensors:topk_with_feedback", "topk:density=0.24", *flags)[0] == 1


def test_a_failure_in_the_first_result_is_not_called_nothing_compared():
    status, stdout, _ = command("diff", target("right:topk"), "--against", "allreduce")
    assert status == 1
    assert "failed before any result had agreed" in stdout


@pytest.mark.slow
def test_another_function_can_be_the_reference():
    assert diff("jobs:saved", target("right:topk"))[:2] == (0, "pass")
    status, _, report = diff("wrong:leaks", target("right:topk"))
    assert (status, report["properties"][-1]["failure"]["iteration"]) == (1, 1)


def test_a_choice_that_a_rounding_can_tip_is_compared_weakly():
    flags = ["--kind", "codec", "--model", "digits-cnn", "--pattern", "tied"]
    report = diff("codecs_of_tensors:topk_with_feedback", "topk:density=0.25", *flags)[2]
    assert report["verdict"] != "fail"
    assert report["compared_weakly"] > 0


@pytest.mark.parametrize(
    ("flags", "message"), [([], "needs --against"), (["--against", "qsgd"], "random numbers")]
)
def test_what_cannot_be_compared_is_a_usage_error(flags, message):
    status, _, stderr = command("diff", target("stock:fp16"), *flags)
    assert status == 2
    assert message in stderr
