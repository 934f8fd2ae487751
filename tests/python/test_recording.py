import json
import os
import subprocess
from pathlib import Path

import gradrig
import pytest
import torch
import torch.distributed as dist
from conftest import ROOT
from gradrig import _tensors
from safetensors.torch import load_file, save_file


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(12, 20), torch.nn.Tanh(), torch.nn.Linear(20, 3))


def backward(model, seed):
    model(
        torch.randn(5, 12, generator=torch.Generator().manual_seed(seed))
    ).square().sum().backward()


def job(rank, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    ddp = torch.nn.parallel.DistributedDataParallel(network())
    gradrig.record(ddp, f"{folder}/trace.safetensors", iterations=3)
    for step in range(4):
        ddp.zero_grad()
        with ddp.no_sync():
            backward(ddp, 100 + rank)
        backward(ddp, 2 * step + rank)
    dist.destroy_process_group()


def program(*words):
    output = subprocess.run(
        [ROOT / "build/bin/gradrig", *words, "--json"], capture_output=True, check=True
    )
    return json.loads(output.stdout)


def test_a_real_jobs_trace_holds_each_ranks_own_gradients_and_runs_under_diff(tmp_path):
    torch.multiprocessing.spawn(job, (str(tmp_path),), nprocs=2)
    trace = load_file("trace.safetensors")
    assert len(trace) == 3 * 2 * 4
    alone = network()
    backward(alone, 101)
    backward(alone, 5)
    torch.testing.assert_close(trace["2/1/0.weight"], alone[0].weight.grad)
    report = program("diff", "--trace", "trace.safetensors", "--hook", "powersgd")
    assert (report["verdict"], report["compared"]) == ("pass", 12)


def bytes_written():
    return int(Path("/proc/thread-self/io").read_text().split()[3])


@pytest.fixture
def _one_rank(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), world_size=1, rank=0)
    yield
    dist.destroy_process_group()


class Sum(torch.nn.Module):
    def __init__(self, tensors):
        super().__init__()
        self.terms = torch.nn.ParameterList(tensors)

    def forward(self, weight):
        return sum(each.sum() for each in self.terms) * weight


@pytest.mark.usefixtures("_one_rank")
def test_a_trace_is_whole_after_each_step_and_is_not_written_again_and_again():
    sizes = {torch.float16: 3, torch.float32: 50_000, torch.bfloat16: 20_000}
    model = Sum(torch.zeros(size, dtype=dtype) for dtype, size in sizes.items())
    ddp = torch.nn.parallel.DistributedDataParallel(model)
    before = bytes_written()
    with gradrig.record(ddp, "trace.safetensors", iterations=1000):
        for step in range(60):
            ddp.zero_grad()
            ddp(step).backward()
            trace = load_file("trace.safetensors")
            assert len(trace) == 3 * (step + 1)
            assert all((values == int(key.split("/")[0])).all() for key, values in trace.items())
    assert bytes_written() - before < 6 * Path("trace.safetensors").stat().st_size
    assert os.listdir() == ["trace.safetensors"]


@pytest.mark.slow
def test_a_tensor_past_4_gib_keeps_its_size(monkeypatch):
    monkeypatch.setattr(_tensors, "bytes", memoryview, raising=False)  # So that no page is touched.
    assert _tensors.values_of(torch.empty(2**30 + 1)).data.nbytes == 2**32 + 4


def test_a_layout_has_the_order_of_the_backward_pass():
    model = torch.nn.ParameterDict({"a,b": torch.ones(2, 3), "scale": torch.ones(())})
    model["frozen"] = torch.nn.Parameter(torch.ones(4), requires_grad=False)
    text = gradrig.layout(
        model, "layout.csv", backward=lambda: (model["scale"].exp() + model["a,b"]).sum().backward()
    )
    assert text.splitlines()[1:] == ['"a,b",2x3,float32,0', "scale,[],float32,1"]
    assert program("run", "--model", "layout.csv")["iterations"][1]["buckets"] == [["a,b", "scale"]]


def test_a_name_is_no_formula_and_comes_back_whole():
    model = torch.nn.ParameterDict({"=1+1": torch.ones(2), "'@a": torch.ones(2)})
    assert {row[:2] for row in gradrig.layout(model, "layout.csv").splitlines()[1:]} == {"''", "'="}
    assert set(program("run", "--model", "layout.csv")["iterations"][0]["buckets"][0]) == set(model)


def test_files_pass_both_ways_between_the_program_and_the_safetensors_library():
    dtypes = [torch.bfloat16, torch.float64, torch.float16, torch.float32]
    trace = {f"0/0/{dtype}": torch.arange(3).to(dtype) for dtype in dtypes}
    trace |= {
        "0/0/scalar": torch.tensor(2.5),
        "0/0/empty": torch.zeros(0, 4),
        "0/0/é/w": torch.eye(2),
    }
    save_file(trace, "in.safetensors")
    program("run", "--hook", "allreduce", "--trace", "in.safetensors", "--out", "out.safetensors")
    torch.testing.assert_close(load_file("out.safetensors"), trace, rtol=0, atol=0)


def test_a_replaced_file_keeps_its_mode(tmp_path):
    path = tmp_path / "model.csv"
    path.touch(0o600)
    gradrig.layout(torch.nn.Linear(2, 3), path)
    assert (path.stat().st_mode & 0o777, path.read_text().count("\n")) == (0o600, 3)
