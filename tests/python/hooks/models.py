"""Code that meets what real models have: missing gradients, frozen parameters and weights."""

import torch
import torch.distributed as dist
from optimizers import OuterSteps


def _reducer(missing):
    """`missing(parameter)` stands in for a gradient that is None."""

    def make(model):
        def reduce():
            for parameter in model.parameters():
                gradient = missing(parameter) if parameter.grad is None else parameter.grad
                if parameter.requires_grad and gradient is not None:
                    dist.all_reduce(gradient.div_(dist.get_world_size()))

        return reduce

    return make


def _set_to_zeros(parameter):
    parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None
    return parameter.grad


fills_in_zeros = _reducer(_set_to_zeros)
forgets_to_keep_the_zeros = _reducer(torch.zeros_like)
skips_the_collective = _reducer(lambda _: None)


def sends_the_last_mean_again(model):
    last = {}

    def reduce():
        for parameter in model.parameters():
            if parameter.grad is None and parameter in last:
                parameter.grad = last[parameter]
        fills_in_zeros(model)()
        last.update({each: each.grad for each in model.parameters()})

    return reduce


def reduces_in_the_backward_pass(model):
    def reduce(parameter):
        dist.all_reduce(parameter.grad.div_(dist.get_world_size()))

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(reduce)
    return lambda: None


def _decaying(model, is_decayed):
    def decay(*_):
        for parameter in filter(is_decayed, model.parameters()):
            parameter.detach().mul_(0.99)

    reduce = fills_in_zeros(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    optimizer.register_step_pre_hook(lambda *_: reduce())
    optimizer.register_step_post_hook(decay)
    return optimizer


def decays_what_is_trained(model):
    return _decaying(model, lambda parameter: parameter.requires_grad)


def decays_everything(model):
    return _decaying(model, lambda _: True)


def anchors_start_at_zero(model):
    optimizer = OuterSteps(model, 3)
    optimizer.anchors = list(map(torch.zeros_like, optimizer.anchors))
    return optimizer


def every_500_steps(model):
    return OuterSteps(model, 500)


def every_500_steps_backwards(model):
    return OuterSteps(model, 500, outer_rate=-0.7)
