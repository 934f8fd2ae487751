"""The machine and GPUs that this process appears to have. Its sockets stay on loopback."""

import functools
import os
import socket
from typing import Any

import torch

from gradrig._device.torch_cuda import MOST_DEVICES
from gradrig._job import messages

_LOOPBACK = "127.0.0.1"


def _number(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


@functools.cache
def gpus_of_node() -> int:
    if messages.GPUS not in os.environ:
        return min(_number("LOCAL_WORLD_SIZE", 2), MOST_DEVICES)
    return max(1, _number(messages.GPUS, 0) // _number("GROUP_WORLD_SIZE", 1))


def _visible() -> list[int]:
    """The visible GPUs. As in CUDA, the list ends at the first one that does not exist."""
    every = {str(each): each for each in range(gpus_of_node())}
    visible = []
    for name in os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(every)).split(","):
        if name.strip() not in every:
            break
        visible.append(every[name.strip()])
    return visible


def name_of_gpu(index: int) -> str:
    visible = _visible()
    physical = visible[index] if index < len(visible) else index
    return f"GPU {physical} of node {_number('GROUP_RANK', 0)}"


def show_gpus_and_node() -> None:
    cuda = vars(torch.cuda)
    cuda["device_count"] = lambda: len(_visible())
    cuda["is_available"] = lambda: bool(_visible())
    if _number(messages.NODES, 1) > 1 and "GROUP_RANK" in os.environ:
        # Use a loopback address as the host name, since a made-up name would not resolve.
        vars(socket)["gethostname"] = lambda: f"127.0.0.{_number('GROUP_RANK', 0) + 1}"


def keep_stores_on_loopback() -> None:
    """A TCPStore listens on every interface, unless it is handed a socket."""
    kind: Any = torch._C._distributed_c10d.TCPStore
    construct = kind.__init__

    def on_loopback(
        store: Any,
        host_name: str,
        port: int,
        world_size: int | None = None,
        is_master: bool = False,
        *others: Any,
        **options: Any,
    ) -> None:
        if is_master and options.get("master_listen_fd") is None:
            try:
                listener = socket.create_server((_LOOPBACK, port))
            except OSError:  # The store will share this process's server, or raise an error.
                pass
            else:
                port = listener.getsockname()[1]
                options["master_listen_fd"] = listener.detach()
        construct(store, _LOOPBACK, port, world_size, is_master, *others, **options)

    kind.__init__ = on_loopback


def run_all_nodes_here(launcher: Any) -> None:
    """Makes a top-level `torchrun --nnodes 2` start all ranks, and not wait for other nodes."""
    launch = launcher.launch_agent

    def launch_all(config: Any, *arguments: Any, **options: Any) -> Any:
        if config.min_nodes > 1 and os.getppid() == _number(messages.COORDINATOR, 0):
            os.environ[messages.NODES] = str(config.min_nodes)
            config.nproc_per_node *= config.min_nodes
            config.min_nodes = config.max_nodes = 1
            config.rdzv_configs |= {"is_host": True, "rank": 0}
        return launch(config, *arguments, **options)

    launcher.launch_agent = launch_all
