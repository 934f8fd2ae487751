"""`sanitize` around whole commands, as a user starts it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, command

SANITIZE = [sys.executable, "-m", "gradrig", "sanitize"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
START = """\
import os, sys, time, torch, torch.distributed as dist
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
rank = dist.get_rank()
"""


def sanitized(*words):
    return command("sanitize", "--json", *words)


def script(text):
    Path("job.py").write_text(text)
    return "job.py"


def python(code):
    return ["--", sys.executable, "-c", code]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--", "no-such-command"], "cannot start no-such-command: No such file"),
        (["--", "./train.py"], "put python before a script"),
        ([], "needs a CUDA file, or a command after --"),
        (["--gpus", "3", "--nodes", "2", "--", "true"], "3 GPUs cannot be spread over 2 nodes"),
        (["--skip", "exit", "--", "true"], "--skip is 'exit', but must be one of streams"),
        (["--nodes", "2", "main.cu"], "with a CUDA file"),
    ],
)
def test_a_command_that_cannot_start_says_why(words, cause):
    status, _, errors = command("sanitize", *words)
    assert status == 2
    assert cause in errors


def test_a_command_that_uses_no_gpu_is_not_green():
    status, report, errors = sanitized("--junit", "out.xml", "--", "echo", "hello")
    assert (status, report["verdict"], errors) == (1, "inconclusive", "hello\n")
    assert "never used a GPU" in report["summary"]
    assert "<failure" in Path("out.xml").read_text()
    status, report, _ = sanitized("--", "sh", "-c", "exit 7")
    assert (status, report["verdict"], report["exit_status"]) == (1, "fail", 7)


def test_the_users_own_sitecustomize_and_environment_are_kept(monkeypatch):
    Path("sitecustomize.py").write_text("print('mine')")
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{Path.cwd()}")
    _, _, errors = command("sanitize", *python("import os; print(os.environ.get('RANK'))"))
    assert errors == "mine\nNone\n"


def test_what_the_device_lacks_is_not_the_users_failure():
    status, report, _ = sanitized(*python("import torch; torch.cuda.CUDAGraph()"))
    assert (status, report["verdict"]) == (2, "unsupported")
    assert "torch.cuda.CUDAGraph" in report["findings"][0]["message"]


SPAWN = """\
import ctypes, sys, torch, torch.distributed as dist
def work(rank):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", "file://" + sys.argv[1], rank=rank, world_size=2)
    dist.barrier()
    if rank == 1:
        {}
    dist.barrier()
if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=torch.cuda.device_count())
"""


@pytest.mark.parametrize(
    ("death", "kind", "message"),
    [
        ("{}['absent']", "exception", "KeyError: 'absent'"),
        pytest.param("ctypes.string_at(0)", "crash", "Segmentation fault", marks=pytest.mark.slow),
    ],
)
def test_a_rank_that_dies_ends_the_job_with_its_traceback(death, kind, message, tmp_path):
    job = script(SPAWN.format(death))
    status, report, _ = sanitized("--", sys.executable, job, str(tmp_path / "store"))
    [finding] = report["findings"]
    assert (status, finding["kind"], finding["ranks"]) == (1, kind, [1])
    assert message in finding["message"]
    assert any(each["file"].endswith(job) and each["line"] == 7 for each in finding["places"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["--gpus", "4", "--nodes", "2", "--", *TORCHRUN, "--nproc-per-node", "4"],
        ["--", *TORCHRUN[:-1], "--nnodes=2", "--nproc-per-node=2", "--rdzv-backend=c10d"],
    ],
)
def test_ranks_seem_to_be_on_several_nodes(words):
    job = script(
        START + "import socket\n"
        "own = [os.environ[name] for name in ('LOCAL_RANK', 'LOCAL_WORLD_SIZE', 'GROUP_RANK')]\n"
        "assert own == [str(rank % 2), '2', str(rank // 2)] and torch.cuda.device_count() == 2\n"
        "dist.all_gather_object(hosts := [None] * 4, socket.gethostname())\n"
        "assert hosts[0] == hosts[1] != hosts[2] == hosts[3]\n"
    )
    endpoint = ["--rdzv-endpoint=first-node:0"] if "--nnodes=2" in words else []
    status, report, errors = sanitized(*words, *endpoint, job)
    assert (status, report["processes"]) == (0, 4), errors


def listening_addresses(processes):
    sockets = set()
    for each in (each for pid in processes for each in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(OSError):
            sockets.add(os.readlink(each))
    rows = [
        line.split()
        for table in ("tcp", "tcp6")
        for line in Path("/proc/net", table).read_text().splitlines()[1:]
    ]
    own = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    return {each.partition(":")[0] for each in own}


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_only_loopback_listens_and_an_interrupt_leaves_nothing_running(number):
    job = script(
        START + "dist.new_group(backend='gloo')\n"
        "print('ready', os.getpid(), os.getppid(), end=' ' * 9 + '\\n'); time.sleep(600)"
    )
    words = [*SANITIZE, "--", *TORCHRUN, "--nproc-per-node", "2", job]
    # A shell's background job inherits an ignored SIGINT.
    words = ["env", "--default-signal=INT", *words]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as run:
        processes = set()
        while len(processes) < 3:
            line = run.stderr.readline()
            assert line
            processes |= {int(each) for each in line.split() if "ready" in line and each.isdigit()}
        addresses = listening_addresses(processes)
        run.send_signal(number)
        assert run.wait() == 130
    assert addresses == {socket.inet_aton("127.0.0.1")[::-1].hex().upper()}
    assert not any(Path(f"/proc/{each}").exists() for each in processes)


@pytest.mark.slow
def test_a_deadlock_ends_a_job_that_would_go_on():
    job = script(START + "dist.all_reduce(torch.ones(4 + rank).cuda())\ntime.sleep(600)")
    status, report, _ = sanitized("--", *TORCHRUN, "--nproc-per-node", "2", job)
    assert (status, report["findings"][0]["kind"], report["exit_status"]) == (1, "mismatch", None)


@pytest.mark.slow
def test_a_baseline_has_the_same_seeds_and_no_hook():
    job = str(ROOT / "examples/train.py")
    status, report, _ = sanitized("--baseline", "--", *TORCHRUN, "--nproc-per-node", "2", job)
    [model] = report["models"]
    assert status == 0
    assert model["loss"][0] == model["baseline_loss"][0]
    assert model["loss"][-1] != model["baseline_loss"][-1]
    assert all(0 < error < 0.1 for _, error in model["gradient_error"])
    estimate = model["estimate"]
    assert 0.25 < estimate["bytes_sent"] / estimate["allreduce_bytes_sent"] < 0.26
