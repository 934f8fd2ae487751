"""For --kind codec."""

import torch


def _int8(levels):
    def compress(values):
        scale = values.double().abs().max().clamp_min(1e-300) / levels if values.numel() else 1.0
        return (values / scale).round().nan_to_num(0).long().to(torch.int8), scale, values.dtype

    return compress, lambda codes, scale, dtype: (codes.double() * scale).to(dtype)


def int8():
    return _int8(127)


def int8_that_wraps():
    return _int8(128)


def topk_with_feedback(keep=1.0):
    residual = 0

    def compress(values):
        nonlocal residual
        owed = values.flatten() + keep * residual
        indices = owed.abs().topk(owed.numel() // 4 or min(1, owed.numel())).indices
        residual = owed.index_fill(0, indices, 0)
        return {"values": owed[indices], "indices": indices.int(), "shape": values.shape}

    def decompress(message):
        dense = message["values"].new_zeros(message["shape"].numel())
        return dense.index_copy(0, message["indices"].long(), message["values"])

    return compress, decompress


def topk_that_leaks():
    return topk_with_feedback(0.9)


def _guarded(guard):
    def compress(values):
        guard(values)
        return values.bfloat16(), values.dtype

    return compress, lambda message: message[0].to(message[1])


def float32_only():
    def guard(values):
        assert values.dtype == torch.float32

    return _guarded(guard)


def whole_blocks_only():
    def guard(values):
        if values.numel() % 8:
            raise ValueError("the size must be a multiple of 8")

    return _guarded(guard)


def with_a_broken_invariant():
    def guard(values):
        padded = torch.nn.functional.pad(values.flatten(), (0, values.numel() % 8))
        assert padded.numel() % 8 == 0

    return _guarded(guard)


def transposes():
    return (lambda values: values.movedim(0, -1) if values.dim() else values), torch.clone


def returns_one_function():
    return torch.clone
