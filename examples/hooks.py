"""Top-k with error feedback as a DDP hook, once right and once as it is often written.

python -m gradrig check examples/hooks.py:by_parameter --expect error-feedback
python -m gradrig check examples/hooks.py:by_bucket --expect error-feedback
"""

import torch
import torch.distributed as dist


def send_largest(total: torch.Tensor) -> torch.futures.Future[torch.Tensor]:
    """Averages each rank's largest quarter, and leaves the rest in `total`."""
    indices = total.abs().topk(-(-total.numel() // 4)).indices
    values = total[indices]
    total[indices] = 0

    ranks = dist.get_world_size()
    all_indices = indices.new_empty(ranks * indices.numel())
    all_values = values.new_empty(ranks * values.numel())
    gathers = [
        dist.all_gather(list(whole.view(ranks, own.numel())), own, async_op=True).get_future()
        for whole, own in ((all_indices, indices), (all_values, values))
    ]

    def decode(_: object) -> torch.Tensor:
        torch.futures.wait_all(gathers)  # On a GPU, collect_all makes no stream wait.
        # Unlike index_add_, this adds in one order on every GPU.
        return torch.zeros_like(total).index_put_((all_indices,), all_values / ranks, True)

    return torch.futures.collect_all(gathers).then(decode)


def by_parameter(ddp: torch.nn.parallel.DistributedDataParallel) -> None:
    def hook(
        residuals: dict[torch.Tensor, torch.Tensor], bucket: dist.GradBucket
    ) -> torch.futures.Future[torch.Tensor]:
        parameters = bucket.parameters()
        kept = [residuals.get(each, torch.zeros_like(each).flatten()) for each in parameters]
        total = bucket.buffer() + torch.cat(kept)
        sizes = [each.numel() for each in parameters]
        residuals.update(zip(parameters, total.split(sizes), strict=True))
        return send_largest(total)

    ddp.register_comm_hook({}, hook)


def by_bucket(ddp: torch.nn.parallel.DistributedDataParallel) -> None:
    def hook(
        residuals: dict[int, torch.Tensor], bucket: dist.GradBucket
    ) -> torch.futures.Future[torch.Tensor]:
        total = bucket.buffer().clone()
        kept = residuals.get(bucket.index())
        if kept is not None and kept.shape == total.shape:
            total += kept
        residuals[bucket.index()] = total
        return send_largest(total)

    ddp.register_comm_hook({}, hook)
