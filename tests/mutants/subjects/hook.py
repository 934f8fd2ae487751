"""Sound hooks to mutate. Each function `register`s one, and shares no code with the others."""

import torch
import torch.distributed as dist


def half(ddp):
    def hook(_, bucket):
        buffer = bucket.buffer()
        sent = (buffer / dist.get_world_size()).to(torch.float16)
        work = dist.all_reduce(sent, async_op=True)
        return work.get_future().then(lambda done: done.value()[0].to(buffer.dtype))

    ddp.register_comm_hook(None, hook)


def topk(ddp):
    def hook(residuals, bucket):
        ranks = dist.get_world_size()
        for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
            owed = gradient.flatten() + residuals.get(parameter, 0)
            indices = owed.abs().topk((owed.numel() + 3) // 4).indices
            sent = torch.zeros_like(owed)
            sent[indices] = owed[indices]
            residuals[parameter] = owed - sent
            gradient.copy_(sent.view_as(gradient))
        work = dist.all_reduce(bucket.buffer().div_(ranks), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    ddp.register_comm_hook({}, hook)


def int8(ddp):
    def hook(_, bucket):
        buffer, ranks = bucket.buffer(), dist.get_world_size()
        values = buffer.double()
        step = torch.cat([values.abs(), values.new_zeros(1)]).amax().view(1) / 127
        codes = (values / step.clamp_min(1e-300)).round().to(torch.int8)
        all_codes = [torch.empty_like(codes) for _ in range(ranks)]
        all_steps = [torch.empty_like(step) for _ in range(ranks)]
        dist.all_gather(all_codes, codes)
        dist.all_gather(all_steps, step)
        total = torch.zeros_like(values)
        for their_codes, their_step in zip(all_codes, all_steps, strict=True):
            total += their_codes * their_step / ranks
        future = torch.futures.Future()
        future.set_result(total.to(buffer.dtype))
        return future

    ddp.register_comm_hook(None, hook)


def scaled_signs(ddp):
    def hook(residuals, bucket):
        for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
            owed = gradient.double() + residuals.get(parameter, 0)
            sent = (owed.abs().mean() * owed.sign()).to(gradient.dtype)
            residuals[parameter] = owed - sent
            gradient.copy_(sent / dist.get_world_size())
        work = dist.all_reduce(bucket.buffer(), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    ddp.register_comm_hook({}, hook)


def random_rounding(ddp):
    def hook(_, bucket):
        buffer = bucket.buffer()
        values = buffer.double()
        step = torch.cat([values.abs(), values.new_full((1,), 1e-300)]).amax() / 4
        sent = (values / step + torch.rand(values.shape)).floor() * step
        work = dist.all_reduce(sent / dist.get_world_size(), async_op=True)
        return work.get_future().then(lambda done: done.value()[0].to(buffer.dtype))

    ddp.register_comm_hook(None, hook)


def shared_random_k(ddp):
    def hook(state, bucket):
        generator, residuals = state
        for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
            owed = gradient.flatten().double() + residuals.get(parameter, 0)
            indices = torch.randperm(owed.numel(), generator=generator)[: (owed.numel() + 1) // 2]
            values = owed[indices] / dist.get_world_size()
            dist.all_reduce(values)
            residuals[parameter] = owed.index_fill(0, indices, 0)
            gradient.zero_()
            gradient.view(-1)[indices] = values.to(gradient.dtype)
        future = torch.futures.Future()
        future.set_result(bucket.buffer())
        return future

    ddp.register_comm_hook((torch.Generator().manual_seed(7), {}), hook)
