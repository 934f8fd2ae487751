"""Getting the library for a PyTorch that the package was not built with."""

import pytest
import torch
from gradrig._device import extension_builder, library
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


def test_an_extension_depends_on_a_header_that_only_pytorchs_macros_include(tmp_path):
    (tmp_path / "include").mkdir()
    files = {
        "codec.cu": '#if TORCH_VERSION_MAJOR >= 2\n#include "beside.h"\n#endif\n',
        "beside.h": "#ifdef CUDART_VERSION\n#  include <scale.h>\n#endif\n",
        "include/scale.h": '#include "../beside.h"\n',
        "unused.h": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = extension_builder._with_every_include(
        [tmp_path / "codec.cu"], ["-I", f"{tmp_path}/include"]
    )
    assert {path.name for path in found} == {"codec.cu", "beside.h", "scale.h"}
