"""Shows on a real GPU that each kind of finding of the virtual GPUs gives wrong values.

races.py lists the kinds. races.py KIND delays a stream, and exits with 0 if the program is then
wrong as it stands, and right with the call that gradrig advises.
"""

import sys
import tempfile
from collections.abc import Callable

import torch
import torch.distributed as dist

SIZE = 1 << 16
DELAY_CYCLES = 500_000_000


def settled(value: float) -> torch.Tensor:
    tensor = torch.full((SIZE,), value, device="cuda")
    torch.cuda.synchronize()
    return tensor


def delayed_stream() -> torch.cuda.Stream:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY_CYCLES)
    return stream


# Each returns what should be all ones.


def stream_race(mended: bool) -> torch.Tensor:
    values, side = settled(0.0), delayed_stream()
    with torch.cuda.stream(side):
        values.fill_(1)
    if mended:
        torch.cuda.current_stream().wait_stream(side)
    return values.clone()


def collective_race(mended: bool) -> torch.Tensor:
    own, gathered = settled(1.0), settled(0.0)
    with torch.cuda.stream(delayed_stream()):
        work = dist.all_gather_into_tensor(gathered, own, async_op=True)
    if mended and work is not None:
        work.wait()
    return gathered.clone()


def reused_memory(mended: bool) -> torch.Tensor:
    values, copy, side = settled(1.0), settled(0.0), delayed_stream()
    with torch.cuda.stream(side):
        copy.copy_(values)
    if mended:
        values.record_stream(side)
    del values
    # The allocator may have other blocks of this size to hand out first.
    others = [torch.zeros(SIZE, device="cuda") for _ in range(4)]
    torch.cuda.synchronize()
    return copy + others[0]


def host_race(mended: bool) -> torch.Tensor:
    values, on_host = settled(1.0), torch.zeros(SIZE, pin_memory=True)
    torch.cuda._sleep(DELAY_CYCLES)
    on_host.copy_(values, non_blocking=True)
    if mended:
        torch.cuda.current_stream().synchronize()
    return on_host.clone()


def unwritten_read(mended: bool) -> torch.Tensor:
    earlier = [settled(7.0) for _ in range(4)]
    del earlier
    residual = (torch.zeros if mended else torch.empty)(SIZE, device="cuda")
    return residual + 1


PROGRAMS: dict[str, Callable[[bool], torch.Tensor]] = {
    each.__name__.replace("_", "-"): each
    for each in (stream_race, collective_race, reused_memory, host_race, unwritten_read)
}


def is_right(kind: str, mended: bool) -> bool:
    result = PROGRAMS[kind](mended)
    torch.cuda.synchronize()
    return bool((result == 1).all())


def main(kind: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        dist.init_process_group("nccl", f"file://{folder}/store", world_size=1, rank=0)
        # The mended run comes first, since loading kernels and starting NCCL wait for the device.
        mended, unmended = is_right(kind, True), is_right(kind, False)
        dist.destroy_process_group()
    words = ("wrong", "right")
    print(f"{kind} on {torch.cuda.get_device_name()}: {words[unmended]}; mended, {words[mended]}")
    return 0 if mended and not unmended else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if sys.argv[1:] else print(*PROGRAMS, sep="\n"))
