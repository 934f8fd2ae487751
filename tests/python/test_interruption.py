import json
import signal
import subprocess
import sys
import time
from pathlib import Path


def test_ctrl_c_reports_what_the_search_had_found():
    # The hook's file says when the search is under way.
    Path("hook.py").write_text(
        "from pathlib import Path\n"
        "from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook\n"
        "def register(ddp):\n"
        "    ddp.register_comm_hook(None, allreduce_hook)\n"
        "    with Path('started').open('a') as file:\n"
        "        file.write('.')\n"
    )
    words = ["check", "hook.py:register", "--cases", "1000000", "--json", "--report", "page.html"]
    search = subprocess.Popen(
        [sys.executable, "-m", "gradrig", *words],
        stdout=subprocess.PIPE,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while search.poll() is None and not (
        Path("started").exists() and Path("started").stat().st_size > 40
    ):
        time.sleep(0.1)
    search.send_signal(signal.SIGINT)
    report = json.loads(search.communicate()[0])
    assert (search.returncode, report["verdict"], report["interrupted"]) == (
        130,
        "inconclusive",
        True,
    )
    assert "the search was interrupted" in Path("page.html").read_text()
