"""Hooks whose values need no flag to be judged."""

import os
import random

import torch
import torch.distributed as dist
from common import done, largest, mean, registers, with_feedback


def _levels(values, most=127):
    """The codes and their step."""
    step = values.float().abs().max().clamp_min(1e-30) / most
    return (values / step).round(), step


def _each(change):
    """`change(gradient, state)` has a dict for the parameter."""

    def register(ddp):
        def hook(states, bucket):
            for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
                if gradient.numel():
                    gradient.copy_(change(gradient.float(), states.setdefault(parameter, {})))
            return mean(bucket.buffer())

        ddp.register_comm_hook({}, hook)

    return register


def _rounded(values):
    codes, step = _levels(values)
    return codes * step


int8 = _each(lambda gradient, _: _rounded(gradient))
tenfold = _each(lambda gradient, _: 10 * _rounded(gradient))
clipped = _each(lambda gradient, _: gradient / gradient.norm().clamp_min(1))
clamped = _each(lambda gradient, _: gradient.clamp(-1, 1))
noisy = _each(lambda gradient, _: gradient + 100 * torch.randn_like(gradient))
decays = with_feedback(largest, keep=0.9)


@_each
def truncates(gradient, _):
    step = _levels(gradient, 15)[1]
    return (gradient / step).trunc() * step


@_each
def averages_over_time(gradient, state):
    state["average"] = 0.9 * state.get("average", 0) + 0.1 * gradient
    return state["average"]


@_each
def least_step_only_to_encode(gradient, _):
    step = _levels(gradient)[1]
    return (gradient / step.clamp_min(1e-5)).round() * step


@registers
def decodes_with_the_first_ranks_step(_, bucket):
    codes, step = _levels(bucket.buffer())
    dist.broadcast(step, 0)
    return mean((codes * step).to(bucket.buffer().dtype))


@_each
def rounds_down_at_random(gradient, state):
    step = _levels(gradient, 7)[1]
    noise = torch.rand(gradient.shape, generator=state.setdefault("draws", torch.Generator()))
    noise = noise.to(gradient.device)
    return (gradient / step + noise - 0.5).floor() * step


@_each
def overwrites_its_residual(gradient, state):
    sent = largest(gradient.flatten(), 0).view_as(gradient)
    state["residual"] = gradient - sent
    return sent


@_each
def sends_a_coarser_step(gradient, state):
    owed = gradient + state.get("residual", 0)
    codes, step = _levels(owed)
    state["residual"] = owed - codes * step
    return codes * step.bfloat16()


@_each
def keeps_the_last_gradient(gradient, state):
    state["last"] = gradient.clone()
    return gradient.where(gradient.abs() == gradient.abs().max(), 0)


@_each
def keeps_a_window_and_statistics(gradient, state):
    state["window"] = [*state.get("window", [])[-40:], gradient.clone()]
    state.setdefault("norms", []).append(gradient.histc(64))
    return _rounded(gradient)


@registers
def puts_all_values_at_the_first_ranks_indices(_, bucket):
    values = bucket.buffer()
    own = values.abs().topk(-(-values.numel() // 100)).indices
    first = own.clone()
    dist.broadcast(first, 0)
    return mean(torch.zeros_like(values).index_copy_(0, first, values[own]))


@_each
def drops_its_last_block(gradient, _):
    if gradient.numel() > 2000:
        gradient.view(-1)[gradient.numel() // 8 * 8 :] = 0
    return gradient


reseeds_torch = _each(lambda gradient, _: (torch.manual_seed(3), gradient)[1])
reseeds_random = _each(lambda gradient, _: (random.seed(3), gradient)[1])


def seeds_in_set_up(ddp):
    torch.manual_seed(3)
    _each(
        lambda gradient, _: gradient * (torch.rand(gradient.shape, device=gradient.device) < 0.5)
    )(ddp)


@_each
def silent_after_zeros(gradient, state):
    state["alive"] = state.get("alive", True) and bool(gradient.any())
    return _rounded(gradient) * state["alive"]


def _after_a_long_warm_up(sign):
    def register(ddp):
        steps = 0

        def hook(state, bucket):
            nonlocal steps
            if steps < state["start"]:
                result = mean(bucket.buffer())
            else:
                wire = mean(sign * bucket.buffer().bfloat16()).wait()
                result = done(wire.to(bucket.buffer().dtype))
            steps += bucket.is_last()
            return result

        ddp.register_comm_hook({"start": 300_000}, hook)

    return register


late_cast = _after_a_long_warm_up(1)
late_negation = _after_a_long_warm_up(-1)


def keeps_its_step():
    kept = {}

    def compress(gradient):
        codes, kept["step"] = _levels(gradient)
        return codes.to(gradient.dtype)

    return compress, lambda codes: codes * kept["step"]


def keeps_only_the_shape():
    kept = {}

    def compress(gradient):
        kept["shape"] = gradient.shape
        return gradient.flatten().bfloat16(), gradient.dtype

    return compress, lambda values, dtype: values.view(kept["shape"]).to(dtype)


def _clipping(whole_norm):
    def make(model):
        def reduce():
            for parameter in model.parameters():
                shared = parameter.grad / dist.get_world_size()
                dist.all_reduce(shared)
                own = (parameter.grad if not whole_norm else shared).double().norm()
                dist.broadcast(own, 0)
                parameter.grad.copy_(shared / own.clamp_min(1))

        return reduce

    return make


clips_the_mean = _clipping(whole_norm=True)
clips_by_the_first_ranks_norm = _clipping(whole_norm=False)


def _adam_that_clips(each_alone):
    def make(model):
        def clip(*_):
            for parameter in model.parameters():
                parameter.grad.copy_(mean(parameter.grad).wait())
            alone = each_alone and dist.get_world_size() > 1
            for part in model.parameters() if alone else [model.parameters()]:
                torch.nn.utils.clip_grad_norm_(part, 1.0)

        optimizer = torch.optim.Adam(model.parameters())
        optimizer.register_step_pre_hook(clip)
        return optimizer

    return make


adam_clips_the_whole = _adam_that_clips(each_alone=False)
adam_clips_each_shard = _adam_that_clips(each_alone=True)


def keeps_only_the_last_pass(model):
    latest = {}
    for parameter in model.parameters():
        parameter.register_hook(lambda gradient, key=parameter: latest.update({key: gradient}))
    return lambda: [mean(latest[parameter]).wait() for parameter in model.parameters()]


raises_on_many_ranks = _each(lambda gradient, _: gradient * ([1] * 12)[dist.get_rank()])


@registers
def a_quarter_more_in_bfloat16(_, bucket):
    values = bucket.buffer()
    return mean(_rounded(values).to(values.dtype) * (1.25 if values.dtype == torch.bfloat16 else 1))


@registers
def refuses_in_odd_words(_, bucket):
    if bucket.buffer().dtype == torch.bfloat16:
        raise RuntimeError("internal: no kernel")
    return mean(bucket.buffer().half().to(bucket.buffer().dtype))


@_each
def only_supports_two_steps(gradient, state):
    state["steps"] = state.get("steps", 0) + 1
    assert state["steps"] <= 2, "only float32 matrices are supported"
    return _rounded(gradient)


@registers
def fails_once(_, bucket):
    if dist.get_world_size() > 16 and not os.path.exists("has-failed"):
        open("has-failed", "x").close()
        return None
    return mean(bucket.buffer())


def _lanes(gradient):
    return torch.arange(gradient.numel(), device=gradient.device).view(gradient.shape) % 8


offsets_its_vectors = _each(lambda gradient, _: _rounded(gradient) + (gradient.dim() == 1) / 4)
needs_a_positive_value = _each(lambda gradient, _: _rounded(gradient) * (gradient.max() > 0))
cubes_small_gradients = _each(lambda gradient, _: gradient * gradient.square().clamp(max=1))
loses_one_bit_of_each_byte = _each(lambda gradient, _: gradient.sign() * (_lanes(gradient) != 5))
flips_small_even_elements = _each(
    lambda gradient, _: gradient.where(
        (_lanes(gradient) % 2 == 1) | (gradient.abs() >= gradient.abs().max() / 2), -gradient
    )
)
sends_the_lanes_in_turn = with_feedback(lambda owed, step: owed * (_lanes(owed) == step % 8))


@_each
def heavy_momentum(gradient, state):
    state["momentum"] = 0.99 * state.get("momentum", 0) + gradient
    return state["momentum"]
