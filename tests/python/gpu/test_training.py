"""Real training under PyTorch's own wrappers, which order many streams."""

import functools
import linecache
import sys

import pytest
import torch
from gradrig._device.torch_cuda import Event, Stream
from ranks import findings_of
from torch.distributed import fsdp
from torch.nn.parallel import DistributedDataParallel


def blocks():
    layers = [torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True) for _ in range(3)]
    return torch.nn.Sequential(*layers, torch.nn.Linear(8, 3)).cuda()


def ddp(model):
    return DistributedDataParallel(model, bucket_cap_mb=0.001, find_unused_parameters=True)


def fsdp1(model):
    policy = fsdp.wrap.ModuleWrapPolicy({torch.nn.TransformerEncoderLayer})
    precision = fsdp.MixedPrecision(torch.float16, torch.float32)
    return fsdp.FullyShardedDataParallel(model, auto_wrap_policy=policy, mixed_precision=precision)


def fsdp2(model, **options):
    policy = fsdp.MixedPrecisionPolicy(torch.float16, torch.float32)
    for each in [*model[:3], model]:
        fsdp.fully_shard(each, mp_policy=policy, **options)
    return model


def hsdp2(model):
    shape, names = (2, 2), ("replicate", "shard")
    return fsdp2(
        model, mesh=torch.distributed.init_device_mesh("cuda", shape, mesh_dim_names=names)
    )


def fsdp2_offloaded(model):
    return fsdp2(model, offload_policy=fsdp.CPUOffloadPolicy())


def train(wrap):
    model = wrap(blocks())
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler(init_scale=4, enabled=wrap is not fsdp2_offloaded)
    for _ in range(3):
        with torch.autocast("cuda", torch.float16):
            loss = model(torch.randn(2, 4, 8, device="cuda")).log_softmax(-1).mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    assert loss.isfinite()


def training(wrap):
    return torch.enable_grad()(functools.partial(train, wrap))


RANKS = {ddp: 2, fsdp1: 2, fsdp2: 2, hsdp2: 4, fsdp2_offloaded: 2}


@pytest.mark.parametrize("wrap", RANKS)
def test_mixed_precision_raises_no_alarm(wrap):
    assert findings_of(training(wrap), RANKS[wrap]) == []


# Others imply these. Each all-gather also waits for the copy-in stream, which has the same waits,
# and the end of the backward pass also waits for what follows each reduce-scatter.
IMPLIED = (
    "all_gather_stream.wait_event(",
    "all_gather_stream.wait_stream(current_stream)",
    "wait_event(rs_state.event)",
)


@pytest.mark.slow
@pytest.mark.skipif(torch.__version__ < "2.14", reason="the waits are those of today's FSDP2")
def test_each_needed_wait_of_fsdp2_is_missed_if_it_is_deleted(monkeypatch):
    reached, deleted = set(), None

    def unless_deleted(wait):
        def patched(*arguments):
            caller = sys._getframe(1)
            place = caller.f_code.co_filename, caller.f_lineno
            if "/fsdp/" in place[0]:
                reached.add(place)
            return None if place == deleted else wait(*arguments)

        return patched

    for owner, name in [(Stream, "wait_stream"), (Stream, "wait_event"), (Event, "synchronize")]:
        monkeypatch.setattr(owner, name, unless_deleted(getattr(owner, name)))
    found = set()
    for wrap in (hsdp2, fsdp2_offloaded):
        deleted = None
        assert findings_of(training(wrap), RANKS[wrap]) == []
        for deleted in sorted(reached - found):
            if findings_of(training(wrap), RANKS[wrap]):
                found.add(deleted)
    left = [linecache.getline(*place) for place in reached - found]
    assert len(found) >= 10
    assert [line for line in left if not any(text in line for text in IMPLIED)] == []
