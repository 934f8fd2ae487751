import subprocess
import sys
import threading

import gradrig
import pytest
import torch
import torch.distributed as dist
from conftest import command, failures, target
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks


@pytest.mark.parametrize(
    ("hook", "broken", "message", "line"),
    [
        ("raises_in_a_callback", "shapes", "raised AttributeError", "no_such_method()"),
        ("returns_a_list", "shapes", "holds a list", "returns_a_list"),
        ("only_rank_zero_calls", "collectives", "", "wrong.py:"),
        ("never_waits", "collectives", "before a collective", "wrong.py:"),
        ("never_completes", "collectives", "never completed", "never_completes"),
        ("waits_for_nothing", "collectives", "nothing will complete", "Future().wait()"),
        ("blocks", "collectives", "blocks, or loops", "with lock, lock"),
        ("loops", "collectives", "blocks, or loops", "in loops"),
        ("loops_around_a_collective", "collectives", "around a collective", "dist.barrier()"),
    ],
)
def test_a_fault_names_the_users_line(hook, broken, message, line, monkeypatch):
    monkeypatch.setenv("GRADRIG_PATIENCE", "0.2" if hook in ("blocks", "loops") else "2")
    device = "cpu" if hook == "never_waits" else "cuda"  # On a GPU that is a race.
    failure = failures(f"wrong:{hook}", only=broken, cases=8, device=device)[broken]["failure"]
    assert message in failure["message"]
    assert line in "\n".join(failure["details"])


def test_the_report_of_a_hang_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setenv("GRADRIG_PATIENCE", "0.3")
    one, many = (failures("wrong:blocks_or_doubles", threads=count) for count in (1, 8))
    assert "blocks, or loops" in one["collectives"]["failure"]["message"]
    assert one == many


@pytest.mark.parametrize(("hook", "message"), [("segfaults", "signal 11"), ("exits", "status 0")])
def test_a_crash_is_a_failure_with_a_shrunk_case(hook, message):
    row = failures(f"wrong:{hook}", only="shapes", cases=8)["shapes"]
    assert message in row["failure"]["message"]
    assert (row["counterexample"]["ranks"], row["counterexample"]["elements"]) == (3, 1)


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (target("wrong:receives_from_anyone"), "recv with no src.*wrong.py"),
        (target("common:largest"), "must take one argument"),
        (target("wrong:registers_nothing"), "registers no hook"),
        (target("stock:fp61"), "no function 'fp61'; it has allreduce, fp16"),
        ("absent.py:register", "cannot load 'absent.py'"),
        ("register", "FILE.py:FUNCTION"),
    ],
)
def test_what_cannot_run_is_refused_by_name(hook, message):
    with pytest.raises(ValueError, match=message):
        gradrig.check(hook)


def test_the_command_keeps_stdout_for_its_json_and_has_the_programs_statuses(tmp_path):
    (tmp_path / "loud.py").write_text(
        "from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import *\n"
        "def register(ddp):\n"
        "    print('noise')\n"
        "    ddp.register_comm_hook(None, fp16_compress_hook)\n"
    )
    status, report, stderr = command(
        "check", "loud.py:register", "--cases", "2", "--model", "digits-cnn", "--json"
    )
    assert (status, report["verdict"]) == (0, "pass")
    assert "noise" in stderr
    status, report, _ = command("check", target("wrong:receives_from_anyone"), "--json")
    assert (status, report["verdict"]) == (2, "unsupported")
    status, _, stderr = command("check", "loud.py:register", "--expect", "losless")
    assert status == 2
    assert "did you mean lossless" in stderr


def test_a_function_can_be_checked_and_the_process_is_left_as_it_was():
    def state():
        threads = threading.active_count()
        return torch._C.Future.wait, torch.get_rng_state().tolist(), dist.is_initialized(), threads

    before = state()
    report = gradrig.check(
        lambda ddp: ddp.register_comm_hook(None, default_hooks.fp16_compress_hook), cases=8
    )
    assert report["verdict"] == "pass"
    assert state() == before


def test_a_crash_on_an_empty_parameter_is_named_so_even_after_an_overflow(tmp_path):
    (tmp_path / "model.csv").write_text("name,shape\nnone,0\nsome,4\n")
    flags = {"model": "model.csv", "bucket_cap_mb": 0, "inf_at": "0/0/some", "cases": 2}
    with pytest.warns(UserWarning, match="nothing was compressed"):
        report = gradrig.check(target("wrong:takes_each_maximum"), only="shapes", **flags)
    assert report["not_for"]["empty parameters"].startswith("the hook raised")


def test_a_pytorch_without_the_private_names_is_refused(monkeypatch):
    monkeypatch.delattr(torch.nn.parallel.DistributedDataParallel, "_remove_autograd_hooks")
    with pytest.raises(ValueError, match="lacks the private names _remove_autograd_hooks"):
        gradrig.check(target("stock:fp16"))


def test_more_ranks_than_the_machine_allows_are_no_failure_of_the_hook():
    check = f"{sys.executable} -m gradrig check {target('stock:fp16')} --ranks 64 --cases 1"
    limits = "ulimit -s 1000000 -v 40000000"  # Room for under 40 stacks.
    run = subprocess.run(["bash", "-c", f"{limits}; {check}"], capture_output=True, text=True)
    assert run.returncode == 3
    assert "use fewer ranks" in run.stderr


@pytest.mark.parametrize(
    ("hook", "expect", "broken"),
    [("one_parameter_a_bucket", (), "shapes"), ("no_feedback", "error-feedback", "conservation")],
)
def test_a_case_of_one_iteration_gets_no_hint_about_the_rebuild(hook, expect, broken):
    row = failures(f"wrong:{hook}", expect, only=broken, cases=1, bucket_cap_mb=0)[broken]
    assert row["counterexample"]["iterations"] == 1
    assert "rebuil" not in row["failure"]["hint"]


def test_confirm_needs_the_same_failure_and_not_just_the_same_property():
    row = failures("wrong:raises_in_a_callback", only="shapes", cases=1)["shapes"]
    other = target("wrong:returns_a_list")
    status, report, _ = command("confirm", row["replay"], "--hook", other, "--json")
    assert (status, report["same_failure"]) == (1, False)
