import gradrig
import pytest
from conftest import confirmed, failures, rows, target

JUDGED = "exactness,agreement,collectives,shapes"
LAWS = "direction,gain,scale,participation,symmetry,isolation,starvation"


@pytest.mark.parametrize(
    "hook",
    [
        "two_levels",
        "two_levels_by_mesh",
        "ring_in_batches",
        "ring_by_two_tags",
        "coalesced",
        "under_a_coalescing_manager",
        "by_functional_collectives",
    ],
)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_right_mean_passes(hook, device):
    flags = {"only": JUDGED, "cases": 4, "ranks": 4, "device": device}
    if (hook, device) == ("ring_by_two_tags", "cuda"):  # NCCL needs a batch, and has no tags.
        assert "collectives" in failures(f"groups:{hook}", **flags)
        return
    report = gradrig.check(target(f"groups:{hook}"), "lossless", **flags)
    assert rows(report)["exactness"]["verdict"] == "pass"


@pytest.mark.parametrize(
    "hook",
    [
        "two_levels_divided_by_the_nodes",
        "ring_that_loses_the_sign",
        "coalesced_sum",
        "functional_sum",
    ],
)
def test_a_wrong_mean_fails_as_it_does_on_gloo(hook):
    found = failures(f"groups:{hook}", "lossless", only="exactness", cases=4, ranks=4, device="cpu")
    assert confirmed(found["exactness"])


@pytest.mark.parametrize(
    ("hook", "message", "line"),
    [
        ("ring_that_sends_first", "deadlock", "in the pair 1 to 0"),
        ("creates_only_its_own_group", "the same groups", "dist.new_group([RANK])"),
    ],
)
def test_ranks_that_would_wait_for_ever_fail(hook, message, line):
    row = failures(f"groups:{hook}", only="collectives", cases=4, ranks=2)["collectives"]
    assert message in row["failure"]["message"]
    assert line in "\n".join(row["failure"]["details"])


def test_each_group_has_workers_of_its_own():
    flags = {"schedule": "overlapped", "bucket_cap_mb": 0, "model": "digits-cnn", "ranks": 2}
    hook = target("groups:second_group_in_callbacks")
    assert gradrig.check(hook, only="collectives", cases=4, **flags)["verdict"] == "pass"


def test_a_ring_of_one_rank_is_not_taken_to_compress():
    report = gradrig.check(target("groups:ring_in_batches"), only="shapes", cases=2, ranks=1)
    assert report["compressed"] == 0


def test_traffic_is_what_one_rank_sends():
    report = gradrig.check(target("groups:ring_in_batches"), skip=LAWS, cases=1, ranks=2)
    assert set(report["profile"]["fresh"]["bytes_over_dense"]) == {1}
