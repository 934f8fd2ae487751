"""For --kind reducer."""

import torch
import torch.distributed as dist
from common import largest


def _mean(values):
    share = values / dist.get_world_size()
    dist.all_reduce(share)
    return share


def in_place(model):
    def reduce():
        for parameter in model.parameters():
            parameter.grad.copy_(_mean(parameter.grad))

    return reduce


def leaves_the_gradients_alone(model):
    return lambda: {name: _mean(each.grad) for name, each in model.named_parameters()}


def residual_in_grad(model, keep=1.0):
    def reduce(gradients):
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        sent = largest(flat, 0) if flat.numel() else flat
        for gradient, part in zip(gradients, sent.split([g.numel() for g in gradients]), strict=True):
            gradient.sub_(part.view_as(gradient)).mul_(keep)
        return _mean(sent)

    return reduce


def residual_that_leaks(model):
    return residual_in_grad(model, 0.5)


def skips_the_last(model):
    def reduce():
        for parameter in list(model.parameters())[:-1]:
            parameter.grad = _mean(parameter.grad)

    return reduce
