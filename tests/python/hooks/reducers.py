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


def in_its_own_buffer(model):
    parameters = list(model.parameters())
    buffer = parameters[0].new_zeros(sum(each.numel() for each in parameters), dtype=torch.float32)
    for each, part in zip(parameters, buffer.split([p.numel() for p in parameters]), strict=True):
        each.grad = part.view_as(each)
    return lambda: dist.all_reduce(buffer.div_(dist.get_world_size()))


def leaves_the_gradients_alone(model):
    return lambda: {name: _mean(each.grad) for name, each in model.named_parameters()}


def residual_in_grad(model, keep=1.0):
    def reduce(gradients):
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        sent = largest(flat, 0) if flat.numel() else flat
        for gradient, part in zip(
            gradients, sent.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.sub_(part.view_as(gradient)).mul_(keep)
        return _mean(sent)

    return reduce


def residual_that_leaks(model):
    return residual_in_grad(model, 0.5)


def threshold_with_its_own_residual(model):
    """While it sends nothing, `.grad` looks just like a residual."""
    residuals = [torch.zeros_like(each) for each in model.parameters()]

    def reduce(gradients):
        owed = [kept.add_(each) for kept, each in zip(residuals, gradients, strict=True)]
        sent = [each * (each.abs() > 4) for each in owed]
        torch._foreach_sub_(residuals, sent)
        return list(map(_mean, sent))

    return reduce


def two_stage_signs(model):
    """All parameters share one scale, and each rank has a second residual for its own segment."""
    ranks, size = dist.get_world_size(), sum(each.numel() for each in model.parameters())
    segment, device = -(-size // ranks), next(model.parameters()).device
    first, second = (
        torch.zeros(n, dtype=torch.float64, device=device) for n in (segment * ranks, segment)
    )

    def signs(owed):
        sent = torch.where(owed < 0, -1, 1) * owed.abs().mean()
        owed -= sent
        return sent

    def reduce(gradients):
        first[:size] += torch.cat([gradient.flatten() for gradient in gradients])
        received, whole = torch.empty_like(first), torch.empty_like(first)
        dist.all_to_all_single(received, signs(first))
        dist.all_gather_into_tensor(
            whole, signs(second.add_(received.view(ranks, segment).mean(0)))
        )
        parts = whole[:size].split([gradient.numel() for gradient in gradients])
        return [
            gradient.copy_(part.view_as(gradient))
            for gradient, part in zip(gradients, parts, strict=True)
        ]

    return reduce


def skips_the_last(model):
    def reduce():
        for parameter in list(model.parameters())[:-1]:
            parameter.grad = _mean(parameter.grad)

    return reduce
