"""Each kind of finding, with and without the call that mends it."""

import ctypes

import pytest
import torch
from device import codes, two_gpus
from torch.cuda import Event, Stream


@pytest.fixture
def gpu():
    with two_gpus() as installed:
        yield installed


def ones(*shape):
    return torch.ones(shape or 64, device="cuda")


def side_stream():
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    return side


def starts_early(mended):
    values, side = ones(), torch.cuda.Stream()
    if mended:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        values.mul_(2)
        values.add_(1)


def is_not_awaited(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        values.mul_(2)
    if mended:
        torch.cuda.current_stream().wait_event(side.record_event())
    return values.sum()


def overwrites_what_is_being_read(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        total = values.sum()
        if mended:
            total.item()
    values.zero_()


def records_the_event_too_soon(mended):
    values, side, event = ones(), side_stream(), torch.cuda.Event()
    with torch.cuda.stream(side):
        event.record()
        values.mul_(2)
        if mended:
            event.record()
    event.wait()
    values.add_(1)


def shares_a_column(mended):
    values, side = ones(8, 8), side_stream()
    with torch.cuda.stream(side):
        values[:, ::2].mul_(2)
    values[:, 1 if mended else 6].mul_(3)


def waits_for_the_wrong_gpu(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        values.mul_(2)
    torch.cuda.synchronize(0 if mended else 1)
    values.add_(1)


def frees_without_recording(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        doubled = values * 2
    if mended:
        values.record_stream(side)
    del values
    return doubled, ones()


def frees_and_waits_too_late(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        doubled = values * 2
    del values
    if mended:
        torch.cuda.current_stream().wait_stream(side)
    return doubled, ones()


def allocates_after_the_wait(mended):
    side = side_stream()
    ones().sum()
    target = torch.empty(64, device="cuda")
    if mended:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        target.zero_()


def reads_a_download_early(mended):
    downloaded = ones().to("cpu", non_blocking=True)
    if mended:
        torch.cuda.current_stream().synchronize()
    assert downloaded.numpy().sum() == 64


def overwrites_an_upload(mended):
    staged = torch.ones(64, pin_memory=True)
    uploaded = staged.cuda(non_blocking=True)
    assert staged.sum() == 64
    if mended:
        uploaded.sum().item()
    staged.zero_()


def reads_the_next_slice_early(mended):
    staging, values = torch.zeros(128, pin_memory=True), ones()
    staging[:64].copy_(values, non_blocking=True)
    first = torch.cuda.current_stream().record_event()
    staging[64:].copy_(values, non_blocking=True)
    first.synchronize()
    assert staging[:64].sum() == 64
    if mended:
        torch.cuda.synchronize()
    staging[64:].sum()


def masks_in_place_of_waiting(mended):
    values, side = ones(), side_stream()
    with torch.cuda.stream(side):
        values[values > 2] = 0
        if mended:
            values[values > 0].sum()  # Its size needs the host to wait.
    values.sum()


def takes_the_signs_of_a_copy_of_empty(mended):
    return (torch.zeros if mended else torch.empty)(64, device="cuda").half().sign()


def adds_to_empty(mended):
    residual = torch.empty(64, device="cuda")
    if mended:
        residual.zero_()
    residual.add_(ones())


def reads_the_unwritten_half(mended):
    buffer = torch.empty(128, device="cuda")
    buffer[:64] = ones()
    buffer.half()
    return buffer[0 if mended else 64 :][:64].sum()


def adds_three_to_one_element(mended):
    index = torch.tensor([0, 1, 0, 1 if mended else 0], device="cuda")
    ones().index_add_(0, index, ones(4))


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (starts_early, "stream-race"),
        (is_not_awaited, "stream-race"),
        (overwrites_what_is_being_read, "stream-race"),
        (records_the_event_too_soon, "stream-race"),
        (shares_a_column, "stream-race"),
        (waits_for_the_wrong_gpu, "stream-race"),
        (frees_without_recording, "reused-memory"),
        (frees_and_waits_too_late, "reused-memory"),
        (allocates_after_the_wait, "reused-memory"),
        (reads_a_download_early, "host-race"),
        (overwrites_an_upload, "host-race"),
        (reads_the_next_slice_early, "host-race"),
        (masks_in_place_of_waiting, "stream-race"),
        (takes_the_signs_of_a_copy_of_empty, "unwritten-read"),
        (adds_to_empty, "unwritten-read"),
        (reads_the_unwritten_half, "unwritten-read"),
        (adds_three_to_one_element, "unordered-sum"),
    ],
)
def test_one_mistake_is_one_finding(gpu, program, code):
    program(mended=True)
    assert codes(gpu) == []
    torch.cuda.synchronize()
    program(mended=False)
    assert codes(gpu) == [code]


def test_a_race_names_both_lines_both_streams_and_the_call(gpu):
    is_not_awaited(mended=False)
    first, second, advice = gpu.take_findings()[0].lines
    assert "aten::mul_ writes it on stream 1" in first
    assert first.endswith("in is_not_awaited: values.mul_(2)")
    assert "aten::sum reads it on the default stream" in second
    assert second.endswith("in is_not_awaited: return values.sum()")
    assert "make the default stream wait for stream 1" in advice


def test_reused_memory_names_the_line_that_made_the_tensor(gpu):
    side = torch.cuda.Stream()
    scales = torch.full((64,), 2.0, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        scales.sum()
    del scales
    ones(64)
    assert "scales = torch.full((64,)" in gpu.take_findings()[0].lines[1]


def test_what_is_partly_unwritten_is_nan(gpu):
    padded = torch.empty(65, device="cuda")
    padded[:64] = 1
    assert padded.max().isnan()
    assert torch.empty(4, pin_memory=True).isnan().all()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda: ones() + torch.ones(64), "cuda:0 and cpu"),
        (lambda: ones() + torch.ones(64, device="cuda:1"), "cuda:0 and cuda:1"),
        (lambda: torch.ones(1, device="cuda:2"), "invalid device ordinal"),
        (lambda: ones(2, 2).long() @ ones(2, 2).long(), "not implemented for 'Long'"),
        (lambda: ones().normal_(generator=torch.Generator()), "Expected a 'cuda' device type"),
        (lambda: ones().half().histc(), "not implemented for 'Half'"),
        (lambda: ones().long().histc(), "the virtual GPU cannot run aten::histc of Long"),
        (lambda: ones().to_sparse(), "the virtual GPU cannot run aten::_to_sparse"),
    ],
)
def test_it_refuses(gpu, program, message):
    with pytest.raises(RuntimeError, match=message):
        program()


def test_code_may_time_itself_with_classes_that_it_imported_earlier(gpu):
    start, end = Event(enable_timing=True), Event(enable_timing=True)
    start.record(Stream())
    end.record()
    assert start.elapsed_time(end) > torch.cuda.memory_stats()["allocated_bytes.all.peak"]


def test_scalars_and_indices_may_be_on_the_cpu(gpu):
    assert (ones() * torch.tensor(2.0))[torch.tensor([1, 2])].tolist() == [2, 2]


def test_the_gpus_generator_is_not_the_cpus(gpu):
    torch.cuda.manual_seed(1)
    first, state = torch.rand(4, device="cuda"), torch.get_rng_state()
    torch.default_generator.manual_seed(1)
    assert not torch.equal(torch.rand(4, device="cuda"), first)
    torch.set_rng_state(state)
    torch.cuda.manual_seed(1)
    assert torch.equal(torch.rand(4, device="cuda"), first)
    assert torch.equal(torch.get_rng_state(), state)


def test_pytorch_is_as_it_was_afterwards():
    def state():
        return torch.cuda.is_available(), torch.cuda.Stream, torch._C._get_accelerator()

    before = state()
    with two_gpus():
        kept = ones(), torch.cuda.current_stream().record_event()
        assert state() != before
    assert state() == before
    assert torch.UntypedStorage(3).resize_(4).nbytes() == 4
    del kept


class Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated_bytes():
    """Those in use, mapped or on the heap. Resident memory would move by whole huge pages."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    counts = mallinfo().counts
    return counts[4] + counts[7]


@pytest.mark.slow
def test_the_detectors_memory_does_not_grow_with_the_steps(gpu):
    def allocated_after(steps):
        for step in range(steps):
            side = side_stream()
            with torch.cuda.stream(side):
                part = values[step % 4096 :][: 1 + step % 97] * 2
            torch.cuda.current_stream().wait_stream(side)
            part.sum()
        return allocated_bytes()

    values = ones(5000)
    early = allocated_after(5000)
    # One record for each access would take over 10 MB.
    assert allocated_after(40_000) - early < 2**18
    assert codes(gpu) == []


def test_the_bytes_of_live_tensors_are_counted():
    with two_gpus():
        kept = torch.ones(1000, device="cuda")
        (kept + 1).sum()
        assert (torch.cuda.memory_allocated(), torch.cuda.memory_allocated(1)) == (4096, 0)
        assert torch.cuda.max_memory_allocated() == 2 * 4096 + 512
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.max_memory_allocated() == 4096
