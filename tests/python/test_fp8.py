import pytest
import torch
from conftest import ROOT


def casts():
    every = torch.arange(2**16).to(torch.int16)
    return b"".join(
        bytes(every.view(source).to(fp8).view(torch.uint8).tolist())
        for fp8 in (torch.float8_e4m3fn, torch.float8_e5m2)
        for source in (torch.float16, torch.bfloat16)
    )


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its cast to E4M3 does not saturate")
def test_the_table_of_the_cpp_test_has_pytorchs_codes():
    assert (ROOT / "tests/reference/fp8_casts.bin").read_bytes() == casts()
