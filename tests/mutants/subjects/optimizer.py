"""Sound optimisers to mutate."""

import torch
import torch.distributed as dist


def local_steps(model):
    class LocalSgd(torch.optim.SGD):
        steps = 0

        @torch.no_grad()
        def step(self):
            super().step()
            self.steps += 1
            if self.steps % 3 == 0:
                for weight in model.parameters():
                    total = weight.double().clone()
                    dist.all_reduce(total)
                    weight.copy_(total / dist.get_world_size())

    return LocalSgd(model.parameters(), lr=0.1)


def outer_steps(model):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    anchors = [weight.detach().double().clone() for weight in weights]

    class DiLoCo(torch.optim.SGD):
        steps = 0

        @torch.no_grad()
        def step(self):
            super().step()
            self.steps += 1
            if self.steps % 2 != 0:
                return
            for weight, anchor in zip(weights, anchors, strict=True):
                moved = ((anchor - weight) / dist.get_world_size()).to(torch.bfloat16)
                dist.all_reduce(moved)
                anchor -= 0.7 * moved
                weight.copy_(anchor)

    return DiLoCo(weights, lr=0.1)


def sparse_steps(model):
    residuals = {}

    class SparseSgd(torch.optim.SGD):
        @torch.no_grad()
        def step(self):
            for weight in model.parameters():
                owed = weight.grad.flatten().double() + residuals.get(weight, 0)
                indices = owed.abs().topk((owed.numel() + 3) // 4).indices
                residuals[weight] = owed.index_fill(0, indices, 0)
                sent = owed - residuals[weight]
                dist.all_reduce(sent)
                weight -= self.defaults["lr"] * sent.view_as(weight) / dist.get_world_size()

    return SparseSgd(model.parameters(), lr=0.1)
