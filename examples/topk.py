import torch.distributed as dist


def register(ddp):
    def hook(residuals, bucket):  # top-k with error feedback
        total = bucket.buffer() + residuals.get(bucket.index(), 0)
        sent = total * (total.abs() >= total.abs().median())
        residuals[bucket.index()] = total - sent
        work = dist.all_reduce(sent.div_(dist.get_world_size()), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    ddp.register_comm_hook({}, hook)
