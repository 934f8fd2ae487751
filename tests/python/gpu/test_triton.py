"""Triton's kernels, as a GPU would run them."""

import pytest
import torch
from device import codes, two_gpus
from gradrig._protocol import UnsupportedError

triton = pytest.importorskip("triton")
tl = triton.language
libdevice = pytest.importorskip("triton.language.extra.libdevice")


@pytest.fixture
def gpu():
    with two_gpus() as installed:
        yield installed


@triton.jit
def convert(source, target, size, block: tl.constexpr, masks: tl.constexpr = True):
    at = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(source + at, mask=at < size, other=0.0).to(target.dtype.element_ty)
    tl.store(target + at, values, mask=at < size if masks else None)


def converted(source, dtype, masks=True):
    target = torch.empty(source.shape, dtype=dtype, device="cuda")
    convert[(triton.cdiv(len(source), 64),)](source, target, len(source), 64, masks)
    return target


def every_bfloat16():
    values = torch.arange(-(2**15), 2**15, device="cuda").short().view(torch.bfloat16)
    return values[~values.isnan()]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_cast_rounds_to_nearest_and_fp8_saturates(gpu, dtype):
    values = every_bfloat16().float()
    values = torch.cat([values, values * (1 + 2**-8), values * (1 + 2**-7)])
    limit = torch.inf if dtype == torch.bfloat16 else torch.finfo(dtype).max
    expected = values.clamp(-limit, limit).to(dtype).float()
    assert torch.equal(converted(converted(values, dtype), torch.float32), expected)


def test_bfloat16_adds_and_compares_as_numbers(gpu):
    @triton.jit
    def kernel(source, target):
        at = tl.program_id(0) * 2 + tl.arange(0, 2)
        x = tl.load(source + at)
        tl.store(target + at, tl.where(x < -x, x + x, x * 1.5))

    values = every_bfloat16()
    results = torch.empty_like(values)
    kernel[(len(values) // 2,)](values, results)
    assert torch.equal(results, torch.where(values < 0, values + values, values * 1.5))


def test_a_store_past_the_end_names_its_line_and_is_not_made(gpu):
    values = torch.arange(100.0, device="cuda")
    assert torch.equal(converted(values, torch.float32, masks=False), values)
    [finding] = gpu.take_findings()
    assert finding.message == "the Triton kernel convert stores to memory outside its tensor"
    assert "in convert: tl.store(target + at" in finding.lines[0]
    assert finding.lines[1] == "target has 400 bytes, and this uses those from 0 to 512"


@pytest.mark.parametrize("waits", [False, True])
def test_its_accesses_can_race(gpu, waits):
    values, side = torch.ones(100, device="cuda"), torch.cuda.Stream()
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        converted(values, torch.float16)
    assert codes(gpu) == ([] if waits else ["stream-race"])


def test_programs_that_branch_apart_store_once(gpu):
    @triton.jit
    def kernel(counts, total):
        own = tl.program_id(0)
        tl.store(counts + own, tl.load(counts + own) + 1)
        tl.atomic_add(total, 1)
        for _ in range(own % 3):
            tl.store(counts + own, tl.load(counts + own) * 2)
        if own == 4:
            tl.atomic_add(total, 100)

    counts, total = torch.zeros(6, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
    kernel[(6,)](counts, total)
    assert (counts.tolist(), total.item()) == ([1, 2, 4, 1, 2, 4], 106)


def test_blocks_are_reduced_scanned_and_reshaped_for_each_program(gpu):
    @triton.autotune([triton.Config({"rows": 4}), triton.Config({"rows": 2})], key=[])
    @triton.jit
    def kernel(source, target, peaks, rows: tl.constexpr):
        row = tl.program_id(0) * rows + tl.arange(0, rows)
        at = row[:, None] * 8 + tl.arange(0, 8)[None, :]
        x = tl.load(source + at)
        even, odd = tl.split(tl.reshape(x, (rows, 4, 2)))
        swapped = tl.reshape(tl.join(odd, even), (rows, 8))
        sums = tl.cumsum(x.T, 0).T + tl.sum(x, 1, keep_dims=True) + tl.max(x)
        tl.store(target + at, sums + libdevice.rint(swapped / 4))
        tl.store(peaks + row, tl.argmax(x, 1))

    x = torch.randperm(96, device="cuda").float().view(12, 8)
    results, peaks = torch.empty_like(x), torch.empty(12, dtype=torch.int32, device="cuda")
    kernel[lambda given: (12 // given["rows"],)](x, results, peaks)
    peak_of_block = x.view(3, 32).amax(1).repeat_interleave(4)[:, None]
    swapped = x.view(12, 4, 2).flip(2).view(12, 8)
    expected = x.cumsum(1) + x.sum(1, keepdim=True) + peak_of_block + (swapped / 4).round()
    assert torch.equal(results, expected)
    assert torch.equal(peaks, x.argmax(1).int())
    assert codes(gpu) == []


def test_python_means_what_tritons_compiler_takes_it_to(gpu):
    @triton.jit
    def twice(x):
        return 2 * x

    @triton.jit
    def kernel(source, target, factor):
        at = tl.arange(0, 4)
        x = tl.load(source + at)
        for step in range(1, 2):
            x = max(x, 1000.0) * factor + step.to(tl.float32)
        tl.store(target + at, twice(x), mask=at > 0 and not at > 2)

    results = torch.zeros(4, device="cuda")
    kernel[(1,)](torch.tensor([0, 0, 2000, 0], device="cuda").half(), results, 127.0)
    assert results.tolist() == [0, 254_002, 508_002, 0]


def test_an_atomic_reads_its_target(gpu):
    @triton.jit
    def kernel(peak):
        tl.atomic_max(peak, tl.program_id(0))

    kernel[(2,)](torch.empty(1, dtype=torch.int32, device="cuda"))
    assert codes(gpu) == ["unwritten-read"]


def test_what_it_lacks_is_named(gpu):
    @triton.jit
    def kernel(values):
        tl.store(values, libdevice.lgamma(tl.load(values)))

    with pytest.raises(UnsupportedError, match=r"libdevice\.lgamma"):
        kernel[(1,)](torch.ones(1, device="cuda"))
    with pytest.raises(RuntimeError, match="values is on the CPU"):
        kernel[(1,)](torch.ones(1))


@triton.jit
def add_where_positive(values, flags, step, sign: tl.constexpr):
    at = tl.program_id(0)
    tl.store(values + at, tl.load(values + at) + sign * step)
    for _ in range(tl.load(flags + at)):
        if tl.load(values + at) > 0:
            tl.store(values + at, tl.load(values + at) * 2)


def test_a_later_launch_follows_its_own_values_branches_and_constants(gpu):
    torch.manual_seed(0)
    for launch in range(40):
        size, sign = 1 + launch % 3, (1, -1)[launch % 2]
        dtype = (torch.float32, torch.int32)[launch // 2 % 2]
        values = torch.randint(-9, 9, (size,), device="cuda").to(dtype)
        flags = torch.randint(3, (size,), device="cuda")
        added = values + sign * (launch % 5)
        add_where_positive[(size,)](values, flags, launch % 5, sign)
        assert values.tolist() == torch.where(added > 0, added * 2**flags, added).tolist()


def test_a_later_launch_has_its_bounds_checked_at_the_kernels_line(gpu):
    converted(torch.ones(64, device="cuda"), torch.float64, masks=False)
    assert codes(gpu) == []
    converted(torch.ones(65, device="cuda"), torch.float64, masks=False)
    [finding] = gpu.take_findings()
    assert "in convert: tl.store(target + at" in finding.lines[0]
