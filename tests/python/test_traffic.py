import gradrig
import pytest
from conftest import target

pytestmark = pytest.mark.cpu


def profile_of(name, **flags):
    return gradrig.check(target(name), cases=1, **flags)["profile"]


def shares(profile):
    return {each["ranks"]: each["bytes_over_uncompressed"] for each in profile["wire"]}


@pytest.mark.parametrize("hook", ["two_stages", "two_stages_with_splits"])
def test_an_all_to_all_and_an_all_gather_send_as_much_as_an_all_reduce(hook):
    profile = profile_of(f"exchanges:{hook}")
    assert profile["fresh"]["bytes_over_dense"][0] == pytest.approx(1.5, rel=0.01)
    assert shares(profile) == pytest.approx({2: 1, 4: 1, 8: 1, 16: 1}, rel=0.01)
    assert profile["break_even_ranks"] == 2


def test_an_all_gather_stops_paying():
    profile = profile_of("exchanges:gathers_bfloat16", ranks=8)
    assert shares(profile) == pytest.approx({2: 0.5, 4: 1, 8: 2, 16: 4})
    assert profile["break_even_ranks"] == 4
