import torch
import triton
import triton.language as tl

ONE = torch.ones(1, device="cuda")


@triton.jit
def _quantise(values, codes, scale, size, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    scaled = tl.load(values + offsets, mask=offsets < size) / tl.load(scale)
    tl.store(codes + offsets, tl.floor(scaled + 0.5).to(tl.int8), mask=offsets < size)


def _codec(blocks):
    def compress(values):
        codes = torch.zeros(values.shape, dtype=torch.int8, device="cuda")
        scale = ONE * values.abs().max().clamp_min(1e-30) / 127
        _quantise[(blocks(values.numel(), 1024),)](values, codes, scale, values.numel(), 1024)
        return codes, scale

    return compress, lambda codes, scale: codes * scale


def right():
    return _codec(triton.cdiv)


def misses_the_last_block():
    return _codec(lambda size, block: size // block)
