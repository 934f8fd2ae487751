"""Sound reducers to mutate."""

import torch
import torch.distributed as dist


def low_rank(model):
    generator = torch.Generator().manual_seed(3)
    residuals = {}

    def mean(share):
        dist.all_reduce(share)
        return share / dist.get_world_size()

    def reduce():
        for parameter in model.parameters():
            owed = parameter.grad.double() + residuals.get(parameter, 0)
            if owed.dim() < 2 or owed.numel() == 0:
                parameter.grad.copy_(mean(owed))
                continue
            matrix = owed.flatten(1)
            q = torch.randn(matrix.shape[1], 2, generator=generator).double()
            p = torch.linalg.qr(mean(matrix @ q)).Q
            result = (p @ mean(matrix.T @ p).T).view_as(owed)
            residuals[parameter] = owed - result
            parameter.grad.copy_(result)

    return reduce


def scatter_then_gather(model):
    def reduce(gradients):
        ranks = dist.get_world_size()
        flat = torch.cat([gradient.flatten().double() for gradient in gradients])
        padded = torch.cat([flat, flat.new_zeros(-len(flat) % ranks)])
        sent = (padded / ranks).to(torch.bfloat16)
        received = torch.zeros_like(sent)
        dist.all_to_all_single(received, sent)
        own = received.view(ranks, len(sent) // ranks).float().sum(0)
        dist.all_gather_into_tensor(sent, own.to(torch.bfloat16))
        offset = 0
        for gradient in gradients:
            gradient.copy_(sent[offset : offset + gradient.numel()].view_as(gradient))
            offset += gradient.numel()

    return reduce


def shared_scale(model):
    def reduce(gradients):
        ranks = dist.get_world_size()
        for gradient in gradients:
            values = gradient.double()
            peak = torch.cat([values.abs().flatten(), values.new_zeros(1)]).amax()
            dist.all_reduce(peak, dist.ReduceOp.MAX)
            step = (peak / 127).clamp_min(1e-300)
            codes = (values / step).round().to(torch.int32)
            dist.all_reduce(codes)
            gradient.copy_(codes * step / ranks)

    return reduce
