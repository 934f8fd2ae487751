"""The mutants of Python subjects. Each is checked in a fork, which has PyTorch imported already."""

import multiprocessing
import os
import signal
from pathlib import Path

from judge import TIMEOUT_SECONDS, Outcome, outcome_of
from rules import ROOT, Mutant, mutants_of

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "torch._dynamo", "torch.distributed.fsdp", "gradrig"])


def python_mutants() -> list[Mutant]:
    """Each file is named after its `--kind`."""
    files = sorted(ROOT.glob("tests/mutants/subjects/*.py"))
    return [mutant for file in files for mutant in mutants_of(str(file.relative_to(ROOT)))]


def _check(source: bytes, mutant: Mutant, folder: Path, cases: int | None, parent) -> None:
    import gradrig

    os.setsid()
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    Path("subject.py").write_bytes(source)
    flags = {"kind": Path(mutant.file).stem, "fail_fast": True, "threads": 1, "cases": cases}
    flags["device"] = "cpu"  # The subjects are written for it.
    try:
        gradrig.check(f"subject.py:{mutant.function}", **flags)
        parent.send(Outcome("survived"))
    except gradrig.CheckError as error:
        parent.send(outcome_of(error.report))
    except ValueError as error:
        parent.send(Outcome("invalid", str(error).partition("\n")[0]))
    except RuntimeError as error:
        parent.send(Outcome("error", str(error).partition("\n")[0]))


def _trial(source: bytes, mutant: Mutant, folder: Path, cases: int | None) -> Outcome:
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_check, args=(source, mutant, folder, cases, theirs))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(TIMEOUT_SECONDS) else Outcome("timeout")
    except EOFError:
        return Outcome("error", "the check died")
    finally:
        if process.is_alive():
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


def python_trial(mutant: Mutant, folder: Path, thorough: bool) -> Outcome:
    return _trial(mutant.source, mutant, folder, None if thorough else 8)


def require_sound(mutant: Mutant, folder: Path) -> None:
    """A false alarm on the unchanged subject would kill all of its mutants."""
    outcome = _trial((ROOT / mutant.file).read_bytes(), mutant, folder, None)
    if outcome != Outcome("survived"):
        raise SystemExit(f"the unchanged {mutant.function} does not pass: {outcome}")
