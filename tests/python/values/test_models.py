"""Every kind meets what real models have."""

import gradrig
import pytest
from conftest import command, failures, passes, target

pytestmark = pytest.mark.cpu

FLAGS = {"dtype": "float32", "ranks": 2, "cases": 18}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "broken"),
    [("skips_the_collective", "collectives"), ("forgets_to_keep_the_zeros", "agreement")],
)
def test_a_gradient_that_is_missing_on_one_rank_is_found_and_the_flag_is_named(name, broken):
    flags = {"kind": "reducer", "only": broken, **FLAGS}
    row = failures(f"models:{name}", **flags)[broken]
    assert row["failure"]["if_meant"] == "--skip-event unused"
    assert command("replay", row["replay"], "--json")[1]["same_failure"]
    assert passes(f"models:{name}", skip_event="unused", **flags)
    assert passes("models:fills_in_zeros", **flags)


@pytest.mark.slow
def test_code_that_raises_at_once_without_a_gradient_is_not_for_that_unless_asked():
    flags = {"kind": "reducer", "only": "shapes", **FLAGS}
    report = gradrig.check(target("reducers:in_place"), **flags)
    assert set(report["not_for"]) == {"frozen parameters", "unused parameters"}
    assert failures("reducers:in_place", frozen=1, **flags)
    assert failures("reducers:in_place", find_unused_parameters=True, **flags)


@pytest.mark.slow
def test_code_that_communicates_in_the_backward_pass_needs_every_gradient_as_ddp_does():
    name, flags = "models:reduces_in_the_backward_pass", {"kind": "reducer", "only": "collectives"}
    assert "unused parameters" in gradrig.check(target(name), **flags, **FLAGS)["not_for"]
    assert failures(name, find_unused_parameters=True, **flags, **FLAGS)


@pytest.mark.slow
def test_an_earlier_gradient_must_not_stand_in_for_a_missing_one():
    flags = {"kind": "reducer", "only": "isolation", "cases": 1}
    row = failures("models:sends_the_last_mean_again", **flags)["isolation"]
    assert row["failure"]["code"] == "isolation/stale"
    assert passes("models:fills_in_zeros", **flags)


@pytest.mark.slow
def test_a_frozen_parameter_must_stay_as_it_is():
    flags = {"kind": "optimizer", "only": "shapes", **FLAGS}
    assert "frozen" in failures("models:decays_everything", **flags)["shapes"]["failure"]["message"]
    assert passes("models:decays_what_is_trained", **flags | {"only": "shapes,direction"})


@pytest.mark.slow
def test_an_optimiser_keeps_the_weights_that_it_is_given():
    flags = {"kind": "optimizer", "only": "weights", "cases": 1}
    row = failures("models:anchors_start_at_zero", **flags)["weights"]
    assert command("replay", row["replay"], "--json")[1]["same_failure"]
    for name in ("outer_steps", "draws_its_first_weights"):
        assert passes(f"optimizers:{name}", **flags)
    assert passes("models:decays_what_is_trained", **flags)


@pytest.mark.slow
def test_a_long_period_is_waited_for():
    flags = {"kind": "optimizer", "only": "direction", "cases": 1, "ranks": 2}
    assert passes("models:every_500_steps", **flags)
    assert failures("models:every_500_steps_backwards", **flags)


@pytest.mark.slow
def test_gossip_is_told_the_flag_that_it_needs():
    flags = {"kind": "optimizer", "only": "agreement", "cases": 1}
    row = failures("optimizers:shares_only_one_parameter", **flags)["agreement"]
    assert row["failure"]["if_meant"] == "--skip agreement"
