"""PyTorch extensions, built for the CUDA emulator."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import gradrig
import pytest
import torch
from conftest import command, rows
from device import codes, two_gpus

FOLDER = Path(__file__).with_name("extension")
MARKS = {
    match[2]: (match[1], f"codec.cu:{number}")
    for number, line in enumerate((FOLDER / "codec.cu").read_text().splitlines(), 1)
    if (match := re.search(r"  // ([a-z-]+): (\w+)$", line))
}

# The first build of PyTorch's headers takes a minute.
pytestmark = pytest.mark.slow


@pytest.fixture
def gpu():
    with two_gpus() as installed:
        yield installed


@pytest.fixture
def codec(gpu):
    return runpy.run_path(str(FOLDER / "hooks.py"))["codec"]


def failure_of(hook):
    with pytest.raises(gradrig.CheckError) as caught:
        gradrig.check(f"{FOLDER}/hooks.py:{hook}", cases=10)
    failed = {name for name, row in rows(caught.value.report).items() if "failure" in row}
    return failed, " ".join(str(caught.value).split())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_kernel_computes_on_the_current_stream(gpu, codec, dtype):
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.tensor([0, 127, -3.2, 60.6, 0], dtype=dtype, device="cuda")
        for quantised in (codec.quantised, torch.ops.gradrig_codec.quantised):
            assert quantised(values[1:4], "").tolist() == [127, -3, round(values[3].item())]
    assert codes(gpu) == []


@pytest.mark.parametrize("fault", ["overrun", "empty", "racing", "host"])
def test_a_finding_names_its_line(gpu, codec, fault):
    # The overrun stays inside the storage.
    codec.quantised(torch.ones(100, device="cuda")[:40], fault)
    [finding] = gpu.take_findings()
    assert finding.code == MARKS[fault][0]
    assert MARKS[fault][1] in finding.lines[0]


def test_what_is_unsupported_is_named_and_does_not_last(gpu, codec):
    values = torch.ones(4, device="cuda")
    with pytest.raises(NotImplementedError, match=f"cudaStreamBeginCapture.*{MARKS['graph'][1]}"):
        codec.quantised(values, "graph")
    assert codec.quantised(values, "").tolist() == [1] * 4


@pytest.mark.parametrize("waits", [True, False])
def test_its_own_streams_and_events_order_pytorchs_work(gpu, codec, waits):
    source, target = torch.ones(4, device="cuda"), torch.empty(4, device="cuda")
    assert codec.relay(source, target, waits) + 8 == codec.relay(source, target, True)
    assert target.tolist() == [1] * 4
    assert codes(gpu) == ([] if waits else ["stream-race"])


def test_a_right_hook_passes():
    assert gradrig.check(f"{FOLDER}/hooks.py:right", cases=30)["verdict"] == "pass"


def test_a_launch_that_forgets_the_current_stream_is_a_race():
    failed, text = failure_of("stream")
    assert failed == {"streams"}
    assert re.search(r"round_trip \w+ it on the default stream, at \S*codec.cu:\d+", text)
    assert "launch on at::cuda::getCurrentCUDAStream()" in text


def test_a_built_in_cannot_share_the_emulator_with_an_extension():
    against = f"--against={FOLDER}/hooks.py:right"
    status, _, error = command("diff", "fp16", "--backend=cuda-emulated", against)
    assert status == 2
    assert "--backend reference" in error


def test_a_finding_keeps_its_line_through_shrinking_and_replay():
    failed, text = failure_of("overrun")
    assert "kernels" in failed
    assert MARKS["overrun"][1] in text
    status, replayed, _ = command("replay", str(next(Path().glob("*/*kernels*.json"))))
    assert status == 1
    assert MARKS["overrun"][1] in replayed


def test_inline_sources_are_built_and_errors_shown(gpu):
    from torch.utils.cpp_extension import load_inline

    def build(body):
        kernel = f"__global__ void k(float* x) {{ {body}; }}"
        launcher = "void fill(torch::Tensor x) { k<<<1, 3>>>(x.data_ptr<float>()); }"
        declared = "void fill(torch::Tensor x);"
        return load_inline(
            "inline", declared, [kernel, launcher], functions="fill", build_directory=os.getcwd()
        )

    build("x[threadIdx.x] = threadIdx.x").fill(values := torch.empty(3, device="cuda"))
    assert values.tolist() == [0, 1, 2]
    # This is tried with all of PyTorch's headers too, which must add no error of their own.
    with pytest.raises(Exception, match=r"supported\n  \S*cuda.cu:\d+:.*tex1D"):
        build("*x = tex1D(0, 0)")


@pytest.mark.skipif(torch.__version__ < "2.14", reason="jobs need 2.14")
def test_pip_builds_one_for_the_emulator_alone():
    Path("ext").mkdir()
    Path("ext/setup.py").write_text(
        "from setuptools import setup\n"
        "from torch.utils.cpp_extension import BuildExtension, CUDAExtension\n"
        "setup(name='codec', cmdclass={'build_ext': BuildExtension},\n"
        "      ext_modules=[CUDAExtension('codec', ['codec.cu'])])\n"
    )
    Path("ext/codec.cu").write_bytes((FOLDER / "codec.cu").read_bytes())
    install = ("-m", "pip", "install", "--no-index", "--target", ".", "./ext")
    status, text, _ = command("sanitize", "--", sys.executable, *install)
    assert status == 0
    assert "pass: built codec for the emulator, and ran nothing on a GPU" in text
    # A build for a real GPU would else take it for its own.
    [left] = Path("ext/build").rglob("codec*.so")
    assert left.stat().st_mtime < Path("ext/codec.cu").stat().st_mtime

    use = "import torch, codec; codec.quantised(torch.ones(4, device='cuda'), 'racing')"
    status, text, _ = command("sanitize", "--", sys.executable, "-c", use)
    assert status == 1
    assert MARKS["racing"][1] in text
    alone = "import torch, codec; codec.relay(torch.ones(1), torch.ones(1), True)"
    done = subprocess.run([sys.executable, "-c", alone], capture_output=True, text=True)
    assert "install it again without gradrig" in done.stderr
