"""An ordinary training script, with an int8 hook that has error feedback and an AMP bug.

python -m gradrig sanitize -- torchrun --nproc-per-node 2 examples/train.py
python -m gradrig sanitize -- torchrun --nproc-per-node 2 examples/train.py --bug
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn


def int8_hook(
    residuals: dict[torch.Tensor, torch.Tensor], bucket: dist.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    kept = [residuals[each] for each in bucket.parameters()]
    total = bucket.buffer() + torch.cat(kept) * scaler.get_scale()
    step = (total.abs().max() / 127).clamp_min(1e-30)
    codes = (total / step).nan_to_num(0).round().to(torch.int8)

    all_codes, all_steps = codes.new_empty(ranks, len(codes)), step.new_empty(ranks, 1)
    dist.all_gather(list(all_codes), codes)
    dist.all_gather(list(all_steps), step.view(1))
    mean = (all_codes * all_steps).mean(0)

    left = (total - codes * step) / scaler.get_scale()
    if "--bug" not in sys.argv:
        left = torch.where(mean.isfinite().all(), left, torch.cat(kept))  # The step is skipped.
    for residual, new in zip(kept, left.split([len(each) for each in kept]), strict=True):
        residual.copy_(new)
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future(devices=[mean.device])
    done.set_result(mean)
    return done


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
ranks = dist.get_world_size()

network = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)).cuda()
model = nn.parallel.DistributedDataParallel(network)
model.register_comm_hook({p: p.new_zeros(p.numel()) for p in model.parameters()}, int8_hook)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
scaler = torch.amp.GradScaler("cuda", init_scale=2.0**22)

for _ in range(48):
    inputs = torch.randn(32, 32, device="cuda")
    with torch.autocast("cuda", torch.float16):
        loss = nn.functional.cross_entropy(model(inputs), inputs[:, :8].argmax(1))
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()

dist.destroy_process_group()
