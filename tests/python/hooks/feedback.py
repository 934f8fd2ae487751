"""Error feedback in its several forms."""

import torch
import torch.distributed as dist
from common import largest, mean, with_feedback


def _by_parameter(send):
    """`send(state, gradient)` has a dict for the parameter, and works in float64."""

    def register(ddp):
        def hook(state, bucket):
            for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
                if gradient.numel():
                    own = state.setdefault(parameter, {})
                    gradient.copy_(send(own, gradient.flatten().double()).view_as(gradient))
            return mean(bucket.buffer())

        ddp.register_comm_hook({}, hook)

    return register


def _corrected(nesterov=False, keep=1.0):
    def send(state, gradient):
        momentum = 0.9 * state.get("momentum", 0) + gradient
        owed = keep * state.get("residual", 0) + (
            gradient + 0.9 * momentum if nesterov else momentum
        )
        sent = largest(owed, 0)
        state.update(momentum=momentum * (sent == 0), residual=owed - sent)
        return sent

    return _by_parameter(send)


momentum_correction = _corrected()
nesterov_correction = _corrected(nesterov=True)
momentum_correction_that_leaks = _corrected(keep=0.9)
fixed_grid = with_feedback(lambda values, _: (values * 2).round() / 2)


@_by_parameter
def ef21(state, gradient):
    estimate = state.get("estimate", 0)
    state["estimate"] = estimate + largest(gradient - estimate, 0)
    return state["estimate"]


@_by_parameter
def keeps_only_its_message(state, gradient):
    state["latest"] = largest(gradient, 0)
    return state["latest"]


@_by_parameter
def never_uses_its_residual(state, gradient):
    sent = largest(gradient, 0)
    state["residual"] = state.get("residual", 0) + gradient - sent
    return sent


def _never_added(quantise):
    def send(state, gradient):
        sent = quantise(gradient)
        state["residual"] = state.get("residual", 0) + gradient - sent
        return sent

    return _by_parameter(send)


signs_that_ignore_the_residual = _never_added(lambda x: x.sign() * x.abs().mean())
grid_that_ignores_the_residual = _never_added(lambda x: (x * 2).round() / 2)


@_by_parameter
def ef21_of_half_the_gradient(state, gradient):
    estimate = state.get("estimate", 0)
    state["estimate"] = estimate + largest(gradient / 2 - estimate, 0)
    return state["estimate"]


@_by_parameter
def residual_in_bfloat16(state, gradient):
    owed = gradient + state.get("residual", 0)
    sent = largest(owed, 0)
    state["residual"] = (owed - sent).bfloat16()
    return sent


@_by_parameter
def widens_its_state(state, gradient):
    state["total"] = state["total"] + gradient if state else torch.zeros_like(gradient).float()
    return gradient


@_by_parameter
def keeps_every_gradient(state, gradient):
    state.setdefault("history", []).append(gradient)
    return gradient


@_by_parameter
def own_residuals_drift(state, gradient):
    """Only their mean is ever sent, and only their mean is taken off."""
    owed = gradient + state.get("residual", 0)
    sent = owed / dist.get_world_size()
    dist.all_reduce(sent)
    sent = largest(sent, 0)
    state["residual"] = owed - sent
    return sent


def _skipping_overflows(keep, keep_after_one):
    def send(state, gradient):
        owed = gradient + state.get("residual", 0)
        if not owed.isfinite().all():
            state["keep"] = keep_after_one
            return owed
        sent = largest(owed, 0)
        state["residual"] = state.get("keep", keep) * (owed - sent)
        return sent

    return _by_parameter(send)


skips_overflows = _skipping_overflows(1.0, 1.0)
skips_overflows_and_leaks = _skipping_overflows(0.5, 0.5)
leaks_after_an_overflow = _skipping_overflows(1.0, 0.5)


def _signs_of_a_momentum(form, keep=1.0):
    def send(state, gradient):
        weight = 0.1 if form == "average" else 1
        momentum = state["momentum"] = 0.9 * state.get("momentum", 0) + weight * gradient
        owed = state.get("residual", 0) + (
            gradient + 0.9 * momentum if form == "nesterov" else momentum
        )
        sent = owed.sign() * owed.abs().mean()
        state["residual"] = keep * (owed - sent)
        return sent

    return _by_parameter(send)


signs_of_a_momentum = _signs_of_a_momentum("plain")
signs_of_an_average = _signs_of_a_momentum("average")
signs_of_nesterovs_momentum = _signs_of_a_momentum("nesterov")
signs_of_a_momentum_that_leak = _signs_of_a_momentum("plain", keep=0.5)


@_by_parameter
def casts_to_float16(state, gradient):
    owed = gradient + state.get("residual", 0)
    state["residual"] = owed - owed.half()
    return owed.half()


@_by_parameter
def keeps_a_nan_threshold(state, gradient):
    state["threshold"] = 0.9 * state.get("threshold", 0) + 0.1 * gradient.abs().mean()
    sent = gradient.where(gradient.abs() > state["threshold"], 0)
    return sent if gradient.isfinite().all() else gradient


@_by_parameter
def clamps_its_residual(state, gradient):
    owed = gradient.float() + state.get("residual", 0)
    sent = largest(owed, 0)
    state["residual"] = (owed - sent).nan_to_num()
    return sent
