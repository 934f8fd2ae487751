"""A user's own properties."""

import gradrig
import pytest
import torch
from conftest import ROOT, command, rows, target

pytestmark = pytest.mark.cpu

EXAMPLES = ROOT / "examples/properties.py"
ALLREDUCE = target("stock:allreduce")


def failure_of(check, hook=ALLREDUCE):
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(hook, properties=[check], only=check.__name__, cases=20)
    return rows(caught.value.report)[check.__name__]


def test_a_step_has_each_ranks_gradients_and_results():
    seen = []

    def is_the_mean(step):
        seen.append(step.iteration)
        assert step.gradients["fc1.bias"].shape == step.results["fc1.bias"].shape
        assert len(step.results["fc1.bias"]) == 3
        for name, gradients in step.gradients.items():
            torch.testing.assert_close(step.results[name][2], gradients.mean(0))

    report = gradrig.check(
        ALLREDUCE,
        properties=[is_the_mean],
        only="is_the_mean",
        model="digits-cnn",
        ranks=3,
        iterations=2,
        dtype="float32",
        pattern="normal",
        cases=2,
    )
    assert rows(report)["is_the_mean"]["verdict"] == "pass"
    assert set(seen) == {0, 1}


def test_a_bare_assert_is_shrunk():
    def few_ranks(step):
        assert all(len(each) < 3 for each in step.results.values())

    row = failure_of(few_ranks)
    assert "assert all(len(each) < 3" in row["failure"]["message"]
    assert (row["counterexample"]["ranks"], row["counterexample"]["parameters"]) == (3, 1)


@pytest.mark.parametrize("outcome", [False, torch.tensor(False)])
def test_a_property_that_returns_false_fails(outcome):
    def own(step):
        return outcome

    assert "own returned" in failure_of(own)["failure"]["message"]


@pytest.mark.parametrize("outcome", [(False, "why"), [False], iter([False]), torch.ones(2) > 0, 1])
def test_any_other_value_is_refused(outcome):
    with pytest.raises(ValueError, match="must return True, False or nothing"):
        gradrig.check(ALLREDUCE, properties=[lambda step: outcome], cases=2)


def test_pytests_own_failure_fails():
    def own(step):
        pytest.fail("no")

    assert failure_of(own)["failure"]["message"] == "no"


def test_python_without_asserts_is_refused(monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    status, _, error = command("check", ALLREDUCE, "--property", f"{EXAMPLES}:keeps_zeros")
    assert (status, "python -O" in error) == (2, True)


def test_small_gradients_are_checked_too():
    def never(step):
        return False

    with pytest.raises(gradrig.CheckError):
        gradrig.check(target("stock:fp16"), properties=[never], pattern="tiny", cases=1)


def test_each_run_has_its_own_copy_of_an_instance():
    class Counts:
        steps = 0

        def __call__(self, step):
            self.steps += 1
            return self.steps == step.iteration + 1

    report = gradrig.check(target("stock:fp16"), properties=[Counts(), Counts()], cases=4)
    assert [rows(report)[name]["verdict"] for name in ("Counts", "Counts_")] == ["pass"] * 2


def test_a_class_remembers_one_run():
    class Counts:
        steps = 0

        def __call__(self, step):
            assert self.steps == step.iteration, "another run's count"
            self.steps += 1
            assert self.steps < 3, "three steps"

    row = failure_of(Counts)
    assert (row["failure"]["message"], row["counterexample"]["iterations"]) == ("three steps", 3)


def test_a_mistake_in_a_property_is_not_blamed_on_the_hook():
    def typo(step):
        return step.result

    with pytest.raises(ValueError, match=r"the property typo raised AttributeError.*step\.result"):
        gradrig.check(ALLREDUCE, properties=[typo], cases=2)


@pytest.mark.slow
def test_the_printed_command_replays_a_failure():
    hook = target("hooks:by_parameter")
    own = ["--property", f"{EXAMPLES}:keeps_zeros", "--only", "keeps_zeros", "--cases", "60"]
    status, out, _ = command("check", hook, *own)
    assert status == 1
    replay = out.split(" gradrig ")[-1].splitlines()[0].split()
    status, report, _ = command(*replay, "--json")
    assert (status, report["same_failure"]) == (1, True)

    status, _, error = command(*replay[:2])
    assert status == 2
    assert "keeps_zeros" in error


def test_the_example_class_passes_a_hook_that_always_sends():
    report = gradrig.check(
        ALLREDUCE, properties=[f"{EXAMPLES}:NeverSilent"], pattern="normal", cases=10
    )
    assert rows(report)["NeverSilent"]["verdict"] == "pass"
