"""PyTorch's own hooks, as they come."""

from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook


def allreduce(ddp):
    ddp.register_comm_hook(None, default_hooks.allreduce_hook)


def fp16(ddp):
    ddp.register_comm_hook(None, default_hooks.fp16_compress_hook)


def bf16(ddp):
    ddp.register_comm_hook(None, default_hooks.bf16_compress_hook)


def bf16_wrapper(ddp):
    ddp.register_comm_hook(None, default_hooks.bf16_compress_wrapper(default_hooks.allreduce_hook))


def powersgd(ddp):
    state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2)
    ddp.register_comm_hook(state, powerSGD_hook.powerSGD_hook)


def late_powersgd(ddp):
    ddp.register_comm_hook(powerSGD_hook.PowerSGDState(None), powerSGD_hook.powerSGD_hook)


def batched_powersgd(ddp):
    state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2)
    ddp.register_comm_hook(state, powerSGD_hook.batched_powerSGD_hook)
