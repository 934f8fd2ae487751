"""Getting the library for a PyTorch that the package was not built with."""

import pytest
import torch
from gradrig._device import library
from gradrig._protocol import InputError, MachineError


@pytest.mark.parametrize(
    ("compiler", "message"), [("no-such-c++", "there is no no-such-c"), ("false", "cannot compile")]
)
def test_with_no_working_compiler_it_says_what_to_do(compiler, message, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(MachineError, match=rf"{message}.*g\+\+ 11.*--device cpu"):
        library.compiled_in(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_old_pytorch_is_told_of_the_cpu(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.7.1"))
    with pytest.raises(InputError, match=r"need PyTorch 2\.8 or later.*--device cpu"):
        library.library.__wrapped__()
