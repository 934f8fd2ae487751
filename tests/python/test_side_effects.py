import os
import time
from pathlib import Path

import gradrig
import pytest
from conftest import command

FEW = {"cases": 2, "only": "agreement,shapes", "ranks": 2}


def hook_file(at_import="", in_hook="pass"):
    Path("hook.py").write_text(
        "import ctypes, os, subprocess\n"
        "from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook\n"
        f"{at_import}\n"
        "def register(ddp):\n"
        "    def hook(state, bucket):\n"
        f"        {in_hook}\n"
        "        return allreduce_hook(state, bucket)\n"
        "    ddp.register_comm_hook(None, hook)\n"
    )
    return "hook.py:register"


def as_function(_name):
    names = {}
    exec(Path("hook.py").read_text(), names)
    return names["register"]


@pytest.mark.slow
def test_what_c_prints_stays_out_of_the_json():
    printf = "ctypes.CDLL(None).printf(b'from C\\n')"
    words = ["check", hook_file(printf, printf), "--cases", "2", "--only", "shapes", "--json"]
    status, report, stderr = command(*words)
    assert (status, report["verdict"]) == (0, "pass")
    assert "from C" in stderr


@pytest.mark.parametrize("in_file", [True, False])
def test_a_change_of_folder_moves_no_output(in_file, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    move = f"os.chdir({str(tmp_path / 'elsewhere')!r})"
    name = hook_file(move if in_file else "", move)
    gradrig.check(name if in_file else as_function(name), report="page.html", **FEW)
    assert Path.cwd() == tmp_path
    assert (tmp_path / "page.html").exists()


def test_a_hard_exit_in_this_process_is_no_pass():
    with pytest.raises(ValueError, match=r"cannot load .*SystemExit"):
        gradrig.check(hook_file("os._exit(0)"))
    with pytest.raises(gradrig.CheckError, match="SystemExit"):
        gradrig.check(as_function(hook_file(in_hook="os._exit(0)")), **FEW)


def test_torchruns_variables_are_put_back(monkeypatch):
    monkeypatch.setenv("RANK", "7")
    before = dict(os.environ)
    gradrig.check(as_function(hook_file(in_hook="assert int(os.environ['RANK']) < 2")), **FEW)
    assert dict(os.environ) == before


def test_ddps_own_warnings_stay_out_of_the_output(capfd):
    gradrig.check(hook_file(), find_unused_parameters=True, **FEW)
    assert capfd.readouterr().err == ""


def test_a_slow_import_is_waited_for(monkeypatch):
    monkeypatch.setenv("GRADRIG_PATIENCE", "0.3")
    Path("slow.py").write_text("import time\ntime.sleep(1.5)\n")
    assert gradrig.check(hook_file(in_hook="import slow"), **FEW)["verdict"] == "pass"


def test_a_wait_for_a_compiler_is_no_hang(monkeypatch):
    monkeypatch.setenv("GRADRIG_PATIENCE", "0.3")
    builds = "os.path.exists('built') or subprocess.run('sleep 1; touch built', shell=True)"
    assert gradrig.check(hook_file(in_hook=builds), **FEW)["verdict"] == "pass"


def test_a_module_that_can_run_only_once_is_shared():
    Path("once.py").write_text("import os\nstate = {}\nos.mkdir('once-only')\n")
    assert gradrig.check(hook_file("from once import state"), **FEW)["verdict"] == "pass"


def test_a_counter_that_another_module_assigns_is_each_ranks_own():
    Path("settings.py").write_text("step = 0\n")
    counts = "settings.step += bucket.is_last(); bucket.buffer().add_(settings.step)"
    name = hook_file("import settings", counts)
    assert gradrig.check(name, only="determinism", cases=2)["verdict"] == "pass"


def test_a_crash_leaves_nothing_running():
    start = "print(subprocess.Popen(['sleep', '600']).pid, file=open('pids', 'a'), flush=True)"
    with pytest.raises(gradrig.CheckError, match="signal"):
        gradrig.check(hook_file(in_hook=f"{start}; os.abort()"), **FEW)

    def runs(pid):
        try:
            return b"sleep" in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False

    pids = Path("pids").read_text().split()
    deadline = time.monotonic() + 30
    while any(map(runs, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert pids
    assert not any(map(runs, pids))


def test_a_search_of_only_refused_cases_says_why():
    with pytest.raises(ValueError, match="static graph under no_sync"):
        gradrig.check(hook_file(), static_graph=True, no_sync=1, cases=1)
