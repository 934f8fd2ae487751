"""`run` and `train`, with Python code of each kind."""

import pytest
from conftest import HAS_GPUS, command, target

DEVICE = [] if HAS_GPUS else ["--device", "cpu"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("hook", "hooks:by_parameter"),
        pytest.param("codec", "codecs_of_tensors:int8", marks=pytest.mark.slow),
        pytest.param("reducer", "reducers:in_place", marks=pytest.mark.slow),
        pytest.param("optimizer", "optimizers:under_its_own_ddp", marks=pytest.mark.slow),
        pytest.param("fsdp", "sharded:stock_bf16", marks=pytest.mark.slow),
    ],
)
def test_each_kind_learns_the_digits(kind, name):
    flags = ["--kind", kind, "--ranks", "2", "--epochs", "2", "--json", *DEVICE]
    status, report, _ = command("train", target(name), *flags)
    assert status == 0
    assert report["compressed"]["accuracy"] > 0.85


@pytest.mark.slow
def test_run_counts_a_functions_bytes():
    flags = ["--bandwidth-gbps", "10", "--json", *DEVICE]
    status, report, _ = command("run", target("stock:fp16"), *flags)
    assert status == 0
    assert report["estimate"]["bytes_sent"] * 2 == report["estimate"]["allreduce_bytes_sent"]
