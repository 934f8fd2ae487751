"""Sound codecs to mutate."""

import torch
from torch.nn.functional import pad


def min_max():
    def compress(x):
        values = x.double().flatten()
        low = torch.cat([values, values.new_zeros(1)]).amin()
        high = torch.cat([values, values.new_zeros(1)]).amax()
        step = ((high - low) / 255).clamp_min(1e-300)
        return ((values - low) / step).round().to(torch.uint8), low, step, x.dtype

    def decompress(codes, low, step, dtype):
        return (codes * step + low).to(dtype)

    return compress, decompress


def packed_int4():
    def compress(x):
        blocks = pad(x.double().flatten(), (0, -x.numel() % 32)).view(-1, 32)
        steps = (blocks.abs().amax(1, keepdim=True) / 7).clamp_min(1e-300)
        codes = ((blocks / steps).round() + 8).to(torch.uint8)
        return codes[:, ::2] << 4 | codes[:, 1::2], steps, x.numel(), x.dtype

    def decompress(packed, steps, size, dtype):
        codes = torch.stack([packed >> 4, packed & 15], 2).flatten(1)
        return ((codes.double() - 8) * steps).flatten()[:size].to(dtype)

    return compress, decompress


def sparse_with_memory():
    memory = {}

    def compress(x):
        owed = x.double().flatten() + memory.get("residual", 0)
        indices = owed.abs().topk((owed.numel() + 3) // 4).indices
        memory["residual"] = owed.index_fill(0, indices, 0)
        return owed[indices], indices, x.numel(), x.dtype

    def decompress(values, indices, size, dtype):
        dense = values.new_zeros(size)
        dense[indices] = values
        return dense.to(dtype)

    return compress, decompress


def ternary():
    def compress(x):
        values = x.double().flatten()
        scale = pad(values.abs(), (0, 1)).amax()
        is_sent = torch.rand(values.shape) * scale < values.abs()
        return (values.sign() * is_sent).to(torch.int8), scale, x.dtype

    def decompress(signs, scale, dtype):
        return (signs * scale).to(dtype)

    return compress, decompress
