"""Hooks with one fault each."""

import ctypes
import os
import threading
from pathlib import Path

import torch
import torch.distributed as dist
from common import done, keeping, largest, mean, registers, with_feedback

lock = threading.Lock()

leaks = with_feedback(largest, keep=0.99)
no_feedback = with_feedback(largest, keep=0)
leaking_threshold = with_feedback(lambda values, _: values * (values.abs() >= 0.5), keep=0.9)
never_clears = with_feedback(largest, clears=False)
nan_from_zeros = with_feedback(lambda values, _: values / values.norm() * values.norm())


@registers
def sum_not_mean(_, bucket):
    return mean(bucket.buffer() * dist.get_world_size())


@registers
def rounds_to_nearest(_, bucket):
    return mean(bucket.buffer().round())


@registers
def own_indices(_, bucket):
    values = bucket.buffer()
    indices = torch.randperm(values.numel(), device=values.device)[: values.numel() // 2]
    return mean(values[indices]).then(
        lambda sent: keeping(values, indices).index_copy_(0, indices, sent.value())
    )


@registers
def stays_half(_, bucket):
    return mean(bucket.buffer().half())


@registers
def half_sum_before_divide(_, bucket):
    work = dist.all_reduce(bucket.buffer().half(), async_op=True)
    return work.get_future().then(
        lambda total: bucket.buffer().copy_(total.value()[0]).div_(dist.get_world_size())
    )


@registers
def unequal_lengths(_, bucket):
    positive = bucket.buffer()[bucket.buffer() > 0]
    dist.all_gather([torch.empty_like(positive) for _ in range(dist.get_world_size())], positive)
    return mean(bucket.buffer())


@registers
def drops_nan(_, bucket):
    return mean(bucket.buffer().nan_to_num())


@registers
def raises_in_a_callback(_, bucket):
    return mean(bucket.buffer()).then(lambda total: total.value().no_such_method())


@registers
def only_rank_zero_calls(_, bucket):
    if dist.get_rank() == 0:
        dist.all_reduce(bucket.buffer())
    return done(bucket.buffer())


@registers
def never_completes(_, bucket):
    return torch.futures.Future()


@registers
def waits_for_nothing(_, bucket):
    return done(torch.futures.Future().wait())


@registers
def returns_a_list(_, bucket):
    return dist.all_reduce(bucket.buffer(), async_op=True).get_future()


@registers
def blocks(_, bucket):
    with lock, lock:
        return mean(bucket.buffer())


@registers
def blocks_or_doubles(_, bucket):
    if bucket.buffer().dtype == torch.bfloat16:
        with lock, lock:
            pass
    return mean(bucket.buffer() * (2 if dist.get_world_size() == 1 else 1))


@registers
def loops(_, bucket):
    while bucket.index() == 0:
        pass


@registers
def receives_from_anyone(_, bucket):
    dist.irecv(bucket.buffer())


@registers
def receives_from_any_other(_, bucket):
    if dist.get_world_size() > 1:
        dist.irecv(bucket.buffer())
    return done(bucket.buffer())


@registers
def loops_around_a_collective(_, bucket):
    while True:
        dist.barrier()


@registers
def never_waits(_, bucket):
    dist.all_reduce(bucket.buffer(), async_op=True)
    return done(bucket.buffer())


@registers
def sparse_sum_not_mean(_, bucket):
    values = bucket.buffer()
    return mean(
        values * (torch.rand(values.shape, device=values.device) < 0.1) * 10 * dist.get_world_size()
    )


def registers_nothing(ddp):
    pass


@registers
def zeros(_, bucket):
    return mean(bucket.buffer() * 0)


@registers
def minus_the_mean(_, bucket):
    return mean(-bucket.buffer())


@registers
def divides_twice(_, bucket):
    return mean(bucket.buffer() / dist.get_world_size())


@registers
def broadcasts(_, bucket):
    dist.broadcast(bucket.buffer(), 0)
    return done(bucket.buffer())


def _largest_values(values, _step):
    return keeping(values, values.topk(max(1, values.numel() // 4)).indices)


def _rounded_down(values, _step):
    return keeping(values, values.abs().topk(values.numel() // 4).indices)


def _at_the_front(values, _step):
    sent = largest(values, 0)
    return torch.cat([sent[sent != 0], sent[sent == 0]])


only_positive = with_feedback(lambda values, _: largest(values.clamp(min=0), 0))
no_abs = with_feedback(_largest_values, keep=0)
k_is_zero = with_feedback(_rounded_down)
loses_indices = with_feedback(_at_the_front, keep=0)
never_sends_the_tenth = with_feedback(
    lambda values, _: values * (torch.arange(values.numel(), device=values.device) != 9)
)
subtracts_the_residual = with_feedback(largest, keep=-1)
doubles_what_it_sent = with_feedback(largest, clears=-1)


def _quantiser(encode, decode=torch.mul, levels=127):
    def hook(_, bucket):
        step = bucket.buffer().abs().max() / levels + 1e-30
        return mean(decode(encode(bucket.buffer(), step), step))

    return registers(hook)


floors = _quantiser(lambda values, step: (values / step).floor())
top_level_wraps = _quantiser(lambda values, step: (values / step).round().char(), levels=128)
divides_by_the_step = _quantiser(torch.div, torch.div)
multiplies_by_the_step = _quantiser(torch.mul, levels=4)
fixed_point_wraps = _quantiser(lambda values, _: values.int().char(), lambda codes, _: codes * 1.0)


def _keyed(key, initial=0.0, dtype=None):
    """Top-k with error feedback. The residual is kept under `key(bucket, parameter, place)`."""

    def hook(residuals, bucket):
        for place, gradient in enumerate(bucket.gradients()):
            name = key(bucket, bucket.parameters()[place], place)
            kept = residuals.get(name)
            fits = kept is not None and kept.numel() == gradient.numel()
            owed = gradient.flatten() + (kept if fits else initial)
            sent = largest(owed, 0) if owed.numel() else owed
            residuals[name] = (owed - sent) * (owed.dtype != dtype)
            gradient.copy_(sent.view_as(gradient))
        return mean(bucket.buffer())

    return lambda ddp: ddp.register_comm_hook({}, hook)


keyed_by_place = _keyed(lambda bucket, _, place: (bucket.index(), place))
starts_at_one = _keyed(lambda _, parameter, _place: parameter, initial=1.0)
forgets_in_bfloat16 = _keyed(lambda _, parameter, _place: parameter, dtype=torch.bfloat16)


def _on_three_ranks(action):
    def hook(_, bucket):
        if dist.get_world_size() >= 3:
            action()
        return mean(bucket.buffer())

    return registers(hook)


segfaults = _on_three_ranks(lambda: ctypes.string_at(0))
exits = _on_three_ranks(lambda: os._exit(0))


def takes_each_maximum(ddp):
    def hook(steps, bucket):
        for gradient in bucket.gradients() if steps else []:
            gradient.max()
        steps.append(None)
        return mean(bucket.buffer())

    ddp.register_comm_hook([], hook)


@registers
def one_parameter_a_bucket(_, bucket):
    (gradient,) = bucket.gradients()
    return mean(gradient.flatten())


def negates_in_one_run(ddp):
    """Like a race, it does not show again."""
    marker = Path(f"negated-{dist.get_rank()}")
    is_wrong = next(ddp.parameters()).dtype == torch.bfloat16 and not marker.exists()
    if is_wrong:
        marker.touch()
    ddp.register_comm_hook(None, lambda _, bucket: mean(bucket.buffer() * (-1 if is_wrong else 1)))
